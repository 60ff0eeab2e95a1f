package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
)

// Tone says how a headline bears on its reader. The review page uses it as a class name.
type Tone = headline.Tone

// The tones.
const (
	ToneGood      = headline.Good
	ToneWaiting   = headline.Waiting
	ToneAttention = headline.Attention
	ToneOver      = headline.Over
)

// Headline is where a Proposal or a patch stands now, and what comes next. Every channel shows these words.
type Headline struct {
	// State is the headline in one word, for programs and filters.
	State headline.Situation `json:"state"`
	// Words have no full stop.
	Words string `json:"words"`
	Tone  Tone   `json:"tone"`
	// Detail says why, in sentences. It is empty where the words say it all.
	Detail string `json:"detail,omitempty"`
	Next   Next   `json:"next"`
}

// Next is the next step, as an approver would take it.
type Next struct {
	// Words are never empty.
	Words string `json:"words"`
	// Action is set if the step is a button that is on offer now.
	Action v1.Action `json:"action,omitempty"`
	// Patch is set if that button is on one of a Proposal's patches.
	Patch *v1.PatchRef `json:"patch,omitempty"`
	// URL is set if the step is taken on a pull request.
	URL string `json:"url,omitempty"`
}

// Sentence is the words and the detail, for a channel with one line for both. It does not begin with the same word twice.
func (h Headline) Sentence() string {
	if strings.HasPrefix(h.Detail, h.Words+" ") {
		return h.Detail
	}
	return strings.TrimSpace(h.Words + ". " + h.Detail)
}

func headlineOf(line headline.Line, detail string) Headline {
	if strings.EqualFold(strings.TrimSuffix(detail, "."), line.Words) {
		detail = ""
	}
	return Headline{State: line.Situation, Words: line.Words, Tone: line.Situation.Tone(), Detail: detail, Next: Next{Words: steps[line.Situation].words}}
}

func patchHeadline(stored v1.Patch, p *Patch) Headline {
	line := headline.OfPatch(stored)
	h := headlineOf(line, headline.Why(stored, line.Situation))
	step := steps[h.State]
	for _, action := range step.actions {
		if p.Offered(action) {
			h.Next = Next{Words: cmp.Or(step.offered, choosing[action]), Action: action}
			return h
		}
	}
	if latest := p.GitOps.Latest(); step.merges && latest != nil && latest.State == v1.RemedyOpen && latest.URL != "" {
		h.Next = Next{Words: "Review and merge the pull request.", URL: latest.URL}
		if latest.Reverts != nil {
			h.Next.Words = "Review and merge the reverting pull request."
		}
	}
	return h
}

func proposalHeadline(stored *v1.Proposal, p *Proposal) Headline {
	line, lead := headline.OfProposal(stored, p.Outcomes)
	h := headlineOf(line, p.Cause.Message)
	switch {
	case h.State == headline.Withdrawn && p.Independent():
		h.Detail = "The Proposal was deleted. Any change that was applied stays, and the rest are called off."
	case p.Independent():
		return p.partsHeadline(line)
	case h.State == headline.NotAllUndone:
		h.Detail = p.staying() + " " + h.Detail
	case h.State == headline.Withdrawn && p.Grant != nil && p.Terms != "":
		h.Detail = "The Proposal was deleted after its approval. Whatever was applied is to be undone."
	case h.State == headline.Withdrawn && p.Grant != nil:
		h.Detail = "The Proposal was deleted after its approval. What was applied stays, and the rest is called off."
	case h.State == headline.Withdrawn:
		h.Detail = "The Proposal was deleted, and takes no more decisions."
	case p.Open():
		h.Detail, h.Next = upperFirst(strings.TrimPrefix(h.Detail, "Waiting for approval: ")), p.approving()
	case lead != nil:
		p.follow(&h, lead)
	case h.State == headline.UndoRequested:
		h.Detail = "Nothing is undone until an approver chooses that."
		p.undoing(&h.Next)
	case h.State == headline.FailedInPart || h.State == headline.UndoneInPart:
		if p.undoing(&h.Next); h.State == headline.UndoneInPart {
			h.Detail = p.census()
		}
	case p.Phase == v1.PhaseApplied && p.Lapse != nil && len(p.Outcomes) < len(p.Created)+len(p.Made):
		h.Detail = p.Lapse.Message
	case p.Phase == v1.PhaseApplied:
		h.Detail = p.census()
	}
	return h
}

