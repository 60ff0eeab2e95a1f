package proposal

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// retention is how long a finished Proposal is kept. The audit log outlives it.
const retention = 7 * 24 * time.Hour

// finish follows the write that made a phase final, so that the log never holds an outcome that
// lost a race. finishedAt marks it done; until then a restart repeats it.
func (r *Reconciler) finish(ctx context.Context, p *v1alpha1.Proposal) (time.Duration, error) {
	if err := r.undoAll(ctx, p); err != nil {
		return 0, err
	}
	if err := r.removeUnused(ctx, p); err != nil {
		return 0, err
	}
	if err := r.recordOutcome(ctx, p); err != nil {
		return 0, err
	}
	if err := r.trimUnseen(ctx, p); err != nil {
		return 0, err
	}
	p.Status.FinishedAt = new(metav1.NewTime(r.Clock.Now()))
	observeOutcome(p)
	return retention, nil
}

// removeUnused deletes a patch that was made for an approval which then became void. It would
// otherwise wait for approval for ever.
func (r *Reconciler) removeUnused(ctx context.Context, p *v1alpha1.Proposal) error {
	if p.Status.PreviewCount == 0 || p.Spec.ForPatch != nil || standing.Independent(p) || len(p.Spec.Patches) == 0 || len(p.Status.Patches) > 0 {
		return nil
	}
	ref := patchRef(p, 0)
	object := v1alpha1.NewPatch(ref.Namespace)
	if err := r.Client.Get(ctx, ref.Key(), object); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !belongsTo(object, p) || object.GetStatus().AppliedGeneration != 0 {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Delete(ctx, object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())}))
}

func (r *Reconciler) retain(ctx context.Context, p *v1alpha1.Proposal) (ctrl.Result, error) {
	if err := r.guard(ctx, p); err != nil {
		return settle(0, client.IgnoreNotFound(err))
	}
	if slices.ContainsFunc(p.Status.CreatedObjects, standing.Deleting) {
		if err := r.followPatches(ctx, p); err != nil {
			return settle(0, err)
		}
		return settle(r.deleteObjects(ctx, p.Ref().Key()))
	}
	switch orphaned, err := r.orphaned(ctx, p); {
	case err != nil:
		return ctrl.Result{}, err
	case orphaned:
		return settle(0, r.removePart(ctx, p))
	case p.Spec.PartOf != nil: // It stays as long as the whole.
		return settle(0, r.followPatches(ctx, p))
	}
	if end := p.Status.FinishedAt.Add(retention); r.Clock.Now().Before(end) && standing.Independent(p) {
		before := p.DeepCopy()
		err := r.gather(ctx, p)
		return settle(until(end, r.Clock.Now()), errors.Join(err, r.store(ctx, before, p)))
	} else if r.Clock.Now().Before(end) {
		return settle(until(end, r.Clock.Now()), r.followPatches(ctx, p))
	}
	// A pull request takes the manifests of created objects from here, each time that it is proven.
	patches, err := r.listedPatches(ctx, p)
	if err != nil || slices.ContainsFunc(patches, standing.ProposesObjects) {
		return settle(time.Hour, err)
	}
	return settle(0, client.IgnoreNotFound(r.Client.Delete(ctx, p, client.Preconditions{UID: &p.UID, ResourceVersion: &p.ResourceVersion})))
}
