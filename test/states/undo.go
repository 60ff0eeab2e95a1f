package states

import (
	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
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

func unhealthy(s *State) {
	reverted(s)
	s.first().UndoReason = "ConfigMap shop/limits" + standing.UnhealthyMark + "5m"
	setState(s.first(), v1.StateRetired, v1.ReasonReverted, "Undone because "+s.first().UndoReason+". Restored /data/cpu.")
}

func undoIncomplete(s *State) {
	s.first().UndoReason = "its time was up"
	setState(s.first(), v1.StateError, v1.ReasonUndoIncomplete, standing.UndoFailedPrefix+" A webhook refused the write.")
}

func undoAsked(s *State) {
	s.Proposal.Status.UndoRequest = &v1.UndoRequest{Reason: "Latency got *worse*, <!channel>.", Time: at(45)}
}

func undoOrdered(s *State) {
	s.first().RevertOrder = &v1.Order{Action: v1.ActionRevert, Digest: approvals.ActionDigest(s.Patches[0], v1.ActionRevert), Time: at(60)}
}

func reverting(state v1.RemedyState, message string) step {
	return func(s *State) {
		undoOrdered(s)
		gitOps := s.first().GitOps
		gitOps.Remedy = &v1.Remedy{
			Type: v1.RemedyPullRequest, State: state, Order: s.first().RevertOrder.Digest, URL: "https://git.example/shop/pull/8", Message: message,
			Reverts: &v1.MergedChange{URL: gitOps.Remedy.URL, Target: s.Patches[0].Target()},
		}
	}
}
