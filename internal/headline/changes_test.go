package headline_test

import (
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/test/states"
)

func TestWhatADeletedPatchLeaves(t *testing.T) {
	for state, want := range map[string]string{"applied": "No longer watched", "checking health": "No longer watched", "reverted": "Undone", "in Git": "In Git"} {
		s := states.Named(state)
		s.Patches[0].SetUID("")
		NewWithT(t).Expect(headline.Changes(s.Proposal, s.Patches...)).To(HaveExactElements(And(HaveField("Headline", want), HaveField("Verifying", false))), state)
	}
}

func TestOnlyTheOwnersWriteIsPutBackByIt(t *testing.T) {
	g, patch := NewWithT(t), states.Named("out of repairs").Patches[0]
	g.Expect(headline.OfPatch(patch).Words).To(Equal("Put back by Argo CD, out of repairs"))
	patch.GetStatus().Live[0].Managers = []string{"kubectl-edit"}
	g.Expect(headline.OfPatch(patch).Words).To(Equal("Overwritten, out of repairs"))
}

func TestAStatusFromAnEarlierReleaseIsNotInForceOnceItHasLapsed(t *testing.T) {
	p := states.Named("reverted").Proposal
	line, _ := headline.OfProposal(p, []v1.ChangeStatus{})
	NewWithT(t).Expect(line.Words).To(Equal("No longer in force"))
}

func TestAnUndoThatNeededNoPullRequestNamesNone(t *testing.T) {
	g, patch := NewWithT(t), states.Named("reverted in Git").Patches[0]
	remedy := patch.GetStatus().GitOps.Remedy
	remedy.URL, remedy.Message = "", "Git already has the old values at c0ffee0."
	g.Expect(headline.OfPatch(patch).Situation).To(Equal(headline.UndoneInGit))
	g.Expect(headline.Why(patch, headline.UndoneInGit)).To(And(HavePrefix("Git has the old values."), Not(ContainSubstring("pull request"))))
}
