package patch

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

const (
	// firstRetry is the wait after a write's first transient failure. It doubles up to requeueInterval.
	firstRetry = 2 * time.Second
	// maxRaces is how often a write is sent again at once because other fields of the target changed.
	maxRaces = 50
)

// write is an apply or a repair.
type write struct {
	kind audit.Type
	// cause tells its audit records from those of the cycle's other writes.
	cause string
	// leave names the fields that an autoscaler sets.
	leave []string
	// plan is the dry run, if this pass has made it already.
	plan *target.Plan
}

// edit works out a change for a reading of the target.
type edit func(live map[string]any) (*patch.Change, error)

func (p *pass) specWithout(paths []string) edit {
	return func(live map[string]any) (*patch.Change, error) {
		change, err := patch.Apply(p.spec, live)
		if err != nil {
			return nil, because(v1alpha1.ReasonInvalidPatch, "The patch does not fit %s: %v.", p.object.Target(), err)
		}
		return change.Without(paths)
	}
}

// perform ends the pass, and records a write that stops for good.
func (p *pass) perform(ctx context.Context, w *write) error {
	err := p.attempt(ctx, w)
	if v, ok := errors.AsType[*verdict](err); ok && (states[v.reason] == "" || p.wrote && v.reason == v1alpha1.ReasonRetrying) {
		outcome := p.record(w.kind, audit.Outcome, w.cause, v.reason)
		outcome.Result, outcome.Message = v.reason, v.message
		p.records = append(p.records, outcome)
	}
	return err
}

func (p *pass) attempt(ctx context.Context, w *write) error {
	if err := p.checkPause(); err != nil {
		return err
	}
	if readyReason(p.status) == v1alpha1.ReasonRetrying && !p.retryDue() {
		return p.unchanged()
	}
	coverage, err := p.preflight(ctx, w)
	if err != nil {
		return err
	}
	if len(patch.Changed(w.plan.Fields)) == 0 {
		return p.succeed(w, w.plan.Fields)
	}
	if !applied(p.object) {
		p.status.Undo, p.status.UndoParents = nil, patch.MissingParents(w.plan.Fields, p.live.Object)
	}
	p.status.Undo = patch.Remember(p.status.Undo, w.plan.Fields)
	intent := p.record(w.kind, audit.Intent, w.cause)
	intent.Fields, intent.Policies, intent.Message = w.plan.Fields, audit.Policies(coverage.Policies()), "Approved by "+p.grant.ApprovedBy+"."
	change, result, err := p.sendRecorded(ctx, intent, p.specWithout(w.leave))
	if err != nil {
		return p.failed(v1alpha1.ReasonLivePatchRejected, err)
	}
	stored := target.Outcome(change, result)
	if len(stored.Dropped) > 0 {
		return because(v1alpha1.ReasonPatchNotApplied, "The API server accepted the write, but did not keep %s.", some(stored.Dropped))
	}
	if w.kind == audit.TypeRepair {
		repairs.Inc()
	}
	return p.succeed(w, stored.Fields)
}

// preflight fills in the dry run, and returns the policies that allow all that it touches.
func (p *pass) preflight(ctx context.Context, w *write) (*approvals.Coverage, error) {
	change, err := p.specWithout(w.leave)(p.live.Object)
	if err != nil {
		return nil, err
	}
	// Policies come first, so that a webhook that fails inside a closed window uses up no retries.
	named := approvals.FieldPaths(change.Fields)
	coverage, err := p.permit(ctx, change, named)
	if err != nil {
		return nil, err
	}
	if w.plan == nil {
		if w.plan, err = p.dryRun(ctx, p.specWithout(w.leave)); err != nil {
			return nil, p.failed(v1alpha1.ReasonPreflightRejected, err)
		}
	}
	if err := p.checkSeen(w.plan.Fields); err != nil {
		return nil, err
	}
	if len(w.plan.Dropped) > 0 {
		return nil, because(v1alpha1.ReasonPatchNotApplied, "The API server would not keep %s. Check the spelling, and that the field can be written.", some(w.plan.Dropped))
	}
	if touched := approvals.FieldPaths(w.plan.Fields); !slices.Equal(touched, named) {
		return p.permit(ctx, change, touched)
	}
	return coverage, nil
}

