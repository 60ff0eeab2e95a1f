package retention

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// marked returns the patch with its labels, and with the time of its retirement if it has retired. The status holds no such time.
func marked(p v1alpha1.Patch, now time.Time) v1alpha1.Patch {
	p = p.DeepCopyObject().(v1alpha1.Patch)
	annotations := p.GetAnnotations()
	if _, known := retiredAt(p); !standing.Retired(p) {
		delete(annotations, v1alpha1.AnnotationRetiredAt) // A restored copy starts anew.
	} else if !known {
		annotations[v1alpha1.AnnotationRetiredAt] = now.UTC().Format(time.RFC3339)
	}
	p.SetLabels(labels.Merge(p.GetLabels(), standing.Labels(p)))
	return p
}

func sameMarks(a, b v1alpha1.Patch) bool {
	return maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}

func retiredAt(p v1alpha1.Patch) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, p.GetAnnotations()[v1alpha1.AnnotationRetiredAt])
	return at, err == nil
}

// owed says why a retired patch must stay, or nothing. others are the patches of its target.
func owed(p v1alpha1.Patch, others []v1alpha1.Patch, proposals []v1alpha1.Proposal) string {
	gitOps := standing.GitOps(p)
	switch {
	case len(p.GetFinalizers()) > 0:
		return "it has a finalizer"
	case len(gitOps.Rules) > 0:
		return "it has an ignore rule on record"
	case gitOps.Preparing != nil || standing.InState(gitOps.Remedy, v1alpha1.RemedyOpen):
		return "its pull request may be open"
	case p.GetStatus().PendingWrite != "" || standing.Undoing(p) && standing.Reason(p) != v1alpha1.ReasonReverted, standing.Done(p) && p.GetStatus().RevertOrder != nil:
		return "its undo or its last write has not finished"
	case slices.ContainsFunc(others, func(other v1alpha1.Patch) bool { return patchNeeds(other, p) }):
		return "another patch of its target goes by it"
	case slices.ContainsFunc(proposals, func(proposal v1alpha1.Proposal) bool { return proposalNeeds(&proposal, p) }):
		return "a Proposal goes by it"
	}
	return ""
}

// patchNeeds holds for an older patch, which has lost fields to the retired one and must not have them back,
// and for a newer one that has yet to be applied and to inherit the values for its undo.
func patchNeeds(other, retired v1alpha1.Patch) bool {
	theirs, ours := other.GetStatus().Grant, retired.GetStatus().Grant
	switch {
	case standing.Retired(other) || theirs == nil || ours == nil:
		return false
	case ours.IssuedAt.Before(&theirs.IssuedAt):
		return !standing.Applied(other) && names(theirs.Supersedes, retired)
	}
	return names(ours.Supersedes, other) || patch.Overlap(other.GetSpec(), retired.GetSpec())
}

// proposalNeeds holds for an unfinished Proposal that would make the patch again or has shown it to approvers, and for
// an applied one that has yet to note that its change is out of effect.
func proposalNeeds(proposal *v1alpha1.Proposal, retired v1alpha1.Patch) bool {
	status := &proposal.Status
	if status.FinishedAt != nil {
		return status.Phase == v1alpha1.PhaseApplied && names(status.Patches, retired) && !standing.Fulfilled(retired) &&
			!meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionInEffect)
	}
	maker, _ := standing.MadeBy(retired)
	return maker == proposal.Ref().Key() || slices.ContainsFunc(status.Preview, func(change v1alpha1.ChangePreview) bool { return names(change.Supersedes, retired) })
}

func names(refs []v1alpha1.PatchRef, p v1alpha1.Patch) bool {
	return slices.ContainsFunc(refs, func(ref v1alpha1.PatchRef) bool { return ref.UID == p.GetUID() })
}
