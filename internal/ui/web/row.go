package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/view"
)

// row is a Proposal or a patch in a list.
type row struct {
	view.Headline
	Path, Title, Name, Summary, Note string
	Proposer                         string
	// Cluster is set in a fleet, and Stale if the row is how that last stood.
	Cluster string
	Stale   bool
	// Namespaces are the object's own and its targets'.
	Namespaces, Owners []string
	// Terms are what a search finds beside what the row shows.
	Terms []string
	Time  time.Time
	// Due is when it is too late to act, if ever, and DueTo what happens then.
	Due   time.Time
	DueTo string
	need  need
}

func proposalRow(p *proposalPage, who v1alpha1.Identity) *row {
	r := &row{
		Path: proposalPath(p.Ref), Title: p.Spec.Title, Name: p.Ref.Key().String(), Headline: p.Headline,
		Proposer: p.Spec.Proposer.Username, Namespaces: []string{p.Ref.Namespace}, Time: p.CreatedAt, need: p.need(who),
	}
	for _, change := range p.Changes {
		r.about(change.Target, change.Fields)
		if change.GitOps != nil && change.GitOps.Owner != nil {
			r.Owners = withOne(r.Owners, gitops.Name(*change.GitOps.Owner))
		}
	}
	if len(p.Changes) == 0 {
		for _, target := range approvals.Targets(&p.Spec) {
			r.about(target, nil)
		}
	} else if r.Summary = p.Changes[0].Target.String(); len(p.Changes) > 1 {
		r.Summary += fmt.Sprintf(" and %d more", len(p.Changes)-1)
	}
	if p.Open() {
		r.Note, r.Due, r.DueTo = p.Count()+" approvals", p.Review.ExpiresAt, "Expires"
		if p.ApprovedBy(who) {
			r.Note += ", yours included"
		}
	}
	return r
}

func patchRow(p *patchPage, who v1alpha1.Identity) *row {
	r := &row{
		Path: patchPath(p.Ref), Title: p.Target.String(), Name: p.Ref.Name, Summary: p.Headline.Detail, Headline: p.Headline,
		Time: p.CreatedAt, Due: p.Hold.Until, DueTo: "Its hold ends", need: p.need(who),
	}
	r.about(p.Target, p.Fields)
	if p.Grant != nil {
		r.Proposer = p.Grant.Proposer
	}
	if p.Proposal != nil {
		r.Terms = append(r.Terms, p.Proposal.Key().String())
	}
	if owner := p.GitOps.Owner; owner != nil {
		r.Owners = []string{gitops.Name(*owner)}
		r.Note = r.Owners[0]
	}
	return r
}

func (r *row) about(target v1alpha1.ObjectRef, fields []v1alpha1.FieldChange) {
	r.Namespaces, r.Terms = withOne(r.Namespaces, target.Namespace), append(r.Terms, target.String())
	for _, field := range fields {
		r.Terms = append(r.Terms, field.Path)
	}
}

func withOne(values []string, value string) []string {
	if slices.Contains(values, value) {
		return values
	}
	return append(values, value)
}
