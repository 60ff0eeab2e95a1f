package remedy

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// stateOf returns a patch's GitOps status, or an empty one that is not part of it.
func stateOf(patch v1.Patch) *v1.GitOpsStatus {
	return cmp.Or(patch.GetStatus().GitOps, &v1.GitOpsStatus{})
}

func conflictOf(patch v1.Patch) *metav1.Condition {
	return cmp.Or(meta.FindStatusCondition(patch.GetStatus().Conditions, v1.ConditionGitOpsConflict), &metav1.Condition{})
}

// ended says why a patch needs no remedy any more, or returns "".
func ended(patch v1.Patch) string {
	switch {
	case patch.GetDeletionTimestamp() != nil:
		return "The patch was deleted."
	case patch.GetStatus().State == v1.StateRetired:
		return "The patch has retired."
	}
	return ""
}

// undoing reports whether the change is being taken back. If that fails, it may be a long time before the patch retires.
func undoing(patch v1.Patch) bool { return patch.GetStatus().UndoReason != "" }

// provisional reports whether revertAfter or a health check may still undo the change.
func provisional(patch v1.Patch) bool {
	status := patch.GetStatus()
	return status.Temporary || patch.GetSpec().Verify.Enabled() && !status.Verified
}

// overruled reports whether a patch was undone or replaced after its change had reached Git, and before the hand-over.
func overruled(patch v1.Patch) bool {
	state := stateOf(patch)
	merged := inState(state.Remedy, v1.RemedyMerged) && state.Remedy.Type == v1.RemedyPullRequest && state.HandedOverAt == ""
	return merged && (undoing(patch) || patch.GetStatus().State == v1.StateRetired)
}

func applied(patch v1.Patch) bool {
	return patch.GetStatus().AppliedGeneration == patch.GetGeneration()
}

// gitOnly reports whether a grant allows a change of Git and none of the live object.
func gitOnly(grant *v1.Grant) bool {
	return grant != nil && grant.Action == v1.ActionApproveAsPullRequest
}

// changeOf returns the fields that a granted patch sets, with their side effects.
func changeOf(patch v1.Patch) []v1.FieldChange {
	status := patch.GetStatus()
	if gitOnly(status.Grant) || len(status.Undo) == 0 {
		return status.Grant.Fields
	}
	return status.Undo
}

// claimedOrder returns the latest order for a remedy, not yet verified. Approving as a pull request is one.
func claimedOrder(patch v1.Patch) *v1.Order {
	status := patch.GetStatus()
	grant, order := status.Grant, status.RemedyOrder
	if !gitOnly(grant) || order != nil && order.Time.Unix() >= grant.IssuedAt.Unix() {
		return order
	}
	return grantOrder(grant)
}

func grantOrder(grant *v1.Grant) *v1.Order {
	return &v1.Order{Action: v1.ActionPullRequest, Digest: grant.Digest, Approvers: grant.Approvers, Time: metav1.NewTime(grant.IssuedAt.Time)}
}

func tookUp(state *v1.GitOpsStatus, order *v1.Order) bool {
	return slices.ContainsFunc([]*v1.Remedy{state.Preparing, state.Remedy}, func(r *v1.Remedy) bool { return r != nil && r.Order == order.Digest })
}

func inState(remedy *v1.Remedy, states ...v1.RemedyState) bool {
	return remedy != nil && slices.Contains(states, remedy.State)
}

// underWay returns the remedy that has been taken up and has not ended, or nil.
func underWay(state *v1.GitOpsStatus) *v1.Remedy {
	if state.Preparing == nil && inState(state.Remedy, v1.RemedyOpen, v1.RemedyMerged) {
		return state.Remedy
	}
	return state.Preparing
}

// awaiting returns the remedy that waits for a confirmation, or nil.
func awaiting(state *v1.GitOpsStatus) *v1.Remedy {
	if state.Preparing == nil && inState(state.Remedy, v1.RemedyAwaitingConfirmation) && state.Remedy.Edit != nil {
		return state.Remedy
	}
	return nil
}

// sameOwner ignores the revision, which moves with each commit.
func sameOwner(a, b v1.GitOpsOwner) bool {
	a.Revision = b.Revision
	return a == b
}
