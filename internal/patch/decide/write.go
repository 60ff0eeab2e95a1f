package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// write is an apply or a repair.
type write struct {
	kind audit.Type
	// cause tells its audit records from those of the cycle's other writes.
	cause string
	// leave names the fields over which someone else has the say.
	leave     []string
	notBefore time.Time
}

func application(l *look) write { return write{kind: audit.TypeWrite, cause: string(l.live.GetUID())} }

func repair(l *look) write {
	return write{kind: audit.TypeRepair, cause: stamp(l.status.NextDriftRetryTime)}
}

// specWithout is the spec, less what the patch has ceded and some further fields.
func specWithout(l *look, paths []string) Edit {
	h := holder(l)
	return func(live map[string]any) (*patch.Change, error) {
		change, err := h.Apply(context.Background(), live)
		if err != nil {
			return nil, err
		}
		change, _ = change.Keeping(h.Record)
		return change.Without(paths)
	}
}

// start always has a step. It records a write that stops for good before it is sent.
func (w write) start(l *look) Step {
	step := w.attempt(l)
	if v, ok := step.(Verdict); ok && v.state() == v1alpha1.StateError {
		w.noteFailure(l, v, nil)
	}
	return step
}

func (w write) attempt(l *look) Step {
	if step := checkPause(l); step != nil {
		return step
	}
	if standing.Reason(l.patch) == v1alpha1.ReasonRetrying && !retryDue(l, RequeueInterval(l.spec)) {
		return unchanged(l.patch)
	}
	whole, step := needChange(l)
	if step != nil {
		return step
	}
	whole, _ = whole.Keeping(ownRecord(l))
	change, err := whole.Without(w.leave)
	if err != nil {
		return Fail{Err: err}
	}
	// Policies come first, so that a webhook that fails inside a closed window uses up no retries.
	if _, step := permit(l, change, approvals.FieldPaths(change.Fields)); step != nil {
		return step
	}
	trial, step := w.preflight(l)
	if step != nil {
		return step
	}
	// The dry run may have touched more than the spec names.
	allowed, step := permit(l, change, approvals.FieldPaths(trial.Fields))
	if step != nil {
		return step
	}
	if step := checkRules(l, allowed, trial); step != nil {
		return step
	}
	if step := prepareUndo(l, trial); step != nil {
		return step
	}
	if step := holdForWrite(l); step != nil {
		return step
	}
	if len(patch.Changed(trial.Fields)) == 0 {
		return w.succeed(l, trial.Fields)
	}
	l.record(audit.Record{Type: w.kind, Stage: audit.Intent, Fields: trial.Fields, Policies: allowed.Policies, Message: "Approved by " + l.grant.ApprovedBy + "."}, w.cause)
	return Write{Edit: labelled(l, specWithout(l, w.leave)), NotBefore: w.notBefore, from: l, then: w.answered}
}

// preflight returns no step if the dry run shows the write to be what was asked for and approved.
func (w write) preflight(l *look) (Trial, Step) {
	dryRun := l.facts.Preflight
	if probe := l.facts.Probe; probe.Known && probe.Value.Err == nil && len(w.leave) == 0 {
		dryRun = probe
	}
	trial := dryRun.Value
	if !dryRun.Known {
		return trial, Preflight{Edit: specWithout(l, w.leave)}
	}
	if trial.Err != nil {
		return trial, failed(l, v1alpha1.ReasonPreflightRejected, trial.Err)
	}
	if step := checkSeen(l, trial); step != nil {
		return trial, step
	}
	if paths := dropped(l, trial.Dropped, trial.On); len(paths) > 0 {
		return trial, because(v1alpha1.ReasonPatchNotApplied, "The API server would not keep %s. Check the spelling, and that the field can be written.", some(paths))
	}
	return trial, nil
}

// dropped leaves out a removed field that the API server had filled with its default at the last write already.
func dropped(l *look, paths []string, live map[string]any) []string {
	stored := l.facts.Patch.GetStatus().Undo
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return standing.Applied(l.patch) && patch.AsWritten(stored, path, live) })
}

func (w write) answered(l *look, answer Answer) Step {
	if errors.Is(answer.Err, ErrOvertaken) {
		return Fail{Err: answer.Err}
	}
	if answer.Err != nil {
		return w.noteFailure(l, failed(l, v1alpha1.ReasonLivePatchRejected, answer.Err), nil)
	}
	s, stored := l.status, target.Outcome(answer.Change, answer.Result)
	if paths := dropped(l, stored.Dropped, answer.Change.Before); len(paths) > 0 {
		// What was kept can still be undone.
		s.Undo = patch.Remember(s.Undo, stored.Fields, l.live.Object)
		if len(patch.Changed(stored.Fields)) > 0 {
			s.FirstAppliedTime = cmp.Or(s.FirstAppliedTime, s.LastAttemptTime)
		}
		return w.noteFailure(l, because(v1alpha1.ReasonPatchNotApplied, "The API server accepted the write, but did not keep %s.", some(paths)), stored.Fields)
	}
	l.repaired = w.kind == audit.TypeRepair
	return w.succeed(l, stored.Fields)
}

// succeed ends a write after which the target holds the patch.
func (w write) succeed(l *look, fields []v1alpha1.FieldChange) Verdict {
	s, now := l.status, l.moment()
	l.record(audit.Record{Type: w.kind, Stage: audit.Outcome, Result: v1alpha1.ReasonApplied, Fields: fields}, w.cause)
	if s.Undo = patch.Remember(s.Undo, fields, l.live.Object); !standing.Applied(l.patch) {
		succeedEarlier(l)
	}
	s.FirstAppliedTime = cmp.Or(s.FirstAppliedTime, now)
	s.AppliedGeneration, s.TargetUID, s.Temporary = l.patch.GetGeneration(), l.live.GetUID(), !standing.RevertAt(l.patch, l.grant).IsZero()
	s.LastAppliedTime, s.DriftFreeSince, s.NextDriftRetryTime = now, now, nil
	s.RetryCount, s.PendingWrite = 0, ""
	if standing.Holding(l.patch) {
		s.Hold.TargetGeneration = l.live.GetGeneration()
	}
	noteOwed(l)
	if l.spec.Once {
		l.wakeAt(l.now) // To retire. A write that changes nothing brings no event.
	}
	return holding(l)
}

// noteFailure records a verdict, with what the API server made of a write that it kept only in part.
func (w write) noteFailure(l *look, v Verdict, kept []v1alpha1.FieldChange) Verdict {
	l.record(audit.Record{Type: w.kind, Stage: audit.Outcome, Result: v.Reason, Message: v.Message, Fields: kept}, w.cause, v.Reason)
	return v
}

// failed turns the failure of a dry run or a write into a verdict. rejected is the reason for a refusal.
func failed(l *look, rejected string, err error) Verdict {
	if target.DeniedByRBAC(err) {
		return denied(l, "patch", l.spec.TargetRef.Subresource)
	}
	if !target.Transient(err) {
		return because(rejected, "The API server refused the change to %s: %v.", l.patch.Target(), err)
	}
	l.status.LastAttemptTime = l.moment()
	if limit := ptr.Deref(l.spec.RetryAmount, 3); limit > 0 && l.status.RetryCount >= limit {
		return because(v1alpha1.ReasonRetryLimitExceeded, "The write to %s failed %d times: %v.", l.patch.Target(), limit+1, err)
	}
	l.status.RetryCount++
	return because(v1alpha1.ReasonRetrying, "The write to %s failed and will be tried again: %v.", l.patch.Target(), err)
}
