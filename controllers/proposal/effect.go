package proposal

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// followPatches keeps a finished Proposal's conditions true to its patches, as a proposer may not read patches.
func (r *Reconciler) followPatches(ctx context.Context, p *v1alpha1.Proposal) error {
	patches, err := r.listedPatches(ctx, p)
	if err != nil {
		return err
	}
	changed := noteConfirmations(p, patches)
	changed = noteMerges(p, patches) || changed
	changed = noteChanges(p, patches) || changed
	if !noteEffect(p, patches) && !changed {
		return nil
	}
	return client.IgnoreNotFound(status.Store(ctx, r.Client, p))
}

// listedPatches returns what the cache holds for each entry of status.patches: the patch, a namesake, or one with only its name.
func (r *Reconciler) listedPatches(ctx context.Context, p *v1alpha1.Proposal) ([]v1alpha1.Patch, error) {
	patches := make([]v1alpha1.Patch, len(p.Status.Patches))
	for i, ref := range p.Status.Patches {
		patches[i] = v1alpha1.NewPatch(ref.Namespace)
		patches[i].SetNamespace(ref.Namespace)
		patches[i].SetName(ref.Name)
		if err := r.cache.Get(ctx, ref.Key(), patches[i]); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return patches, nil
}

// noteChanges says on a Proposal where each of its changes stands.
func noteChanges(p *v1alpha1.Proposal, patches []v1alpha1.Patch) (changed bool) {
	before := p.Status.Changes
	p.Status.Changes = headline.Changes(p, patches...)
	line, _ := headline.OfProposal(p, p.Status.Changes)
	return !slices.Equal(before, p.Status.Changes) || line.Words != p.Status.Headline
}

// noteEffect shows on an applied Proposal that an object that it created has been undone, or that one of its listed patches no longer keeps its change.
func noteEffect(p *v1alpha1.Proposal, patches []v1alpha1.Patch) (changed bool) {
	if p.Status.Phase != v1alpha1.PhaseApplied {
		return false
	}
	for i, created := range p.Status.Created {
		if object := standing.Created(p, i+1); object != nil && standing.Deleted(*object) {
			return meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
				Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonReverted,
				Message: fmt.Sprintf("%s: %s", created, object.Message), ObservedGeneration: p.Generation,
			})
		}
	}
	deleted := false
	for i, ref := range p.Status.Patches {
		switch object := patches[i]; {
		case object.GetUID() != ref.UID:
			deleted = true
		case standing.RevertedInGit(object):
			return meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
				Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonReverted,
				Message: fmt.Sprintf("%s: %s", ref, standing.Remedy(object).Message), ObservedGeneration: p.Generation,
			})
		case standing.UndoHeld(object):
			return meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
				Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonReverted,
				Message: fmt.Sprintf("%s: %s", ref, object.GetStatus().Hold.Message), ObservedGeneration: p.Generation,
			})
		case standing.Reason(object) == v1alpha1.ReasonReverted && standing.Remedy(object).Reverts != nil:
			// It was undone live, and the owner may have applied it again since.
			return meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
				Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonReverted,
				Message: fmt.Sprintf("%s was undone in the cluster, but not in Git. %s", ref, standing.Remedy(object).Message), ObservedGeneration: p.Generation,
			})
		case outOfEffect(object):
			return meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
				Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionFalse, Reason: standing.CurrentReason(object),
				Message: fmt.Sprintf("%s: %s", ref, object.GetStatus().Reason), ObservedGeneration: p.Generation,
			})
		}
	}
	// Deleting a patch that was undone does not bring its change back.
	return !deleted && meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionInEffect)
}

func outOfEffect(object v1alpha1.Patch) bool {
	reason := standing.CurrentReason(object)
	if reason == "" {
		return false
	}
	return standing.Failed(object) || standing.Drifted(object.GetStatus().Conditions) || standing.Retired(object) && !standing.Fulfilled(object)
}
