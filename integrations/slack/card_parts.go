package slack

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/view"
)

const (
	// A card sums an independent Proposal up. Its review page has every change and every field.
	maxListed  = 20
	fieldsEach = 3
)

// shownIn returns what a channel is shown of a Proposal.
func shownIn(channel string, p *view.Proposal) *view.Proposal {
	if !p.Independent() {
		return p
	}
	return p.Only(func(part v1alpha1.PartStatus) bool { return slices.Contains(part.SlackChannels, channel) })
}

// drawParts lists changes by owner, a line each.
func drawParts(p *view.Proposal) *sheet {
	parts, listed := &sheet{room: changesRoom}, 0
	for _, group := range p.ByOwner() {
		if listed < maxListed {
			parts.line(bold(p.Changes[group[0]].Owner()))
		}
		for _, i := range group[:min(len(group), maxListed-listed)] {
			change, standing := p.Changes[i], p.Outcomes[i].Headline
			if approvals := p.Parts[i].Approvals; approvals != "" {
				standing += ", " + approvals
			} else if by := p.Parts[i].ApprovedBy; by != "" {
				standing += ", approved by " + by
			}
			parts.line(slices.Concat([]span{plain("%d. ", change.Number), code(change.Target.String())}, summary(change), []span{plain(" · %s", standing)})...)
			listed++
		}
	}
	if listed < len(p.Changes) || parts.cut {
		parts.note(plain("The list is cut. The review page has all %d.", len(p.Changes)))
	}
	if p.Others > 0 {
		parts.note(plain("Changes that are not for this channel: %d.", p.Others))
	}
	return parts
}

func summary(change view.Change) (spans []span) {
	if change.Verb != v1alpha1.VerbPatch {
		return []span{plain(" (%s)", change.Verb)}
	}
	diffs := view.Diffs(change.Fields)
	for _, field := range diffs[:min(len(diffs), fieldsEach)] {
		segments := strings.Split(field.Path, "/")
		text := strings.Join(segments[max(1, len(segments)-2):], "/")
		if field.Brief() {
			text += " " + field.Before + " → " + field.After
		}
		if spans = append(spans, plain(" "), code(sentence(text, 120))); field.Size().Words != "" {
			spans = append(spans, bold(" "+field.Size().Words))
		}
	}
	if len(diffs) > fieldsEach {
		spans = append(spans, plain(" and %d more", len(diffs)-fieldsEach))
	}
	return spans
}

func drawPartsStanding(p *view.Proposal, page string) *sheet {
	standing := &sheet{room: standingRoom}
	standing.line(plain("%s", sentence(p.Headline.Detail, reasonRoom)))
	if asked := p.UndoRequest; asked != nil {
		standing.quote(bold("The proposer asks for an undo (not checked):"), sentence(asked.Reason, standingRoom/3))
	}
	switch {
	case p.Open():
		standing.line(bold("First to expire "), date(p.Review.ExpiresAt))
		standing.note(plain("Each change is decided alone. "), link("Choose and decide on the review page", page))
	case !p.Deleted:
		standing.note(link("Open the review page", page))
	}
	return standing
}

// partEvents tells of each change that has gone wrong. Changes that were previewed again, as after a sync of them all, share a reply.
func partEvents(p *view.Proposal) (list []event) {
	var again []int
	cause := "previewed again"
	for i, part := range p.Parts {
		outcome := p.Outcomes[i]
		state := headline.Situation(outcome.State)
		// The approvers knew that a contested change would be put back, and a request for an undo has its own reply.
		if state == headline.Unhealthy || state.Tone() == view.ToneAttention && state != headline.Contested && state != headline.UndoRequested {
			list = append(list, event{id: fingerprint(fmt.Sprint(part.UID, state)), spans: []span{
				plain("%d. ", part.Change), code(p.Changes[i].Target.String()), bold(" " + outcome.Headline + ". "), plain("%s", sentence(outcome.Message, reasonRoom)),
			}})
		}
		if part.PreviewCount > 1 {
			if cause += fmt.Sprint(" ", part.Change, ":", part.PreviewCount); part.Phase == v1alpha1.PhaseAwaitingApproval {
				again = append(again, int(part.Change))
			}
		}
	}
	if len(again) > 0 {
		list = append(list, event{id: fingerprint(cause), spans: []span{
			bold(approvals.Numbered(again) + ": the preview was drawn again. "), plain("Decisions on an earlier preview are void. Those on the other changes stand."),
		}})
	}
	return list
}
