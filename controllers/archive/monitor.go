package archive

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
)

const (
	monitorInterval = time.Minute
	// admissionAge is how old a measurement may be when a Proposal is judged by it.
	admissionAge = 5 * time.Second
	// measureTimeout is well within the time that the API server gives a webhook.
	measureTimeout = 5 * time.Second
	// unchanged accepts a measurement of any age.
	unchanged = time.Duration(math.MaxInt64)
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
	Clock     clock.Clock
	// Watcher, if set, spares the API server each look at a log and a key that have not changed.
	Watcher client.WithWatch

	mu       sync.Mutex
	backlog  audit.Backlog
	measured time.Time
	failed   bool
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (m *Monitor) NeedLeaderElection() bool { return false }

// Start keeps the metrics current.
func (m *Monitor) Start(ctx context.Context) error {
	backlogLimit.Set(float64(m.Limit))
	namespace := m.Keys.Namespace()
	secret := feed{client: m.Watcher, kind: corev1.SchemeGroupVersion.WithKind("Secret"), namespace: namespace, name: keys.SecretName}
	ledger := feed{client: m.Watcher, kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), namespace: namespace, name: audit.LedgerName}
	segments := feed{client: m.Watcher, kind: v1alpha1.GroupVersion.WithKind(v1alpha1.KindAuditSegment)}
	var warned time.Time
	for first, lookAgain := true, false; ; first = false {
		if changed := secret.changed(ctx); changed || lookAgain {
			// The ring remembers its key for a minute, so one look may be too early.
			lookAgain = !m.checkKey(ctx) || changed && !first
		}
		maxAge := unchanged
		if exported, appended := ledger.changed(ctx), segments.changed(ctx); exported || appended || lookAgain {
			maxAge = 0
		}
		if warning, _ := m.judge(m.measure(ctx, maxAge)); warning != "" && m.Clock.Since(warned) >= warnInterval {
			log.FromContext(ctx).Error(errors.New(warning), "the audit log's backlog is large")
			warned = m.Clock.Now()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-m.Clock.After(monitorInterval):
		}
	}
}

// checkKey reports whether the key is there.
func (m *Monitor) checkKey(ctx context.Context) bool {
	_, err := m.Keys.Public(ctx)
	if errors.Is(err, keys.ErrMissing) {
		keyMissing.Set(1)
		log.FromContext(ctx).Error(err, "nothing can be approved or applied")
	} else if err == nil {
		keyMissing.Set(0)
	}
	return err == nil
}

// Admit returns a warning for whoever proposes, and whether it is a refusal.
func (m *Monitor) Admit(ctx context.Context) (warning string, refused bool) {
	if m.Limit == 0 {
		return "", false
	}
	return m.judge(m.measure(ctx, admissionAge))
}

// measure returns the last figure if it is young enough, or if the log cannot be read.
func (m *Monitor) measure(ctx context.Context, maxAge time.Duration) audit.Backlog {
	m.mu.Lock()
	defer m.mu.Unlock()
	if maxAge == unchanged && m.failed {
		maxAge = 0
	}
	if maxAge > 0 && m.Clock.Since(m.measured) < maxAge {
		return m.backlog
	}
	limited, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	backlog, err := m.Log.Backlog(limited)
	m.measured, m.failed = m.Clock.Now(), err != nil
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, keys.ErrMissing) {
			log.FromContext(ctx).Error(err, "measuring the audit log's backlog")
		}
		return m.backlog
	}
	m.backlog = backlog
	backlogSegments.Set(float64(backlog.Segments))
	backlogBytes.Set(float64(backlog.Bytes))
	storedBytes.Set(float64(backlog.StoredBytes))
	return backlog
}

func (m *Monitor) judge(backlog audit.Backlog) (warning string, refused bool) {
	if m.Limit == 0 || backlog.Bytes < m.Limit/2 {
		return "", false
	}
	cure := "set --audit-export-url"
	if m.Exporting {
		cure = "mend the scheduled export or run it more often"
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
