package remedy

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

// mustWait reports whether what forbids a write to the target holds a live rule back, and notes that in the remedy.
// A removal never asks: it is part of an undo, or its patch is about to go.
func (p *pass) mustWait(s *situation, remedy *v1.Remedy) bool {
	now := p.Clock.Now()
	until, why := s.closed(now)
	if why == "" {
		if remedy.HeldUntil != nil && remedy.HeldUntil.After(now) {
			remedy.HeldUntil = new(metav1.NewTime(now.Truncate(time.Second))) // It was lifted early.
		}
		return false
	}
	if until.IsZero() {
		until = now.Truncate(time.Hour).Add(time.Hour) // It has no end, and the status should not change at each look.
	}
	remedy.HeldUntil, remedy.Message = new(metav1.NewTime(until.Truncate(time.Second))), shorten("Not written yet. "+why, maxMessage)
	return true
}

// closed says why the target may not be written now, or nothing, and when that may first have changed.
func (s *situation) closed(now time.Time) (until time.Time, why string) {
	if pause := patch.Paused(s.patch.GetAnnotations(), s.live.Object, now); pause.Why != "" {
		return pause.Until, pause.Why
	}
	closed, until, why := s.coverage.Closed(now)
	if !closed {
		until, why = s.found.Behaviour.Hold(now)
	}
	if why != "" {
		why = fmt.Sprintf("It waits until %s: %s", until.UTC().Format(time.RFC3339), why)
	}
	return until, why
}
