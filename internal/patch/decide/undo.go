package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/health"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/clip"
)

// undo is an undo that is owed.
type undo struct {
	why string
	// actor is nil unless a person asked for it.
	actor *audit.Actor
	// earlier is set if it concerns the spec from before an edit, and the patch goes on afterwards.
	earlier bool
}

// undoWait is the longest wait before an undo is tried again. An undo has no limit on its tries, so it has one on their rate.
func undoWait(spec *v1alpha1.PatchSpec) time.Duration {
	return max(RequeueInterval(spec), 5*time.Second)
}

func (u undo) record(l *look) patch.Record {
	r := patch.RecordOf(l.status)
	if u.earlier {
		// The spec as it stands is to the earlier one what a newer patch is.
		r.Fields = nil
		if standing.Applied(l.patch) && l.live != nil {
			r.Ceded = patch.Record{Fields: l.status.EarlierUndo}.Cede(l.status.Undo, l.live.Object).Ceded
		}
	}
	if owesEarlier(l) {
		r.Fields = slices.Concat(r.Fields, l.status.EarlierUndo)
	}
	return r
}

func (u undo) start(l *look) Step {
	if standing.UndoFailing(l.patch) && !retryDue(l, undoWait(l.spec)) {
		return unchanged(l.patch)
	}
	if step := u.findTarget(l); step != nil {
		return step
	}
	if l.live == nil {
		return u.finish(l, nil, standing.UndoGoneMark)
	}
	l.status.Undo = patch.Follow(l.status.Undo, l.live.Object)
	record := u.record(l)
	planned := record.Restore(l.live.Object)
	if len(planned.Fields) == 0 {
		return u.conclude(l)
	}
	if u.earlier {
		l.status.Owed.Begun = true
	}
	paths := approvals.FieldPaths(planned.Fields)
	l.record(audit.Record{Type: audit.TypeUndo, Stage: audit.Intent, Actor: u.actor, Fields: planned.Fields, Message: fmt.Sprintf("Undoing because %s.", u.why)}, paths...)
	edit := func(live map[string]any) (*patch.Change, error) { return &record.Restore(live).Change, nil }
	return Write{Edit: edit, from: l, then: u.answered}
}

// findTarget returns nil once l.live is the target, in whichever version is served, or is nil because the target is gone.
func (u undo) findTarget(l *look) Step {
	if !l.facts.Target.Known {
		return needTarget(l)
	}
	found := l.facts.Target.Value
	if found.Live == nil && found.Err == nil {
		if !l.facts.Elsewhere.Known {
			return ReadElsewhere{}
		}
		found = l.facts.Elsewhere.Value
	}
	if l.live = found.Live; found.Err != nil {
		return u.failed(l, "get", found.Err)
	}
	return nil
}

func (u undo) answered(l *look, answer Answer) Step {
	if errors.Is(answer.Err, ErrOvertaken) {
		return Fail{Err: answer.Err}
	}
	if answer.Err != nil {
		return u.failed(l, "patch", answer.Err)
	}
	confirmed := u.record(l).Confirm(answer.Change.Fields, l.live.Object)
	l.status.Undone, l.status.UndoneInPart = confirmed.Undone, confirmed.InPart
	return u.conclude(l)
}

// failed never gives up, since the alternative is a change that outlives its approval.
func (u undo) failed(l *look, verb string, err error) Verdict {
	v := because(v1alpha1.ReasonUndoIncomplete, "%s %v.", standing.UndoFailedPrefix, err)
	switch limit := ptr.Deref(l.spec.RetryAmount, 3); {
	case target.DeniedByRBAC(err):
		v = because(v.Reason, "%s %s", standing.UndoFailedPrefix, denied(l, verb, l.spec.TargetRef.Subresource).Message)
	case target.Transient(err) && l.status.RetryCount < min(max(limit, 1), 3):
		v.Reason = v1alpha1.ReasonRetrying
	}
	return u.retry(l, v)
}

func (u undo) retry(l *look, v Verdict) Verdict {
	l.status.RetryCount++
	l.status.LastAttemptTime = l.moment()
	retryDue(l, undoWait(l.spec))
	l.record(audit.Record{Type: audit.TypeUndo, Stage: audit.Outcome, Result: v.Reason, Message: v.Message}, v.Reason)
	return v
}

