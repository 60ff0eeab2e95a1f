package archive

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
)

const (
	// followInterval is how soon a change that a watch has reported is looked at.
	followInterval = 2 * time.Second
	// pollInterval is the pace after a failure, and without watches.
	pollInterval = time.Minute
	// admissionAge is how old a measurement may be when a Proposal is judged by it.
	admissionAge = 5 * time.Second
	// measureTimeout is well within the time that the API server gives a webhook.
	measureTimeout = 5 * time.Second
	// warnInterval is how often the log repeats a warning.
	warnInterval = time.Hour
)

// Monitor watches the backlog and the signing key. It runs on every replica, as each admits Proposals.
type Monitor struct {
	Log  *audit.Log
	Keys *keys.Ring
	// Limit is the backlog, in bytes, at which new Proposals are refused. Warnings begin at half of it. 0 is unlimited.
	Limit int64
	// Exporting says whether a scheduled export is set up.
	Exporting bool
	// Unpacked says that packing is off, and so would be a cure.
	Unpacked bool
	Clock    clock.Clock
	// Watcher, if set, spares the API server each look at a log and a key that have not changed.
	Watcher client.WithWatch

	mu       sync.Mutex
	measured time.Time
	// backlog is read without the lock, so that no page waits for a measurement.
	backlog atomic.Pointer[audit.Backlog]
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (m *Monitor) NeedLeaderElection() bool { return false }

// Start keeps the metrics and the published keys current.
func (m *Monitor) Start(ctx context.Context) error {
	backlogLimit.Set(float64(m.Limit))
	namespace := m.Keys.Namespace()
	secret := feed{client: m.Watcher, kind: corev1.SchemeGroupVersion.WithKind("Secret"), namespace: namespace, name: keys.SecretName}
	ledger := feed{client: m.Watcher, kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), namespace: namespace, name: audit.LedgerName}
	published := feed{client: m.Watcher, kind: ledger.kind, namespace: namespace, name: keys.PublishedName}
	segments := feed{client: m.Watcher, kind: v1alpha1.GroupVersion.WithKind(v1alpha1.KindAuditSegment)}
	var (
		backlog audit.Backlog
		warned  time.Time
		// unsure is set while a failure, or the lack of a watch, may hide a change.
		unsure bool
	)
	for {
		var keyErr, logErr error
		if secret.changed(ctx) || unsure {
			keyErr = m.checkKey(ctx)
		}
		if published.changed(ctx) && keyErr == nil {
			keyErr = m.checkKey(ctx)
		}
		if exported, appended := ledger.changed(ctx), segments.changed(ctx); exported || appended || unsure {
			backlog, logErr = m.measure(ctx, 0)
		}
		if warning, _ := m.judge(backlog); warning != "" && m.Clock.Since(warned) >= warnInterval {
			log.FromContext(ctx).Error(errors.New(warning), "the audit log's backlog is large")
			warned = m.Clock.Now()
		}
		pause := followInterval
		if unsure = keyErr != nil || logErr != nil || !secret.watching.Load() || !published.watching.Load() || !ledger.watching.Load() || !segments.watching.Load(); unsure {
			pause = pollInterval
		}
		select {
		case <-ctx.Done():
			return nil
		case <-m.Clock.After(pause):
		}
	}
}

func (m *Monitor) checkKey(ctx context.Context) error {
	_, err := m.Keys.Public(ctx)
	if errors.Is(err, keys.ErrMissing) {
		keyMissing.Set(1)
		log.FromContext(ctx).Error(err, "nothing can be approved or applied")
	}
	if err != nil {
		return err
	}
	keyMissing.Set(0)
	if err = m.Keys.Publish(ctx); err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		log.FromContext(ctx).Error(err, "the public keys could not be published")
	}
	return err
}

// Admit returns a warning for whoever proposes, and whether it is a refusal.
func (m *Monitor) Admit(ctx context.Context) (warning string, refused bool) {
	if m.Limit == 0 {
		return "", false
	}
	backlog, _ := m.measure(ctx, admissionAge)
	return m.judge(backlog)
}

// Verdict is Admit by the last measurement, which Start keeps current. It asks nothing of the API server.
func (m *Monitor) Verdict() (warning string, refused bool) { return m.judge(m.last()) }

// Usage says how large the backlog is, and how large it may be.
func (m *Monitor) Usage() string {
	if m.Limit == 0 {
		return size(m.last().Bytes) + ", with no limit"
	}
	return size(m.last().Bytes) + " of " + size(m.Limit)
}

func (m *Monitor) last() audit.Backlog {
	if backlog := m.backlog.Load(); backlog != nil {
		return *backlog
	}
	return audit.Backlog{}
}

// measure returns the last figure if it is young enough, and also beside an error, which it has logged.
func (m *Monitor) measure(ctx context.Context, maxAge time.Duration) (audit.Backlog, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.Clock.Since(m.measured) < maxAge {
		return m.last(), nil
	}
	limited, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	backlog, err := m.Log.Backlog(limited)
	m.measured = m.Clock.Now()
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, keys.ErrMissing) {
			log.FromContext(ctx).Error(err, "measuring the audit log's backlog")
		}
		return m.last(), err
	}
	m.backlog.Store(&backlog)
	backlogSegments.Set(float64(backlog.Segments))
	backlogBytes.Set(float64(backlog.Bytes))
	storedBytes.Set(float64(backlog.StoredBytes))
	return backlog, nil
}

func (m *Monitor) judge(backlog audit.Backlog) (warning string, refused bool) {
	if m.Limit == 0 || backlog.Bytes < m.Limit/2 {
		return "", false
	}
	cure := "set --audit-export-url"
	if m.Exporting {
		cure = "mend the scheduled export or run it more often"
	}
	if m.Unpacked {
		cure += ", or set --audit-packing=on"
	}
	return fmt.Sprintf("%s of the audit log is not exported, and new Proposals are refused from %s, before etcd fills; an administrator must %s",
		size(backlog.Bytes), size(m.Limit), cure), backlog.Bytes >= m.Limit
}

func size(bytes int64) string {
	if bytes < 10<<20 {
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}
