package approvals

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
)

const kindClusterRole = "ClusterRole"

// rbacFacts are the cluster's ClusterRoles, and its bindings of both kinds.
type rbacFacts struct {
	roles    []rbacv1.ClusterRole
	bindings []rbacv1.RoleBinding
}

// concernsRBAC says what a write to a role or a binding has to do with Countersign, or nothing.
// The reason names no other object, as the proposer may not be allowed to read it.
func (p Protected) concernsRBAC(ref v1alpha1.ObjectRef, before, after map[string]any, facts rbacFacts) (why string, err error) {
	var rights [2][]rbacv1.PolicyRule
	for i, version := range []map[string]any{before, after} {
		// Each type takes its own fields, so these two read all four kinds.
		var role rbacv1.ClusterRole
		var binding rbacv1.RoleBinding
		from := runtime.DefaultUnstructuredConverter.FromUnstructured
		if err := errors.Join(from(version, &role), from(version, &binding)); err != nil {
			return "", err
		}
		role.Name = ref.Name
		why = cmp.Or(why, p.concernsBinding(&binding, facts), p.concernsRole(ref, &role, facts))
		rights[i] = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return !steersUs(rule) })
	}
	if len(rights[0])+len(rights[1]) > 0 && !reflect.DeepEqual(rights[0], rights[1]) {
		why = cmp.Or(why, "changes who may write Countersign's kinds or its webhook")
	}
	return why, nil
}

func (p Protected) concernsBinding(binding *rbacv1.RoleBinding, facts rbacFacts) string {
	if i := slices.IndexFunc(binding.Subjects, p.includesUs); i >= 0 {
		return "binds " + binding.Subjects[i].Kind + " " + binding.Subjects[i].Name + ", which includes Countersign"
	}
	bound := binding.RoleRef
	if bound.Kind == kindClusterRole && (ownName(bound.Name) || slices.ContainsFunc(facts.roles, func(role rbacv1.ClusterRole) bool { return role.Name == bound.Name && ownRole(&role) })) {
		return "binds one of Countersign's roles"
	}
	return ""
}

func (p Protected) concernsRole(ref v1alpha1.ObjectRef, role *rbacv1.ClusterRole, facts rbacFacts) string {
	if _, labelled := role.Labels[v1alpha1.LabelAggregate]; labelled {
		return "has the label " + v1alpha1.LabelAggregate
	}
	if ref.Kind != kindClusterRole {
		names := func(b rbacv1.RoleBinding) bool {
			return b.Namespace == ref.Namespace && b.RoleRef.Kind == ref.Kind && b.RoleRef.Name == ref.Name && slices.ContainsFunc(b.Subjects, p.includesUs)
		}
		if slices.ContainsFunc(facts.bindings, names) {
			return "is bound to Countersign"
		}
		return ""
	}
	// The cluster as it is with this version of the role.
	facts.roles = append(slices.DeleteFunc(slices.Clone(facts.roles), func(r rbacv1.ClusterRole) bool { return r.Name == role.Name }), *role)
	opted := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelAggregate: "true"}}}
	switch {
	case p.held(facts)[role.Name]:
		return "is bound to Countersign, or aggregates into a role that is"
	case aggregates(role, opted) || slices.ContainsFunc(facts.roles, func(r rbacv1.ClusterRole) bool { return ownRole(&r) && aggregates(role, &r) }):
		return "aggregates Countersign's roles"
	}
	return ""
}

// held returns the names of the ClusterRoles whose rules Countersign has in some namespace. One that is bound need not exist.
func (p Protected) held(facts rbacFacts) map[string]bool {
	held := map[string]bool{}
	var todo []string
	hold := func(name string) {
		if !held[name] {
			held[name], todo = true, append(todo, name)
		}
	}
	for _, binding := range facts.bindings {
		if binding.RoleRef.Kind == kindClusterRole && slices.ContainsFunc(binding.Subjects, p.includesUs) {
			hold(binding.RoleRef.Name)
		}
	}
	for ; len(todo) > 0; todo = todo[1:] {
		whole := slices.IndexFunc(facts.roles, func(role rbacv1.ClusterRole) bool { return role.Name == todo[0] })
		for i := 0; whole >= 0 && i < len(facts.roles); i++ {
			if aggregates(&facts.roles[whole], &facts.roles[i]) {
				hold(facts.roles[i].Name)
			}
		}
	}
	return held
}

// aggregates reports whether one role takes in the rules of another. A selector that cannot be read might.
func aggregates(whole, part *rbacv1.ClusterRole) bool {
	return whole.AggregationRule != nil && slices.ContainsFunc(whole.AggregationRule.ClusterRoleSelectors, func(s metav1.LabelSelector) bool {
		selector, err := metav1.LabelSelectorAsSelector(&s)
		return err != nil || selector.Matches(labels.Set(part.Labels))
	})
}

// ownRole tells a role that was made for Countersign from one, such as view, that it merely shares with others.
func ownRole(role *rbacv1.ClusterRole) bool {
	_, labelled := role.Labels[v1alpha1.LabelAggregate]
	return labelled || ownName(role.Name)
}

// includesUs takes any service account of Countersign's namespace for Countersign, as any could read its keys through a Pod.
func (p Protected) includesUs(s rbacv1.Subject) bool {
	if s.Kind == rbacv1.ServiceAccountKind {
		return s.Namespace == p.Namespace
	}
	return slices.Contains([]string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + p.Namespace}, s.Name) ||
		strings.HasPrefix(s.Name, "system:serviceaccount:"+p.Namespace+":")
}

// steersUs reports whether a rule lets its holder write Countersign's kinds or its webhook. Countersign has such
// rights itself, so the API server would let it pass them on in a role of any name.
func steersUs(rule rbacv1.PolicyRule) bool {
	writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
	return writes && (slices.Contains(rule.APIGroups, v1alpha1.GroupVersion.Group) ||
		slices.Contains(rule.APIGroups, admissionv1.GroupName) && slices.ContainsFunc(rule.ResourceNames, ownName))
}