// conclude goes by the target as it now is, and by the writes that the API server has confirmed.
func (u undo) conclude(l *look) Step {
	record := u.record(l)
	rest, restored := record.Restore(l.live.Object), record.Restored()
	if l.live.GetAPIVersion() != l.spec.TargetRef.APIVersion {
		doubtAbsent(rest, record, l.live.Object)
	}
	how := account(restored, rest)
	switch {
	case len(rest.Fields) > 0:
		return u.retry(l, because(v1alpha1.ReasonUndoIncomplete, "%s The API server accepted it, but did not keep %s. %s", standing.UndoFailedPrefix, some(named(rest.Fields)), how))
	case len(rest.Lost) == 0:
		return u.finish(l, restored, strings.TrimSpace(how+" "+health.AfterUndo(l.live, approvals.FieldPaths(restored))))
	}
	v := because(v1alpha1.ReasonUndoIncomplete, "The undo is incomplete: %s cannot be found for certain, and may still hold the patch's value. %s "+
		"Check the target, put back by hand what is needed, and then delete this patch. %s", some(union(rest.Lost, nil)), how, oldValues(record, rest.Lost))
	l.status.RetryCount, l.status.PendingWrite = 0, ""
	if l.facts.Elsewhere.Known {
		// Only the patch's own version is watched.
		l.wakeAt(l.now.Add(undoWait(l.spec)))
	}
	if v.Message != l.facts.Patch.GetStatus().Reason {
		l.record(audit.Record{Type: audit.TypeUndo, Stage: audit.Outcome, Actor: u.actor, Result: v.Reason, Fields: restored, Message: v.Message}, v.Message)
	}
	return v
}

func oldValues(record patch.Record, lost []string) string {
	var values []string
	for _, f := range record.Fields {
		if slices.ContainsFunc(lost, func(path string) bool { return fieldpath.Within(path, f.Path) }) {
			values = append(values, fmt.Sprintf("%s was %s", f.Path, clip.Text(cmp.Or(f.Before, "unset"), 200)))
		}
	}
	return "Before the patch, " + some(values) + "."
}

// doubtAbsent counts a field as lost that another version does not have: it may be there under another name.
func doubtAbsent(rest *patch.Undo, record patch.Record, live map[string]any) {
	for _, f := range record.Fields {
		if f.SideEffect || fieldpath.Lookup(live, f.Path) != "" {
			continue
		}
		for _, paths := range []*[]string{&rest.Back, &rest.Left} {
			if i := slices.Index(*paths, f.Path); i >= 0 {
				*paths, rest.Lost = slices.Delete(*paths, i, i+1), append(rest.Lost, f.Path)
			}
		}
	}
}

func (u undo) finish(l *look, restored []v1alpha1.FieldChange, how string) Step {
	message := fmt.Sprintf("Undone because %s. %s", u.why, how)
	l.record(audit.Record{Type: audit.TypeUndo, Stage: audit.Outcome, Actor: u.actor, Result: v1alpha1.ReasonReverted, Fields: restored, Message: message})
	l.status.RetryCount = 0
	if u.earlier {
		return settleEarlier(l, message)
	}
	return retire(l, because(v1alpha1.ReasonReverted, "%s", message))
}

func account(restored []v1alpha1.FieldChange, rest *patch.Undo) string {
	paths := union(approvals.FieldPaths(restored), nil)
	message := "Nothing was restored."
	if len(paths) > 0 {
		message = standing.UndoRestoredMark + some(paths) + "."
	} else if len(rest.Lost) > 0 {
		message = "No field is known to be restored in full."
	}
	if len(rest.Back) > 0 {
		message += " Found with their old values: " + some(union(rest.Back, nil)) + "."
	}
	if len(rest.Left) > 0 {
		message += standing.UndoLeftMark + some(union(rest.Left, nil)) + "."
	}
	return message
}

// named returns the paths of the fields that are no side effects.
func named(fields []v1alpha1.FieldChange) []string {
	return approvals.FieldPaths(slices.DeleteFunc(slices.Clone(fields), func(f v1alpha1.FieldChange) bool { return f.SideEffect }))
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
