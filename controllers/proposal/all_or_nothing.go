package proposal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// undoFinalizer keeps an approved all-or-nothing Proposal until it has finished, so that deleting it cannot leave half of it behind.
const undoFinalizer = "countersign.dev/all-or-nothing"

const reasonDeleted = "Deleted"

// guard sets or removes the finalizer. It replaces p with what the server has, so it comes before any change of the status.
func (r *Reconciler) guard(ctx context.Context, p *v1alpha1.Proposal) error {
	before := p.DeepCopy()
	switch phase := p.Status.Phase; {
	case p.Status.FinishedAt != nil, phase != v1alpha1.PhaseApproved && !phase.Final():
		controllerutil.RemoveFinalizer(p, undoFinalizer)
	case phase == v1alpha1.PhaseApproved && standing.AllOrNothing(p) && p.DeletionTimestamp == nil:
		controllerutil.AddFinalizer(p, undoFinalizer)
	}
	if slices.Equal(before.Finalizers, p.Finalizers) {
		return nil
	}
	return r.Client.Patch(ctx, p, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// callOff fails an all-or-nothing Proposal that was deleted on the way.
func callOff(_ context.Context, p *v1alpha1.Proposal) (time.Duration, error) {
	approvals.SetPhase(p, v1alpha1.PhaseFailed, reasonDeleted, "It was deleted before all of its changes were seen to be applied and healthy."+undoFollows)
	return 0, nil
}

const undoFollows = " It is all or nothing, so whatever was applied is to be undone."

// checkWhole judges the patches made so far. Until the last is made, it has only a failure to report.
func (r *run) checkWhole(ctx context.Context, cached []v1alpha1.Patch) error {
	p := r.proposal
	if !standing.AllOrNothing(p) {
		return nil
	}
	known, patches := slices.Concat(r.read, cached), make([]v1alpha1.Patch, len(p.Status.Patches))
	for i, ref := range p.Status.Patches {
		if at := slices.IndexFunc(known, func(object v1alpha1.Patch) bool { return object.GetUID() == ref.UID }); at >= 0 {
			patches[i] = known[at]
			continue
		}
		patches[i] = v1alpha1.NewPatch(ref.Namespace)
		if err := r.client.Get(ctx, ref.Key(), patches[i]); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if n := len(patches); n > 0 && patches[n-1].GetUID() != "" && standing.Applied(patches[n-1]) {
		if err := brokenBy(p, patches); err != nil {
			r.made.done = n
			return err
		}
	} else if err := brokenBy(p, patches[:max(0, n-1)]); err != nil {
		return err
	}
	if r.made.done < len(p.Spec.Patches) {
		return nil
	}
	return awaitHealth(patches)
}

// brokenBy refuses to go on once one of the applied patches is gone, edited or taken back.
func brokenBy(p *v1alpha1.Proposal, applied []v1alpha1.Patch) error {
	for i, object := range applied {
		switch ref := p.Status.Patches[i]; {
		case object.GetUID() != ref.UID || !belongsTo(object, p):
			return approvals.Refuse(reasonPatchLost, "%s was edited or deleted after it was applied, so its change cannot be undone.", ref)
		case standing.Undoing(object):
			return approvals.Refuse(v1alpha1.ReasonReverted, "The change of %s is taken back because %s.", object.Target(), object.GetStatus().UndoReason)
		}
	}
	return nil
}

const reasonPatchLost = "PatchLost"

// awaitHealth waits for each check to be passed, and not merely for none to be running: the cache may be from before a write.
func awaitHealth(patches []v1alpha1.Patch) error {
	for _, object := range patches {
		if object.GetSpec().Verify.Enabled() && !object.GetStatus().Verified && !standing.Retired(object) {
			return &waiting{reason: "Verifying", message: fmt.Sprintf("Every change is applied. Waiting for %s to be healthy.", object.Target())}
		}
	}
	return nil
}

// undoAll orders the undo of each patch of a failed all-or-nothing Proposal, last first. None waits for another, so that
// one which cannot be undone holds up no other.
func (r *Reconciler) undoAll(ctx context.Context, p *v1alpha1.Proposal) error {
	if !standing.OwesUndo(p) {
		return nil
	}
	var patches []v1alpha1.Patch
	// A kill may have come between a grant and the note of it, so there may be one more than is listed.
	for i := min(len(p.Status.Patches), len(p.Spec.Patches)-1); i >= 0; i-- {
		ref := patchRef(p, i)
		object := v1alpha1.NewPatch(ref.Namespace)
		object.SetNamespace(ref.Namespace)
		object.SetName(ref.Name)
		err := r.Client.Get(ctx, ref.Key(), object)
		if err == nil {
			object, err = status.Update(ctx, r.Client, object, status.Brief, func(latest v1alpha1.Patch) error { return r.orderUndo(ctx, p, latest) })
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("ordering the undo of %s: %w", ref, err)
		}
		if i == len(p.Status.Patches) && holdsGrantOf(object, p) {
			p.Status.Patches = append(p.Status.Patches, object.Ref())
		}
		patches = append(patches, object)
	}
	noteChanges(p, patches)
	return nil
}

// orderUndo takes its authority from the patch's own grant, whose digest names the Proposal's spec and so its mode.
func (r *Reconciler) orderUndo(ctx context.Context, p *v1alpha1.Proposal, object v1alpha1.Patch) error {
	grant, err := r.Grants.Verify(ctx, object)
	if errors.Is(err, approvals.ErrNoGrant) || err == nil && !standing.GrantedBy(object, p) {
		return status.ErrUnchanged
	} else if err != nil {
		return err
	}
	ordered, err := r.Grants.OrderUndo(ctx, object, grant, fmt.Sprintf("Proposal %s is all or nothing, and has failed", p.Ref().Key()), r.Clock.Now())
	if err == nil && !ordered {
		return status.ErrUnchanged
	}
	return err
}
