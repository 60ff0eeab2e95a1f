package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/headline"
)

// Independent reports whether each of the Proposal's changes is decided alone. Its Changes, Outcomes and Parts then line up.
func (p *Proposal) Independent() bool { return len(p.Parts) > 0 || p.Others > 0 }

// Only returns an independent Proposal as someone sees it to whom only some of its changes belong.
func (p *Proposal) Only(theirs func(v1.PartStatus) bool) *Proposal {
	own := *p
	own.Changes, own.Outcomes, own.Parts, own.Spec.Objects, own.Spec.Patches = nil, nil, nil, nil, nil
	own.Spec.Evictions = nil
	var expires time.Time
	for i, part := range p.Parts {
		if !theirs(part) {
			own.Others++
			continue
		}
		own.Changes, own.Outcomes, own.Parts = append(own.Changes, p.Changes[i]), append(own.Outcomes, p.Outcomes[i]), append(own.Parts, part)
		if part.ExpiresAt != nil && (expires.IsZero() || part.ExpiresAt.Time.Before(expires)) {
			expires = part.ExpiresAt.Time
		}
	}
	if !slices.ContainsFunc(own.Outcomes, func(c v1.ChangeStatus) bool { return headline.Situation(c.State) == headline.UndoRequested }) {
		own.UndoRequest = nil
	}
	if p.Open() && expires.IsZero() {
		own.Stage = StageDecided
	} else if p.Open() {
		own.Review = new(*p.Review)
		own.Review.ExpiresAt = expires
	}
	if len(own.Outcomes) > 0 && !p.Withdrawn() {
		own.Headline = own.partsHeadline(headline.OfParts(own.Outcomes))
	}
	return &own
}

func (p *Proposal) partsHeadline(line headline.Line) Headline {
	h := headlineOf(line, p.census())
	switch {
	case len(p.Outcomes) == 1:
		h.Detail = p.Outcomes[0].Message
	// Beside a count of other people's changes, "that" would seem to mean those.
	case p.Others == 0 && !slices.ContainsFunc(p.Outcomes, func(c v1.ChangeStatus) bool { return c.Headline != line.Words }):
		h.Detail = fmt.Sprintf("That goes for all %d changes.", len(p.Outcomes))
	}
	if h.State == headline.AwaitingApproval {
		h.Next.Words = "Choose changes on the review page, and approve or reject them."
	} else if h.Tone == ToneAttention {
		h.Next.Words = "Open each change that needs attention, from the review page."
	}
	return h
}

// Owner names the group in which a change is listed: its GitOps owner, or else its namespace.
func (c Change) Owner() string {
	switch {
	case c.GitOps != nil && c.GitOps.Owner != nil:
		return gitops.Name(*c.GitOps.Owner)
	case c.Target.Namespace != "":
		return "Namespace " + c.Target.Namespace
	}
	return "Cluster-scoped objects"
}

// ByOwner returns the places of the changes in Changes, a list for each owner, in the order of the owners' names.
func (p *Proposal) ByOwner() (groups [][]int) {
	for i, change := range p.Changes {
		at := slices.IndexFunc(groups, func(group []int) bool { return p.Changes[group[0]].Owner() == change.Owner() })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], i)
	}
	slices.SortFunc(groups, func(a, b []int) int { return cmp.Compare(p.Changes[a[0]].Owner(), p.Changes[b[0]].Owner()) })
	return groups
}

// staying names the changes that the undo of an all-or-nothing Proposal has not taken back.
func (p *Proposal) staying() string {
	var lines []string
	for _, c := range p.Outcomes {
		if headline.Stays(c) && int(c.Change) <= len(p.Changes) {
			lines = append(lines, fmt.Sprintf("%s may still have its change. %s", p.Changes[c.Change-1].Target, c.Message))
		}
	}
	return strings.Join(lines, " ")
}
