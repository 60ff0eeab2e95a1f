package proposal

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

var (
	finished = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "countersign_proposals_finished_total", Help: "Proposals that reached a final phase.",
	}, []string{"phase"})
	timeToDecision = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name: "countersign_decision_seconds", Help: "Time from a Proposal to its approval or rejection.",
		Buckets: prometheus.ExponentialBuckets(15, 3, 9),
	})
)

// observeOutcome counts an independent Proposal by its parts, as the gauge of waiting ones does.
func observeOutcome(p *v1alpha1.Proposal) {
	if len(p.Status.Parts) > 0 {
		return
	}
	finished.WithLabelValues(string(p.Status.Phase)).Inc()
	if n := len(p.Status.Decisions); n > 0 && (p.Status.Grant != nil || p.Status.Phase == v1alpha1.PhaseRejected) {
		timeToDecision.Observe(max(0, p.Status.Decisions[n-1].Time.Sub(approvals.Submitted(p)).Seconds()))
	}
}

// Waiting returns the gauge of the Proposals that wait for a decision.
func (r *Reconciler) Waiting(ctx context.Context) prometheus.Collector {
	// A series that starts at 1 shows no increase.
	for _, phase := range []v1alpha1.Phase{
		v1alpha1.PhaseApplied, v1alpha1.PhaseFailed, v1alpha1.PhaseRejected, v1alpha1.PhaseExpired, v1alpha1.PhaseRefused, v1alpha1.PhaseSuperseded,
	} {
		finished.WithLabelValues(string(phase))
	}
	opts := prometheus.GaugeOpts{Name: "countersign_proposals_waiting", Help: "Proposals that wait for a decision."}
	return prometheus.NewGaugeFunc(opts, func() float64 {
		return float64(len(r.requests(ctx, byOpen, byOpen, func(p *v1alpha1.Proposal) bool {
			return p.Status.Phase == v1alpha1.PhaseAwaitingApproval && len(p.Status.Parts) == 0
		})))
	})
}
