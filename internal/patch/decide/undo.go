package decide

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// undo is an undo that is owed.
type undo struct {
	why string
	// actor is nil unless a person asked for it.
	actor *audit.Actor
}

// undoIfDue waits for no window, pause or policy: the undo was approved with the patch, or after it.
func undoIfDue(l *look) Step {
	if l.status.FirstAppliedTime == nil {
		return nil
	}
	u, step := owedUndo(l)
	if u.why == "" {
		return step
	}
	l.status.UndoReason = u.why
	if standing.UndoFailing(l.patch) && !retryDue(l) {
		return unchanged(l.patch)
	}
	return u.start(l)
}

// owedUndo returns the undo that is owed, if any, or else the step that it takes to tell.
func owedUndo(l *look) (undo, Step) {
	order, signed := l.status.RevertOrder, l.facts.OrderSigned
	switch at := standing.RevertAt(l.patch, l.grant); {
	case order != nil && !signed.Known:
		return undo{}, ReadOrder{}
	case order != nil && signed.Value && order.Action == v1alpha1.ActionRevert && len(order.Approvers) > 0:
		return undo{why: order.Approvers[0].Username + " asked for it", actor: audit.Person(order.Approvers[0], "")}, nil
	case l.status.UndoReason != "":
		// A target is often healthy again as soon as the undo is written, which must not call it off.
		return undo{why: l.status.UndoReason}, nil
	case !at.IsZero() && l.reached(at):
		return undo{why: "revertAfter has passed"}, nil
	case !standing.Verifying(l.patch) || l.successor != nil:
		return undo{}, nil
	}
	if step := needTarget(l); step != nil {
		return undo{}, step
	}
	return undo{why: verify(l)}, nil
}

// verify says why the patch must be undone, once the target has run out of time to become healthy.
func verify(l *look) string {
	late, trouble := l.reached(standing.VerifyBy(l.patch)), "it is gone"
	if l.live != nil {
		health, err := status.Compute(l.live)
		switch {
		case err != nil:
			trouble = fmt.Sprintf("its status cannot be read: %v", err)
		case health.Status != status.CurrentStatus:
			trouble = fmt.Sprintf("%s: %s", health.Status, health.Message)
		default:
			// Health under someone else's values says nothing about ours.
			l.status.Verified = late || patch.Holds(l.status.Undo, l.live.Object)
			return ""
		}
	}
	if !late {
		return ""
	}
	return fmt.Sprintf("%s was not healthy within %s (%.500s)", l.patch.Target(), l.spec.Verify.Timeout, trouble)
}

func (u undo) start(l *look) Step {
	if step := needTarget(l); step != nil {
		l.wakeAt(l.now.Add(RequeueInterval(l.spec)))
		return step
	}
	if l.live == nil {
		return u.finish(l)
	}
	restore := func(live map[string]any) *patch.Change {
		return patch.Restore(without(l.status.Undo, l.successor, live), l.status.UndoParents, live)
	}
	fields := restore(l.live.Object).Fields
	if len(fields) == 0 {
		return u.finish(l)
	}
	l.record(audit.Record{Type: audit.TypeUndo, Stage: audit.Intent, Actor: u.actor, Fields: fields, Message: fmt.Sprintf("Undoing because %s.", u.why)})
	edit := func(live map[string]any) (*patch.Change, error) { return restore(live), nil }
	return Write{Edit: edit, from: l, then: u.answered}
}

// answered never gives up, since the alternative is a change that outlives its approval.
func (u undo) answered(l *look, answer Answer) Step {
	v := because(v1alpha1.ReasonLivePatchRejected, "%s %v.", standing.UndoFailedPrefix, answer.Err)
	switch err := answer.Err; {
	case err == nil:
		return u.finish(l)
	case errors.Is(err, ErrOvertaken):
		return Fail{Err: err}
	case target.DeniedByRBAC(err):
		v = because(v1alpha1.ReasonTargetAccessDenied, "%s %s", standing.UndoFailedPrefix, denied(l, "patch", l.spec.TargetRef.Subresource).Message)
	case target.Transient(err):
		v.Reason = v1alpha1.ReasonRetrying
	}
	l.status.RetryCount++
	l.record(audit.Record{Type: audit.TypeUndo, Stage: audit.Outcome, Result: v.Reason, Message: v.Message}, v.Reason)
	return v
}

func (u undo) finish(l *look) Step {
	var restored []v1alpha1.FieldChange
	how := "The target is gone, so there was nothing to restore."
	if l.live != nil {
		restored, how = account(l.status.Undo, l.successor, l.live.Object)
	}
	message := fmt.Sprintf("Undone because %s. %s", u.why, how)
	l.record(audit.Record{Type: audit.TypeUndo, Stage: audit.Outcome, Actor: u.actor, Result: v1alpha1.ReasonReverted, Fields: restored, Message: message})
	l.status.RetryCount = 0
	return retire(l, because(v1alpha1.ReasonReverted, "%s", message))
}

// account goes by the target as it now is, so it reads the same if the undo took several passes.
func account(record []v1alpha1.FieldChange, successor v1alpha1.Patch, live map[string]any) (restored []v1alpha1.FieldChange, message string) {
	var left []string
	rest := without(record, successor, live)
	for _, f := range record {
		if i := slices.IndexFunc(rest, func(r v1alpha1.FieldChange) bool { return r.Path == f.Path }); i >= 0 {
			f = rest[i]
		}
		switch {
		case f.Before == f.After || f.SideEffect:
		case patch.Lookup(live, f.Path) == f.Before:
			restored = append(restored, v1alpha1.FieldChange{Path: f.Path, Before: f.After, After: f.Before})
		default:
			left = append(left, f.Path)
		}
	}
	message = "Nothing was restored."
	if len(restored) > 0 {
		message = "Restored: " + some(approvals.FieldPaths(restored)) + "."
	}
	if len(left) > 0 {
		message += " Left, as someone else has changed them since: " + some(left) + "."
	}
	return restored, message
}

// inheritUndo runs at a generation's first apply. Where that replaced values which were approved only for a time,
// its undo must go back to what was there before them, or extending a temporary change would make it permanent.
func inheritUndo(l *look) {
	s := l.status
	if s.Temporary {
		s.Undo = patch.Inherit(s.Undo, s.EarlierUndo)
	}
	for _, other := range l.facts.Others.Value {
		theirs := other.GetStatus()
		stands := theirs.State != v1alpha1.StateRetired || standing.Reason(other) == v1alpha1.ReasonSuperseded
		if theirs.Temporary && stands && theirs.Grant != nil && supersedes(l.patch, other) {
			s.Undo = patch.Inherit(s.Undo, slices.Concat(theirs.Undo, theirs.EarlierUndo))
			s.UndoParents = union(s.UndoParents, theirs.UndoParents)
		}
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
