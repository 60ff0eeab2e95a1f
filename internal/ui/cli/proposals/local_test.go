package proposals

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/test/states"
)

func TestALocalDecisionNamesWhatTheGateExpects(t *testing.T) {
	g, offered := NewWithT(t), map[string]bool{}
	for _, s := range states.All() {
		if choice, err := breakGlassOn(s.Proposal, "2h"); err == nil {
			offered["break glass"] = true
			g.Expect(choice.LocalDecision).To(Equal(v1alpha1.LocalDecision{
				Action: v1alpha1.LocalBreakGlass, Proposal: new(s.Proposal.Ref()), Digest: s.Proposal.Status.Digest, RevertAfter: "2h",
			}), s.Name)
			g.Expect(s.Proposal.Status.Phase.Final()).To(BeFalse(), s.Name)
		}
		choice, err := undoOfProposal(s.Proposal, s.Patches)
		if err != nil {
			continue
		}
		want := v1alpha1.LocalDecision{Action: v1alpha1.LocalUndo}
		if parts := approvals.UndoParts(s.Proposal, s.Patches); len(parts) == 1 && parts[0].Patch != nil {
			offered["undo one"], want.Patch, want.Digest = true, parts[0].Patch, parts[0].Digest
		} else {
			offered["undo all"], want.Proposal, want.Digest = true, new(s.Proposal.Ref()), approvals.UndoDigest(s.Proposal, parts)
		}
		g.Expect(choice.LocalDecision).To(Equal(want), s.Name)
		var shown strings.Builder
		text := cli.NewText(&shown)
		choice.describe(text)
		g.Expect(text.Flush()).To(Succeed())
		g.Expect(shown.String()).To(ContainSubstring(s.Proposal.Status.Preview[0].Target.String()), s.Name)
	}
	g.Expect(offered).To(HaveLen(3))
}

func TestAnIndependentProposalPointsToItsParts(t *testing.T) {
	g, whole := NewWithT(t), states.RightSizing().Proposal
	part := MatchError(ContainSubstring("\n" + whole.Namespace + "/" + whole.Status.Parts[0].Name + ", for "))
	g.Expect(undoOfProposal(whole, nil)).Error().To(part)
	g.Expect(breakGlassOn(whole, "2h")).Error().To(part)
}

func TestSilenceIsNeitherCountedNorRefused(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct {
		err  error
		code int
		says string
	}{
		{&approvals.Refusal{Message: "No."}, cli.ExitNo, "not counted"},
		{errors.New("forbidden"), cli.ExitError, "not counted"},
		{fmt.Errorf("%w: %w", proposer.ErrUnconfirmed, proposer.ErrUnanswered), cli.ExitTimeout, "it is not known"},
		{fmt.Errorf("%w: %w", proposer.ErrUnconfirmed, context.Canceled), cli.ExitInterrupted, "it is not known"},
	} {
		err := notCounted(c.err, "agents/web")
		g.Expect(err).To(MatchError(HavePrefix(c.says)))
		g.Expect(cli.ExitCode(err)).To(Equal(c.code))
	}
}
