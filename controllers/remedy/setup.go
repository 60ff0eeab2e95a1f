package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

const (
	assessors = 4
	// actors is well above the number of clones at once, so that a live edit rarely waits for one.
	actors     = 16
	maxBackoff = 2 * time.Minute
	// byRuleOwner indexes patches by the owners on which they have, or are about to have, a rule.
	byRuleOwner = "remedy.ruleOwner"
)

// Setup adds the controllers to the manager.
func (r *Reconciler) Setup(ctx context.Context, mgr ctrl.Manager) error {
	served, err := discovery.NewDiscoveryClientForConfig(mgr.GetConfig())
	if err != nil {
		return err
	}
	r.cache, r.turns = mgr.GetCache(), newTurns()
	live := apiCluster{targets: target.Client{Client: r.Client}, policies: r.Policies, finder: r.Finder, cache: r.cache, patches: r.Client}
	r.means = means{
		settings: r.Settings, cluster: live, owners: r.Finder, clock: r.Clock, leadingSince: sync.OnceValue(r.Clock.Now), editing: &sync.Mutex{},
		store:     apiStore{client: r.Client, cache: r.cache, audit: r.Audit, events: mgr.GetEventRecorder("countersign")},
		publisher: pullrequest.Publisher{Git: r.Git, Host: r.Forge, Readable: r.Readable, Finder: r.Finder, Discovery: served},
	}
	cached := live
	cached.policies.Reader, cached.patches = r.cache, r.cache
	prompts := make(chan event.GenericEvent)
	a := &assessor{
		client: r.Client, cache: r.cache, grants: r.Grants, cluster: cached, host: r.Forge, reads: r.means.publisher.Reads(),
		targets: r.Targets, prompts: prompts, clock: r.Clock, holdMax: r.HoldMax,
	}
	indexer := mgr.GetFieldIndexer()
	return errors.Join(
		indexer.IndexField(ctx, &v1.ClusterObjectPatch{}, byRuleOwner, ruleOwners),
		indexer.IndexField(ctx, &v1.ObjectPatch{}, byRuleOwner, ruleOwners),
		r.setupBatches(ctx, mgr),
		r.watch(mgr, "owner", assessors).WatchesRawSource(source.Func(a.watchTargets)).
			Watches(&v1.ApprovalPolicy{}, handler.EnqueueRequestsFromMapFunc(r.governed), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(reconcile.Func(a.assess)),
		r.watch(mgr, "remedy", actors).WatchesRawSource(source.Channel(prompts, &handler.EnqueueRequestForObject{})).Complete(reconcile.Func(r.act)),
	)
}

func (r *Reconciler) watch(mgr ctrl.Manager, name string, workers int) *builder.Builder {
	news := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return gist(e.ObjectOld.(v1.Patch), name == "remedy") != gist(e.ObjectNew.(v1.Patch), name == "remedy")
	}})
	return ctrl.NewControllerManagedBy(mgr).Named(name).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers, UsePriorityQueue: new(true),
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](250*time.Millisecond, maxBackoff),
		}).
		Watches(&v1.ClusterObjectPatch{}, &handler.EnqueueRequestForObject{}, news).
		Watches(&v1.ObjectPatch{}, &handler.EnqueueRequestForObject{}, news).
		WatchesRawSource(source.Func(r.followOwners))
}

