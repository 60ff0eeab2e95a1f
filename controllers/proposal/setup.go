package proposal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/seats"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

const (
	workers = 4
	// byTarget indexes previewed Proposals by proposer and target.
	byTarget = "proposerAndTarget"
	// byOpen indexes the Proposals that are not final, all under one key.
	byOpen = "open"
	// byUnseen indexes the Proposals that finished without a preview, by proposer.
	byUnseen = "unseenByProposer"
	// byWhole indexes parts by the UID of their independent Proposal.
	byWhole = "partOf"
)

func options() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 30*time.Second),
	}
}

// Setup starts the controllers of this package. The cache needs target.IndexPatches.
func (r *Reconciler) Setup(ctx context.Context, mgr ctrl.Manager) error {
	r.cache, r.events = mgr.GetCache(), mgr.GetEventRecorder("countersign")
	err := indexProposals(ctx, mgr.GetFieldIndexer())
	if err != nil {
		return err
	}
	if r.seats, err = seats.New(ctx, mgr.GetCache(), "proposal", r.MaxOpen); err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(mgr).Named("proposal").WithOptions(options()).
		For(&v1alpha1.Proposal{}, builder.WithPredicates(predicate.Or(phaseChanged, proofChanged, deletionChanged))).
		Watches(&v1alpha1.Proposal{}, handler.EnqueueRequestsFromMapFunc(r.olderRivals), builder.WithPredicates(phaseChanged)).
		Watches(&v1alpha1.Proposal{}, handler.Funcs{CreateFunc: hurry}).
		Watches(&v1alpha1.Proposal{}, r.kin()).
		Watches(&v1alpha1.ApprovalPolicy{}, handler.EnqueueRequestsFromMapFunc(r.open), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.ClusterObjectPatch{}, handler.EnqueueRequestsFromMapFunc(proposalOf), builder.WithPredicates(progressed)).
		Watches(&v1alpha1.ObjectPatch{}, handler.EnqueueRequestsFromMapFunc(proposalOf), builder.WithPredicates(progressed)).
		Complete(r)
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("request").WithOptions(options()).
		Watches(&v1alpha1.ClusterObjectPatch{}, &handler.EnqueueRequestForObject{}).
		Watches(&v1alpha1.ObjectPatch{}, &handler.EnqueueRequestForObject{}).
		Watches(&v1alpha1.Proposal{}, handler.EnqueueRequestsFromMapFunc(patchOf)).
		Complete(requester{
			client: r.Client, cache: r.cache, policies: r.Policies, grants: r.Grants, granter: r.granter(), clock: r.Clock, namespace: r.Namespace,
			seats: r.seats, events: r.events,
		})
}

// hurry lets a Proposal that waits for this controller go first after a start. Otherwise it would queue behind a new
// dry run of each one that waits for people, and a leader that is soon replaced might never reach it.
func hurry(_ context.Context, e event.CreateEvent, q workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	p := e.Object.(*v1alpha1.Proposal)
	queue, ranked := q.(priorityqueue.PriorityQueue[ctrl.Request])
	if ranked && e.IsInInitialList && p.Status.Phase != v1alpha1.PhaseAwaitingApproval && p.Status.FinishedAt == nil {
		queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(0)}, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(p)})
	}
}

func indexProposals(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.Proposal{}, byTarget, func(o client.Object) []string { return targetKeys(o.(*v1alpha1.Proposal)) }),
		indexer.IndexField(ctx, &v1alpha1.Proposal{}, byOpen, func(o client.Object) []string {
			if o.(*v1alpha1.Proposal).Status.Phase.Final() {
				return nil
			}
			return []string{byOpen}
		}),
		indexer.IndexField(ctx, &v1alpha1.Proposal{}, byWhole, func(o client.Object) []string {
			if of := o.(*v1alpha1.Proposal).Spec.PartOf; of != nil {
				return []string{string(of.UID)}
			}
			return nil
		}),
		indexer.IndexField(ctx, &v1alpha1.Proposal{}, byUnseen, func(o client.Object) []string {
			if p := o.(*v1alpha1.Proposal); p.Status.FinishedAt != nil && p.Status.PreviewCount == 0 && p.DeletionTimestamp == nil && p.Spec.PartOf == nil {
				return []string{p.Spec.Proposer.Username}
			}
			return nil
		}),
	)
}

