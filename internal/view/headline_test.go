package view_test

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func TestHeadlines(t *testing.T) {
	spell := func(of string, h view.Headline) string {
		return fmt.Sprintf("%s: %s [%s]\n  %s\n  -> %s %s%s\n", of, h.Words, h.Tone, h.Detail, h.Next.Words, h.Next.Action, h.Next.URL)
	}
	states.Snapshot(t, "headlines", func(s states.State) string {
		p := view.Of(s.Proposal, s.Patches...)
		text := spell("Proposal", p.Headline)
		for _, patch := range p.Patches {
			if patch.Headline.Words != p.Headline.Words {
				text += spell(patch.Ref.Name, patch.Headline)
			}
		}
		return text
	})
}

func TestNoStateIsADeadEnd(t *testing.T) {
	g := NewWithT(t)
	for _, s := range states.All() {
		p := view.Of(s.Proposal, s.Patches...)
		headlines := []view.Headline{p.Headline}
		for _, patch := range p.Patches {
			headlines = append(headlines, patch.Headline)
			if action := patch.Headline.Next.Action; action != "" {
				g.Expect(patch.Offers).To(ContainElement(HaveField("Action", action)), s.Name)
			}
		}
		for _, h := range headlines {
			g.Expect(h.Words).To(MatchRegexp(`^[A-Z][^{}]*[^.]$`), s.Name)
			g.Expect(h.Next.Words).To(HaveSuffix("."), s.Name)
			if h.Tone == view.ToneAttention {
				g.Expect(h.Next.Words).NotTo(HavePrefix("Nothing"), s.Name)
				g.Expect(h.Detail).NotTo(BeEmpty(), s.Name)
			}
		}
		switch next := p.Headline.Next; {
		case next.Patch != nil:
			at := slices.IndexFunc(p.Patches, func(patch view.ProposalPatch) bool { return patch.Ref == *next.Patch })
			g.Expect(p.Patches[at].Offered(next.Action)).To(BeTrue(), s.Name)
		case next.Action == v1.ActionRevert:
			g.Expect(p.Undo.Digest).NotTo(BeEmpty(), s.Name)
		case next.Action != "":
			g.Expect(p.Open() && p.Review.Offers(next.Action)).To(BeTrue(), s.Name)
		}
	}
}

func TestWhoCannotReadPatchesGetsTheSameWords(t *testing.T) {
	for _, s := range states.All() {
		whole, alone := view.Of(s.Proposal, s.Patches...).Headline, view.Of(s.Proposal).Headline
		whole.Next, alone.Next = view.Next{}, view.Next{}
		NewWithT(t).Expect(alone).To(Equal(whole), s.Name)
	}
}

func TestAChangeThatIsGoneIsNeverGood(t *testing.T) {
	for _, state := range []string{
		"being repaired", "out of repairs", "overwritten by a person", "reverted", "undone as a whole", "undone but for a vote to delete",
		"undone as unhealthy", "undo held", "reverted in Git", "stopped by a change in Git",
	} {
		h := of(state).Headline
		NewWithT(t).Expect(h.Tone).NotTo(Equal(view.ToneGood), state)
		NewWithT(t).Expect(h.Words).NotTo(Or(ContainSubstring("Applied"), ContainSubstring("In force")), state)
	}
}

func TestTheLiveValueIsShownOnlyWhereItIsKnown(t *testing.T) {
	for state, want := range map[string]string{"applied": `"200"`, "being repaired": `"100"`, "overwritten by a person": `"7"`, "reverted": "", "in Git": "", "failed": ""} {
		patch := of(state).Patches[0]
		NewWithT(t).Expect(patch.LiveValue(patch.Fields[0])).To(Equal(want), state)
	}
}

func TestARepairThatIsOnlyDueIsNotUsed(t *testing.T) {
	g, s := NewWithT(t), states.Named("being repaired")
	g.Expect(view.OfPatch(s.Patches[0]).RepairsUsed).To(BeZero())
	s.Patches[0].GetStatus().DriftRetryCount = 2
	g.Expect(view.OfPatch(s.Patches[0]).Repairs()).To(Equal("Repairs left: 2 of 3."))
}

func TestAnOutcomeIsNotFinalBeforeItsHealthCheck(t *testing.T) {
	for state, want := range map[string]bool{"waiting": false, "checking health": false, "undo being prepared": false, "undone as unhealthy": true, "applied": true, "rejected": true} {
		NewWithT(t).Expect(view.Of(states.Named(state).Proposal).Final()).To(Equal(want), state)
	}
}

func TestBrokenGlassLastsAsLongAsTheShorterTime(t *testing.T) {
	g, p := NewWithT(t), states.Named("glass broken").Proposal
	g.Expect(view.Of(p).Lasts("2h")).To(BeEquivalentTo("2h"))
	p.Spec.Patches[0].RevertAfter = "20s"
	g.Expect(view.Of(p).Lasts("2h")).To(BeEquivalentTo("20s"))
}
