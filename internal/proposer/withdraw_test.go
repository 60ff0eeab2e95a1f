package proposer

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestOnlyAnUndecidedProposalOfOnesOwnCanBeWithdrawn(t *testing.T) {
	g := NewWithT(t)
	in := func(phase v1alpha1.Phase) *v1alpha1.Proposal {
		return &v1alpha1.Proposal{Status: v1alpha1.ProposalStatus{Phase: phase}}
	}
	for _, phase := range []v1alpha1.Phase{"", v1alpha1.PhasePending, v1alpha1.PhaseAwaitingApproval} {
		g.Expect(withdrawable(in(phase))).To(Succeed())
	}
	forPatch := in(v1alpha1.PhaseAwaitingApproval)
	forPatch.Spec.ForPatch = &v1alpha1.PatchRevision{PatchRef: v1alpha1.PatchRef{Kind: "ObjectPatch", Namespace: "shop", Name: "size"}}
	for cause, p := range map[string]*v1alpha1.Proposal{
		"may be applied at any moment":             in(v1alpha1.PhaseApproved),
		"ask for an undo":                          in(v1alpha1.PhaseApplied),
		"it has ended as Rejected":                 in(v1alpha1.PhaseRejected),
		"ObjectPatch shop/size; delete that patch": forPatch,
	} {
		g.Expect(Client{}.Withdraw(t.Context(), p)).To(And(MatchError(ErrTooLate), MatchError(ContainSubstring(cause))))
	}
}
