package approvals

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Allowances returns what a user may know of the policies that name them as a proposer.
func (p Policies) Allowances(ctx context.Context, who v1alpha1.Proposer, now time.Time) ([]v1alpha1.Allowance, error) {
	var list v1alpha1.ApprovalPolicyList
	if err := p.Reader.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("reading the ApprovalPolicies: %w", err)
	}
	var allowances []v1alpha1.Allowance
	for i, policy := range list.Items {
		if !among(policy.Spec.Proposers, who.Username, who.Groups) {
			continue
		}
		alone := &Coverage{policies: list.Items[i : i+1]}
		_, _, closed := alone.Closed(now)
		allowances = append(allowances, v1alpha1.Allowance{
			Policy: policy.Name, Targets: policy.Spec.Targets, RequiredApprovals: alone.Quorum(), ExpiresAfter: policy.Spec.ExpiresAfter,
			Windows: policy.Spec.Windows, Closed: closed, Remedies: alone.Remedies(),
			Rules: policy.Spec.Rules, AutoApprove: policy.Spec.AutoApprove, GitOnly: policy.Spec.GitOnly,
		})
	}
	return allowances, nil
}

// Edition names the present state of the policies that name a user as a proposer.
func (p Policies) Edition(ctx context.Context, who v1alpha1.Proposer) (string, error) {
	policies, err := p.list(ctx)
	var parts []string
	for _, policy := range policies {
		if among(policy.Spec.Proposers, who.Username, who.Groups) {
			parts = append(parts, fmt.Sprint(policy.UID, " ", policy.Generation))
		}
	}
	slices.Sort(parts)
	return hash(parts...), err
}
