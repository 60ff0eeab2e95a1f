package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/proposer"
)

const (
	areaRBAC = "RBAC"
	// gitopsRole is for tools that a cluster may not use.
	gitopsRole = "countersign-gitops"
)

// account is a service account.
type account struct{ namespace, name string }

func (a account) String() string { return a.namespace + "/" + a.name }

// denied returns the verbs that the account may not use. It asks the API server, so any way of granting them counts.
func (d *doctor) denied(ctx context.Context, who account, act authorizationv1.ResourceAttributes, verbs ...string) (denied []string, err error) {
	for _, act.Verb = range verbs {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + who.namespace + ":" + who.name,
			Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + who.namespace, "system:authenticated"},
			ResourceAttributes: new(act),
		}}
		if err := d.Create(ctx, review); err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			denied = append(denied, act.Verb)
		}
	}
	return denied, nil
}

// checkRBAC holds the server's account against each role that is shipped bound to it. It works while the server is down.
func (d *doctor) checkRBAC(ctx context.Context) error {
	if d.server == (account{}) {
		d.warn(areaRBAC, "Mend the webhook's check first.", "Could not check the server's rights: its account is named only in the webhook's configuration")
		return nil
	}
	roles, rolesErr := config.Read[rbacv1.Role]("rbac/*.yaml")
	bindings, bindingsErr := config.Read[rbacv1.RoleBinding]("rbac/*.yaml")
	if err := errors.Join(rolesErr, bindingsErr); err != nil {
		return err
	}
	since := len(d.Checks)
	for _, role := range roles {
		if !slices.ContainsFunc(bindings, func(b *rbacv1.RoleBinding) bool { return b.RoleRef.Kind == role.Kind && b.RoleRef.Name == role.Name }) {
			continue
		}
		missing, err := d.missingRules(ctx, d.server, role)
		if err != nil {
			return err
		}
		report := d.fail
		if role.Name == gitopsRole {
			report = d.warn
		}
		if len(missing) > 0 {
			report(areaRBAC, fmt.Sprintf("Restore the %s %s and its binding.", role.Kind, role.Name), "The server's account %s lacks %s", d.server, strings.Join(missing, ", "))
		}
	}
	d.pass(since, areaRBAC, "The server's account %s has every right of the shipped roles", d.server)
	return nil
}

func (d *doctor) missingRules(ctx context.Context, who account, role *rbacv1.Role) (missing []string, err error) {
	var act authorizationv1.ResourceAttributes
	if role.Namespace != "" {
		act.Namespace = who.namespace
	}
	for _, rule := range role.Rules {
		for _, act.Group = range rule.APIGroups {
			for _, resource := range rule.Resources {
				act.Resource, act.Subresource, _ = strings.Cut(resource, "/")
				for _, act.Name = range literals(rule.ResourceNames) {
					verbs, err := d.denied(ctx, who, act, rule.Verbs...)
					if err != nil {
						return nil, err
					}
					if len(verbs) > 0 {
						missing = append(missing, proposer.RBACRule(act.Group, resource, verbs...))
						break
					}
				}
			}
		}
	}
	return missing, nil
}
