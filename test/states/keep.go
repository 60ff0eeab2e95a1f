package states

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

var withConsequence = v1.ProvenEdit{
	Files: []string{"apps/shop/values.yaml"}, Digest: "sha256:consequences", Confirm: []string{"The <worker>'s limit changes too."},
	Consequences: []v1.Consequence{{Kind: v1.ConsequenceField, Object: v1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "worker"}, Path: "/data/cpu"}},
}

func keepable(s *State) {
	status := &s.Proposal.Status
	status.Preview[0].GitOps = &v1.Ownership{Owner: argo(), Conflict: metav1.ConditionTrue, Reason: "SelfHeal", Message: "Self-heal is on."}
	status.Review.Keep = &v1.KeepOffer{Changes: []int32{1}, HoldFor: "72h"}
}

func proven(edit v1.ProvenEdit) step {
	return func(s *State) {
		status := &s.Proposal.Status
		edit.Owner, edit.Changes = *argo(), []int32{1}
		status.Proof = &v1.Proof{Preview: status.Digest, Edits: []v1.ProvenEdit{*edit.DeepCopy()}}
		status.Review.Keep.Digest, status.Review.Actions = approvals.KeepDigest(s.Proposal), slices.Insert(status.Review.Actions, 0, v1.ActionKeep)
	}
}

func voteToKeep(name string) step {
	return func(s *State) {
		status := &s.Proposal.Status
		vote := decision(name, v1.ActionKeep, status.Digest)
		vote.Proof = status.Review.Keep.Digest
		status.Decisions = append(status.Decisions, vote)
	}
}

func votingToKeep(s *State) {
	gitOps := s.first().GitOps
	gitOps.Offers, gitOps.HoldFor = slices.Insert(gitOps.Offers, 0, v1.RemedyHold), "72h"
	s.first().Decisions = []v1.Decision{decision("approver1", v1.ActionKeep, approvals.ActionDigest(s.Patches[0], v1.ActionKeep))}
}
