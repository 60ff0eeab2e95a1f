package slack

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/view"
)

const (
	// buttonsRoom is set aside in each patch's share for its buttons and the note of a cut.
	buttonsRoom = 100
	// confirmRoom is the most that a card shows of a remedy's consequences.
	confirmRoom = 2000
	editRoom    = 1200
	reasonRoom  = 600
	sharedRoom  = 1200
)

// drawPatches shows each patch's state with its buttons, and returns how much text that took.
func (site Site) drawPatches(p *view.Proposal) (blocks []slack.Block, used int) {
	if p.Open() || len(p.Patches) == 0 {
		return nil, 0
	}
	blocks = []slack.Block{slack.NewDividerBlock()}
	shown, rest := site.pickPatches(p)
	blocks, used = append(blocks, rest.block("other-patches")...), restRoom-rest.room
	var all remarks
	for _, i := range shown {
		if patch := &p.Patches[i]; !patch.GrantedAnew {
			all.add(patch.Number, append(remarksOnPatch(p, &patch.Patch), latestRemedy(&patch.Patch)))
		}
	}
	shared := &sheet{room: sharedRoom}
	if all.drawShared(shared, len(p.Changes)); shared.cut {
		shared.note(link("Cut: see the review page", site.page(p.Ref)))
	}
	used += sharedRoom - shared.room
	share := (patchesRoom - used) / len(shown)
	for _, i := range shown {
		patch := p.Patches[i]
		s := &sheet{room: share - buttonsRoom}
		var buttons []slack.BlockElement
		if patch.GrantedAnew {
			s.line(code(patch.Target.String()), plain(" The patch has since been approved anew, apart from this Proposal."))
		} else {
			s.line(bold(numbered(p, patch.Number)+patch.Headline.Words+" "), link(patch.Target.String(), site.patchPage(patch.Ref)))
			all.drawOwn(s, []remark{latestRemedy(&patch.Patch)})
			buttons = drawPatch(s, &patch.Patch, func() { all.drawOwn(s, remarksOnPatch(p, &patch.Patch)) })
		}
		if s.cut {
			s.note(link("Cut: see the review page", site.patchPage(patch.Ref)))
		}
		used += share - s.room
		blocks = slices.Concat(blocks, s.block(fmt.Sprintf("patch-%d", i)), actions(fmt.Sprintf("patch-%d-actions", i), buttons))
	}
	return append(blocks, shared.block("shared-by-patches")...), used
}

func latestRemedy(patch *view.Patch) remark {
	if latest := patch.GitOps.Latest(); latest != nil {
		return remedy(latest)
	}
	return nil
}

// remarksOnPatch leaves out what the card has said of the whole Proposal.
func remarksOnPatch(p *view.Proposal, patch *view.Patch) (list []remark) {
	add := func(heading, text string) {
		if text != "" {
			list = append(list, remark{bold(heading), plain("%s", sentence(text, reasonRoom))})
		}
	}
	if detail := patch.Headline.Detail; !strings.HasSuffix(p.Headline.Detail, detail) {
		add("", detail)
	}
	add("Live: ", strings.Join(patch.Drift(), " "))
	add("", patch.Repairs())
	add("", patch.Hold.Line())
	if patch.Contested() || patch.Tolerated() {
		add("GitOps now: ", patch.GitOps.Verdict.Message)
	}
	add("⚠ ", patch.GitOps.KeptOut)
	if next := patch.Headline.Next; patch.Headline.Tone == view.ToneAttention && next.Words != p.Headline.Next.Words {
		add("Next: ", next.Words)
	}
	return list
}

// drawPatch gives the room first to what a button asks approvers to accept.
func drawPatch(s *sheet, patch *view.Patch, drawRemarks func()) []slack.BlockElement {
	var buttons []slack.BlockElement
	for _, offer := range patch.Offers {
		about := subject{key: patch.Ref.Key(), uid: patch.Ref.UID, digest: offer.Digest, effect: offer.Effect, confirms: offer.Confirms != nil, patch: true, muted: len(buttons) > 0}
		if offer.Confirms == nil || drawConsequences(s, offer) {
			buttons = append(buttons, button(offer.Action, v1alpha1.VerdictApprove, about)...)
		}
		if len(offer.Approvers) > 0 {
			s.line(bold(votesFor[offer.Action]), plain("%s (%s)", standing.Names(offer.Approvers), offer.Tally))
		}
	}
	if asked := patch.Confirmation(v1alpha1.ActionPullRequest); asked != nil {
		s.line(bold("It edits "), code(strings.Join(asked.Edit.Files, ", ")))
		diff := clip(asked.Edit.Diff, editRoom)
		if s.preformatted(diffLines(diff)); diff != asked.Edit.Diff {
			s.line(plain("The review page has more of the edit."))
		}
	}
	drawRemarks()
	if latest := patch.GitOps.Latest(); latest != nil && latest.Diff != "" {
		s.line(bold("To change by hand:"))
		s.preformatted(diffLines(latest.Diff))
	}
	// Keep is the first offer, and its terms come last, so that they take room from nothing else.
	if len(patch.Offers) > 0 && patch.Offers[0].Action == v1alpha1.ActionKeep {
		if s.line(bold("Keep: "), plain("%s", strings.Join(patch.Offers[0].Terms, " "))); s.cut {
			return buttons[1:]
		}
	}
	return buttons
}

var votesFor = map[v1alpha1.Action]string{v1alpha1.ActionKeep: "Votes to keep: ", v1alpha1.ActionIgnoreRule: "Votes for an ignore rule: ", v1alpha1.ActionPullRequest: "Confirmed so far by: "}

func diffLines(diff string) []string {
	return strings.Split(strings.TrimRight(strings.ReplaceAll(diff, "\r\n", "\n"), "\n"), "\n")
}

// drawConsequences lists what choosing a remedy accepts, and reports whether all of it is shown.
func drawConsequences(s *sheet, offer view.Offer) bool {
	remedy, choosing := "An ignore rule", "adding an ignore rule"
	if offer.Action == v1alpha1.ActionPullRequest {
		remedy, choosing = "The pull request", "confirming the pull request"
	}
	if !consequencesFit(offer.Confirms) {
		s.line(bold("⚠ "+remedy+" has more consequences than a card can show. "), plain("Choose it on the review page."))
		return false
	}
	s.line(bold("⚠ By " + choosing + " you accept:"))
	for _, consequence := range offer.Confirms.Consequences {
		s.line(plain("• %s", consequence))
	}
	return !s.cut
}

func consequencesFit(asked *view.Confirmation) bool {
	return asked == nil || weight(visible(strings.Join(asked.Consequences, ""))) <= confirmRoom
}

func remedy(r *v1alpha1.Remedy) []span {
	kind := "Pull request"
	if r.Type == v1alpha1.RemedyIgnoreRule {
		kind = "Ignore rule"
	} else if r.Reverts != nil {
		kind = "Reverting pull request"
	}
	spans := []span{bold(fmt.Sprintf("%s: %s ", kind, view.RemedyState(r)))}
	if strings.HasPrefix(r.URL, "https://") || strings.HasPrefix(r.URL, "http://") {
		spans = append(spans, link("View the pull request", r.URL), plain(" "))
	}
	return append(spans, plain("%s", sentence(r.Message, reasonRoom)))
}
