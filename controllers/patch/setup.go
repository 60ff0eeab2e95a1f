package patch

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/keymutex"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
)

const (
	workers = 8
	// byWait indexes the patches that wait on something other than their target: a Proposal, by its key, or the policies.
	byWait     = "waitsOn"
	onPolicies = "policies"
)

// Setup starts the controller. The cache needs target.IndexPatches. It tells Targets of changes to CRDs.
func (r *Reconciler) Setup(ctx context.Context, mgr ctrl.Manager) error {
	r.patches.cache, r.events, r.targetLocks = mgr.GetCache(), mgr.GetEventRecorder("countersign"), keymutex.NewHashed(1024)
	indexer := mgr.GetFieldIndexer()
	err := errors.Join(indexer.IndexField(ctx, &v1alpha1.ClusterObjectPatch{}, byWait, waitsOn), indexer.IndexField(ctx, &v1alpha1.ObjectPatch{}, byWait, waitsOn))
	if err != nil {
		return err
	}
	if r.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	var queue priorityqueue.PriorityQueue[ctrl.Request]
	r.watcher = r.Targets.Follower(func(patch types.NamespacedName, urgent bool) {
		options := priorityqueue.AddOpts{}
		if !urgent {
			options.Priority = new(handler.LowPriority)
		}
		queue.AddWithOpts(options, ctrl.Request{NamespacedName: patch})
	})
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	return ctrl.NewControllerManagedBy(mgr).Named("patch").
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers, UsePriorityQueue: new(true),
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 30*time.Second),
		}).
		WatchesRawSource(source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			queue = q.(priorityqueue.PriorityQueue[ctrl.Request])
			return nil
		})).
		Watches(&v1alpha1.ClusterObjectPatch{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Watches(&v1alpha1.ObjectPatch{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Watches(&v1alpha1.ClusterObjectPatch{}, handler.EnqueueRequestsFromMapFunc(r.rivals), builder.WithPredicates(claimChanged)).
		Watches(&v1alpha1.ObjectPatch{}, handler.EnqueueRequestsFromMapFunc(r.rivals), builder.WithPredicates(claimChanged)).
		Watches(&v1alpha1.Proposal{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
			return r.waiting(ctx, client.ObjectKeyFromObject(o).String())
		})).
		Watches(&v1alpha1.ApprovalPolicy{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return r.waiting(ctx, onPolicies)
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(crd, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request {
			_, group, _ := strings.Cut(o.GetName(), ".")
			r.Targets.GroupChanged(group)
			return nil
		}), builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
		Complete(r)
}

func waitsOn(o client.Object) []string {
	object := o.(v1alpha1.Patch)
	status, proposal := object.GetStatus(), o.GetAnnotations()[v1alpha1.AnnotationProposal]
	if status.Grant != nil && status.Grant.Proposal != nil {
		proposal = status.Grant.Proposal.Key().String()
	}
	var on []string
	if standing.Reason(object) == v1alpha1.ReasonWindowClosed || standing.Holding(object) {
		on = append(on, onPolicies)
	}
	if proposal != "" && !standing.Applied(object) && (status.State == "" || status.State == v1alpha1.StatePending) {
		on = append(on, proposal)
	}
	return on
}

func (r *Reconciler) waiting(ctx context.Context, on string) (requests []ctrl.Request) {
	for _, list := range []client.ObjectList{&v1alpha1.ClusterObjectPatchList{}, &v1alpha1.ObjectPatchList{}} {
		err := r.patches.cache.List(ctx, list, client.MatchingFields{byWait: on}, client.UnsafeDisableDeepCopy)
		err = errors.Join(err, meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, ctrl.Request{NamespacedName: item.(v1alpha1.Patch).Ref().Key()})
			return nil
		}))
		if err != nil {
			log.FromContext(ctx).Error(err, "listing the patches that wait", "on", on)
		}
	}
	return requests
}

func (r *Reconciler) rivals(ctx context.Context, o client.Object) (requests []ctrl.Request) {
	others, err := r.patches.sharingTarget(ctx, o.(v1alpha1.Patch))
	if err != nil {
		log.FromContext(ctx).Error(err, "waking the other patches of a target")
	}
	for _, other := range others {
		requests = append(requests, ctrl.Request{NamespacedName: other.Ref().Key()})
	}
	return requests
}

// claim is all that the other patches of a target care about.
type claim struct {
	uid                        types.UID
	generation                 int64
	grant, voided              string
	contends, applied, writing bool
	remedy                     v1alpha1.RemedyState
	ceded                      int
}

func claimOf(o client.Object) claim {
	object := o.(v1alpha1.Patch)
	status := object.GetStatus()
	if status.Grant == nil {
		return claim{}
	}
	return claim{
		uid: object.GetUID(), generation: object.GetGeneration(), grant: status.Grant.Digest, voided: status.VoidedDigest, remedy: standing.Remedy(object).State,
		contends: decide.Contends(object), applied: standing.Applied(object), writing: !standing.Applied(object) && status.PendingWrite != "",
		ceded: len(status.Ceded),
	}
}

var claimChanged = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList && claimOf(e.Object) != claim{} },
	UpdateFunc: func(e event.UpdateEvent) bool { return claimOf(e.ObjectOld) != claimOf(e.ObjectNew) },
}
