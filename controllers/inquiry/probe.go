package inquiry

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

const (
	// probeTimeout lets the other results through when one service hangs.
	probeTimeout = 15 * time.Second
	probesAtOnce = 8
)

// Probe tries one setting against the service that it is for.
type Probe struct {
	Area, Subject string
	// Works ends the sentence that Subject begins, after a success. Mend says what to do after a failure.
	Works, Mend string
	// Try is nil for a part that is turned off.
	Try func(context.Context) error
	// Advisory makes a failure a warning.
	Advisory bool
}

func runProbes(ctx context.Context, probes []Probe) []v1alpha1.Check {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	checks := make([]v1alpha1.Check, len(probes))
	var all sync.WaitGroup
	// Each service has its own slots, so that one that hangs holds up no other.
	slots := map[string]chan struct{}{}
	for i, p := range probes {
		if slots[p.Area] == nil {
			slots[p.Area] = make(chan struct{}, probesAtOnce)
		}
		slot := slots[p.Area]
		all.Go(func() {
			slot <- struct{}{}
			checks[i] = p.run(ctx)
			<-slot
		})
	}
	all.Wait()
	return checks
}

func (p Probe) run(ctx context.Context) v1alpha1.Check {
	if p.Try == nil {
		return v1alpha1.Check{Area: p.Area, Result: v1alpha1.CheckOff, Message: p.Subject}
	}
	if err := p.Try(ctx); err != nil {
		result := v1alpha1.CheckFailed
		if p.Advisory {
			result = v1alpha1.CheckWarning
		}
		return v1alpha1.Check{Area: p.Area, Result: result, Message: fmt.Sprintf("%s: %.500s", p.Subject, err), Mend: p.Mend}
	}
	return v1alpha1.Check{Area: p.Area, Result: v1alpha1.CheckOK, Message: p.Subject + " " + p.Works}
}