// gist is what a controller reacts to. It leaves out messages and commits, or each failed try would
// set off the next at once. Only the acting controller reacts to the verdicts and to hints.
func gist(patch v1.Patch, verdicts bool) string {
	status, state := patch.GetStatus(), standing.GitOps(patch)
	var text strings.Builder
	fmt.Fprintln(&text, patch.GetUID(), patch.GetGeneration(), patch.GetDeletionTimestamp() != nil, status.State, status.AppliedGeneration, status.Cycle, standing.Undoing(patch), status.Ceded)
	if grant := status.Grant; grant != nil {
		fmt.Fprintln(&text, grant.Signature.Value)
	}
	for _, order := range []*v1.Order{status.RemedyOrder, status.RevertOrder, status.EndRuleOrder} {
		if order != nil {
			fmt.Fprintln(&text, order.Signature.Value)
		}
	}
	fmt.Fprintln(&text, standing.Reason(patch) == v1.ReasonUndoIncomplete)
	if held := status.Hold; held != nil {
		fmt.Fprintln(&text, held.Digest, held.State == v1.HoldEnded)
	}
	for _, remedy := range []*v1.Remedy{state.Preparing, state.Remedy} {
		if remedy != nil {
			fmt.Fprintln(&text, remedy.Order, remedy.State, remedy.Batch != nil)
		}
	}
	if asked := awaiting(state); asked != nil {
		fmt.Fprintln(&text, pullrequest.ToConfirm(asked.Edit.Consequences))
	}
	for _, rule := range state.Rules {
		fmt.Fprintln(&text, rule.Order, rule.State, len(rule.Inherited))
	}
	source := standing.SourceOf(patch)
	fmt.Fprintln(&text, source.Record.Revision, source.Record.Change != nil, source.Stopped())
	if verdicts {
		fmt.Fprintln(&text, source.Watch.Grant, source.Watch.Readable, source.Watch.Revision, source.Watch.Overwritten)
		fmt.Fprintln(&text, state.Owner, state.Fields, state.Contested, state.Adopted, standing.Provisional(patch), hasFinalizer(patch), patch.GetAnnotations()[v1.AnnotationGitHubHint])
	}
	return text.String()
}

// followOwners queues the patches that a change of an owner concerns. Changes that arrive together share one listing.
func (r *Reconciler) followOwners(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	var mu sync.Mutex
	var pending []gitops.Change
	wake := make(chan struct{}, 1)
	for _, owners := range r.Owners {
		owners.Subscribe(func(change gitops.Change) {
			mu.Lock()
			defer mu.Unlock()
			pending = append(pending, change)
			select {
			case wake <- struct{}{}:
			default:
			}
		})
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-wake:
			}
			mu.Lock()
			changes := pending
			pending = nil
			mu.Unlock()
			for _, request := range r.requests(ctx, func(patch v1.Patch) bool { return concerned(patch, changes) }) {
				queue.Add(request)
			}
		}
	}()
	return nil
}

func concerned(patch v1.Patch, changes []gitops.Change) bool {
	target, state := patch.Target(), standing.GitOps(patch)
	return slices.ContainsFunc(changes, func(change gitops.Change) bool {
		return change.Concerns(target, state.Owner) ||
			slices.ContainsFunc(state.Rules, func(rule v1.IgnoreRule) bool { return change.Concerns(target, &rule.Owner) })
	})
}

// governed returns the patches whose offers a policy may change.
func (r *Reconciler) governed(ctx context.Context, _ client.Object) []ctrl.Request {
	return r.requests(ctx, func(patch v1.Patch) bool {
		return !standing.Ended(patch) && (standing.GitOps(patch).Contested || standing.Conflict(patch).Reason == reasonNotCovered)
	})
}

func (r *Reconciler) requests(ctx context.Context, keep func(v1.Patch) bool) []ctrl.Request {
	patches, err := target.AllPatches(ctx, r.cache, client.UnsafeDisableDeepCopy)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "listing patches")
	}
	var requests []ctrl.Request
	for _, patch := range patches {
		if keep(patch) {
			requests = append(requests, ctrl.Request{NamespacedName: patch.Ref().Key()})
		}
	}
	return requests
}

func ruleOwners(object client.Object) []string {
	patch := object.(v1.Patch)
	var names []string
	if order := patch.GetStatus().RemedyOrder; order != nil && order.Action == v1.ActionIgnoreRule && order.Owner != nil {
		names = append(names, gitops.Name(*order.Owner))
	}
	for _, rule := range standing.GitOps(patch).Rules {
		names = append(names, gitops.Name(rule.Owner), holderOf(rule))
	}
	return names
}
