// Package policy says in each ApprovalPolicy's Ready condition whether it can work, and records each version of it.
package policy

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/status"
)

// kindRecheck is how soon a policy notices that a kind has been installed.
const kindRecheck = time.Minute

// Reconciler writes the status of ApprovalPolicies.
type Reconciler struct {
	Client client.Client
	Audit  *audit.Log
	// Slack and GitHub say which channels this installation has.
	Slack, GitHub bool

	started time.Time
	// seen needs no lock, as there is one worker.
	seen map[string]*v1alpha1.ApprovalPolicy
}

// Setup starts the controller.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	r.started, r.seen = time.Now(), map[string]*v1alpha1.ApprovalPolicy{}
	atStart := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		queue.Add(ctrl.Request{})
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).Named("policy").For(&v1alpha1.ApprovalPolicy{}).WatchesRawSource(atStart).Complete(r)
}

// Reconcile judges one policy. A request without a name marks the start.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if req.Name == "" {
		return ctrl.Result{}, r.recordInForce(ctx)
	}
	policy := &v1alpha1.ApprovalPolicy{}
	if err := r.Client.Get(ctx, req.NamespacedName, policy); apierrors.IsNotFound(err) {
		return ctrl.Result{}, r.recordDeletion(ctx, req.Name)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if last := r.seen[req.Name]; last != nil && last.UID != policy.UID {
		if err := r.recordDeletion(ctx, req.Name); err != nil {
			return ctrl.Result{}, err
		}
	}
	r.seen[req.Name] = policy
	unknown := r.unknownKinds(policy)
	var result ctrl.Result
	if len(unknown) > 0 {
		result.RequeueAfter = kindRecheck
	}
	ready := r.judge(policy, unknown)
	if policy.Status.ObservedGeneration != policy.Generation {
		if err := r.recordVersion(ctx, policy, ready.Reason, ready.Message); err != nil {
			return ctrl.Result{}, err
		}
	}
	if !meta.SetStatusCondition(&policy.Status.Conditions, ready) {
		return result, nil
	}
	policy.Status.ObservedGeneration = policy.Generation
	if err := status.Store(ctx, r.Client, policy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return result, nil
}

// unknownKinds finds a forgotten group or a misspelt kind, with which a strict policy would govern nothing.
// A group whose server does not answer is given the benefit of the doubt.
func (r *Reconciler) unknownKinds(policy *v1alpha1.ApprovalPolicy) []string {
	var unknown []string
	for i, named := range policy.Spec.Targets {
		if named.Group == "*" || named.Kind == "*" || strings.Contains(named.Group, "/") {
			continue
		}
		kind := schema.GroupKind{Group: named.Group, Kind: named.Kind}
		_, err := r.Client.RESTMapper().RESTMapping(kind)
		// The mapper also answers to a kind in lower case, which a policy does not match.
		if meta.IsNoMatchError(err) || kind.Kind == strings.ToLower(kind.Kind) {
			unknown = append(unknown, fmt.Sprintf("spec.targets[%d] matches nothing, as the cluster has no kind %q in group %q", i, kind.Kind, kind.Group))
		}
	}
	return unknown
}

func (r *Reconciler) judge(policy *v1alpha1.ApprovalPolicy, unknown []string) metav1.Condition {
	problems := approvals.Problems(&policy.Spec)
	if policy.Spec.Slack != nil && !r.Slack {
		problems = append(problems, "spec.slack is set, but the server runs without Slack settings")
	}
	if policy.Spec.Slack != nil && policy.Spec.Slack.Channel != "" && !approvals.IsChannelID(policy.Spec.Slack.Channel) {
		problems = append(problems, "spec.slack.channel must be a channel's id, such as C0123456, and not its name")
	}
	if policy.Spec.GitHub != nil && !r.GitHub {
		problems = append(problems, "spec.github is set, but the server runs without --github-client-id")
	}
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, ObservedGeneration: policy.Generation, Status: metav1.ConditionTrue, Reason: "Valid", Message: "The policy is in force."}
	if len(problems) > 0 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, approvals.ReasonPolicyInvalid, strings.Join(append(problems, unknown...), "; ")+"."
	} else if len(unknown) > 0 { // Its CRD may simply not be installed yet.
		ready.Reason, ready.Message = "UnknownKind", "The policy is in force, but "+strings.Join(unknown, "; ")+"."
	}
	return ready
}
