package remedy

import (
	"fmt"
	"net/url"
	"path"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// describe gives the round's draft its words and its branch.
func (r *round) describe() {
	first, draft := r.staying[0], r.draft
	grant, proposal, owner := first.journal.facts.grant, first.remedy.Batch.Proposal, draft.Owner.Owner
	var changes, versions []string
	var choosers []v1.Identity
	for _, m := range r.staying {
		f := m.journal.facts
		_, lines := listFields(m.situation.fields)
		for _, line := range lines {
			changes = append(changes, pullrequest.Code(m.situation.target.String())+" "+line)
		}
		if f.order.Digest != f.grant.Digest {
			choosers = withPeople(choosers, f.order.Approvers)
		}
		if f.order.Time.After(draft.Time) {
			draft.Time = f.order.Time.Time
		}
		versions = append(versions, f.patch.GetResourceVersion())
	}
	for _, object := range r.objects {
		changes = append(changes, pullrequest.Code(object.String())+" is added")
	}
	// A branch is stored before it is pushed, so its name need not come out the same again. It must differ from every earlier one.
	if r.pull != nil {
		draft.Branch = r.pull.Branch
	} else {
		draft.Branch = pullrequest.Branch(r.settings.Cluster, proposal.Name+"-"+owner.Name, audit.ID(append(versions, contentsOf(r.staying))...))
	}

	count, plain := "1 change", pullrequest.Plain
	if len(draft.Changes) > 1 {
		count = fmt.Sprintf("%d changes", len(draft.Changes))
	}
	state := "The cluster got them first."
	if standing.GitOnly(grant) {
		state = "They reach the cluster only through Git."
	}
	draft.Story = pullrequest.Story{
		Title: fmt.Sprintf("Make %s of Proposal %s in %s %s on %s", count, plain(proposal.Key().String()), plain(owner.Kind), plain(owner.Name), plain(r.settings.Cluster)),
		Summary: fmt.Sprintf("This makes Git declare a Proposal's approved changes to what %s applies. %s Once this is merged and applied, their patches retire.\n\n"+
			"As the cluster stores them, with what defaults and webhooks make of the proposed values:\n\n%s",
			pullrequest.Text(gitops.Name(owner)), state, pullrequest.List(changes, pullrequest.AsIs)),
		Facts: []string{
			fmt.Sprintf("Proposal: %s on cluster %s", r.settings.linkTo(proposal), pullrequest.Code(r.settings.Cluster)),
			"Proposed by: " + pullrequest.Code(grant.Proposer.Username), "Approved by: " + pullrequest.Code(grant.ApprovedBy),
		},
		LeftOut: slices.Concat(r.leftOut, r.refusedPatches(), r.refusedObjects()),
		Trailer: fmt.Sprintf("Countersign-Proposal: %s (%s)", proposal.Key(), proposal.UID),
	}
	if len(choosers) > 0 {
		draft.Story.Facts = append(draft.Story.Facts, "Remedy chosen by: "+pullrequest.Code(names(choosers)))
	}
	if r.proposal != nil {
		draft.Story.Rationale = r.proposal.Spec.Rationale
	}
}

func (r *round) refusedPatches() (lines []string) {
	for _, m := range r.leaving {
		if m.end.state == v1.RemedyFailed {
			lines = append(lines, fmt.Sprintf("%s: %s", m.journal.facts.patch.Target(), m.end.why))
		}
	}
	return lines
}

// linkTo returns a Markdown link to a Proposal's review page.
func (s Settings) linkTo(proposal v1.ProposalRef) string {
	page := s.PageURL + path.Join("/proposals", url.PathEscape(proposal.Namespace), url.PathEscape(proposal.Name))
	return fmt.Sprintf("[%s](%s)", pullrequest.Text(proposal.Key().String()), page)
}

func withPeople(people, more []v1.Identity) []v1.Identity {
	for _, who := range more {
		if !slices.ContainsFunc(people, who.Is) {
			people = append(people, who)
		}
	}
	return people
}
