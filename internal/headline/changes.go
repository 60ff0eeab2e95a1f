package headline

import (
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// messageRoom keeps a hundred changes' messages well inside a status.
const messageRoom = 600

// Changes says where each change that a Proposal has begun stands. Of a patch that is not among those given, it
// repeats what the status says. One that is given without a UID is known to be gone.
func Changes(p *v1.Proposal, patches ...v1.Patch) (changes []v1.ChangeStatus) {
	if standing.Independent(p) {
		return p.Status.Changes
	}
	for i := range p.Status.Created {
		changes = append(changes, ofObject(p, i+1))
	}
	for i, ref := range p.Status.Patches {
		number := int32(len(p.Spec.Objects) + i + 1)
		var stored v1.ChangeStatus
		if at := slices.IndexFunc(p.Status.Changes, func(c v1.ChangeStatus) bool { return c.Change == number }); at >= 0 {
			stored = p.Status.Changes[at]
		}
		at := slices.IndexFunc(patches, func(patch v1.Patch) bool {
			return patch.GetName() == ref.Name && patch.GetNamespace() == ref.Namespace
		})
		switch {
		case at >= 0:
			changes = append(changes, ofListed(p, number, ref, patches[at], stored))
		case stored.Change != 0:
			changes = append(changes, stored)
		}
	}
	for i, state := range p.Status.Evictions {
		if state.Over() || p.Status.Phase == v1.PhaseApproved {
			changes = append(changes, ofEviction(p, len(p.Spec.Objects)+len(p.Spec.Patches)+i+1, state))
		}
	}
	return changes
}

func ofEviction(p *v1.Proposal, number int, state v1.EvictionState) v1.ChangeStatus {
	situation, message := Applying, standing.Ready(p.Status.Conditions).Message
	switch reason := standing.Ready(p.Status.Conditions).Reason; {
	case state == v1.EvictionDone:
		situation, message = Evicted, "The API server has accepted the eviction. The Pod may take its grace period to stop."
	case state == v1.EvictionGone:
		situation, message = PodGone, "The Pod was gone or terminating before an eviction was confirmed."
	case reason == v1.ReasonWindowClosed:
		situation = AwaitingWindow
	case reason == v1.ReasonRetrying:
		situation = Retrying
	case state == v1.EvictionBlocked:
		situation = AwaitingBudget
	}
	return situation.Line().Change(int32(number), message)
}

// Change returns the status of a change that a line describes.
func (l Line) Change(number int32, message string) v1.ChangeStatus {
	return v1.ChangeStatus{Change: number, State: string(l.Situation), Headline: l.Words, Message: clip.Text(message, messageRoom)}
}

func ofObject(p *v1.Proposal, number int) v1.ChangeStatus {
	situation, message := Created, "Countersign does not watch an object after creating it."
	if object := standing.Created(p, number); object != nil && object.State != "" {
		situation, message = DeletionRefused, object.Message
		if standing.Deleting(*object) {
			situation = Deleting
		} else if standing.Deleted(*object) {
			situation = Deleted
		}
	}
	return situation.Line().Change(int32(number), message)
}

func ofListed(p *v1.Proposal, number int32, ref v1.PatchRef, patch v1.Patch, stored v1.ChangeStatus) v1.ChangeStatus {
	// A deletion that waits for a finalizer raises the generation, which would read as an edit.
	switch gone := patch.GetUID() != ref.UID || patch.GetDeletionTimestamp() != nil; {
	case gone && Situation(stored.State).Settled():
		return stored
	case gone:
		return Untracked.Line().Change(number, "Its patch has been deleted, which does not undo a change, and calls off any repair, health check or timed undo.")
	case patch.GetStatus().Grant != nil && (!standing.GrantedBy(patch, p) || !standing.Granted(patch)):
		return Edited.Line().Change(number, "Its patch has since been edited or approved anew, apart from this Proposal.")
	}
	line := OfPatch(patch)
	current := line.Change(number, Why(patch, line.Situation))
	current.PullRequest = standing.LatestRemedy(patch).URL
	current.Verifying = standing.Verifying(patch) && !standing.Retired(patch) && standing.Reason(patch) != v1.ReasonUndoIncomplete
	return current
}

// Why explains a patch's situation, in words that its proposer may read.
func Why(p v1.Patch, situation Situation) string {
	switch situation {
	case Undoing:
		if standing.Retired(p) && !standing.Done(p) || standing.GitOnly(p.GetStatus().Grant) {
			why := "Git has the change, so a pull request that reverts it is being prepared."
			if latest := standing.LatestRemedy(p); standing.HeldUp(latest) {
				why += " " + latest.Message
			}
			return why
		}
		return "The old values are being put back."
	case UndoHeld:
		return "The cluster has the old values. Git has the change until the reverting pull request is merged."
	case UndoAwaitingMerge:
		return "Git has the change, and decides what is live, until the reverting pull request is merged."
	case StillInGit:
		return "Git has the change, and no reverting pull request is open, so each sync applies it."
	case UndoneInGit:
		return "Git has the old values. The cluster has them from the next sync at the latest."
	case Applying:
		return "It is approved, and has not been written yet."
	}
	return p.GetStatus().Reason
}
