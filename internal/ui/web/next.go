package web

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
)

// lead is the top of a page: where its object stands, and what this visitor can do next.
type lead struct {
	view.Headline
	// Address and Button lead to the next step, if the visitor can take it.
	Address, Button string
}

func leadOf(headline view.Headline) lead {
	if headline.Next.URL == "" {
		return lead{Headline: headline}
	}
	return lead{Headline: headline, Address: headline.Next.URL, Button: "Go to the pull request"}
}

const hasVoted = "Your vote is counted. It waits for other approvers."

// Lead has no button that decides, as those stand below the change.
func (p *proposalPage) Lead(who v1alpha1.Identity) lead {
	l := leadOf(p.Headline)
	switch next := l.Next; {
	case p.Open() && p.ApprovedBy(who):
		l.Next.Words = hasVoted
	case p.Open() && len(p.Choices()) == 0 && p.CanBreakGlass():
		l.Next.Words = "Its approvers must decide on it. In an emergency, you can break glass."
	case p.Open() && len(p.Choices()) == 0:
		l.Next.Words = p.notYours()
	case p.Open() || next.Action == "" || !p.mayChoose(next.Action):
	case next.Patch != nil:
		l.Address, l.Button = p.Prefix+patchPath(*next.Patch)+"#choices", "Go to the patch"
		for i := range p.Patches {
			if patch := &p.Patches[i]; patch.Ref == *next.Patch {
				l.Button = (&patchPage{Patch: &patch.Patch}).Label(next.Action) + "…"
			}
		}
	default:
		l.Address, l.Button = "#undo", "Undo all…"
	}
	return l
}

// Lead points to the form of the next step, which stands open below the change.
func (p *patchPage) Lead(who v1alpha1.Identity) lead {
	l := leadOf(p.Headline)
	switch action := l.Next.Action; {
	case action == "":
	case !p.mayChoose(action):
		l.Next.Words = p.notYours()
	case p.votedBy(who):
		l.Next.Words = hasVoted
	default:
		l.Address, l.Button = "#choices", p.Label(action)+"…"
	}
	return l
}

// votedBy reports whether a person's vote on one of the offers waits for others.
func (p *patchPage) votedBy(who v1alpha1.Identity) bool {
	return slices.ContainsFunc(p.Offers, func(offer view.Offer) bool { return slices.ContainsFunc(offer.Approvers, who.Is) })
}