// follow takes the detail and the next step from the change that gave the Proposal its words.
func (p *Proposal) follow(h *Headline, lead *v1.ChangeStatus) {
	if h.Detail = lead.Message; p.Several() && h.Tone != ToneAttention && h.Tone != ToneWaiting && h.State != headline.Unhealthy {
		h.Detail = p.census()
	} else if n := int(lead.Change); p.Several() && n <= len(p.Changes) && !strings.Contains(h.Detail, p.Changes[n-1].Target.String()) {
		h.Detail = fmt.Sprintf("%s: %s", p.Changes[n-1].Target, h.Detail)
	}
	if h.Tone == ToneAttention && len(steps[h.State].actions) > 0 {
		h.Next.Words = "Choose what to do on the card or the review page." // Only the patch tells what is on offer.
	} else if steps[h.State].merges && lead.PullRequest != "" && (h.Next.Words == nothing || h.Next.Words == soon) {
		h.Next = Next{Words: "Review and merge the pull request, if it is still open.", URL: lead.PullRequest}
	}
	for i := range p.Patches {
		if patch := &p.Patches[i]; patch.Number == int(lead.Change) && patch.AsApproved {
			if h.Next = patch.Headline.Next; h.Next.Action != "" {
				h.Next.Patch = &patch.Ref
			}
		}
	}
}

func (p *Proposal) approving() Next {
	for _, action := range p.Review.Actions {
		if p.Recommends(action) {
			return Next{Words: "Read the changes, and approve or reject them.", Action: action}
		}
	}
	if p.Keep != nil && p.Keep.Pending != "" {
		return Next{Words: "Read the changes. A plain approval does not last, so wait for Approve and keep unless they cannot wait."}
	}
	if p.Review.Offers(v1.ActionApproveAsPullRequest) {
		return Next{Words: "Read the changes, and approve them as a pull request or reject them.", Action: v1.ActionApproveAsPullRequest}
	}
	if p.Review.GitOnly {
		return Next{Words: "Read the changes. They can be rejected, or in an emergency approved by breaking glass on the review page."}
	}
	if p.Recommends(v1.ActionApply) { // The dry run of an independent Proposal lists no actions.
		return Next{Words: "Read the changes, and approve or reject them."}
	}
	return Next{Words: "Read the changes, and approve or reject them. A plain approval does not last, as a GitOps tool puts a change back."}
}

// undoing points to the button that undoes all that is left, if there is one.
func (p *Proposal) undoing(next *Next) {
	if p.Undo.Digest != "" {
		next.Action = v1.ActionRevert
	} else if len(p.Patches) == 1 && p.Patches[0].AsApproved && p.Patches[0].Offered(v1.ActionRevert) {
		next.Action, next.Patch = v1.ActionRevert, &p.Patches[0].Ref
	}
}

// census counts the changes by their headlines.
func (p *Proposal) census() string {
	var order []string
	counts := map[string]int{}
	for _, change := range p.Outcomes {
		if counts[change.Headline]++; counts[change.Headline] == 1 {
			order = append(order, change.Headline)
		}
	}
	for i, words := range order {
		order[i] = fmt.Sprintf("%s: %d of %d changes.", words, counts[words], p.size())
	}
	return strings.Join(order, " ")
}

// Offered reports whether approvers can choose an action now.
func (p *Patch) Offered(action v1.Action) bool {
	return slices.ContainsFunc(p.Offers, func(offer Offer) bool { return offer.Action == action })
}

func upperFirst(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
