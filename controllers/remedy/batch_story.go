package remedy

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// describe gives the round's draft its words and its branch.
func (r *round) describe() {
	draft, grant := r.draft, r.staying[0].journal.facts.grant
	var changes []string
	var choosers []v1.Identity
	for _, m := range r.staying {
		f := m.journal.facts
		changes = append(changes, fieldLines(m.situation.target, m.situation.fields)...)
		if f.order.Digest != f.grant.Digest {
			choosers = withPeople(choosers, f.order.Approvers)
		}
		if f.order.Time.After(draft.Time) {
			draft.Time = f.order.Time.Time
		}
	}
	for _, object := range r.objects {
		changes = append(changes, pullrequest.Code(object.String())+" is added")
	}
	state := "The cluster got some of them first, and the others reach it only through Git."
	switch len(those(r.staying, func(m *member) bool { return standing.GitOnly(m.journal.facts.grant) })) {
	case 0:
		state = "The cluster got them first."
	case len(r.staying):
		state = "They reach the cluster only through Git."
	}
	draft.Branch, draft.Story = r.branch(draft.Owner.Owner), r.story("Make", grant)
	draft.Story.Summary = fmt.Sprintf("This makes Git declare a Proposal's approved changes to what %s applies. %s Once this is merged and applied, their patches retire.\n\n"+
		"As the cluster stores them, with what defaults and webhooks make of the proposed values:\n\n%s",
		pullrequest.Text(gitops.Name(draft.Owner.Owner)), state, pullrequest.List(changes, pullrequest.AsIs))
	if len(choosers) > 0 {
		draft.Story.Facts = append(draft.Story.Facts, "Remedy chosen by: "+pullrequest.Code(standing.Names(choosers)))
	}
	if r.proposal != nil {
		draft.Story.Rationale = r.proposal.Spec.Rationale
	}
}

func fieldLines(target v1.ObjectRef, fields []v1.FieldChange) []string {
	_, lines := listFields(fields)
	for i, line := range lines {
		lines[i] = pullrequest.Code(target.String()) + " " + line
	}
	return lines
}

// branch is stored before it is pushed, so its name need not come out the same again. It must differ from every earlier one.
func (r *round) branch(owner v1.GitOpsOwner) string {
	if r.pull != nil {
		return r.pull.Branch
	}
	var versions []string
	for _, m := range r.staying {
		versions = append(versions, m.journal.facts.patch.GetResourceVersion())
	}
	return pullrequest.Branch(r.settings.Cluster, r.staying[0].remedy.Batch.Proposal.Name+"-"+owner.Name, audit.ID(append(versions, contentsOf(r.staying))...))
}

// story returns what a pull request says whether it makes the draft's changes or reverts them.
func (r *round) story(verb string, grant *v1.Grant) pullrequest.Story {
	proposal, owner := r.staying[0].remedy.Batch.Proposal, r.draft.Owner.Owner
	count, plain := "1 change", pullrequest.Plain
	if len(r.draft.Changes) > 1 {
		count = fmt.Sprintf("%d changes", len(r.draft.Changes))
	}
	return pullrequest.Story{
		Title: fmt.Sprintf("%s %s of Proposal %s in %s %s on %s", verb, count, plain(proposal.Key().String()), plain(owner.Kind), plain(owner.Name), plain(r.settings.Cluster)),
		Facts: []string{
			fmt.Sprintf("Proposal: %s on cluster %s", r.settings.linkTo(proposal), pullrequest.Code(r.settings.Cluster)),
			"Proposed by: " + pullrequest.Code(grant.Proposer.Username), "Approved by: " + pullrequest.Code(r.approvedBy()),
		},
		LeftOut: slices.Concat(r.leftOut, r.refusedPatches(), r.refusedObjects()),
		Trailer: fmt.Sprintf("Countersign-Proposal: %s (%s)", proposal.Key(), proposal.UID),
	}
}

// approvedBy tells the changes apart only if they were approved by different people, as those of an independent Proposal can be.
func (r *round) approvedBy() string {
	var order []string
	targets := map[string][]string{}
	for _, m := range r.staying {
		patch := m.journal.facts.patch
		by := patch.GetStatus().Grant.ApprovedBy
		if targets[by] = append(targets[by], patch.Target().String()); len(targets[by]) == 1 {
			order = append(order, by)
		}
	}
	if len(order) > 1 {
		for i, by := range order {
			order[i] = fmt.Sprintf("%s (%s)", by, strings.Join(slices.Compact(targets[by]), ", "))
		}
	}
	return strings.Join(order, "; ")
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
