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

// TakenOutMark is in the message of a remedy that has left a shared pull request, which went on without it.
const TakenOutMark = " This change has been taken out of pull request "

// TakenOut reports whether a remedy has ended so.
func TakenOut(remedy *v1alpha1.Remedy) bool {
	return InState(remedy, v1alpha1.RemedyClosed) && strings.Contains(remedy.Message, TakenOutMark)
}

// GitOps returns a patch's GitOps status, or an empty one that is not part of it.
func GitOps(p v1alpha1.Patch) *v1alpha1.GitOpsStatus {
	return cmp.Or(p.GetStatus().GitOps, &v1alpha1.GitOpsStatus{})
}

// Remedy returns the remedy that was last chosen for a patch, or an empty one that is not part of it.
func Remedy(p v1alpha1.Patch) *v1alpha1.Remedy { return cmp.Or(GitOps(p).Remedy, &v1alpha1.Remedy{}) }

// LatestRemedy returns the remedy that is being prepared, or else Remedy.
func LatestRemedy(p v1alpha1.Patch) *v1alpha1.Remedy { return cmp.Or(GitOps(p).Preparing, Remedy(p)) }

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

// InGit reports whether a pull request has brought a patch's change into Git, and no undo of that is under way or done.
func InGit(p v1alpha1.Patch) bool {
	state := GitOps(p)
	switch remedy := state.Remedy; {
	case remedy == nil || remedy.Type != v1alpha1.RemedyPullRequest || state.Preparing != nil:
		return false
	case remedy.Reverts != nil:
		return InState(remedy, v1alpha1.RemedyClosed, v1alpha1.RemedyFailed)
	default:
		return remedy.State == v1alpha1.RemedyMerged
	}
}

// UndoneInGit reports whether an undo would only open a pull request, as the patch holds no live field.
func UndoneInGit(p v1alpha1.Patch) bool {
	return InGit(p) && Reason(p) != v1alpha1.ReasonSuperseded && (Retired(p) || GitOnly(p.GetStatus().Grant))
}

// RevertedInGit reports whether Git has the old values again.
func RevertedInGit(p v1alpha1.Patch) bool {
	remedy := Remedy(p)
	return remedy.Reverts != nil && remedy.State == v1alpha1.RemedyMerged
}

// NeedlessPrefix begins the message of a remedy that counts as merged because Git had its values without it.
// Stored statuses and records are recognised by it, so it cannot be reworded.
const NeedlessPrefix = "Git already "
