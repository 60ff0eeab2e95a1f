package proposal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/seats"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/internal/target"
)

// afterConflict is how soon an object is looked at again when someone else wrote it first.
const afterConflict = 10 * time.Millisecond

// Owners says whether a GitOps tool will put a change back.
type Owners interface {
	Examine(ctx context.Context, live *unstructured.Unstructured, fields []v1alpha1.FieldChange) (v1alpha1.Ownership, *gitops.Found, error)
}

// Settings are the installation's choices.
type Settings struct {
	Cluster string
	// PagesURL is where browsers reach the review pages.
	PagesURL string
	// Namespace is where Countersign runs.
	Namespace string
	Cooldown  approvals.Cooldown
	// Host is nil unless pull requests can be opened.
	Host gitops.Host
	// HoldMax is how long a hold lasts, for the offer to keep. Zero stands for the default.
	HoldMax time.Duration
	// MaxOpen is how many open Proposals one proposer may have. 0 is unlimited.
	MaxOpen int
}

// Reconciler moves Proposals through their phases.
type Reconciler struct {
	Settings
	// Client must not read from a cache: acting on a stale phase could apply a voided plan.
	Client   client.Client
	Policies approvals.Policies
	Grants   approvals.Grants
	Audit    *audit.Log
	Owners   Owners
	Clock    clock.PassiveClock
	// Gate gives the policies' standing approvals. If it is nil, people decide on everything.
	Gate *approvals.Gate

	cache  client.Reader
	events events.EventRecorder
	seats  *seats.Seats
}

// Reconcile runs the step that belongs to the Proposal's phase, and stores what it changed.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	p := &v1alpha1.Proposal{}
	// Patches outlive their Proposals and go on naming them. One that is merely new will bring its own event.
	if err := r.cache.Get(ctx, req.NamespacedName, p); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	} else if p.Status.FinishedAt != nil {
		return r.retain(ctx, p)
	}
	p = &v1alpha1.Proposal{}
	if err := r.Client.Get(ctx, req.NamespacedName, p); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if p.Status.FinishedAt != nil {
		return r.retain(ctx, p)
	}
	if err := r.guard(ctx, p); err != nil {
		return settle(0, client.IgnoreNotFound(err))
	}
	orphaned, err := r.orphaned(ctx, p)
	step := r.review
	switch {
	case err != nil:
		return ctrl.Result{}, err
	case p.Status.Phase.Final():
		step = r.finish
	case orphaned:
		return settle(0, r.removePart(ctx, p))
	case p.DeletionTimestamp != nil && slices.Contains(p.Finalizers, undoFinalizer):
		step = callOff
	case p.DeletionTimestamp != nil:
		return ctrl.Result{}, nil
	case standing.Independent(p):
		step = r.split
	case p.Status.Phase == v1alpha1.PhaseApproved:
		step = r.apply
	}
	before := p.DeepCopy()
	again, err := step(ctx, p)
	return settle(again, errors.Join(r.store(ctx, before, p), err))
}

func settle(again time.Duration, err error) (ctrl.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: afterConflict}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: again}, nil
}

func (r *Reconciler) store(ctx context.Context, before, p *v1alpha1.Proposal) error {
	if equality.Semantic.DeepEqual(before.Status, p.Status) {
		return nil
	}
	if err := status.Store(ctx, r.Client, p); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("storing the status: %w", err))
	}
	if before.Status.Digest != p.Status.Digest && p.Status.Phase == v1alpha1.PhaseAwaitingApproval || before.Status.FinishedAt == nil && p.Status.FinishedAt != nil {
		r.announce(p)
	}
	return nil
}

func (r *Reconciler) pageOf(p *v1alpha1.Proposal) string {
	return r.PagesURL + "/proposals/" + p.Ref().Key().String()
}

func (r *Reconciler) announce(p *v1alpha1.Proposal) {
	kind := corev1.EventTypeNormal
	if phase := p.Status.Phase; phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseRefused {
		kind = corev1.EventTypeWarning
	}
	// An Event's note holds 1 KiB, and a character takes up to four bytes.
	r.events.Eventf(p, nil, kind, string(p.Status.Phase), "Review", "%.250s", standing.Ready(p.Status.Conditions).Message)
}

func (r *Reconciler) previewer() previewer {
	return previewer{
		targets: target.Client{Client: r.Client}, cache: r.cache, policies: r.Policies, grants: r.Grants, owners: r.Owners, host: r.Host, clock: r.Clock,
	}
}

func (r *Reconciler) granter() granter {
	return granter{client: r.Client, grants: r.Grants, audit: r.Audit}
}

// until returns the wait for a moment, never zero, since zero would mean no requeue.
func until(moment, now time.Time) time.Duration {
	return max(moment.Sub(now), time.Millisecond)
}
