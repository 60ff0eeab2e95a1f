package remedy

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// targetDelay lets a repair go first, and makes one assessment of a drift and its repair.
const targetDelay = 500 * time.Millisecond

// watchTargets has the assessing controller hear of changes to targets, also those of patches that have stopped.
func (r *Reconciler) watchTargets(ctx context.Context, mgr ctrl.Manager, assessing *builder.Builder) error {
	targets, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	var queue workqueue.TypedRateLimitingInterface[ctrl.Request]
	r.watcher = target.NewWatcher(ctx, targets, func(patch types.NamespacedName, _ bool) {
		queue.AddAfter(ctrl.Request{NamespacedName: patch}, targetDelay)
	})
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	assessing.
		WatchesRawSource(source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			queue = q
			return nil
		})).
		WatchesMetadata(crd, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request {
			_, group, _ := strings.Cut(o.GetName(), ".")
			r.watcher.GroupChanged(group)
			return nil
		}), builder.WithPredicates(predicate.ResourceVersionChangedPredicate{}))
	return nil
}

// followTarget comes before the target is read. It returns how soon to look again, or 0 if the target is watched.
func (r *Reconciler) followTarget(patch v1.Patch, interest target.Interest) time.Duration {
	mapping, _ := r.targets().Resolve(patch.Target()) // Reading the target reports the failure.
	return r.watcher.FollowFor(patch.Ref().Key(), patch.Target(), mapping, interest, patch.GetSpec().RequeueInterval.Or(5*time.Minute))
}

// prompt has the acting controller look at a patch whose status may show nothing new.
func (r *Reconciler) prompt(ctx context.Context, patch v1.Patch) {
	named := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: patch.GetNamespace(), Name: patch.GetName()}}
	select {
	case r.prompts <- event.GenericEvent{Object: named}:
	case <-ctx.Done():
	}
}
