package archive

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/internal/audit"
)

const (
	// packInterval is how often the packer looks for a full pack.
	packInterval = 10 * time.Minute
	// packAge keeps packing far behind any writer, also one of an older release during a rollout.
	packAge = time.Hour
)

// Packer packs old segments. It runs on the leader.
type Packer struct {
	Log *audit.Log
	// Size is how many segments fill a pack. With 0 nothing is packed, and packs that exist stay readable.
	Size  int
	Clock clock.Clock

	mu      sync.Mutex
	failure error
}

// Start packs at once, and then at intervals.
func (p *Packer) Start(ctx context.Context) error {
	for {
		err := p.run(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The server is stopping.
		}
		p.mu.Lock()
		p.failure = err
		p.mu.Unlock()
		if err != nil {
			packFailures.Inc()
			log.FromContext(ctx).Error(err, "packing the audit log failed")
		} else if p.Size == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-p.Clock.After(packInterval):
		}
	}
}

func (p *Packer) run(ctx context.Context) error {
	if p.Size == 0 {
		// Readers find packs through the ledger, which a restore may have left behind.
		return p.Log.Mend(ctx)
	}
	for {
		packed, err := p.Log.Pack(ctx, p.Size, p.Clock.Now().Add(-packAge))
		if err != nil || packed == 0 {
			return err
		}
		log.FromContext(ctx).Info("packed the audit log", "segments", packed)
	}
}

// Failure returns the error of the last run, if it had one.
func (p *Packer) Failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failure
}
