package patch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// afterConflict is how soon a patch is looked at again when someone else wrote first.
const afterConflict = 10 * time.Millisecond

// Owners says whether a target's GitOps owner forbids writes for now.
type Owners interface {
	Hold(ctx context.Context, live *unstructured.Unstructured, now time.Time) (until time.Time, why string, err error)
}

// Reconciler serves both kinds of patch.
type Reconciler struct {
	// Client must not read from a cache.
	Client   client.Client
	Policies approvals.Policies
	Grants   approvals.Grants
	Audit    *audit.Log
	Owners   Owners
	Targets  *target.Watcher
	Clock    clock.Clock
	// HoldMax is how long a hold lasts. Zero stands for 72 hours.
	HoldMax time.Duration

	patches   store
	discovery discovery.DiscoveryInterface
	watcher   *target.Follower
	events    events.EventRecorder
	// targetLocks keep one patch from taking another's half-recorded write for drift.
	targetLocks keymutex.KeyMutex
}

// Reconcile reads what the decision asks for, and then carries out the plan.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	object, err := r.patches.get(ctx, req.NamespacedName)
	if apierrors.IsNotFound(err) || err == nil && object.GetDeletionTimestamp() != nil && !controllerutil.ContainsFinalizer(object, v1alpha1.FinalizerHold) {
		r.watcher.Forget(req.NamespacedName)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	key := target.Key(object.Target())
	r.targetLocks.LockKey(key)
	defer func() { _ = r.targetLocks.UnlockKey(key) }()

	w := &writer{client: r.Client, log: r.Audit, events: r.events, patches: &r.patches, clock: r.Clock, stored: object}
	in := &reader{from: r, writer: w, policies: r.Policies, facts: decide.Facts{
		Patch: object, HoldMax: r.HoldMax, Grants: map[types.UID]*v1alpha1.Grant{}, Signed: map[v1alpha1.Signature]bool{},
	}}
	plan, err := in.plan(ctx)
	if err == nil {
		plan, err = w.carryOut(ctx, plan)
	}
	if err == nil {
		err = w.setFinalizer(ctx, standing.Labelling(w.stored))
	}

	again := decide.Earliest(plan.Again, in.nextPoll)
	switch _, concluded := plan.Step.(decide.Verdict); {
	case errors.Is(err, decide.ErrOvertaken):
		again = decide.Earliest(again, r.Clock.Now().Add(afterConflict))
	case err != nil:
		return ctrl.Result{}, err
	case concluded && (!in.facts.Target.Known || standing.Retired(plan.Patch) && !standing.Holding(plan.Patch)):
		r.watcher.Forget(req.NamespacedName)
	}
	if again.IsZero() {
		return ctrl.Result{}, nil
	}
	// A deadline does not inherit the low priority of the list at start.
	return ctrl.Result{RequeueAfter: max(again.Sub(r.Clock.Now()), time.Microsecond), Priority: new(0)}, nil
}
