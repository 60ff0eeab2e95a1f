package patch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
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
	// kept is what the API server made of a write that it kept only in part.
	kept []v1alpha1.FieldChange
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
		outcome.Result, outcome.Message, outcome.Fields = v.reason, v.message, w.kept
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
	p.prepareUndo(w)
	if len(patch.Changed(w.plan.Fields)) == 0 {
		return p.succeed(w, w.plan.Fields)
	}
	intent := p.record(w.kind, audit.Intent, w.cause)
	intent.Fields, intent.Policies, intent.Message = w.plan.Fields, audit.Policies(coverage.Policies()), "Approved by "+p.grant.ApprovedBy+"."
	change, result, err := p.sendRecorded(ctx, intent, p.specWithout(w.leave))
	if err != nil {
		return p.failed(v1alpha1.ReasonLivePatchRejected, err)
	}
	stored := target.Outcome(change, result)
	if len(stored.Dropped) > 0 {
		// What was kept can still be undone.
		p.status.Undo = patch.Remember(p.status.Undo, stored.Fields)
		if len(patch.Changed(stored.Fields)) > 0 {
			p.status.FirstAppliedTime = cmp.Or(p.status.FirstAppliedTime, p.status.LastAttemptTime)
		}
		w.kept = stored.Fields
		return because(v1alpha1.ReasonPatchNotApplied, "The API server accepted the write, but did not keep %s.", some(stored.Dropped))
	}
	if w.kind == audit.TypeRepair {
		repairs.Inc()
	}
	return p.succeed(w, stored.Fields)
}

func (p *pass) prepareUndo(w *write) {
	s := p.status
	if w.kind == audit.TypeRepair {
		s.Undo = patch.Remember(s.Undo, w.plan.Fields)
	} else {
		left := slices.DeleteFunc(slices.Clone(s.Undo), func(f v1alpha1.FieldChange) bool { return !slices.Contains(w.leave, f.Path) })
		s.Undo = slices.Concat(left, patch.Renew(slices.Concat(s.EarlierUndo, s.Undo), w.plan.Fields))
	}
	s.UndoParents = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.UndoParents, patch.MissingParents(w.plan.Fields, p.live.Object)))))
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
	if err := p.checkSeen(ctx, w.plan.Fields); err != nil {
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
