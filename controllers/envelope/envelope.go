// Package envelope is a member's side of a fleet: it checks each message of the hub, acts on it, and answers.
package envelope

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/status"
)

// workers outnumber the hub's notifiers, so that a decision waits for none of their notes.
const workers = 12

// Reconciler answers Envelopes, and deletes them once they could not be admitted again.
type Reconciler struct {
	// Gate's client must not read from a cache.
	Gate *approvals.Gate
	// Namespace is where the hub's key is pinned.
	Namespace string
}

// Setup starts the controller.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("envelope").WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.Envelope{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(r)
}

// Open returns an Envelope's message if it is to be taken now. The pinned key is read anew, so taking it away ends the hub's say at once.
func (r *Reconciler) Open(ctx context.Context, envelope *v1alpha1.Envelope) (fleet.Message, error) {
	profile, err := fleet.ReadProfile(ctx, r.Gate.Client, r.Namespace)
	if client.IgnoreNotFound(err) != nil {
		return fleet.Message{}, err
	}
	return fleet.Open(envelope, r.Gate.Cluster, profile.HubKey, time.Now())
}

// Reconcile answers a new Envelope, or deletes an old one. After a crash it acts again, which the gate counts once.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	c, envelope := r.Gate.Client, &v1alpha1.Envelope{}
	if err := c.Get(ctx, req.NamespacedName, envelope); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if envelope.Status == nil {
		envelope.Status = answer(r.act(ctx, envelope))
		if !envelope.Status.Done && envelope.Status.Refusal == nil && !envelope.Status.Conflict {
			log.FromContext(ctx).Info("A message of the hub's was not carried out", "cause", envelope.Status.Message)
		}
		if err := status.Store(ctx, c, envelope); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	if left := time.Until(envelope.CreationTimestamp.Add(fleet.Retention)); left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(c.Delete(ctx, envelope, client.Preconditions{UID: &envelope.UID}))
}

func answer(done v1alpha1.EnvelopeStatus, err error) *v1alpha1.EnvelopeStatus {
	refusal, refused := errors.AsType[*approvals.Refusal](err)
	switch {
	case refused:
		return &v1alpha1.EnvelopeStatus{Refusal: &v1alpha1.InquiryRefusal{Reason: refusal.Reason, Message: refusal.Message}}
	case err != nil:
		return &v1alpha1.EnvelopeStatus{Conflict: apierrors.IsConflict(err), Message: err.Error()}
	}
	done.Done = true
	return &done
}
