package remedy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// byBatch indexes patches by the UID of the Proposal whose pull requests they share. One that has a seat in such a
// pull request is also found under that UID behind seated.
const (
	byBatch = "remedy.batch"
	seated  = "seated/"
)

func batchKeys(object client.Object) []string {
	patch := object.(v1.Patch)
	uid := string(batchOf(patch).UID)
	if seatOf(standing.GitOps(patch)) == nil {
		return []string{uid}
	}
	return []string{uid, seated + uid}
}

func (r *Reconciler) setupBatches(ctx context.Context, mgr ctrl.Manager) error {
	queue := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []v1.ProposalRef {
		if proposal, ok := object.(*v1.Proposal); ok {
			return []v1.ProposalRef{proposal.Ref()}
		} else if ref := batchOf(object.(v1.Patch)); ref.UID != "" {
			return []v1.ProposalRef{ref}
		}
		return nil
	})
	news := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		if proposal, ok := e.ObjectOld.(*v1.Proposal); ok {
			current := e.ObjectNew.(*v1.Proposal)
			return applying(proposal) != applying(current) || !slices.Equal(standing.Unwanted(proposal), standing.Unwanted(current))
		}
		return gist(e.ObjectOld.(v1.Patch), true) != gist(e.ObjectNew.(v1.Patch), true)
	}})
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1.ClusterObjectPatch{}, byBatch, batchKeys),
		mgr.GetFieldIndexer().IndexField(ctx, &v1.ObjectPatch{}, byBatch, batchKeys),
		builder.TypedControllerManagedBy[v1.ProposalRef](mgr).Named("batch").
			WithOptions(controller.TypedOptions[v1.ProposalRef]{
				MaxConcurrentReconciles: actors,
				RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[v1.ProposalRef](250*time.Millisecond, maxBackoff),
			}).
			Watches(&v1.ClusterObjectPatch{}, queue, news).Watches(&v1.ObjectPatch{}, queue, news).Watches(&v1.Proposal{}, queue, news).
			Complete(reconcile.TypedFunc[v1.ProposalRef](r.actOnBatches)),
	)
}

// actOnBatches follows a Proposal's shared pull requests. One with none, or that is still being applied, costs no request.
func (r *Reconciler) actOnBatches(ctx context.Context, ref v1.ProposalRef) (ctrl.Result, error) {
	indexed := func(key string) ([]v1.Patch, error) {
		return target.AllPatches(ctx, r.cache, client.MatchingFields{byBatch: key}, client.UnsafeDisableDeepCopy)
	}
	if seats, err := indexed(seated + string(ref.UID)); err != nil || len(seats) == 0 {
		return ctrl.Result{}, err
	}
	cached, err := indexed(string(ref.UID))
	if err != nil {
		return ctrl.Result{}, err
	}
	proposal := &v1.Proposal{}
	if err := r.cache.Get(ctx, ref.Key(), proposal); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if proposal.UID != ref.UID {
		proposal = nil
	}
	if !applying(proposal) || slices.ContainsFunc(cached, func(p v1.Patch) bool { return onBranch(standing.GitOps(p)) || standing.Ended(p) || standing.Undoing(p) }) {
		defer r.turns.forBatch(ref)()
		var patches []orders
		if patches, err = r.readBatch(ctx, ref, patchesOf(proposal, cached)); err == nil {
			err = runBatches(ctx, proposal, patches)
		}
	}
	return r.outcome("Proposal "+ref.Key().String(), true, err)
}

// patchesOf names the patches that a Proposal, which may be nil, lists, and those that the cache has for it.
// Their names end in their index, so the order is the Proposal's, even once that is gone.
func patchesOf(proposal *v1.Proposal, cached []v1.Patch) (refs []v1.PatchRef) {
	if proposal != nil {
		refs = slices.Clone(proposal.Status.Patches)
	}
	for _, patch := range cached {
		refs = append(refs, patch.Ref())
	}
	slices.SortFunc(refs, func(a, b v1.PatchRef) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	return slices.CompactFunc(refs, func(a, b v1.PatchRef) bool { return a.Key() == b.Key() })
}

func (r *Reconciler) readBatch(ctx context.Context, batch v1.ProposalRef, refs []v1.PatchRef) (patches []orders, err error) {
	for _, ref := range refs {
		patch := v1.NewPatch(ref.Namespace)
		if err := r.Client.Get(ctx, ref.Key(), patch); client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err != nil || batchOf(patch).UID != batch.UID {
			continue
		}
		read, err := r.verify(ctx, patch)
		if err != nil {
			return nil, err
		}
		patches = append(patches, r.means.orders(read))
	}
	return patches, nil
}
