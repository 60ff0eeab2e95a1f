package approvals

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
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
	case group == "admissionregistration.k8s.io" && ownName(ref.Name):
		what = "its own webhook"
	case group == rbacv1.GroupName && ref.Namespace == "" && ownName(ref.Name):
		what = "its own RBAC"
	default:
		return nil
	}
	return protectedError(ref, what)
}

// CheckContent refuses a role or a binding that gives Countersign rights in any of its versions,
// whatever its name.
func (p Protected) CheckContent(ref v1alpha1.ObjectRef, versions ...map[string]any) error {
	if ref.GroupVersionKind().Group != rbacv1.GroupName {
		return nil
	}
	for _, version := range versions {
		var object rbacv1.RoleBinding
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(version, &object); err != nil {
			return Refuse(ReasonBadRequest, "%s is malformed: %v.", ref, err)
		}
		if _, aggregated := object.Labels[v1alpha1.LabelAggregate]; aggregated || slices.ContainsFunc(object.Subjects, p.ownSubject) {
			return protectedError(ref, "its own RBAC")
		}
	}
	return nil
}

func (p Protected) ownSubject(s rbacv1.Subject) bool {
	if s.Kind == rbacv1.ServiceAccountKind {
		return s.Namespace == p.Namespace
	}
	return s.Name == "system:serviceaccounts:"+p.Namespace || strings.HasPrefix(s.Name, "system:serviceaccount:"+p.Namespace+":")
}

func ownName(name string) bool {
	return name == installName || strings.HasPrefix(name, installName+"-")
}

func protectedError(ref v1alpha1.ObjectRef, what string) error {
	return Refuse(ReasonProtectedTarget, "%s is out of bounds: Countersign never changes %s.", ref, what)
}
