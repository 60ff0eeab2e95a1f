package proposal

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// expiresAt rounds up to the whole seconds that the API keeps, which never cuts the policy's time short.
func expiresAt(p *v1alpha1.Proposal, coverage *approvals.Coverage) metav1.Time {
	return metav1.NewTime(approvals.ExpiresAt(p, coverage).Add(time.Second - 1).Truncate(time.Second))
}

// deadline is the one that was last shown. A Proposal that was never previewed has the default day.
func deadline(p *v1alpha1.Proposal) time.Time {
	if p.Status.Review != nil {
		return p.Status.Review.ExpiresAt.Time
	}
	return approvals.Submitted(p).Add(approvals.DefaultExpiry)
}

// expire ends a Proposal whose time is up.
func expire(p *v1alpha1.Proposal, deadline, now time.Time) bool {
	if now.Before(deadline) {
		return false
	}
	approvals.SetPhase(p, v1alpha1.PhaseExpired, approvals.ReasonExpired, "It was not approved by "+deadline.UTC().Format(time.RFC3339)+".")
	return true
}

// expireUnseen holds a Proposal to today's expiresAfter while no preview can be drawn, as the gate does.
func (r *Reconciler) expireUnseen(ctx context.Context, p *v1alpha1.Proposal) bool {
	coverage, err := r.Policies.ForProposal(ctx, p)
	if err != nil {
		return false // The preview's own failure is reported, and brings another try.
	}
	at := expiresAt(p, coverage)
	if p.Status.Review != nil {
		p.Status.Review.ExpiresAt = at
	}
	return expire(p, at.Time, r.Clock.Now())
}
