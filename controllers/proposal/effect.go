package proposal

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// noteEffect shows on an applied Proposal that one of its patches no longer keeps its change, as a proposer may not read patches.
func (r *Reconciler) noteEffect(ctx context.Context, p *v1alpha1.Proposal) error {
	asks, err := r.noteConfirmations(ctx, p)
	if err != nil {
		return err
	}
	if p.Status.Phase != v1alpha1.PhaseApplied {
		return r.storeIf(ctx, p, asks)
	}
	deleted := false
	for _, ref := range p.Status.Patches {
		object := v1alpha1.NewPatch(ref.Namespace)
		if err := r.cache.Get(ctx, ref.Key(), object); client.IgnoreNotFound(err) != nil {
			return err
		}
		deleted = deleted || object.GetUID() != ref.UID
		status, reason := object.GetStatus(), readyReason(object)
		ended := status.Outcome == v1alpha1.OutcomeFailure || meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDrifted) ||
			status.State == v1alpha1.StateRetired && reason != v1alpha1.ReasonHandedOver
		if ended && reason != "" && object.GetUID() == ref.UID {
			return r.storeIf(ctx, p, meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
				Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionFalse, Reason: reason,
				Message: fmt.Sprintf("%s: %s", ref, status.Reason), ObservedGeneration: p.Generation,
			}) || asks)
		}
	}
	// Deleting a patch that was undone does not bring its change back.
	return r.storeIf(ctx, p, !deleted && meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionInEffect) || asks)
}

func (r *Reconciler) storeIf(ctx context.Context, p *v1alpha1.Proposal, changed bool) error {
	if !changed {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Status().Update(ctx, p))
}
