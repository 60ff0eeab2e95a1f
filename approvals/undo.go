package approvals

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// UndoPart is what an undo of a finished Proposal can do about one of the changes that it made.
type UndoPart struct {
	// Change counts from 1, in the preview's order.
	Change int
	Target v1alpha1.ObjectRef
	// Patch is nil for a created object.
	Patch *v1alpha1.PatchRef
	// Digest names this change's own undo.
	Digest string
	// Obstacle says why that cannot be chosen now, which may be that it has been.
	Obstacle string
	// InGit marks a change that gets a reverting pull request.
	InGit bool
	// Takes says what else is lost with an object that only a vote of its own deletes.
	Takes string
}

// Covered reports whether an undo of the whole Proposal chooses this one.
func (u UndoPart) Covered() bool { return u.Obstacle == "" && u.Takes == "" }

var takes = map[schema.GroupKind]string{
	{Kind: "Namespace"}:                                               "everything in it",
	{Kind: "PersistentVolumeClaim"}:                                   "the data on its volume",
	{Kind: "PersistentVolume"}:                                        "its data",
	{Group: "apps", Kind: "StatefulSet"}:                              "its volume claims",
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: "every object of its kind",
}

// UndoParts returns each change that a finished Proposal made. A patch that is not among patches counts as deleted.
func UndoParts(p *v1alpha1.Proposal, patches []v1alpha1.Patch) (parts []UndoPart) {
	if !p.Status.Phase.Final() || p.DeletionTimestamp != nil || p.Status.Grant == nil {
		return nil
	}
	for i, target := range p.Status.Created {
		part := UndoPart{Change: i + 1, Target: target, Takes: takes[target.GroupVersionKind().GroupKind()]}
		if object := standing.Created(p, part.Change); object == nil {
			part.Obstacle = "An earlier release created it and kept no UID, so it cannot be told from a namesake. Delete it by hand."
		} else {
			part.Digest, part.Obstacle = DeletionDigest(p, target, *object), deletionObstacle(*object, patches)
		}
		parts = append(parts, part)
	}
	for i, ref := range p.Status.Patches[:min(len(p.Status.Patches), len(p.Spec.Patches))] {
		part := UndoPart{Change: len(p.Spec.Objects) + i + 1, Target: p.Spec.Patches[i].Target(), Patch: &ref}
		switch at := slices.IndexFunc(patches, func(patch v1alpha1.Patch) bool { return patch.GetUID() == ref.UID }); {
		case at < 0 || patches[at].GetDeletionTimestamp() != nil:
			part.Obstacle = "Its patch has been deleted, and the old values with it."
		case !standing.GrantedBy(patches[at], p) || !standing.Granted(patches[at]):
			part.Obstacle = "Its patch has been edited, and is no longer this Proposal's."
		default:
			part.Digest, part.Obstacle, part.InGit = ActionDigest(patches[at], v1alpha1.ActionRevert), revertObstacle(patches[at]), standing.InGit(patches[at])
		}
		parts = append(parts, part)
	}
	return parts
}

func deletionObstacle(object v1alpha1.CreatedObject, patches []v1alpha1.Patch) string {
	if standing.Deleting(object) || standing.Deleted(object) {
		return object.Message
	}
	if pull := standing.MergedIn(object, patches); pull != "" {
		return DeclaredInGit("The pull request " + pull + " has added it to Git")
	}
	return ""
}

// DeclaredInGit says why an object is not deleted, and what to do instead.
func DeclaredInGit(how string) string {
	return how + ", so it would be made again. Remove it from Git, and delete it by hand unless its owner prunes."
}

func revertObstacle(p v1alpha1.Patch) string {
	latest := standing.LatestRemedy(p)
	switch reason := standing.Reason(p); {
	case slices.Contains(Actions(p), v1alpha1.ActionRevert):
		return ""
	case standing.RevertedInGit(p):
		return "It has been reverted in Git."
	case latest.Reverts != nil || standing.UndoAwaited(p) && standing.Retired(p):
		return "It waits for its reverting pull request."
	case reason == v1alpha1.ReasonUndoIncomplete:
		return "Its undo is incomplete: the patch says why."
	case reason == v1alpha1.ReasonReverted:
		return "It has been undone."
	case reason == v1alpha1.ReasonSuperseded:
		return "Newer patches have taken its fields over. Undo those."
	case standing.Retired(p) && !standing.Done(p):
		return "Git declares it, and not through a pull request of Countersign's. Revert it in Git."
	case standing.UndoAwaited(p):
		return "It is being undone."
	}
	return "It has no old values on record."
}

// DeletionDigest names the deletion of one object, and not of a namesake. It changes with each refusal, so an old click cannot try again.
func DeletionDigest(p *v1alpha1.Proposal, target v1alpha1.ObjectRef, object v1alpha1.CreatedObject) string {
	return hash("countersign.dev/deletion/v1", string(p.UID), target.APIVersion, target.Kind, target.Namespace, target.Name, string(object.UID), strconv.Itoa(int(object.Refusals)))
}

// UndoDigest names the undo of a whole Proposal by the undos of its parts. It outlasts them, so that a second approver can add a vote from the same card.
func UndoDigest(p *v1alpha1.Proposal, parts []UndoPart) string {
	digests := []string{"countersign.dev/undo/v1", string(p.UID), p.Status.Digest}
	for _, part := range parts {
		digests = append(digests, part.Digest)
	}
	return hash(digests...)
}

// PatchesOf reads those of a Proposal's patches that still exist.
func PatchesOf(ctx context.Context, c client.Reader, p *v1alpha1.Proposal) (patches []v1alpha1.Patch, err error) {
	for _, ref := range p.Status.Patches {
		patch := v1alpha1.NewPatch(ref.Namespace)
		if err := c.Get(ctx, ref.Key(), patch); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading %s: %w", ref, err)
		} else if err == nil && patch.GetUID() == ref.UID {
			patches = append(patches, patch)
		}
	}
	return patches, nil
}
