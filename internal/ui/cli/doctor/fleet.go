package doctor

import (
	"context"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/proposer"
)

const areaFleet = "Fleet"

// right is some verbs on a resource.
type right struct {
	authorizationv1.ResourceAttributes
	verbs []string
}

// checkHubAccount holds the hub's account in a joined cluster against what it must and must not do. It works while both servers are down.
func (d *doctor) checkHubAccount(ctx context.Context) error {
	hub := account{d.server.namespace, fleet.HubAccount}
	if joined, err := d.joined(ctx, hub); err != nil || !joined {
		return err
	}
	roles, err := config.ReadFrom[rbacv1.Role](config.Fleet, "fleet/member.yaml")
	if err != nil {
		return err
	}
	since := len(d.Checks)
	for _, role := range roles {
		// The file's other kinds have no rules.
		missing, err := d.missingRules(ctx, hub, role)
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			d.fail(areaFleet, "Run countersign fleet join again.", "The hub's account %s lacks %s", hub, strings.Join(missing, ", "))
		}
	}
	var policies v1alpha1.ApprovalPolicyList
	if err := d.List(ctx, &policies); err != nil {
		return err
	}
	excess, err := d.held(ctx, hub, slices.Concat(beyondHub(hub.namespace), d.targetWrites(policies.Items)))
	if err != nil {
		return err
	}
	if len(excess) > 0 {
		d.fail(areaFleet, "Remove the binding that gives it, which may be one to a group such as system:serviceaccounts.",
			"The hub's account %s could go around the gate: it has %s", hub, strings.Join(excess, ", "))
	}
	d.pass(since, areaFleet, "The hub's account %s has the rights that it needs, and cannot write a target or a status, or read Secrets", hub)
	return nil
}

// joined asks RBAC if the user may not read the profile. One who may do neither has been told so by an earlier check.
func (d *doctor) joined(ctx context.Context, hub account) (bool, error) {
	if hub.namespace == "" {
		return false, nil
	}
	var err error
	switch d.profile, err = fleet.ReadProfile(ctx, d, hub.namespace); {
	case err == nil || apierrors.IsNotFound(err):
		return len(d.profile.HubKey) > 0, nil
	case !apierrors.IsForbidden(err):
		return false, err
	}
	denied, err := d.denied(ctx, hub, authorizationv1.ResourceAttributes{Group: v1alpha1.GroupVersion.Group, Resource: "envelopes"}, "create")
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return len(denied) == 0, err
}

// beyondHub returns what a hub must not do in any member.
func beyondHub(namespace string) []right {
	rights := []right{
		{authorizationv1.ResourceAttributes{Resource: "secrets", Namespace: namespace}, []string{"get", "list", "watch"}},
		{authorizationv1.ResourceAttributes{Resource: "secrets", Namespace: namespace, Name: keys.SecretName}, []string{"get"}},
		{authorizationv1.ResourceAttributes{Resource: "configmaps", Namespace: namespace, Name: fleet.ProfileName}, []string{"update", "patch"}},
	}
	for _, resource := range []string{"proposals", "objectpatches", "clusterobjectpatches"} {
		rights = append(rights, right{authorizationv1.ResourceAttributes{Group: v1alpha1.GroupVersion.Group, Resource: resource, Subresource: "status"}, []string{"update", "patch"}})
	}
	return rights
}

// targetWrites returns the writes to what the policies name. A wildcard is asked about as one, and a kind that the cluster lacks not at all.
func (d *doctor) targetWrites(policies []v1alpha1.ApprovalPolicy) (rights []right) {
	for _, policy := range policies {
		for _, target := range policy.Spec.Targets {
			act := authorizationv1.ResourceAttributes{Group: target.Group, Resource: "*"}
			if target.Group != "*" && target.Kind != "*" {
				mapping, err := d.RESTMapper().RESTMapping(schema.GroupKind{Group: target.Group, Kind: target.Kind})
				if err != nil {
					continue
				}
				act.Resource = mapping.Resource.Resource
			}
			for _, act.Namespace = range literals(target.Namespaces) {
				if !slices.ContainsFunc(rights, func(r right) bool { return r.ResourceAttributes == act }) {
					rights = append(rights, right{act, []string{"create", "update", "patch", "delete"}})
				}
			}
		}
	}
	return rights
}

// held returns, as RBAC rules, those of the rights that the account has.
func (d *doctor) held(ctx context.Context, who account, rights []right) (rules []string, err error) {
	for _, r := range rights {
		denied, err := d.denied(ctx, who, r.ResourceAttributes, r.verbs...)
		if err != nil {
			return nil, err
		}
		allowed := slices.DeleteFunc(slices.Clone(r.verbs), func(verb string) bool { return slices.Contains(denied, verb) })
		if len(allowed) == 0 {
			continue
		}
		rule := proposer.RBACRule(r.Group, path.Join(r.Resource, r.Subresource), allowed...)
		if r.Name != "" {
			rule += " for " + r.Name
		}
		if r.Namespace != "" {
			rule += " in the namespace " + r.Namespace
		}
		rules = append(rules, rule)
	}
	return rules, nil
}
