package retention

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// recheck is the longest wait before another look at a patch that is due and still needed.
const recheck = time.Hour

// Reconciler serves both kinds of patch. One that was written by hand is its author's, and is left alone.
type Reconciler struct {
	// Client reads from a cache that target.IndexPatches has prepared.
	Client client.Client
	Audit  *audit.Log
	Clock  clock.PassiveClock
	// Delete turns the deletion on. Patches are labelled, and their retirement is dated, either way.
	Delete bool
	// After is how long a retired patch is kept.
	After time.Duration
}

// Setup starts the controller.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("retention").
		Watches(&v1alpha1.ClusterObjectPatch{}, &handler.EnqueueRequestForObject{}).
		Watches(&v1alpha1.ObjectPatch{}, &handler.EnqueueRequestForObject{}).
		WithEventFilter(predicate.NewPredicateFuncs(func(o client.Object) bool { return managed(o.(v1alpha1.Patch)) })).
		Complete(r)
}

func managed(p v1alpha1.Patch) bool {
	_, made := standing.MadeBy(p)
	return made && p.GetDeletionTimestamp() == nil
}

// Reconcile marks a patch, or deletes it once it is due and owes nothing.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	p := v1alpha1.NewPatch(req.Namespace)
	if err := r.Client.Get(ctx, req.NamespacedName, p); err != nil || !managed(p) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	now := r.Clock.Now()
	if next := marked(p, now); !sameMarks(p, next) {
		// Metadata is no part of what a grant signs.
		return ctrl.Result{}, unlessOvertaken(r.Client.Patch(ctx, next, client.MergeFromWithOptions(p, client.MergeFromWithOptimisticLock{})))
	}
	since, retired := retiredAt(p)
	if !retired || !r.Delete {
		return ctrl.Result{}, nil
	}
	if left := since.Add(r.After).Sub(now); left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	others, err := target.Patches(ctx, r.Client, p.Target())
	if err != nil {
		return ctrl.Result{}, err
	}
	var proposals v1alpha1.ProposalList
	if err := r.Client.List(ctx, &proposals, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, fmt.Errorf("listing Proposals: %w", err)
	}
	if why := owed(p, others, proposals.Items); why != "" {
		log.FromContext(ctx).V(1).Info("keeping a retired patch", "because", why)
		return ctrl.Result{RequeueAfter: min(r.After, recheck)}, nil
	}
	if err := r.Audit.Append(ctx, deletionRecord(p, since)); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, unlessOvertaken(r.Client.Delete(ctx, p, client.Preconditions{UID: new(p.GetUID()), ResourceVersion: new(p.GetResourceVersion())}))
}

// unlessOvertaken passes over someone else's write, whose event brings another look.
func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func deletionRecord(p v1alpha1.Patch, since time.Time) audit.Record {
	record := audit.Record{
		ID: audit.ID("retention", string(p.GetUID())), Type: audit.TypeGrant, Stage: audit.Intent, Patch: new(p.Ref()), Target: new(p.Target()),
		Result: "Deleted", Message: "The patch has been retired since " + since.Format(time.RFC3339) + ", and is deleted. Its target stays as it is.",
	}
	if grant := p.GetStatus().Grant; grant != nil {
		record.Proposal, record.Digest = grant.Proposal, grant.Digest
	}
	return record
}
