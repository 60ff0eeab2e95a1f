package slack

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func TestACardSumsUpItsOwnChannelsChanges(t *testing.T) {
	g, b := NewWithT(t), states.RightSizing()
	bank := shownIn("CBANK", view.Of(b.Proposal))
	g.Expect(outline(t, testSite.card(bank))).To(And(
		HavePrefix("header Waiting for approval (1 of 2 changes)"), ContainSubstring(`7. ConfigMap bank/ledger data/cpu "1" → "2" +100% · Waiting for approval, 1 of 2`),
		ContainSubstring("In force, approved by approver1, approver2"), ContainSubstring("not for this channel: 6"), ContainSubstring("/proposals/agents/raise)"), Not(ContainSubstring("shop")), Not(ContainSubstring("actions")),
	))
	g.Expect(events(bank, states.Start)).To(BeEmpty())

	b.Proposal.Status.Parts[0].PreviewCount, b.Proposal.Status.Parts[1].PreviewCount = 2, 2
	var thread []string
	for _, e := range events(shownIn("CSHOP", view.Of(b.Proposal)), states.Start) {
		thread = append(thread, say(e.spans...).Text)
	}
	g.Expect(thread).To(HaveExactElements(HavePrefix("6. ConfigMap shop-jobs/thumbnails Put back"), HavePrefix("Changes 1–2: the preview was drawn again")))
	g.Expect((&Channel{}).Destinations(b.Parts[0].Proposal)).To(BeEmpty())
}

func TestACardOfAHundredChangesSaysThatItIsCut(t *testing.T) {
	p := view.Of(states.RightSizing().Proposal)
	p.Changes, p.Outcomes, p.Parts = slices.Repeat(p.Changes[:4], 25), slices.Repeat(p.Outcomes[:4], 25), slices.Repeat(p.Parts[:4], 25)
	card := outline(t, testSite.card(p))
	NewWithT(t).Expect(card).To(ContainSubstring("The review page has all 100."))
	NewWithT(t).Expect(strings.Count(card, "ConfigMap")).To(Equal(maxListed))
}
