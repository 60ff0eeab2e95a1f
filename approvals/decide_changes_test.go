package approvals

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestTheAnswerNamesEachChange(t *testing.T) {
	g := NewWithT(t)
	approved, stale, fault := Result{Message: "Approved.", Quorum: true}, Refuse(ReasonStale, "It moved."), errors.New("timeout")
	g.Expect(sumChanges([]changeAnswer{{1, approved, nil}, {2, approved, nil}, {3, Result{}, stale}, {4, Result{}, fault}, {7, approved, nil}})).To(Equal(Result{
		Message:   "Your decision counts for 3 of 5 chosen. Change 3: Not counted. It moved. Change 4: A passing fault came between. Choose it again. Changes 1–2, 7: Approved.",
		Uncounted: 2,
	}))
	g.Expect(sumChanges([]changeAnswer{{2, approved, nil}})).To(HaveField("Quorum", true))
	g.Expect(sumChanges([]changeAnswer{{1, Result{}, stale}, {2, Result{}, fault}})).Error().To(HaveField("Reason", ReasonStale))
	g.Expect(sumChanges([]changeAnswer{{1, Result{}, fault}})).Error().To(MatchError(fault))
}

func TestOnlyChangesOfAnIndependentProposalCanBeChosen(t *testing.T) {
	g, p := NewWithT(t), &v1alpha1.Proposal{Status: v1alpha1.ProposalStatus{Parts: make([]v1alpha1.PartStatus, 2)}}
	g.Expect(checkChosen(p, []Chosen{{Change: 1}})).To(MatchError(ContainSubstring("as a whole")))
	p.Spec.Mode = v1alpha1.ModeIndependent
	g.Expect(checkChosen(p, []Chosen{{Change: 2}, {Change: 1}})).To(Succeed())
	for _, wrong := range [][]Chosen{{{Change: 0}}, {{Change: 3}}, {{Change: 1}, {Change: 1}}} {
		g.Expect(checkChosen(p, wrong)).To(HaveField("Reason", ReasonBadRequest))
	}
}
