package standing

import (
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// UndoFailedPrefix begins the reason of a patch whose undo is due and has not succeeded.
// Stored statuses are recognised by it, so it cannot be reworded.
const UndoFailedPrefix = "The undo failed and will be tried again."

// These are in the undoReason of a change whose health check ran out of time, or failed before that. Stored statuses are recognised by them too.
const (
	UnhealthyMark   = " was not healthy within "
	FailedCheckMark = " failed its health check "
)

// These are in the reason of a patch whose undo wrote a field, found its target gone, or left a field. Stored statuses are recognised by them too.
const (
	UndoRestoredMark = "Restored: "
	UndoGoneMark     = "The target is gone, so there was nothing to restore."
	UndoLeftMark     = " Left, as someone else has changed them since: "
)

// UndoneInVain reports whether an undo has ended without a write, and the target does not have the old values either.
func UndoneInVain(p v1alpha1.Patch) bool {
	status := p.GetStatus()
	left := strings.Contains(status.Reason, UndoLeftMark) && !strings.Contains(status.Reason, UndoRestoredMark)
	return Reason(p) == v1alpha1.ReasonReverted && (left || strings.Contains(status.Reason, UndoGoneMark))
}

// Unhealthy reports whether a health check is why the change is taken back.
func Unhealthy(p v1alpha1.Patch) bool {
	why := p.GetStatus().UndoReason
	return strings.Contains(why, UnhealthyMark) || strings.Contains(why, FailedCheckMark)
}

// Undoing reports whether the change is being taken back. If that fails, it may be a long time before the patch retires.
func Undoing(p v1alpha1.Patch) bool { return p.GetStatus().UndoReason != "" }

// UndoFailing reports whether the last attempt at an undo failed.
func UndoFailing(p v1alpha1.Patch) bool {
	return strings.HasPrefix(p.GetStatus().Reason, UndoFailedPrefix)
}

// RevertAfter returns the shorter of the spec's time and a break-glass approver's, or "" for a change that stays.
// The grant, which may be nil, is an argument so that whoever acts on the answer can pass the one they verified.
func RevertAfter(spec *v1alpha1.PatchSpec, grant *v1alpha1.Grant) v1alpha1.Duration {
	var shortest v1alpha1.Duration
	if spec.RevertAfter.Or(0) > 0 {
		shortest = spec.RevertAfter
	}
	if grant != nil && grant.RevertAfter.Or(0) > 0 && (shortest == "" || grant.RevertAfter.Or(0) < shortest.Or(0)) {
		shortest = grant.RevertAfter
	}
	return shortest
}

// RevertAt returns when RevertAfter runs out. It is zero for a change that stays, or has not taken effect.
func RevertAt(p v1alpha1.Patch, grant *v1alpha1.Grant) time.Time {
	since, after := p.GetStatus().FirstAppliedTime, RevertAfter(p.GetSpec(), grant)
	if since == nil || after == "" {
		return time.Time{}
	}
	return since.Add(after.Or(0))
}

// Verifying reports whether a change has taken effect and its target has yet to prove healthy.
func Verifying(p v1alpha1.Patch) bool { return unverified(p) && p.GetStatus().FirstAppliedTime != nil }

// VerifyBy returns when the change is undone unless its target is healthy. It is zero unless the patch is Verifying.
func VerifyBy(p v1alpha1.Patch) time.Time {
	if !Verifying(p) {
		return time.Time{}
	}
	return p.GetStatus().FirstAppliedTime.Add(p.GetSpec().Verify.Timeout.Or(0))
}

// Provisional reports whether revertAfter or a health check may still undo the change.
func Provisional(p v1alpha1.Patch) bool { return p.GetStatus().Temporary || unverified(p) }

func unverified(p v1alpha1.Patch) bool {
	return p.GetSpec().Verify.Enabled() && !p.GetStatus().Verified
}
