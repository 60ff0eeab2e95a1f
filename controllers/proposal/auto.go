package proposal

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// tryAutoApproval is for a Proposal's first preview alone. What people have been asked about stays theirs, however
// the policies, the labels or the rates change.
func (r *Reconciler) tryAutoApproval(ctx context.Context, p *v1alpha1.Proposal, d *drawing) error {
	_, err := r.askGate(ctx, p, d, r.Gate.AutoApprove)
	return err
}

func (r *Reconciler) foreseeAutoApproval(ctx context.Context, p *v1alpha1.Proposal, d *drawing) error {
	approved, err := r.askGate(ctx, p, d, r.Gate.WouldAutoApprove)
	if p.Status.Review.AutoApproved = approved; approved {
		warn(p, "As things stand, the policies would approve this at once, without a person.")
	}
	return err
}

func (r *Reconciler) askGate(ctx context.Context, p *v1alpha1.Proposal, d *drawing, ask func(context.Context, *v1alpha1.Proposal, approvals.Candidate) error) (approved bool, err error) {
	if r.Gate == nil || !d.coverage.OffersAutoApproval() {
		return false, nil
	}
	candidate, err := candidateOf(ctx, r.cache, p, d)
	if err != nil {
		return false, err
	}
	err = ask(ctx, p, candidate)
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		p.Status.Review.NotAutoApproved = refusal.Message
		warn(p, refusal.Message)
		return false, nil
	}
	return err == nil, err
}

func candidateOf(ctx context.Context, cache client.Reader, p *v1alpha1.Proposal, d *drawing) (approvals.Candidate, error) {
	candidate := approvals.Candidate{Spec: &p.Spec, Preview: d.preview, Coverage: d.coverage, Effects: d.effects}
	for _, change := range d.preview {
		others, err := target.Patches(ctx, cache, change.Target)
		if err != nil {
			return candidate, err
		}
		candidate.Others = append(candidate.Others, others...)
	}
	return candidate, nil
}

// keepPersonNeeded carries the reason why people are asked over to a new drawing.
func keepPersonNeeded(p *v1alpha1.Proposal, earlier *v1alpha1.Review) {
	if earlier != nil && earlier.NotAutoApproved != "" {
		p.Status.Review.NotAutoApproved = earlier.NotAutoApproved
		warn(p, earlier.NotAutoApproved)
	}
}

func warn(p *v1alpha1.Proposal, warning string) {
	p.Status.Preview[0].Warnings = append(p.Status.Preview[0].Warnings, warning)
}

// checkStillAutomatic voids a standing approval that no longer holds, so that people are asked.
func (r *run) checkStillAutomatic(ctx context.Context, d *drawing) error {
	if !standing.AutoApproved(r.grant) {
		return nil
	}
	candidate, err := candidateOf(ctx, r.cache, r.proposal, d)
	if err == nil {
		err = d.coverage.Honours(r.grant)
	}
	if err == nil {
		err = candidate.Check(ctx)
	}
	if refused(err) {
		return approvals.Refuse(approvals.ReasonTargetChanged, "%v", err)
	}
	return err
}
