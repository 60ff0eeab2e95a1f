package standing

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// KeptChanges returns the changes that approving a Proposal with Keep would hold, each with its owner.
func KeptChanges(p *v1alpha1.Proposal) (changes []v1alpha1.KeptChange) {
	if p.Status.Review == nil || p.Status.Review.Keep == nil {
		return nil
	}
	for i, change := range p.Status.Preview {
		if number := int32(i + 1); slices.Contains(p.Status.Review.Keep.Changes, number) && change.GitOps != nil && change.GitOps.Owner != nil {
			changes = append(changes, v1alpha1.KeptChange{Change: number, Owner: *change.GitOps.Owner})
		}
	}
	return changes
}

// SpecOf returns the patch behind a change, which counts from 1, or nil if that creates an object.
func SpecOf(p *v1alpha1.Proposal, change int32) *v1alpha1.PatchSpec {
	if n := int(change) - 1 - len(p.Spec.Objects); n >= 0 && n < len(p.Spec.Patches) {
		return &p.Spec.Patches[n].PatchSpec
	}
	return nil
}

// EditsToProve groups by owner the kept changes that would go to Git. Each has only its owner and its changes.
func EditsToProve(p *v1alpha1.Proposal) (edits []v1alpha1.ProvenEdit) {
	for _, kept := range KeptChanges(p) {
		if spec := SpecOf(p, kept.Change); spec != nil && spec.RevertAfter != "" {
			continue
		}
		at := slices.IndexFunc(edits, func(edit v1alpha1.ProvenEdit) bool { return SameOwner(edit.Owner, kept.Owner) })
		if at < 0 {
			at, edits = len(edits), append(edits, v1alpha1.ProvenEdit{Owner: kept.Owner})
		}
		edits[at].Changes = append(edits[at].Changes, kept.Change)
	}
	return edits
}

// ProofOf returns what was found for one of EditsToProve under the present preview, or nil.
func ProofOf(p *v1alpha1.Proposal, wanted v1alpha1.ProvenEdit) *v1alpha1.ProvenEdit {
	if proof := p.Status.Proof; proof != nil && proof.Preview == p.Status.Digest {
		for i, edit := range proof.Edits {
			if SameOwner(edit.Owner, wanted.Owner) && slices.Equal(edit.Changes, wanted.Changes) {
				return &proof.Edits[i]
			}
		}
	}
	return nil
}

// ProvenEdits returns what was found for EditsToProve. It is complete if something would be kept, and no edit is missing.
func ProvenEdits(p *v1alpha1.Proposal) (edits []v1alpha1.ProvenEdit, complete bool) {
	wanted := EditsToProve(p)
	for _, edit := range wanted {
		if found := ProofOf(p, edit); found != nil {
			edits = append(edits, *found)
		}
	}
	return edits, len(edits) == len(wanted) && len(KeptChanges(p)) > 0
}

// KeepObstacle says what the proof has found to stand in the way of a hold, or nothing.
func KeepObstacle(p *v1alpha1.Proposal) string {
	edits, _ := ProvenEdits(p)
	for _, edit := range edits {
		if edit.Obstacle != "" {
			return edit.Obstacle
		}
	}
	return ""
}

// SameOwner ignores the revision, which moves with each commit.
func SameOwner(a, b v1alpha1.GitOpsOwner) bool {
	a.Revision = b.Revision
	return a == b
}
