package approvals

import (
	"context"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// installName is the name, or the name's prefix, of Countersign's cluster-scoped objects.
const installName = "countersign"

// Protected knows the objects that no policy can open: those through which a change could read
// credentials, or alter Countersign itself.
type Protected struct {
	// Namespace is where Countersign runs.
	Namespace string
}

// Check refuses a protected object by its name alone.
func (p Protected) Check(ref v1alpha1.ObjectRef) error {
	group := ref.GroupVersionKind().Group
	var what string
	switch {
	case group == "" && strings.EqualFold(ref.Kind, "Secret"):
		what = "Secrets"
	case group == v1alpha1.GroupVersion.Group:
		what = "its own kinds"
	case p.Namespace != "" && (ref.Namespace == p.Namespace || group == "" && ref.Kind == "Namespace" && ref.Name == p.Namespace):
		what = "its own namespace"
	case (group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io") && strings.HasSuffix(ref.Name, "."+v1alpha1.GroupVersion.Group):
		what = "its own CRDs"
	case group == admissionv1.GroupName && ownName(ref.Name):
		what = "its own webhook"
	case group == rbacv1.GroupName && ref.Namespace == "" && ownName(ref.Name):
		what = "its own RBAC"
	default:
		return nil
	}
	return Refuse(ReasonProtectedTarget, "%s is out of bounds: Countersign never changes %s.", ref, what)
}

// CheckContent refuses an object that concerns Countersign in any of its versions, whatever its name.
// It cannot see what other objects make of a role, which Policies.CheckWrite does.
func (p Protected) CheckContent(ref v1alpha1.ObjectRef, versions ...map[string]any) error {
	for _, version := range versions {
		if err := p.judge(ref, version, version, rbacFacts{}); err != nil {
			return err
		}
	}
	return nil
}

// CheckWrite refuses a write that would change what Countersign may do, or who has a say over it, in the cluster as it is now.
// before is nil for a new object.
func (p Policies) CheckWrite(ctx context.Context, ref v1alpha1.ObjectRef, before, after map[string]any) error {
	// What the object shows by itself needs no reading, and so no right to read.
	if err := p.Protected.judge(ref, before, after, rbacFacts{}); err != nil || ref.GroupVersionKind().Group != rbacv1.GroupName {
		return err
	}
	var (
		roles      rbacv1.ClusterRoleList
		clustered  rbacv1.ClusterRoleBindingList
		namespaced rbacv1.RoleBindingList
	)
	// A ClusterRole can be bound in any namespace, and a Role only in its own.
	err := errors.Join(p.Reader.List(ctx, &roles), p.Reader.List(ctx, &clustered), p.Reader.List(ctx, &namespaced, client.InNamespace(ref.Namespace)))
	if apierrors.IsForbidden(err) {
		return Refuse(ReasonProtectedTarget, "It cannot be told whether %s concerns Countersign's own RBAC, as Countersign may not list clusterroles, "+
			"clusterrolebindings and rolebindings. An administrator must restore ClusterRole %s.", ref, installName)
	} else if err != nil {
		return fmt.Errorf("reading the roles and bindings, to tell whether %s concerns Countersign's own: %w", ref, err)
	}
	facts := rbacFacts{roles: roles.Items, bindings: namespaced.Items}
	for _, binding := range clustered.Items {
		facts.bindings = append(facts.bindings, rbacv1.RoleBinding(binding))
	}
	return p.Protected.judge(ref, before, after, facts)
}

// judge is the decision of CheckWrite.
func (p Protected) judge(ref v1alpha1.ObjectRef, before, after map[string]any, facts rbacFacts) (err error) {
	if fieldpath.Lookup(before, v1alpha1.PathHeld) != fieldpath.Lookup(after, v1alpha1.PathHeld) {
		return Refuse(ReasonProtectedTarget, "The label %s of %s is out of bounds: only a hold puts it on or takes it off.", v1alpha1.LabelHeld, ref)
	}
	var why, what string
	switch ref.GroupVersionKind().Group {
	case rbacv1.GroupName:
		what = "RBAC"
		why, err = p.concernsRBAC(ref, before, after, facts)
	case admissionv1.GroupName:
		what = "admission"
		why, err = p.concernsAdmission(before, after)
	}
	switch {
	case err != nil:
		return Refuse(ReasonBadRequest, "%s is malformed: %v.", ref, err)
	case why != "":
		return Refuse(ReasonProtectedTarget, "%s is out of bounds: it %s, and Countersign never changes its own %s.", ref, why, what)
	}
	return nil
}

func ownName(name string) bool {
	return name == installName || strings.HasPrefix(name, installName+"-")
}
