package notify

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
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
	// Gone are Proposals that were deleted while the hub could not see it.
	Gone []*v1alpha1.Proposal
}

// Follow is Setup for a member, with workers of its own. It returns when the context ends.
func Follow(ctx context.Context, member Member, channels ...Channel) error {
	if err := indexByPatch(ctx, member.Cache); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, channel := range orNone(channels) {
		r := &reconciler{client: member.Cache, live: member.Live, keep: member.Store, joined: member.Joined, channel: channel, all: channels}
		options := r.options()
		options.SkipNameValidation, options.Logger = new(true), ctrl.LoggerFrom(ctx)
		group.Go(func() error {
			c, err := controller.NewUnmanaged("member-"+r.name(), options)
			if err == nil {
				err = r.watch(c, member.Cache, source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
					for _, p := range member.Gone {
						r.noteDeleted(p)
						queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(p)})
					}
					return nil
				}))
			}
			if err != nil {
				return err
			}
			return c.Start(ctx)
		})
	}
	return group.Wait()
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
