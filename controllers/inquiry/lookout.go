package inquiry

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
)

// The pause doubles between these, as a service may lock out a client that keeps sending a wrong secret.
const firstPause, longestPause = 10 * time.Second, 10 * time.Minute

// Lookout says in the log which outside services do not work at the start, and when each does. Nothing waits for it.
type Lookout struct {
	Probes []Probe
	Clock  clock.Clock
}

// NeedLeaderElection is false, as each replica has its own files and its own way to the services.
func (*Lookout) NeedLeaderElection() bool { return false }

// Start returns once every probe has passed, or the context ends.
func (l *Lookout) Start(ctx context.Context) error {
	var all sync.WaitGroup
	for _, p := range l.Probes {
		all.Go(func() { l.follow(ctx, p) })
	}
	all.Wait()
	return nil
}

func (l *Lookout) follow(ctx context.Context, p Probe) {
	logger := log.FromContext(ctx).WithValues("service", p.Area)
	for pause, failed := firstPause, false; ; pause, failed = min(2*pause, longestPause), true {
		check := runProbes(ctx, []Probe{p})[0]
		if ctx.Err() != nil {
			return
		}
		if check.Result == v1alpha1.CheckOK || check.Result == v1alpha1.CheckOff {
			if failed {
				logger.Info("An outside service works now", "check", check.Message)
			}
			return
		}
		logger.Error(errors.New(check.Message), "An outside service cannot be used; repairs and undos go on", "mend", check.Mend)
		select {
		case <-ctx.Done():
			return
		case <-l.Clock.After(pause):
		}
	}
}
