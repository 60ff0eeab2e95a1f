package notify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
)

// Member is another cluster, whose Proposals a hub shows in its own channels. No deletion there waits for the hub.
type Member struct {
	Cache cache.Cache
	Live  client.Reader
	// Store writes the notifier's share of a Proposal's status, as status.Store does.
	Store func(context.Context, *v1alpha1.Proposal) error
	// Joined is when the hub began to show its Proposals.
	Joined time.Time
}

// Follower is Setup for one member, with workers of its own. It outlasts the hub's connections to that member, and so
// do the farewells that it owes.
type Follower struct {
	Channels []Channel

	// last is the cache of the connection before.
	last    client.Reader
	deleted map[v1alpha1.Channel]*sync.Map
}

// Follow works over one connection, until the context ends.
func (f *Follower) Follow(ctx context.Context, member Member) error {
	gone, err := f.missed(ctx, member.Cache)
	if err := errors.Join(err, indexByPatch(ctx, member.Cache)); err != nil {
		return err
	}
	if f.last = member.Cache; f.deleted == nil {
		f.deleted = map[v1alpha1.Channel]*sync.Map{}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, channel := range orNone(f.Channels) {
		f.deleted[channel.Name()] = cmp.Or(f.deleted[channel.Name()], &sync.Map{})
		r := &reconciler{client: member.Cache, live: member.Live, keep: member.Store, joined: member.Joined, channel: channel, all: f.Channels, deleted: f.deleted[channel.Name()]}
		for i := range gone {
			r.noteDeleted(&gone[i])
		}
		options := r.options()
		options.SkipNameValidation, options.Logger = new(true), ctrl.LoggerFrom(ctx)
		group.Go(func() error {
			c, err := controller.NewUnmanaged("member-"+r.name(), options)
			if err == nil {
				err = r.watch(c, member.Cache, source.Func(r.queueFarewells))
			}
			if err != nil {
				return err
			}
			return c.Start(ctx)
		})
	}
	return group.Wait()
}

// missed returns the Proposals that were deleted between two connections.
func (f *Follower) missed(ctx context.Context, now client.Reader) ([]v1alpha1.Proposal, error) {
	var had, has v1alpha1.ProposalList
	if f.last == nil {
		return nil, nil
	} else if err := errors.Join(f.last.List(ctx, &had, client.UnsafeDisableDeepCopy), now.List(ctx, &has, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	left := make(map[types.UID]bool, len(has.Items))
	for i := range has.Items {
		left[has.Items[i].UID] = true
	}
	return slices.DeleteFunc(had.Items, func(p v1alpha1.Proposal) bool { return left[p.UID] }), nil
}

func (r *reconciler) queueFarewells(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	for key := range r.deleted.Range {
		queue.Add(reconcile.Request{NamespacedName: key.(client.ObjectKey)})
	}
	return nil
}

// oldNews is true of what had ended before its cluster joined, and so was told then, until it needs a person again.
func oldNews(p *v1alpha1.Proposal, patches []v1alpha1.Patch, joined time.Time) bool {
	if ended := p.Status.FinishedAt; ended == nil || ended.After(joined) || len(p.Status.Notifications) > 0 {
		return false
	}
	shown := view.Of(p, patches...)
	return !shown.NeedsChoice() && !slices.ContainsFunc(shown.Patches, func(patch view.ProposalPatch) bool { return patch.Headline.Tone == view.ToneAttention })
}

// SetupMember takes the place of Setup in a member. It frees the Proposals that waited for its own channels before it joined.
func SetupMember(mgr ctrl.Manager) error {
	held := predicate.NewPredicateFuncs(func(p client.Object) bool { return slices.ContainsFunc(p.GetFinalizers(), isFinalizer) })
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), finalizers: mgr.GetClient()}
	return ctrl.NewControllerManagedBy(mgr).Named("notify-none").For(&v1alpha1.Proposal{}, builder.WithPredicates(held)).
		Complete(reconcile.AsReconciler(mgr.GetClient(), release{r}))
}

type release struct{ *reconciler }

func (r release) Reconcile(ctx context.Context, p *v1alpha1.Proposal) (ctrl.Result, error) {
	s := &store{reconciler: r.reconciler, proposal: p}
	return ctrl.Result{}, client.IgnoreNotFound(s.setFinalizers(ctx, func(p *v1alpha1.Proposal) {
		p.Finalizers = slices.DeleteFunc(p.Finalizers, isFinalizer)
	}))
}
