package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/status"
)

const (
	// patchIndex finds Proposals by the patches in their status.
	patchIndex = "notify.patches"
	workers    = 4
	// maxBackoff bounds how long a Proposal stays unannounced after an outage has ended.
	maxBackoff = 30 * time.Second
)

// Setup adds one reconciler for each channel to the manager. Call it once, also without any
// channel: the Notified condition then says that there is none.
func Setup(mgr ctrl.Manager, channels ...Channel) error {
	err := mgr.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.Proposal{}, patchIndex, func(o client.Object) []string {
		var keys []string
		for _, ref := range o.(*v1alpha1.Proposal).Status.Patches {
			keys = append(keys, ref.Key().String())
		}
		return keys
	})
	if err != nil {
		return fmt.Errorf("indexing Proposals by patch: %w", err)
	}
	if len(channels) == 0 {
		return setup(mgr, none{}, nil)
	}
	var errs []error
	for _, channel := range channels {
		errs = append(errs, setup(mgr, channel, channels))
	}
	return errors.Join(errs...)
}

func setup(mgr ctrl.Manager, channel Channel, all []Channel) error {
	failures.WithLabelValues(string(channel.Name())) // A series that starts at 1 shows no increase.
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), channel: channel, all: all}
	return ctrl.NewControllerManagedBy(mgr).
		Named("notify-"+strings.ToLower(string(channel.Name()))).
		For(&v1alpha1.Proposal{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: isNews, DeleteFunc: r.noteDeleted})).
		Watches(&v1alpha1.ClusterObjectPatch{}, handler.EnqueueRequestsFromMapFunc(r.proposalsOf)).
		Watches(&v1alpha1.ObjectPatch{}, handler.EnqueueRequestsFromMapFunc(r.proposalsOf)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](250*time.Millisecond, maxBackoff),
		}).
		Complete(r)
}

// isNews is false for the reconcilers' own writes. Otherwise each failed send would set off the
// next one at once, whatever the delay that it had asked for.
func isNews(e event.UpdateEvent) bool {
	shown := func(o client.Object) v1alpha1.ProposalStatus {
		others := o.(*v1alpha1.Proposal).Status
		status.Notifier.CopyProposal(&v1alpha1.ProposalStatus{}, &others)
		return others
	}
	return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() ||
		!maps.Equal(e.ObjectOld.GetAnnotations(), e.ObjectNew.GetAnnotations()) || // A webhook's hint.
		!e.ObjectOld.GetDeletionTimestamp().Equal(e.ObjectNew.GetDeletionTimestamp()) ||
		!equality.Semantic.DeepEqual(shown(e.ObjectOld), shown(e.ObjectNew))
}

func (r *reconciler) proposalsOf(ctx context.Context, patch client.Object) []reconcile.Request {
	var proposals v1alpha1.ProposalList
	key := client.ObjectKeyFromObject(patch).String()
	if err := r.client.List(ctx, &proposals, client.MatchingFields{patchIndex: key}, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot find the Proposal of a patch", "patch", key)
	}
	requests := make([]reconcile.Request, len(proposals.Items))
	for i := range proposals.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&proposals.Items[i])
	}
	return requests
}

// none is the channel of a server that has no other. Its reconciler keeps the Notified condition,
// and clears the finalizers of channels that have been switched off.
type none struct{}

func (none) Name() v1alpha1.Channel                   { return "None" }
func (none) Destinations(*v1alpha1.Proposal) []string { return nil }

func (none) Sync(context.Context, *v1alpha1.Proposal, []v1alpha1.Patch, v1alpha1.Notification, func(v1alpha1.Notification) error) (time.Duration, error) {
	return 0, nil
}