func (p *pass) dryRun(ctx context.Context, e edit) (*target.Plan, error) {
	change, result, err := p.send(ctx, e, client.DryRunAll)
	if err != nil {
		return nil, err
	}
	return new(target.Outcome(change, result)), nil
}

// unsent is a failure that came before the write, and so costs no retry.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// sendRecorded stores that a write is under way, records its intent, and only then sends it.
func (p *pass) sendRecorded(ctx context.Context, intent audit.Record, e edit) (*patch.Change, *unstructured.Unstructured, error) {
	p.status.PendingWrite = p.live.GetResourceVersion()
	if err := p.save(ctx); err != nil {
		return nil, nil, unsent{err}
	}
	p.records = append(p.records, intent)
	if err := p.flush(ctx); err != nil {
		return nil, nil, unsent{err}
	}
	change, result, err := p.send(ctx, e)
	p.wrote, p.status.PendingWrite, p.status.LastAttemptTime = true, "", new(metav1.NewMicroTime(p.Clock.Now()))
	if err == nil {
		p.live = result
	}
	return change, result, err
}

// send writes against the resourceVersion that was read. If it loses a race, it reads again and goes
// on at once, as long as the edit still comes to the same fields and values.
func (p *pass) send(ctx context.Context, e edit, options ...client.PatchOption) (*patch.Change, *unstructured.Unstructured, error) {
	change, err := e(p.live.Object)
	if err != nil {
		return nil, nil, err
	}
	for range maxRaces {
		result, err := p.targets().Write(ctx, change.Before, change.After, p.spec.TargetRef.Subresource, options...)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return change, result, err
		}
		fresh, readErr := p.targets().Read(ctx, p.object.Target())
		if readErr != nil || fresh.GetUID() != p.live.GetUID() || p.pause(fresh.Object) != p.pause(p.live.Object) {
			break
		}
		if fresh.GetResourceVersion() == p.live.GetResourceVersion() {
			// No race explains the answer.
			return nil, nil, err
		}
		again, err := e(fresh.Object)
		if err != nil || !reflect.DeepEqual(again.Fields, change.Fields) {
			break
		}
		p.live, change = fresh, again
	}
	return nil, nil, errOvertaken
}

// failed turns the failure of a dry run or a write into a verdict. rejected is the reason for a refusal.
func (p *pass) failed(rejected string, err error) error {
	if passedOn(err) {
		return err
	}
	if target.DeniedByRBAC(err) {
		return p.denied("patch", p.spec.TargetRef.Subresource)
	}
	if !target.Transient(err) {
		return because(rejected, "The API server refused the change to %s: %v.", p.object.Target(), err)
	}
	p.status.LastAttemptTime = new(metav1.NewMicroTime(p.Clock.Now()))
	if limit := ptr.Deref(p.spec.RetryAmount, 3); limit > 0 && p.status.RetryCount >= limit {
		return because(v1alpha1.ReasonRetryLimitExceeded, "The write to %s failed %d times: %v.", p.object.Target(), limit+1, err)
	}
	p.status.RetryCount++
	return because(v1alpha1.ReasonRetrying, "The write to %s failed and will be tried again: %v.", p.object.Target(), err)
}

// passedOn reports whether an error is anything but the API server's answer to a write.
func passedOn(err error) bool {
	_, isVerdict := errors.AsType[*verdict](err)
	_, isUnsent := errors.AsType[unsent](err)
	return isVerdict || isUnsent || errors.Is(err, errOvertaken)
}

func (p *pass) retryDue() bool {
	return p.status.RetryCount == 0 || p.status.LastAttemptTime == nil ||
		p.reached(p.status.LastAttemptTime.Add(patch.Doubled(firstRetry, p.status.RetryCount, p.requeueInterval())))
}
