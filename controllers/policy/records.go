package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

func (r *Reconciler) recordVersion(ctx context.Context, policy *v1alpha1.ApprovalPolicy, result, message string) error {
	return r.Audit.Append(ctx, audit.Record{
		ID: audit.ID("policy", string(policy.UID), fmt.Sprint(policy.Generation)), Type: audit.TypePolicy, Stage: audit.Outcome,
		Policies: audit.Policies([]v1alpha1.ApprovalPolicy{*policy}), Result: result, Message: message,
	})
}

// recordDeletion records the policy of that name as it was last seen.
func (r *Reconciler) recordDeletion(ctx context.Context, name string) error {
	policy := r.seen[name]
	if policy == nil {
		return nil
	}
	err := r.Audit.Append(ctx, audit.Record{
		ID: audit.ID("policy", string(policy.UID), "deleted"), Type: audit.TypePolicy, Stage: audit.Outcome,
		Policies: audit.Policies([]v1alpha1.ApprovalPolicy{*policy}), Result: "Deleted", Message: fmt.Sprintf("ApprovalPolicy %s is deleted.", name),
	})
	if err == nil {
		delete(r.seen, name)
	}
	return err
}

// recordInForce names the policies that exist. That is the only trace of one that was deleted while no server ran.
func (r *Reconciler) recordInForce(ctx context.Context) error {
	var list v1alpha1.ApprovalPolicyList
	if err := r.Client.List(ctx, &list); err != nil || len(list.Items) == 0 {
		return err
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.ApprovalPolicy) int { return strings.Compare(a.Name, b.Name) })
	var names, uids []string
	for _, policy := range list.Items {
		names, uids = append(names, policy.Name), append(uids, string(policy.UID))
	}
	return r.Audit.Append(ctx, audit.Record{
		ID: audit.ID("policies", r.started.String(), strings.Join(uids, " ")), Type: audit.TypePolicy, Result: "InForce",
		Message: fmt.Sprintf("A leader has started. The ApprovalPolicies are %s.", strings.Join(names, ", ")),
	})
}
