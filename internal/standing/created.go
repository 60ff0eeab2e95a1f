package standing

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Created returns the record of a created object, which is part of the Proposal. It is nil if no UID was recorded.
func Created(p *v1alpha1.Proposal, change int) *v1alpha1.CreatedObject {
	for i := range p.Status.CreatedObjects {
		if int(p.Status.CreatedObjects[i].Change) == change {
			return &p.Status.CreatedObjects[i]
		}
	}
	return nil
}

// Deleting reports whether a created object's deletion has its quorum and no outcome yet.
func Deleting(object v1alpha1.CreatedObject) bool {
	return object.State == v1alpha1.DeletionOrdered || object.State == v1alpha1.DeletionUnderWay
}

// Deleted reports whether the undo of a created object has ended with the object gone.
func Deleted(object v1alpha1.CreatedObject) bool {
	return object.State == v1alpha1.DeletionDone || object.State == v1alpha1.DeletionNeedless
}

// Unwanted returns the created objects that are deleted or about to be, by their changes. The Proposal may be nil.
func Unwanted(p *v1alpha1.Proposal) (changes []int32) {
	for i := 0; p != nil && i < len(p.Status.CreatedObjects); i++ {
		if object := p.Status.CreatedObjects[i]; Deleting(object) || Deleted(object) {
			changes = append(changes, object.Change)
		}
	}
	return changes
}

// Adding returns the remedy, of one of a Proposal's patches, whose pull request holds a created object and is in one of the states. It may be nil.
func Adding(patches []v1alpha1.Patch, change int32, states ...v1alpha1.RemedyState) *v1alpha1.Remedy {
	for _, p := range patches {
		for _, remedy := range []*v1alpha1.Remedy{GitOps(p).Preparing, GitOps(p).Remedy} {
			if InState(remedy, states...) && remedy.Batch != nil && slices.Contains(remedy.Batch.Adds, change) {
				return remedy
			}
		}
	}
	return nil
}

// MergedIn names the pull request that has added a created object to Git, or returns "".
func MergedIn(object v1alpha1.CreatedObject, patches []v1alpha1.Patch) string {
	if remedy := Adding(patches, object.Change, v1alpha1.RemedyMerged); remedy != nil {
		return cmp.Or(object.MergedIn, remedy.URL)
	}
	return object.MergedIn
}

// UndoAwaited reports whether an approver has asked for a patch's undo, and the cluster or Git still has its change.
func UndoAwaited(p v1alpha1.Patch) bool {
	if p.GetStatus().RevertOrder == nil || !Granted(p) {
		return false
	}
	if latest := LatestRemedy(p); latest.Reverts != nil {
		return latest.State != v1alpha1.RemedyMerged
	}
	return !Retired(p) || UndoneInGit(p)
}
