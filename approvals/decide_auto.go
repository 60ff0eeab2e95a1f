package approvals

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

// AutoApprove is Decide for the policies' standing approvals, on a Proposal that has just got the candidate's preview.
// It stores the Proposal as approved, or returns a *Refusal that says why a person must decide.
func (g *Gate) AutoApprove(ctx context.Context, p *v1alpha1.Proposal, c Candidate) error {
	req := Request{Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove, Proposal: new(p.Ref()), Digest: p.Status.Digest}
	if err := g.checkOpen(req, p, c.Coverage); err != nil {
		return err
	}
	if err := g.checkAuto(ctx, p, c, false); err != nil {
		return err
	}
	policies := c.Coverage.policyNames()
	grant := &v1alpha1.Grant{
		Action: v1alpha1.ActionApply, Digest: p.Status.Digest, Proposal: new(p.Ref()), Proposer: p.Spec.Proposer,
		AutoApprovedBy: policies, ApprovedBy: "policy " + strings.Join(policies, " and policy ") + ", without a person",
		IssuedAt: metav1.NewMicroTime(g.now()), Deadline: new(metav1.NewTime(g.now().Add(c.Coverage.Expiry()))),
	}
	// The caller's copy says nothing of an approval unless that is stored.
	approved := p.DeepCopy()
	if err := g.Grants.signPlan(ctx, approved, grant); err != nil {
		return err
	}
	approved.Status.Grant, approved.Status.Review.AutoApproved = grant, true
	SetPhase(approved, v1alpha1.PhaseApproved, string(v1alpha1.PhaseApproved), "Approved by "+grant.ApprovedBy+".")
	if err := g.commit(ctx, approved, AutoApprovalRecord(approved), c.Coverage); err != nil {
		return err
	}
	*p = *approved
	return nil
}

// WouldAutoApprove is AutoApprove for a dry run. It takes nothing from the rates.
func (g *Gate) WouldAutoApprove(ctx context.Context, p *v1alpha1.Proposal, c Candidate) error {
	return g.checkAuto(ctx, p, c, true)
}

func (g *Gate) checkAuto(ctx context.Context, p *v1alpha1.Proposal, c Candidate, dryRun bool) error {
	if err := c.Coverage.Broken(); err != nil {
		return err
	}
	if err := c.Check(ctx); err != nil {
		return err
	}
	if err := g.Cooldown.checkUnasked(ctx, c.Spec, c.Preview, g.now()); err != nil {
		return err
	}
	return g.spend(ctx, p.UID, c.Coverage, dryRun)
}

// AutoApprovalRecord returns the outcome record of a Proposal's standing approval. It has no actor.
func AutoApprovalRecord(p *v1alpha1.Proposal) audit.Record {
	grant := p.Status.Grant
	return audit.Record{
		ID: audit.ID("decision", grant.Digest, audit.ResultAutoApproved), Type: audit.TypeDecision, Stage: audit.Outcome, Proposal: new(p.Ref()),
		Digest: grant.Digest, Result: audit.ResultAutoApproved, Message: "Approved by " + grant.ApprovedBy + ".",
	}.About(Targets(&p.Spec)...)
}
