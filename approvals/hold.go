package approvals

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

// HoldObstacle says in a sentence why the policies allow no hold on these fields, or nothing.
func (c *Coverage) HoldObstacle(target v1alpha1.ObjectRef, fields []v1alpha1.FieldChange) string {
	if !slices.Contains(c.Remedies(), v1alpha1.RemedyHold) {
		return "The policies do not list Hold among their remedies."
	}
	for _, field := range fields {
		if class := gitops.Privileged(target, field); class != "" && !field.SideEffect && !c.Ignorable(target, field.Path) {
			return fmt.Sprintf("A hold on %s would keep Git from a field that matters (%s), and the policies do not list that path in ignorablePaths.", field.Path, class)
		}
	}
	return ""
}
