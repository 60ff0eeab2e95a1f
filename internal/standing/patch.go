package standing

import (
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Applied reports whether the spec as it stands has been applied. It may have drifted or been undone since.
func Applied(p v1alpha1.Patch) bool { return p.GetStatus().AppliedGeneration == p.GetGeneration() }

// Done reports whether a one-time patch has retired with its change made. It can still be undone.
func Done(p v1alpha1.Patch) bool { return Reason(p) == v1alpha1.ReasonDone }

// Fulfilled reports whether a patch has retired because its change needs it no longer.
func Fulfilled(p v1alpha1.Patch) bool { return Done(p) || Reason(p) == v1alpha1.ReasonHandedOver }

// Retired reports whether a patch is done, or has been undone, replaced or handed over.
func Retired(p v1alpha1.Patch) bool { return p.GetStatus().State == v1alpha1.StateRetired }

// Ended reports whether a patch has retired or is being deleted.
func Ended(p v1alpha1.Patch) bool { return Retired(p) || p.GetDeletionTimestamp() != nil }

// Failed reports whether a patch has stopped and needs a person.
func Failed(p v1alpha1.Patch) bool { return p.GetStatus().Outcome == v1alpha1.OutcomeFailure }

// IsRevision reports whether p is the patch that a revision names, neither edited nor being deleted.
func IsRevision(p v1alpha1.Patch, revision *v1alpha1.PatchRevision) bool {
	return p.GetUID() == revision.UID && p.GetGeneration() == revision.Generation && p.GetDeletionTimestamp() == nil
}

// Granted reports whether a patch holds a grant that names its spec as it stands.
func Granted(p v1alpha1.Patch) bool {
	grant := p.GetStatus().Grant
	return grant != nil && grant.Generation == p.GetGeneration()
}

// GrantedBy reports whether a patch's grant came from this Proposal. The patch may have been edited since.
func GrantedBy(p v1alpha1.Patch, proposal *v1alpha1.Proposal) bool {
	grant := p.GetStatus().Grant
	return grant != nil && grant.Proposal != nil && grant.Proposal.UID == proposal.UID
}

// GitOnly reports whether a grant allows a change of Git and none of the live object.
func GitOnly(grant *v1alpha1.Grant) bool {
	return grant != nil && grant.Action == v1alpha1.ActionApproveAsPullRequest
}

// Kept reports whether a grant also allows holding the change against its GitOps owner, and proposing it to Git.
func Kept(grant *v1alpha1.Grant) bool { return grant != nil && grant.Action == v1alpha1.ActionKeep }

// Lapsed reports whether a grant's deadline has come. One for a pull request has none.
func Lapsed(grant *v1alpha1.Grant, now time.Time) bool {
	return grant.Deadline != nil && !now.Before(grant.Deadline.Time)
}
