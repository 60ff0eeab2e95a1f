package patch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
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

	patches store
	watcher *target.Follower
	events  events.EventRecorder
	// targetLocks keep one patch from taking another's half-recorded write for drift.
	targetLocks keymutex.KeyMutex
}

// pass is one look at one patch.
type pass struct {
	*Reconciler

	object v1alpha1.Patch
	spec   *v1alpha1.PatchSpec
	status *v1alpha1.PatchStatus
	// stored is the status as the API server has it.
	stored *v1alpha1.PatchStatus

	// mapping is nil if the target's kind is not installed.
	mapping *meta.RESTMapping
	grant   *v1alpha1.Grant
	// others are the target's other patches.
	others []v1alpha1.Patch
	// live is nil before the target is read, and if it does not exist.
	live *unstructured.Unstructured

	// successor has superseded this patch, which stays only to undo its other fields on time.
	successor v1alpha1.Patch
	// yielding is set while a patch that supersedes this one is taking effect.
	yielding bool
	// following is set once the pass wants to hear of changes to the target.
	following bool
	// wrote is set once a write was sent, whose outcome must then be stored whoever else has written the status.
	wrote bool
	// records go to the audit log before the status that reports them.
	records []audit.Record
	again   time.Time
}

// Reconcile runs the steps until one has a verdict, and stores it.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	object, err := r.patches.get(ctx, req.NamespacedName)
	if apierrors.IsNotFound(err) || err == nil && object.GetDeletionTimestamp() != nil {
		r.watcher.Forget(req.NamespacedName)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	key := target.Key(object.Target())
	r.targetLocks.LockKey(key)
	defer func() { _ = r.targetLocks.UnlockKey(key) }()

	p := &pass{Reconciler: r, object: object, spec: object.GetSpec(), status: object.GetStatus(), stored: object.GetStatus().DeepCopy()}
	switch err := p.run(ctx); {
	case errors.Is(err, errNothingYet):
	case errors.Is(err, errOvertaken):
		p.wakeAt(r.Clock.Now().Add(afterConflict))
	case err != nil:
		return ctrl.Result{}, err
	case !p.following:
		r.watcher.Forget(req.NamespacedName)
	}
	if p.again.IsZero() {
		return ctrl.Result{}, nil
	}
	// A deadline does not inherit the low priority of the list at start.
	return ctrl.Result{RequeueAfter: max(p.again.Sub(r.Clock.Now()), time.Microsecond), Priority: new(0)}, nil
}

func (p *pass) run(ctx context.Context) error {
	var err error
	for _, step := range []func(context.Context) error{
		p.startCycle, p.resolve, p.authorise, p.findOthers, p.settleLostWrite, p.retireIfReplaced, p.undoIfDue, p.stayStopped, p.checkStillAsked, p.converge,
	} {
		if err = step(ctx); err != nil {
			break
		}
	}
	if v, ok := errors.AsType[*verdict](err); ok {
		p.conclude(v)
		return p.commit(ctx)
	}
	if p.wrote {
		return errors.Join(err, p.commit(ctx))
	}
	return err
}

func (p *pass) targets() target.Client { return target.Client{Client: p.Client} }

// applied reports whether this generation of the spec has been applied, whatever became of it since.
func applied(object v1alpha1.Patch) bool {
	return object.GetStatus().AppliedGeneration == object.GetGeneration()
}

// wakeAt asks for another pass. The earliest wish counts, and a zero time is none.
func (p *pass) wakeAt(moment time.Time) {
	if !moment.IsZero() && (p.again.IsZero() || moment.Before(p.again)) {
		p.again = moment
	}
}

// reached reports whether a moment has come, and otherwise asks for a pass when it does.
func (p *pass) reached(moment time.Time) bool {
	if p.Clock.Now().Before(moment) {
		p.wakeAt(moment)
		return false
	}
	return true
}
