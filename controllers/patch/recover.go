package patch

import (
	"context"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
)

// settleLostWrite deals with a write whose answer was lost to a crash or a timeout. It comes before
// any deadline or limit, so that no patch reads as lapsed or failed over a change that it made.
func (p *pass) settleLostWrite(ctx context.Context) error {
	s := p.status
	// An undo is simply tried again.
	if s.PendingWrite == "" || s.UndoReason != "" {
		return nil
	}
	if err := p.read(ctx); err != nil || p.live == nil || p.live.GetResourceVersion() == s.PendingWrite {
		return err
	}
	w := p.application()
	if s.TargetUID == p.live.GetUID() {
		w = p.repair()
	}
	if patch.Holds(s.Undo, p.live.Object) {
		return p.succeed(w, s.Undo)
	}
	if w.kind == audit.TypeWrite && len(patch.Moved(s.Undo, p.live.Object)) == 0 {
		s.PendingWrite = ""
		return nil
	}
	outcome := p.record(w.kind, audit.Outcome, w.cause, s.PendingWrite)
	outcome.Result, outcome.Message = "Unknown", "The write got no answer, and the target has changed since."
	p.records, s.PendingWrite = append(p.records, outcome), ""
	if w.kind == audit.TypeRepair {
		// It may have been made, so it counts: a limit is never passed.
		p.setStreak(p.streak().Ended(p.Clock.Now()))
		s.RetryCount = 0
	}
	return nil
}
