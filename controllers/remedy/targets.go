package remedy

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// targetDelay lets a repair go first, and makes one assessment of a drift and its repair.
const targetDelay = 500 * time.Millisecond

// watchTargets has the assessing controller hear of changes to targets, also those of patches that have stopped.
func (r *Reconciler) watchTargets(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.watcher = r.Targets.Follower(func(patch types.NamespacedName, urgent bool) {
		options := priorityqueue.AddOpts{After: targetDelay}
		if !urgent {
			options.Priority = new(handler.LowPriority)
		}
		queue.(priorityqueue.PriorityQueue[ctrl.Request]).AddWithOpts(options, ctrl.Request{NamespacedName: patch})
	})
	return nil
}

// followTarget comes before the target is read. It returns how soon to look again, or 0 if the target is watched.
func (r *Reconciler) followTarget(patch v1.Patch, interest target.Interest) time.Duration {
	mapping, _ := r.targets().Resolve(patch.Target()) // Reading the target reports the failure.
	return r.watcher.Follow(patch.Ref().Key(), patch.Target(), mapping, interest, patch.GetSpec().RequeueInterval.Or(5*time.Minute))
}

// prompt has the acting controller look at a patch whose status may show nothing new.
func (r *Reconciler) prompt(ctx context.Context, patch v1.Patch) {
	named := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: patch.GetNamespace(), Name: patch.GetName()}}
	select {
	case r.prompts <- event.GenericEvent{Object: named}:
	case <-ctx.Done():
	}
}
