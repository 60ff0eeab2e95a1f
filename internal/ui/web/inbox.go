package web

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/view"
)

// need is why something is in a person's inbox.
type need int

const (
	needsNothing need = iota
	needsUndoing
	needsAttention
	needsDecision
	needsRemedy
)

// inboxSections are in order of urgency: what should be gone and is not, what has gone wrong, what waits, and what will go wrong.
var inboxSections = []struct {
	need               need
	heading, parameter string
}{
	{needsUndoing, "Not undone, although that is due", "undos"},
	{needsAttention, "Needs attention", "attention"},
	{needsDecision, "Waiting for your decision", "proposals"},
	{needsRemedy, "Waiting for a GitOps remedy", "patches"},
}

var inbox = list{inboxRows, arrangeInbox}

func inboxRows(ctx context.Context, c *catalog) ([]*row, error) {
	proposals, err := c.proposalRows(ctx, func(p *v1alpha1.Proposal) bool {
		return standing.Open(p) || len(p.Status.CreatedObjects) > 0 || p.Status.UndoRequest != nil || p.Status.Phase == v1alpha1.PhaseFailed
	})
	if err != nil {
		return nil, err
	}
	patches, err := c.patchRows(ctx, func(p v1alpha1.Patch) bool {
		tone := headline.OfPatch(p).Situation.Tone()
		return tone == view.ToneAttention || tone == view.ToneWaiting || len(p.GetStatus().Decisions) > 0 && !standing.Retired(p)
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(append(proposals, patches...), func(r *row) bool { return r.need == needsNothing }), nil
}

func arrangeInbox(rows []*row, query url.Values) *listing {
	page, rows := filtered(rows, query, "Nothing is waiting for you.")
	slices.SortFunc(rows, byUrgency)
	for _, part := range inboxSections {
		page.add(part.heading, part.parameter, query, slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.need != part.need }))
	}
	return page
}

// byUrgency puts first what is due first, and then what has waited longest.
func byUrgency(a, b *row) int {
	if a.Due.IsZero() != b.Due.IsZero() {
		return b.Due.Compare(a.Due)
	}
	return cmp.Or(a.Due.Compare(b.Due), a.Time.Compare(b.Time), cmp.Compare(a.Path, b.Path))
}

func (p *proposalPage) need(who v1alpha1.Identity) need {
	if p.Open() && !p.ApprovedBy(who) && (len(p.Choices()) > 0 || p.CanBreakGlass()) {
		return needsDecision
	}
	voted := false
	for _, part := range p.Undo.Objects() {
		if part.Digest == "" || !p.mayChoose(v1alpha1.ActionDelete) {
			continue
		}
		switch voters := standing.Approvers(standing.Created(p.stored, part.Number).Decisions, part.Digest); {
		case slices.ContainsFunc(voters, who.Is):
			voted = true
		case len(voters) > 0:
			return needsDecision
		case part.State == v1alpha1.DeletionRefused:
			return needsAttention
		}
	}
	switch {
	case voted || !p.Access.Approve:
	case p.Headline.State == headline.UndoRequested:
		return needsDecision
	case p.Headline.State == headline.NotAllUndone:
		return needsUndoing
	case p.Headline.State == headline.FailedInPart:
		return needsAttention
	}
	return needsNothing
}

func (p *patchPage) need(who v1alpha1.Identity) need {
	next, state := p.Headline.Next.Action, p.Headline.State
	switch {
	case !p.mayChoose(next):
	case p.UndoIncomplete():
		return needsUndoing
	case p.votedBy(who):
	case state == headline.AwaitingConfirmation:
		return needsDecision
	case (state == headline.Contested || state == headline.Repairing) && next != "":
		return needsRemedy
	case p.Headline.Tone == view.ToneAttention:
		return needsAttention
	case slices.ContainsFunc(p.Choices(), func(offer view.Offer) bool { return len(offer.Approvers) > 0 }):
		return needsDecision
	}
	return needsNothing
}
