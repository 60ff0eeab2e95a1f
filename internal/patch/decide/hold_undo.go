package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// An undo after a merge is a pull request. Once that is proven and open, the old values go live ahead of it, and a
// hold keeps them. The patch stays retired throughout: if any of this fails, the pull request is still the undo.

// undoAwaitsHold reports whether a reverting pull request is open, and no hold has been tried for it.
func undoAwaitsHold(p v1alpha1.Patch) bool {
	status, remedy := p.GetStatus(), standing.Remedy(p)
	order := status.RevertOrder
	return standing.Retired(p) && !standing.Labelling(p) && p.GetDeletionTimestamp() == nil && len(status.Undo) > 0 &&
		remedy.Reverts != nil && remedy.State == v1alpha1.RemedyOpen && remedy.Owner != nil &&
		order != nil && order.Action == v1alpha1.ActionRevert && order.Digest == remedy.Order && (status.Hold == nil || status.Hold.Digest != order.Digest)
}

// beginUndoHold stores a hold on the old values, or why there can be none.
func beginUndoHold(l *look, end Step) Step {
	grant, checked := l.facts.Grants[l.patch.GetUID()]
	if !checked {
		return ReadGrant{Of: l.patch}
	}
	order, remedy := l.status.RevertOrder, standing.Remedy(l.patch)
	if signed, step := verified(l, order); !signed || grant == nil {
		return cmp.Or(step, end)
	}
	if step := needRetiredTarget(l); step != nil {
		return step
	}
	switch {
	case !l.facts.Others.Known:
		return ReadOthers{}
	case !l.facts.HoldObstacle.Known:
		return ReadHoldObstacle{Grant: grant, Fields: l.status.Undo, Beginning: true}
	}
	h := &v1alpha1.Hold{Digest: order.Digest, Order: order.DeepCopy(), Owner: *remedy.Owner, Since: metav1.NewTime(l.now.Truncate(time.Second)), TargetUID: l.status.TargetUID}
	for _, f := range l.status.Undo {
		if !f.SideEffect {
			h.Fields = append(h.Fields, v1alpha1.HeldField{Path: f.Path, Pinned: f.Pinned, Git: []string{hold.Spelling(f.After)}})
		}
	}
	l.status.Hold = h
	if why := cmp.Or(remedy.Reverts.NoHold, l.facts.HoldObstacle.Value, undoHoldObstacle(l)); why != "" {
		h.State, h.Message, h.Fields = v1alpha1.HoldEnded, "The old values are not held, so Git decides what is live. "+why, nil
		noteHold(l, audit.Record{Stage: audit.Outcome, Result: "NotHeld", Message: h.Message})
		return end
	}
	h.State, h.Message, h.Until = v1alpha1.HoldStarting, "The old values are being restored and held.", new(metav1.NewTime(h.Since.Add(l.holdMax())))
	noteHold(l, audit.Record{Stage: audit.Intent, Message: fmt.Sprintf("Holding the old values of %s against %s, with the label %s.", some(named(l.status.Undo)), gitops.Name(h.Owner), v1alpha1.LabelHeld)})
	return end
}

// needRetiredTarget is needTarget without a verdict, which a retired patch must not get.
func needRetiredTarget(l *look) Step {
	switch err := l.facts.Target.Value.Err; {
	case !l.facts.Kind.Known:
		return ReadKind{}
	case !l.facts.Target.Known:
		return ReadTarget{}
	case target.Transient(err):
		return Fail{Err: err}
	}
	return nil
}

// undoHoldObstacle says why the old values cannot all be put back exactly, or nothing.
func undoHoldObstacle(l *look) string {
	if why := lostTarget(l); why != "" {
		return why
	}
	if pause := patch.PauseOf(l.patch, l.live.Object, l.now); pause.Why != "" {
		return pause.Why
	}
	for _, f := range hold.Fields(l.patch) {
		switch {
		case heldByAny(l.facts.Others.Value, f.FieldChange):
			return fmt.Sprintf("Another patch claims %s.", f.Path)
		case !f.Granted(l.live.Object) && !f.Reverted(l.live.Object):
			return fmt.Sprintf("Someone else has changed %s since.", f.Path)
		}
	}
	return ""
}

