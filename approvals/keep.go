package approvals

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// KeepDigest names what approvers see when they vote to keep: the preview, the kept changes with their owners, and each
// edit's old values, files and consequences, or that it was refused. It is empty unless the proof is in and shows no obstacle.
// Commits are left out, so that a busy repository voids no vote.
func KeepDigest(p *v1alpha1.Proposal) string {
	edits, complete := standing.ProvenEdits(p)
	if !complete || standing.KeepObstacle(p) != "" {
		return ""
	}
	parts := []string{"countersign.dev/keep/v1", p.Status.Digest}
	for _, kept := range standing.KeptChanges(p) {
		owner := kept.Owner
		parts = append(parts, "change", fmt.Sprint(kept.Change), owner.Kind, owner.Namespace, owner.Name, owner.RepoURL, owner.Path)
	}
	for _, edit := range edits {
		parts = append(append(parts, "edit", fmt.Sprint(edit.Refusal == ""), fmt.Sprintf("%#v", edit.Git), edit.Digest), edit.Files...)
	}
	return hash(parts...)
}

// DropStaleKeeps discards the votes to keep that name another proof than the present one.
func DropStaleKeeps(p *v1alpha1.Proposal) {
	digest := KeepDigest(p)
	p.Status.Decisions = slices.DeleteFunc(p.Status.Decisions, func(d v1alpha1.Decision) bool { return d.Action == v1alpha1.ActionKeep && d.Proof != digest })
}

func keptConsequences(p *v1alpha1.Proposal) (all []v1alpha1.Consequence) {
	edits, _ := standing.ProvenEdits(p)
	for _, edit := range edits {
		all = append(all, edit.Consequences...)
	}
	return all
}

// ForKeeping returns the policies that govern a Proposal together with consequences of its edits.
func (p Policies) ForKeeping(ctx context.Context, proposal *v1alpha1.Proposal, consequences []v1alpha1.Consequence) (*Coverage, error) {
	return p.Cover(ctx, proposal.Spec.Proposer, append(Previewed(proposal.Status.Preview), Entailed(consequences)...)...)
}

// forVote returns the policies whose approvers may vote in this way, given those that govern the Proposal.
func (p Policies) forVote(ctx context.Context, proposal *v1alpha1.Proposal, action v1alpha1.Action, coverage *Coverage) (*Coverage, error) {
	if consequences := keptConsequences(proposal); action == v1alpha1.ActionKeep && len(consequences) > 0 {
		return p.ForKeeping(ctx, proposal, consequences)
	}
	return coverage, nil
}

// remediesFor returns what the policies must allow for a way of approving.
func remediesFor(p *v1alpha1.Proposal, action v1alpha1.Action) (remedies []v1alpha1.RemedyType) {
	keeps := action == v1alpha1.ActionKeep
	if keeps {
		remedies = append(remedies, v1alpha1.RemedyHold)
	}
	if action == v1alpha1.ActionApproveAsPullRequest || keeps && len(standing.EditsToProve(p)) > 0 {
		remedies = append(remedies, v1alpha1.RemedyPullRequest)
	}
	return remedies
}

// keptChanges returns what a grant to keep is signed with.
func keptChanges(p *v1alpha1.Proposal) []v1alpha1.KeptChange {
	changes := standing.KeptChanges(p)
	edits, _ := standing.ProvenEdits(p)
	for i := range changes {
		kept := &changes[i]
		kept.Label = v1alpha1.LabelHeld
		for _, edit := range edits {
			if at := slices.IndexFunc(edit.Git, func(git v1alpha1.ChangeInGit) bool { return git.Change == kept.Change }); at >= 0 {
				kept.Confirmed, kept.Git = edit.Digest, edit.Git[at].Values
			}
		}
	}
	return changes
}

// Narrow turns a copy of a plan's grant into that of one change, which counts from 1. One that is not kept is only applied.
func Narrow(grant *v1alpha1.Grant, change int) {
	grant.Kept = slices.DeleteFunc(grant.Kept, func(kept v1alpha1.KeptChange) bool { return int(kept.Change) != change })
	if standing.Kept(grant) && len(grant.Kept) == 0 {
		grant.Action, grant.Kept = v1alpha1.ActionApply, nil
	}
}
