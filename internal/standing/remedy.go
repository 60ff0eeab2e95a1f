package standing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
)

// HeldUpPrefix begins the message of a remedy whose last step failed and will be repeated.
// Stored statuses are recognised by it, so it cannot be reworded.
const HeldUpPrefix = "Held up, and being tried again: "

// GitOps returns a patch's GitOps status, or an empty one that is not part of it.
func GitOps(p v1alpha1.Patch) *v1alpha1.GitOpsStatus {
	return cmp.Or(p.GetStatus().GitOps, &v1alpha1.GitOpsStatus{})
}

// Remedy returns the remedy that was last chosen for a patch, or an empty one that is not part of it.
func Remedy(p v1alpha1.Patch) *v1alpha1.Remedy { return cmp.Or(GitOps(p).Remedy, &v1alpha1.Remedy{}) }

// InState reports whether there is a remedy, and it is in one of the states.
func InState(remedy *v1alpha1.Remedy, states ...v1alpha1.RemedyState) bool {
	return remedy != nil && slices.Contains(states, remedy.State)
}

// OpenOrMerged reports whether a remedy has been proposed in Git and not given up.
func OpenOrMerged(remedy *v1alpha1.Remedy) bool {
	return InState(remedy, v1alpha1.RemedyOpen, v1alpha1.RemedyMerged)
}

// HeldUp reports whether a remedy's last step failed and will be repeated.
func HeldUp(remedy *v1alpha1.Remedy) bool {
	return remedy != nil && strings.HasPrefix(remedy.Message, HeldUpPrefix)
}

// ProposesObjects reports whether a patch's pull request is open, and adds objects that its Proposal created.
func ProposesObjects(p v1alpha1.Patch) bool {
	remedy := Remedy(p)
	return remedy.State == v1alpha1.RemedyOpen && remedy.Batch != nil && remedy.Batch.Objects > 0
}
