package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/standing"
)

const areaPolicies = "Policies"

func (d *doctor) checkPolicies(ctx context.Context) error {
	var policies v1alpha1.ApprovalPolicyList
	if err := d.List(ctx, &policies); err != nil {
		return err
	}
	since := len(d.Checks)
	if len(policies.Items) == 0 {
		d.warn(areaPolicies, "Create one; config/samples/policy.yaml is a start.", "There is no ApprovalPolicy, so every Proposal is refused")
	}
	for _, policy := range policies.Items {
		switch ready := standing.Ready(policy.Status.Conditions); {
		case policy.Status.ObservedGeneration != policy.Generation:
			d.warn(areaPolicies, "If this lasts, no replica leads: read the server's log.", "The server has not yet read the present version of %s", policy.Name)
		case ready.Status != metav1.ConditionTrue:
			d.fail(areaPolicies, "kubectl edit approvalpolicy "+policy.Name, "%s: %s", policy.Name, ready.Message)
		}
	}
	// Those findings need no right to review access, and stay if it is missing.
	for _, policy := range policies.Items {
		for _, target := range policy.Spec.Targets {
			if err := d.checkTarget(ctx, policy.Name, target); err != nil {
				return err
			}
		}
		if err := d.checkProposers(ctx, &policy); err != nil {
			return err
		}
	}
	d.pass(since, areaPolicies, "%d in force; the server has the rights for each kind that they name", len(policies.Items))
	return nil
}

// checkTarget finds a kind that is misspelled, or that was not opted in. A wildcard means whatever is opted in.
func (d *doctor) checkTarget(ctx context.Context, policy string, target v1alpha1.PolicyTarget) error {
	if target.Group == "*" || target.Kind == "*" {
		return nil
	}
	kind := schema.GroupKind{Group: target.Group, Kind: target.Kind}
	mapping, err := d.RESTMapper().RESTMapping(kind)
	if err == nil {
		// The mapper also answers to a kind in lower case, which a policy never matches.
		mapping.GroupVersionKind, err = d.RESTMapper().KindFor(mapping.Resource)
	}
	if meta.IsNoMatchError(err) || err == nil && mapping.GroupVersionKind.Kind != target.Kind {
		d.warn(areaPolicies, "Correct the group and kind (kubectl api-resources lists them), or install the CRD.", "%s names the kind %s, which the cluster does not have", policy, kind)
		return nil
	}
	if err != nil || d.server == (account{}) {
		return err
	}
	verbs := []string{"get"}
	for _, verb := range target.Verbs {
		if verb != v1alpha1.VerbEvict {
			verbs = append(verbs, string(verb))
		}
	}
	if len(target.Verbs) == 0 {
		verbs = append(verbs, string(v1alpha1.VerbPatch))
	}
	act := authorizationv1.ResourceAttributes{Group: target.Group, Resource: mapping.Resource.Resource}
	rule := proposer.RBACRule(act.Group, act.Resource, append(verbs, "list", "watch")...)
	if err := d.checkRights(ctx, policy, target, act, rule, verbs...); err != nil || act.Resource != "pods" || !slices.Contains(target.Verbs, v1alpha1.VerbEvict) {
		return err
	}
	act.Subresource = v1alpha1.SubresourceEviction
	return d.checkRights(ctx, policy, target, act, proposer.RBACRule("", "pods/eviction", "create"), "create")
}

// checkRights advises the rule if the server lacks one of the verbs for an object that the target names.
func (d *doctor) checkRights(ctx context.Context, policy string, target v1alpha1.PolicyTarget, act authorizationv1.ResourceAttributes, rule string, verbs ...string) error {
	for _, act.Namespace = range literals(target.Namespaces) {
		for _, act.Name = range literals(target.Names) {
			denied, err := d.denied(ctx, d.server, act, verbs...)
			if err != nil {
				return err
			}
			if len(denied) > 0 {
				if act.Subresource != "" {
					denied = []string{string(v1alpha1.VerbEvict)}
				}
				d.fail(areaPolicies, fmt.Sprintf("Add the rule %s to a ClusterRole labelled %s=true.", rule, v1alpha1.LabelAggregate),
					"%s names %s, which the server may not %s", policy, schema.GroupKind{Group: target.Group, Kind: target.Kind}, strings.Join(denied, " or "))
				return nil
			}
		}
	}
	return nil
}

// literals returns the names to ask RBAC about. It knows no patterns, so with one the question is about all names.
func literals(patterns []string) []string {
	if len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return strings.Contains(pattern, "*") }) {
		return []string{""}
	}
	return patterns
}

// checkProposers looks at service accounts only, since a user's groups and namespace are not known.
func (d *doctor) checkProposers(ctx context.Context, policy *v1alpha1.ApprovalPolicy) error {
	for _, subject := range policy.Spec.Proposers {
		if subject.Kind != rbacv1.ServiceAccountKind || subject.Namespace == "" || slices.Contains(policy.Spec.TrustedAuthors, subject) {
			continue
		}
		who := account{subject.Namespace, subject.Name}
		denied, err := d.denied(ctx, who, authorizationv1.ResourceAttributes{Group: v1alpha1.GroupVersion.Group, Resource: "proposals", Namespace: who.namespace}, "create")
		if err != nil {
			return err
		}
		if len(denied) > 0 {
			d.warn(areaPolicies, fmt.Sprintf("kubectl create rolebinding %[2]s-proposer -n %[1]s --clusterrole countersign-proposer --serviceaccount %[1]s:%[2]s", who.namespace, who.name),
				"%s names the proposer %s, which may not create Proposals in its namespace", policy.Name, who)
		}
	}
	return nil
}
