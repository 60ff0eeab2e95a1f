package states

import (
	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

func allReverted(s *State) {
	reverted(s)
	setState(s.Patches[1].GetStatus(), v1.StateRetired, v1.ReasonReverted, "Restored /spec/weight.")
}

func votingToDelete(s *State) {
	status := &s.Proposal.Status
	object := &status.CreatedObjects[0]
	object.Decisions = []v1.Decision{decision("approver1", v1.ActionRevert, approvals.DeletionDigest(s.Proposal, status.Created[0], *object))}
}

func deletion(state v1.DeletionState, message string) step {
	return func(s *State) {
		object := &s.Proposal.Status.CreatedObjects[0]
		if object.State, object.Message = state, message; state == v1.DeletionRefused {
			object.Refusals++
		}
	}
}

func withoutUIDs(s *State) { s.Proposal.Status.CreatedObjects = nil }
