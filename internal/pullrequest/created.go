package pullrequest

import (
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
)

// HomeOf picks the owner for a created object: that of the first patch that is nearest to it. One in its namespace
// is nearer than any other, and among those, one whose new values name it.
func HomeOf(created v1.ObjectRef, preview []v1.ChangePreview) (owner *v1.GitOpsOwner) {
	best := -1
	for _, change := range preview {
		if change.Verb != v1.VerbPatch || change.GitOps == nil || change.GitOps.Owner == nil {
			continue
		}
		nearness := 0
		if change.Target.Namespace == created.Namespace {
			nearness += 2
		}
		if slices.ContainsFunc(change.Fields, func(field v1.FieldChange) bool { return strings.Contains(field.After, `"`+created.Name+`"`) }) {
			nearness++
		}
		if nearness > best {
			best, owner = nearness, change.GitOps.Owner
		}
	}
	return owner
}

// CheckAsCreated refuses a created object whose manifest is not how the Proposal leaves it.
func CheckAsCreated(created v1.ObjectRef, preview []v1.ChangePreview) error {
	if slices.ContainsFunc(preview, func(change v1.ChangePreview) bool { return change.Verb == v1.VerbPatch && change.Target == created }) {
		return fault.Refuse("The Proposal also patches it, and its manifest would put that back.")
	}
	return nil
}
