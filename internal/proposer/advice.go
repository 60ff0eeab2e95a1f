package proposer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/countersign/countersign/api/v1alpha1"
)

// denial is the authorizer's wording. The status has no field for the verb or the namespace.
var denial = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)

// RBACRule returns an RBAC rule as it is written in a role.
func RBACRule(group, resource string, verbs ...string) string {
	return fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s]}", group, resource, strings.Join(verbs, ", "))
}

// Advice returns what to do about err, or "" if there is nothing to add to its text.
func Advice(err error) string {
	ours := v1alpha1.GroupVersion.Group
	switch parts := denial.FindStringSubmatch(err.Error()); {
	case apierrors.IsForbidden(err) && parts != nil:
		where := "at the cluster scope"
		if parts[4] != "" {
			where = "in the namespace " + parts[4]
		}
		return fmt.Sprintf("This needs the RBAC rule %s %s.", RBACRule(parts[3], parts[2], parts[1]), where)
	case meta.IsNoMatchError(err) && strings.Contains(err.Error(), ours):
		return "Countersign's CRDs are missing or older than this program. Check the kubeconfig's context, or run `countersign doctor`."
	case apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") && strings.Contains(err.Error(), ours):
		return "Countersign's server does not answer, so nothing was done. Try again, or run `countersign doctor`."
	}
	return ""
}

// WithAdvice returns err with its advice, if any, on a second line. Nil stays nil.
func WithAdvice(err error) error {
	if err == nil {
		return nil
	}
	if advice := Advice(err); advice != "" {
		return errors.Join(err, errors.New(advice))
	}
	return err
}
