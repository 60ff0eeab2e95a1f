package proof

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Setup adds the controller to the manager. It has one worker, so these proofs never take more than one clone.
func (r *Reconciler) Setup(mgr ctrl.Manager) (err error) {
	r.cache, r.shares = mgr.GetCache(), shares{}
	if r.Publisher.Discovery, err = discovery.NewDiscoveryClientForConfig(mgr.GetConfig()); err != nil {
		return err
	}
	news := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return gist(e.ObjectOld) != gist(e.ObjectNew) }}
	return ctrl.NewControllerManagedBy(mgr).Named("proof").
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, 5*time.Minute)}).
		For(&v1.Proposal{}, builder.WithPredicates(news)).
		Watches(&v1.ApprovalPolicy{}, handler.EnqueueRequestsFromMapFunc(r.proven), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(r)
}

// gist leaves out the proof itself, or each failed try would set off the next at once.
func gist(o client.Object) string {
	p := o.(*v1.Proposal)
	return fmt.Sprint(p.UID, p.Status.Phase, p.Status.Digest, standing.EditsToProve(p))
}

// proven returns the waiting Proposals that have a proof.
func (r *Reconciler) proven(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
	var list v1.ProposalList
	if err := r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing Proposals")
	}
	for i := range list.Items {
		if p := &list.Items[i]; standing.Open(p) && p.Status.Proof != nil {
			requests = append(requests, ctrl.Request{NamespacedName: p.Ref().Key()})
		}
	}
	return requests
}
