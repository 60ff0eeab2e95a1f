// Package policy says in each ApprovalPolicy's Ready condition whether it can work, and records each version of it.
package policy

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
)

// Reconciler writes the status of ApprovalPolicies.
type Reconciler struct {
	Client client.Client
	Audit  *audit.Log
	// Slack and GitHub say which channels this installation has.
	Slack, GitHub bool
}

// Setup starts the controller.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("policy").For(&v1alpha1.ApprovalPolicy{}).Complete(r)
}

// Reconcile judges one policy.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	policy := &v1alpha1.ApprovalPolicy{}
	if err := r.Client.Get(ctx, req.NamespacedName, policy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ready := r.judge(policy)
	if policy.Status.ObservedGeneration != policy.Generation {
		err := r.Audit.Append(ctx, audit.Record{
			ID: audit.ID("policy", string(policy.UID), fmt.Sprint(policy.Generation)), Type: audit.TypePolicy, Stage: audit.Outcome,
			Policies: audit.Policies([]v1alpha1.ApprovalPolicy{*policy}), Result: ready.Reason, Message: ready.Message,
		})
		if err != nil {
			return ctrl.Result{}, err
		}
	}
	if !meta.SetStatusCondition(&policy.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	policy.Status.ObservedGeneration = policy.Generation
	return ctrl.Result{}, client.IgnoreNotFound(r.Client.Status().Update(ctx, policy))
}

func (r *Reconciler) judge(policy *v1alpha1.ApprovalPolicy) metav1.Condition {
	problems := approvals.Problems(&policy.Spec)
	if policy.Spec.Slack != nil && !r.Slack {
		problems = append(problems, "spec.slack is set, but the server runs without Slack settings")
	}
	if policy.Spec.GitHub != nil && !r.GitHub {
		problems = append(problems, "spec.github is set, but the server runs without --github-client-id")
	}
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, ObservedGeneration: policy.Generation, Status: metav1.ConditionTrue, Reason: "Valid", Message: "The policy is in force."}
	if len(problems) > 0 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, approvals.ReasonPolicyInvalid, strings.Join(problems, "; ")+"."
	}
	return ready
}
