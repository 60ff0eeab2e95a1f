package decide

import (
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
)

// settleLostWrite deals with a write whose answer was lost to a crash or a timeout. It comes before
// any deadline or limit, so that no patch reads as lapsed or failed over a change that it made.
func settleLostWrite(l *look) Step {
	s := l.status
	// An undo is simply tried again.
	if s.PendingWrite == "" || s.UndoReason != "" || s.Owed != nil && s.Owed.Begun {
		return nil
	}
	if step := needTarget(l); step != nil || l.live == nil || l.live.GetResourceVersion() == s.PendingWrite {
		return step
	}
	w := application(l)
	if s.TargetUID == l.live.GetUID() {
		w = repair(l)
	}
	if patch.Holds(s.Undo, l.live.Object) {
		return w.succeed(l, s.Undo)
	}
	// The record may reach back past a temporary value. The grant has the one that the write was to replace.
	asSeen := reviewed(l) && !l.grant.Predicted && len(patch.Moved(l.grant.Fields, l.live.Object)) == 0
	if w.kind == audit.TypeWrite && (asSeen || len(patch.Moved(s.Undo, l.live.Object)) == 0) {
		s.PendingWrite = ""
		return nil
	}
	l.record(audit.Record{Type: w.kind, Stage: audit.Outcome, Result: "Unknown", Message: "The write got no answer, and the target has changed since."}, w.cause, s.PendingWrite)
	s.PendingWrite = ""
	if w.kind == audit.TypeRepair {
		// It may have been made, so it counts: a limit is never passed.
		setStreak(s, streakOf(s).Ended(l.now))
		s.RetryCount = 0
	}
	return nil
}
