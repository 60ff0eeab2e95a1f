package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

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
	errs := []error{indexByPatch(context.Background(), mgr.GetFieldIndexer())}
	keep := func(ctx context.Context, p *v1alpha1.Proposal) error { return status.Store(ctx, mgr.GetClient(), p) }
	for _, channel := range orNone(channels) {
		failures.WithLabelValues(string(channel.Name())) // A series that starts at 1 shows no increase.
		r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), keep: keep, finalizers: mgr.GetClient(), channel: channel, all: channels, deleted: &sync.Map{}}
		c, err := controller.New(r.name(), mgr, r.options())
		if err == nil {
			err = r.watch(c, mgr.GetCache())
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func indexByPatch(ctx context.Context, indexer client.FieldIndexer) error {
	err := indexer.IndexField(ctx, &v1alpha1.Proposal{}, patchIndex, func(o client.Object) []string {
		var keys []string
		for _, ref := range o.(*v1alpha1.Proposal).Status.Patches {
			keys = append(keys, ref.Key().String())
		}
		return keys
	})
	if err != nil {
		return fmt.Errorf("indexing Proposals by patch: %w", err)
	}
	return nil
}

func (r *reconciler) name() string { return "notify-" + strings.ToLower(string(r.channel.Name())) }

func (r *reconciler) options() controller.Options {
	return controller.Options{
		Reconciler: r, MaxConcurrentReconciles: workers,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](250*time.Millisecond, maxBackoff),
	}
}

func (r *reconciler) watch(c controller.Controller, objects cache.Cache, others ...source.Source) (err error) {
	news := predicate.Funcs{UpdateFunc: isNews, DeleteFunc: func(e event.DeleteEvent) bool {
		r.noteDeleted(e.Object.(*v1alpha1.Proposal))
		return true
	}}
	for _, s := range append(others,
		source.Kind[client.Object](objects, &v1alpha1.Proposal{}, &handler.EnqueueRequestForObject{}, news),
		source.Kind[client.Object](objects, &v1alpha1.ClusterObjectPatch{}, handler.EnqueueRequestsFromMapFunc(r.proposalsOf)),
		source.Kind[client.Object](objects, &v1alpha1.ObjectPatch{}, handler.EnqueueRequestsFromMapFunc(r.proposalsOf)),
	) {
		err = errors.Join(err, c.Watch(s))
	}
	return err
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

func orNone(channels []Channel) []Channel {
	if len(channels) == 0 {
		return []Channel{none{}}
	}
	return channels
}

func (none) Name() v1alpha1.Channel                   { return "None" }
func (none) Destinations(*v1alpha1.Proposal) []string { return nil }

func (none) Sync(context.Context, *v1alpha1.Proposal, []v1alpha1.Patch, v1alpha1.Notification, func(v1alpha1.Notification) error) (time.Duration, error) {
	return 0, nil
}
