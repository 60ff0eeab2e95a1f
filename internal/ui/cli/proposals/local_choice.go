package proposals

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

// localChoice is a decision, and what the user is shown of it. Both come from one reading of the object.
type localChoice struct {
	v1alpha1.LocalDecision
	name, question string
	// namespace takes the Inquiry. It is the Proposal's, and empty for a patch that had none.
	namespace string
	describe  func(*cli.Text)
}

func undoOfPatch(p *view.Patch) (localChoice, error) {
	name := patchName(p.Ref)
	at := slices.IndexFunc(p.Offers, func(offer view.Offer) bool { return offer.Action == v1alpha1.ActionRevert })
	if at < 0 {
		return localChoice{}, fmt.Errorf("%s offers no undo: %s", name, cli.Line(patchStanding(p)))
	}
	offer := p.Offers[at]
	return localChoice{
		LocalDecision: v1alpha1.LocalDecision{Action: v1alpha1.LocalUndo, Patch: &p.Ref, Digest: offer.Digest},
		name:          name, question: "Undo " + name, namespace: cmp.Or(p.Proposal, &v1alpha1.ProposalRef{}).Namespace,
		describe: func(t *cli.Text) {
			describePatchStatus(t, p)
			t.Row(cli.Plain)
			t.Printf(cli.Bold, "The change to %s", describeTarget(p.Target))
			describeFields(t, p.Fields, false)
			t.Row(cli.Plain)
			t.Printf(cli.Bold, "Undo")
			describeTerms(t, []string{cmp.Or(offer.Effect, "Puts the old values back in the fields that still hold the new ones, and retires the patch.")})
		},
	}, nil
}

func undoOfProposal(p *v1alpha1.Proposal, patches []v1alpha1.Patch) (localChoice, error) {
	shown, name := view.Of(p, patches...), nameOf(p)
	undo := shown.Undo
	switch {
	case shown.Independent():
		return localChoice{}, toParts(p)
	case p.Spec.ForPatch != nil:
		return localChoice{}, fmt.Errorf("%s only asked approval for a patch: undo %s", name, patchName(p.Spec.ForPatch.PatchRef))
	case len(undo.Parts) == 0:
		return localChoice{}, fmt.Errorf("%s has nothing to undo: %s", name, cli.Line(whereItStands(shown)))
	case !slices.ContainsFunc(undo.Parts, func(part view.UndoPart) bool { return part.Covered }):
		return localChoice{}, fmt.Errorf("%s has nothing that this can undo:\n%s", name, strings.Join(undoStandings(undo), "\n"))
	case undo.Digest == "" && !undo.Parts[0].Created:
		return undoOfPatch(&shown.Patches[0].Patch)
	case undo.Digest == "":
		// The view offers an undo of the whole only for several changes, and the gate takes it for one too.
		undo.Digest, undo.Effect = approvals.UndoDigest(p, approvals.UndoParts(p, patches)), undo.Parts[0].Effect
	}
	return localChoice{
		LocalDecision: v1alpha1.LocalDecision{Action: v1alpha1.LocalUndo, Proposal: &shown.Ref, Digest: undo.Digest},
		name:          name, question: "Undo " + name, namespace: p.Namespace,
		describe: func(t *cli.Text) {
			describeProposal(t, name, shown, false)
			t.Row(cli.Plain)
			t.Printf(cli.Bold, "Undo all")
			describeTerms(t, append(undoStandings(undo), undo.Effect))
		},
	}, nil
}

func undoStandings(undo view.Undo) (lines []string) {
	for _, part := range undo.Parts {
		lines = append(lines, cli.Line(part.Target.String()+": "+part.Standing))
	}
	return lines
}

func breakGlassOn(p *v1alpha1.Proposal, revertAfter v1alpha1.Duration) (localChoice, error) {
	shown, name := view.Of(p), nameOf(p)
	switch {
	case shown.Independent():
		return localChoice{}, toParts(p)
	case !shown.Open() && !shown.AwaitsWindow:
		return localChoice{}, fmt.Errorf("%s does not wait for a decision: %s", name, cli.Line(whereItStands(shown)))
	case !shown.Breakable():
		return localChoice{}, fmt.Errorf("breaking glass cannot approve %s: it applies only patches, live, as those can be undone when the time is up", name)
	}
	return localChoice{
		LocalDecision: v1alpha1.LocalDecision{Action: v1alpha1.LocalBreakGlass, Proposal: &shown.Ref, Digest: shown.Digest, RevertAfter: revertAfter},
		name:          name, question: "Break glass on " + name, namespace: p.Namespace,
		describe: func(t *cli.Text) {
			describeProposal(t, name, shown, false)
			t.Row(cli.Plain)
			t.Printf(cli.Bold, "Break glass")
			t.Printf(cli.Plain, "  Applies this now, on your word alone. It is undone after %s.", shown.Lasts(revertAfter))
		},
	}, nil
}

// toParts names the Proposals through which an independent one's changes are decided.
func toParts(whole *v1alpha1.Proposal) error {
	lines := []string{nameOf(whole) + " is independent, so each change is decided alone. Give one of its parts:"}
	for i, part := range whole.Status.Parts {
		line := path.Join(whole.Namespace, part.Name)
		if i < len(whole.Status.Preview) {
			line += ", for " + whole.Status.Preview[i].Target.String()
		}
		lines = append(lines, cli.Line(line))
	}
	return errors.New(strings.Join(lines, "\n"))
}
