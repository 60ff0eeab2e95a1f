package slack

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/slack-go/slack"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

// buttonsOn returns a card's buttons by their ids, each with its style.
func buttonsOn(p *view.Proposal) (buttons []string) {
	for _, block := range testSite.card(p).Blocks {
		if row, ok := block.(*slack.ActionBlock); ok {
			for _, element := range row.Elements.ElementSet {
				button := element.(*slack.ButtonBlockElement)
				buttons = append(buttons, strings.TrimSpace(button.ActionID+" "+string(button.Style)))
			}
		}
	}
	return buttons
}

func TestKeepLeadsOnlyWhereAllOfItIsShown(t *testing.T) {
	g, without := NewWithT(t), []string{"approve", "approve-as-pr", "reject danger"}
	g.Expect(buttonsOn(view.Of(states.Named("waiting").Proposal))).To(HaveExactElements("approve primary", "approve-as-pr", "reject danger"))
	g.Expect(buttonsOn(view.Of(states.Named("waiting for the proof").Proposal))).To(Equal(without))

	p := states.Named("waiting with Keep on offer").Proposal
	g.Expect(buttonsOn(view.Of(p))).To(Equal(append([]string{"approve-and-keep primary"}, without...)))
	p.Status.Proof.Edits[0].Confirm[0] = strings.Repeat("x", changesRoom+keepRoom)
	g.Expect(buttonsOn(view.Of(p))).To(Equal(without))
	g.Expect(fitsCard(view.Of(p), v1alpha1.ActionKeep)).To(BeFalse())
	g.Expect(fitsCard(view.Of(p), v1alpha1.ActionApply)).To(BeTrue())

	voting := states.Named("voting to keep")
	g.Expect(buttonsOn(view.Of(voting.Proposal, voting.Patches...))).To(HaveExactElements("keep primary", "pull-request", "ignore-rule", "revert"))
}
