package decide

import (
	"cmp"
	"fmt"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/health"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// undoIfDue waits for no window, pause or policy: the undo was approved with the patch, or after it.
func undoIfDue(l *look) Step {
	if l.status.FirstAppliedTime == nil {
		return nil
	}
	noteOwed(l)
	u, step := owedUndo(l)
	if u.why == "" {
		return step
	}
	l.status.UndoReason = u.why
	noteOwed(l)
	return u.start(l)
}

// owedUndo returns the undo that is owed, if any, or else the step that it takes to tell.
func owedUndo(l *look) (undo, Step) {
	order, signed := l.status.RevertOrder, l.facts.OrderSigned
	switch at := standing.RevertAt(l.patch, l.grant); {
	case order != nil && !signed.Known:
		return undo{}, ReadOrder{}
	case order != nil && signed.Value && order.Cause != "":
		// A change that has failed by itself keeps its own reason.
		return undo{why: cmp.Or(l.status.UndoReason, order.Cause)}, nil
	case order != nil && signed.Value && order.Action == v1alpha1.ActionRevert && len(order.Approvers) > 0:
		return undo{why: order.Approvers[0].Username + " asked for it", actor: audit.Person(order.Approvers[0], "")}, nil
	case l.status.UndoReason != "":
		// A target is often healthy again as soon as the undo is written, which must not call it off.
		return undo{why: l.status.UndoReason}, nil
	case !at.IsZero() && l.reached(at):
		return undo{why: "its time is up"}, nil
	case !standing.Verifying(l.patch):
		return undo{}, nil
	}
	if step := needTarget(l); step != nil {
		return undo{}, step
	}
	return undo{why: verify(l)}, nil
}

// verify says why the patch must be undone, once the target has given up or run out of time to become healthy.
func verify(l *look) string {
	late, verdict := l.reached(standing.VerifyBy(l.patch)), health.Verdict{Why: "it is gone"}
	if l.live != nil {
		verdict = health.Of(l.live, l.status.FirstAppliedTime.Time)
	}
	// Under someone else's values, neither health nor failure says anything about ours.
	ours := l.live != nil && patch.Holds(l.status.Undo, l.live.Object)
	switch {
	case verdict.State == health.Healthy:
		l.status.Verified = late || ours
	case verdict.State == health.Failed && ours:
		return fmt.Sprintf("%s%s(%.500s)", l.patch.Target(), standing.FailedCheckMark, verdict.Why)
	case late:
		return fmt.Sprintf("%s%s%s (%.500s)", l.patch.Target(), standing.UnhealthyMark, l.spec.Verify.Timeout, verdict.Why)
	}
	return ""
}