// phaseChanged leaves out votes and notifications, which need no new dry run.
var phaseChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, current := e.ObjectOld.(*v1alpha1.Proposal), e.ObjectNew.(*v1alpha1.Proposal)
	return old.Status.Phase != current.Status.Phase || old.Status.Digest != current.Status.Digest || old.UID != current.UID ||
		!old.Status.FinishedAt.Equal(current.Status.FinishedAt) || !equality.Semantic.DeepEqual(old.Status.Grant, current.Status.Grant) ||
		!old.DeletionTimestamp.Equal(current.DeletionTimestamp)
}}

// proofChanged leaves out the steps of a proof that change no offer.
var proofChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, current := e.ObjectOld.(*v1alpha1.Proposal), e.ObjectNew.(*v1alpha1.Proposal)
	return !equality.Semantic.DeepEqual(old.Status.Proof, current.Status.Proof) &&
		(approvals.KeepDigest(old) != approvals.KeepDigest(current) || standing.KeepObstacle(old) != standing.KeepObstacle(current))
}}

// deletionChanged leaves out votes, and messages, which a fault may word anew at each try.
var deletionChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, current := e.ObjectOld.(*v1alpha1.Proposal), e.ObjectNew.(*v1alpha1.Proposal)
	return current.Status.FinishedAt != nil &&
		!slices.EqualFunc(old.Status.CreatedObjects, current.Status.CreatedObjects, func(a, b v1alpha1.CreatedObject) bool { return a.State == b.State })
}}

// progressed leaves out the first steps of a new patch: its creation, its grant and the note that a write is under way.
var progressed = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !unjudged(e.Object) },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return !unjudged(e.ObjectNew) || e.ObjectOld.GetUID() != e.ObjectNew.GetUID()
	},
}

func unjudged(o client.Object) bool {
	return o.GetGeneration() == 1 && standing.CurrentReason(o.(v1alpha1.Patch)) == ""
}

func targetKeys(p *v1alpha1.Proposal) []string {
	keys := make([]string, len(p.Status.Preview))
	for i, change := range p.Status.Preview {
		keys[i] = p.Spec.Proposer.Username + " " + target.Key(change.Target)
	}
	return keys
}

func (r *Reconciler) olderRivals(ctx context.Context, o client.Object) []ctrl.Request {
	newer := o.(*v1alpha1.Proposal)
	var requests []ctrl.Request
	for _, key := range targetKeys(newer) {
		requests = append(requests, r.requests(ctx, byTarget, key, func(older *v1alpha1.Proposal) bool { return supersedes(newer, older) })...)
	}
	return requests
}

func (r *Reconciler) open(ctx context.Context, _ client.Object) []ctrl.Request {
	return r.requests(ctx, byOpen, byOpen, func(*v1alpha1.Proposal) bool { return true })
}

func (r *Reconciler) requests(ctx context.Context, index, key string, keep func(*v1alpha1.Proposal) bool) []ctrl.Request {
	var list v1alpha1.ProposalList
	if err := r.cache.List(ctx, &list, client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "listing Proposals", "index", index)
	}
	var requests []ctrl.Request
	for i := range list.Items {
		if keep(&list.Items[i]) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
	}
	return requests
}

func proposalOf(_ context.Context, o client.Object) []ctrl.Request {
	var requests []ctrl.Request
	if namespace, name, ok := strings.Cut(o.GetAnnotations()[v1alpha1.AnnotationProposal], "/"); ok {
		requests = append(requests, ctrl.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}})
	}
	if request := o.(v1alpha1.Patch).GetStatus().Request; request != nil {
		requests = append(requests, ctrl.Request{NamespacedName: request.Proposal.Key()})
	}
	return requests
}

func patchOf(_ context.Context, o client.Object) []ctrl.Request {
	if forPatch := o.(*v1alpha1.Proposal).Spec.ForPatch; forPatch != nil {
		return []ctrl.Request{{NamespacedName: forPatch.Key()}}
	}
	return nil
}