func lostTarget(l *look) string {
	switch err := l.facts.Target.Value.Err; {
	case err != nil:
		return fmt.Sprintf("The target cannot be read: %.1000v.", err)
	case l.live == nil || l.live.GetUID() != l.status.Hold.TargetUID:
		return "The object that was patched is gone."
	}
	return ""
}

// tendUndoHold writes the old values once, and from then on only follows them.
func tendUndoHold(l *look, end Step) Step {
	if step := needRetiredTarget(l); step != nil {
		return step
	}
	h := l.status.Hold
	l.wakeAt(h.Until.Time)
	l.status.PendingWrite = "" // The live values tell what came of it.
	if h.State == v1alpha1.HoldStarting {
		return restoreAheadOfGit(l, end)
	}
	switch why := lostTarget(l); {
	case why != "":
		endHold(l, why)
	case !hold.Labelled(l.live):
		endHold(l, "The label "+v1alpha1.LabelHeld+" was taken off the target.")
	case len(notOld(l)) == len(h.Fields):
		endHold(l, "The target no longer has the old values.")
	default:
		for _, f := range hold.Fields(l.patch) {
			f.Held.Passed = !f.Granted(l.live.Object)
		}
	}
	return end
}

// notOld returns the held fields that do not have their old values.
func notOld(l *look) (paths []string) {
	for _, f := range hold.Fields(l.patch) {
		if !f.Granted(l.live.Object) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

func restoreAheadOfGit(l *look, end Step) Step {
	if !l.facts.Others.Known {
		return ReadOthers{}
	}
	if why := undoHoldObstacle(l); why != "" {
		endHold(l, why)
		return end
	}
	record := patch.RecordOf(l.status)
	record.Undone, record.InPart = nil, nil // The owner may have applied the change again since an earlier undo.
	planned := record.Restore(l.live.Object)
	if len(planned.Fields) == 0 {
		return holdOldValues(l, end)
	}
	order := l.status.Hold.Order
	note := func(l *look, content audit.Record) {
		if content.Type = audit.TypeUndo; len(order.Approvers) > 0 {
			content.Actor = audit.Person(order.Approvers[0], "")
		}
		l.record(content, order.Digest, content.Result)
	}
	l.grant = l.facts.Grants[l.patch.GetUID()]
	note(l, audit.Record{Stage: audit.Intent, Fields: planned.Fields, Message: "Restoring the old values ahead of the reverting pull request."})
	edit := func(live map[string]any) (*patch.Change, error) { return &record.Restore(live).Change, nil }
	return Write{Edit: labelled(l, edit), from: l, then: func(l *look, answer Answer) Step {
		switch {
		case errors.Is(answer.Err, ErrOvertaken) || target.Transient(answer.Err):
			return Fail{Err: answer.Err}
		case answer.Err != nil:
			why := fmt.Sprintf("The old values could not be restored: %.1000v.", answer.Err)
			note(l, audit.Record{Stage: audit.Outcome, Result: v1alpha1.ReasonUndoIncomplete, Message: why})
			endHold(l, why)
			return end
		}
		missing, result := notOld(l), v1alpha1.ReasonReverted
		restored := slices.DeleteFunc(slices.Clone(answer.Change.Fields), func(f v1alpha1.FieldChange) bool { return slices.Contains(missing, f.Path) })
		if len(missing) > 0 {
			result = v1alpha1.ReasonUndoIncomplete
		}
		note(l, audit.Record{Stage: audit.Outcome, Result: result, Fields: restored, Message: account(restored, &patch.Undo{})})
		return holdOldValues(l, end)
	}}
}

// holdOldValues gives the fields back to their earlier managers, so that the end of the hold needs no hand-over.
func holdOldValues(l *look, end Step) Step {
	if missing := notOld(l); len(missing) > 0 {
		endHold(l, "The target does not have the old value of "+some(missing)+".")
		return end
	}
	given, err := gitops.GiveBack(l.live, l.status.Undo)
	if err != nil {
		return Fail{Err: err}
	}
	return Label{Before: l.live.Object, After: hold.WithLabel(cmp.Or(given, l.live).Object, true), from: l, end: end}
}
