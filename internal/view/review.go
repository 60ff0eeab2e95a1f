package view

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Review is the vote on a Proposal.
type Review struct {
	Policies []string `json:"policies,omitempty"`
	// Approvers have approved the Proposal's present digest.
	Approvers []v1.Identity `json:"approvers,omitempty"`
	// Required is the number of approvals that it takes, or with several policies the least that it can take.
	Required int32 `json:"required"`
	// Actions are the ways in which the Proposal can be approved.
	Actions   []v1.Action `json:"actions,omitempty"`
	ExpiresAt time.Time   `json:"expiresAt"`
	// GitOnly is true if a policy allows a live write only by breaking glass.
	GitOnly bool `json:"gitOnly,omitempty"`
	// AutoApproved is true if the policies approve in place of people.
	AutoApproved bool `json:"autoApproved,omitempty"`
	// URL is the review page.
	URL string `json:"url,omitempty"`
}

func reviewOf(status *v1.ProposalStatus) *Review {
	review := status.Review
	if review == nil {
		return nil
	}
	shown := &Review{
		Policies: review.Policies, Approvers: standing.Approvers(status.Decisions, status.Digest), Required: review.RequiredApprovals,
		Actions: review.Actions, ExpiresAt: review.ExpiresAt.Time, URL: review.URL, GitOnly: review.GitOnly,
	}
	if shown.AutoApproved = standing.AutoApproved(status.Grant) || status.Grant == nil && review.AutoApproved; shown.AutoApproved {
		shown.Required = 0
	}
	// Each policy needs its own approvers, so those who have approved may not be all that it takes.
	if given := int32(len(shown.Approvers)); status.Phase == v1.PhaseAwaitingApproval && len(review.Policies) > 1 {
		shown.Required = max(shown.Required, given+1)
	} else if status.Grant != nil {
		shown.Required = max(shown.Required, given)
	}
	return shown
}

// Offers reports whether the Proposal can be approved in this way.
func (r *Review) Offers(action v1.Action) bool { return slices.Contains(r.Actions, action) }

// Reached reports whether the count has been reached. That is no quorum where each policy needs its own approvers.
func (r *Review) Reached() bool { return len(r.Approvers) >= int(r.Required) }

// Count returns the approvals given and needed in words, as "1 of 2", or "" before the preview and where each change has its own.
func (p *Proposal) Count() string {
	switch {
	case p.Review == nil || p.Independent():
		return ""
	case p.AutoApproved():
		return "Approved by policy, without a person"
	case p.Waiting() && len(p.Review.Policies) > 1:
		return fmt.Sprintf("%d of at least %d", len(p.Review.Approvers), p.Review.Required)
	}
	return fmt.Sprintf("%d of %d", len(p.Review.Approvers), p.Review.Required)
}

// Tally returns the approvals given and needed, as "1/2", or "" where Count does.
func (p *Proposal) Tally() string {
	if p.Count() == "" {
		return ""
	}
	return fmt.Sprintf("%d/%d", len(p.Review.Approvers), p.Review.Required)
}

// AutoApproved reports whether the policies have approved the Proposal without a person. Its grant names them.
func (p *Proposal) AutoApproved() bool {
	return p.Grant != nil && p.Review != nil && p.Review.AutoApproved
}

// Breakable reports whether breaking glass can approve the Proposal. Creation is not undone by itself, and neither is a change of Git.
func (p *Proposal) Breakable() bool {
	return (p.Open() || p.AwaitsWindow) && p.Spec.OnlyPatches() && (p.Review.Offers(v1.ActionApply) || p.Review.GitOnly)
}

// Grant says who allowed a change, and on what terms.
type Grant struct {
	// Proposal is nil for a trusted author's patch.
	Proposal    *v1.ProposalRef `json:"proposal,omitempty"`
	Proposer    string          `json:"proposer"`
	ApprovedBy  string          `json:"approvedBy"`
	Trusted     bool            `json:"trusted,omitempty"`
	BreakGlass  bool            `json:"breakGlass,omitempty"`
	RevertAfter v1.Duration     `json:"revertAfter,omitempty"`
	IssuedAt    time.Time       `json:"issuedAt"`
}

func grantOf(grant *v1.Grant) *Grant {
	if grant == nil {
		return nil
	}
	return &Grant{
		Proposal: grant.Proposal, Proposer: grant.Proposer.Username, ApprovedBy: grant.ApprovedBy, Trusted: grant.Trusted,
		BreakGlass: grant.BreakGlass, RevertAfter: grant.RevertAfter, IssuedAt: grant.IssuedAt.Time,
	}
}
