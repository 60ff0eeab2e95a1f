package archive

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/internal/audit"
)

const (
	// retryInterval is how soon a failed export is tried again, unless the schedule comes first.
	retryInterval = time.Minute
	// runTimeout ends a run whose upload hangs. The files that it has finished stay finished.
	runTimeout = 30 * time.Minute
	// overdue is when a run that has not ended is reported, as its destination may hang.
	overdue = 2 * time.Minute
)

// ParseSchedule reads five cron fields in UTC, or a descriptor such as @hourly or @every 10m.
func ParseSchedule(text string) (cron.Schedule, error) {
	// The parser panics on some zone prefixes.
	if strings.Contains(text, "=") {
		return nil, errors.New("it is in UTC, and takes no zone")
	}
	schedule, err := cron.ParseStandard(text)
	if err == nil && schedule.Next(time.Now()).IsZero() {
		return nil, errors.New("it names a date that never comes")
	}
	return schedule, err
}

// Exporter exports and prunes. It runs on the leader.
type Exporter struct {
	Log         *audit.Log
	Destination Destination
	Schedule    cron.Schedule
	// Retention is how long an exported record stays in the cluster.
	Retention time.Duration
	Monitor   *Monitor
	Clock     clock.Clock

	failure atomic.Pointer[error]
}

// Failure returns why the last run failed, or that the present one is overdue. Otherwise it is nil.
func (e *Exporter) Failure() error {
	if err := e.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Start runs once at once, so that a wrong destination shows at the rollout and a missed run is made up, and then on schedule.
func (e *Exporter) Start(ctx context.Context) error {
	for {
		late := time.AfterFunc(overdue, func() {
			err := fmt.Errorf("it has run for more than %s, and is given up after %s", overdue, runTimeout)
			e.failure.Store(&err)
			log.FromContext(ctx).Error(err, "the scheduled export of the audit log is overdue")
		})
		err := e.run(ctx)
		late.Stop()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The server is stopping.
		}
		now := e.Clock.Now().UTC()
		wait := e.Schedule.Next(now).Sub(now)
		if err != nil {
			err = withoutSecrets(err)
			exportFailures.Inc()
			log.FromContext(ctx).Error(err, "the scheduled export of the audit log failed")
			wait = min(wait, retryInterval)
		}
		e.failure.Store(&err)
		_, _ = e.Monitor.measure(ctx, 0)
		select {
		case <-ctx.Done():
			return nil
		case <-e.Clock.After(wait):
		}
	}
}

func (e *Exporter) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	store, err := e.Destination.open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	files, err := e.Log.Archive(ctx, store)
	for _, name := range files {
		log.FromContext(ctx).Info("exported the audit log", "file", name)
	}
	if err != nil {
		return err
	}
	lastExport.Set(float64(e.Clock.Now().Unix()))
	pruned, err := e.Log.Prune(ctx, e.Clock.Now().Add(-e.Retention))
	if pruned > 0 {
		log.FromContext(ctx).Info("pruned the audit log", "segments", pruned)
	}
	if err != nil {
		return fmt.Errorf("pruning: %w", err)
	}
	return nil
}
