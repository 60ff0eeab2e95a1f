package notify

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// farewellTime bounds the tries to mark the messages of a deleted Proposal.
const farewellTime = 10 * time.Minute

// noteDeleted keeps in memory, for its farewell, a Proposal that no finalizer has held: a finished one, or a member's. A restart loses that.
func (r *reconciler) noteDeleted(p *v1alpha1.Proposal) {
	final := p.Status.Phase.Final()
	if len(p.Status.Notifications) > 0 && (final && len(p.Status.Patches) > 0 || !final && r.finalizers == nil) {
		p = p.DeepCopy()
		p.DeletionTimestamp = new(metav1.Now())
		r.deleted.Store(client.ObjectKeyFromObject(p), p)
	}
}

// farewell has the messages of a deleted Proposal say that they follow its patches no longer. It returns when to try again, or 0.
func (r *reconciler) farewell(ctx context.Context, key client.ObjectKey) (again time.Duration) {
	kept, found := r.deleted.Load(key)
	if !found {
		return 0
	}
	p := kept.(*v1alpha1.Proposal)
	patches, err := approvals.PatchesOf(ctx, r.client, p)
	for _, n := range p.Status.Notifications {
		if err == nil && n.Channel == r.channel.Name() && n.ID != "" {
			again, err = r.channel.Sync(ctx, p, patches, *n.DeepCopy(), func(v1alpha1.Notification) error { return nil })
		}
	}
	if err != nil && time.Since(p.DeletionTimestamp.Time) < farewellTime {
		ctrl.LoggerFrom(ctx).V(1).Info("Cannot mark a deleted Proposal's message", "cause", describe(err))
		return max(again, maxBackoff)
	}
	r.deleted.CompareAndDelete(key, kept)
	return 0
}
