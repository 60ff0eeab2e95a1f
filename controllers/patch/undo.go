package patch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// undoFailed begins the message of a patch whose undo is due and has not succeeded.
const undoFailed = "The undo failed and will be tried again."

// undoIfDue waits for no window, pause or policy: the undo was approved with the patch, or after it.
func (p *pass) undoIfDue(ctx context.Context) error {
	if p.status.FirstAppliedTime == nil {
		return nil
	}
	why, actor, err := p.whyUndo(ctx)
	if err != nil || why == "" {
		return err
	}
	p.status.UndoReason = why
	if strings.HasPrefix(p.status.Reason, undoFailed) && !p.retryDue() {
		return p.unchanged()
	}
	return p.undo(ctx, why, actor)
}

func (p *pass) whyUndo(ctx context.Context) (string, *audit.Actor, error) {
	order := p.status.RevertOrder
	err := p.Grants.VerifyOrder(ctx, p.object, order)
	switch at := p.revertAt(); {
	case err != nil && !errors.Is(err, approvals.ErrNoGrant):
		return "", nil, err
	case err == nil && order.Action == v1alpha1.ActionRevert && len(order.Approvers) > 0:
		return order.Approvers[0].Username + " asked for it", audit.Person(order.Approvers[0], ""), nil
	case p.status.UndoReason != "":
		// A target is often healthy again as soon as the undo is written, which must not call it off.
		return p.status.UndoReason, nil, nil
	case !at.IsZero() && p.reached(at):
		return "revertAfter has passed", nil, nil
	case !p.verifying() || p.successor != nil:
		return "", nil, nil
	}
	why, err := p.verify(ctx)
	return why, nil, err
}

// revertAt returns the earlier of the spec's time and a break-glass approver's, or zero.
func (p *pass) revertAt() time.Time {
	after := slices.DeleteFunc([]time.Duration{p.spec.RevertAfter.Or(0), p.grant.RevertAfter.Or(0)}, func(d time.Duration) bool { return d <= 0 })
	if len(after) == 0 || p.status.FirstAppliedTime == nil {
		return time.Time{}
	}
	return p.status.FirstAppliedTime.Add(slices.Min(after))
}

func (p *pass) verifying() bool {
	return p.spec.Verify.Enabled() && p.status.FirstAppliedTime != nil && !p.status.Verified
}

func (p *pass) verifyBy() time.Time {
	return p.status.FirstAppliedTime.Add(p.spec.Verify.Timeout.Or(0))
}

// verify says why the patch must be undone, once the target has run out of time to become healthy.
func (p *pass) verify(ctx context.Context) (string, error) {
	if err := p.read(ctx); err != nil {
		return "", err
	}
	late, trouble := p.reached(p.verifyBy()), "it is gone"
	if p.live != nil {
		health, err := status.Compute(p.live)
		switch {
		case err != nil:
			trouble = fmt.Sprintf("its status cannot be read: %v", err)
		case health.Status != status.CurrentStatus:
			trouble = fmt.Sprintf("%s: %s", health.Status, health.Message)
		default:
			// Health under someone else's values says nothing about ours.
			p.status.Verified = late || patch.Holds(p.status.Undo, p.live.Object)
			return "", nil
		}
	}
	if !late {
		return "", nil
	}
	return fmt.Sprintf("%s was not healthy within %s (%.500s)", p.object.Target(), p.spec.Verify.Timeout, trouble), nil
}

func (p *pass) undo(ctx context.Context, why string, actor *audit.Actor) error {
	if err := p.read(ctx); err != nil {
		p.wakeAt(p.Clock.Now().Add(p.requeueInterval()))
		return err
	}
	outcome := p.record(audit.TypeUndo, audit.Outcome)
	outcome.Actor, outcome.Result, outcome.Message = actor, v1alpha1.ReasonReverted, fmt.Sprintf("Undone because %s.", why)
	if p.live == nil {
		outcome.Message += " The target is gone, so there was nothing to restore."
	} else {
		intent := p.record(audit.TypeUndo, audit.Intent)
		intent.Actor, intent.Message = actor, fmt.Sprintf("Undoing because %s.", why)
		if err := p.restore(ctx, intent); err != nil {
			return p.undoRefused(err)
		}
		outcome.Fields, outcome.Message = p.account(outcome.Message)
	}
	p.records, p.status.RetryCount = append(p.records, outcome), 0
	return p.retire(ctx, because(v1alpha1.ReasonReverted, "%s", outcome.Message))
}

func (p *pass) restore(ctx context.Context, intent audit.Record) error {
	restore := func(live map[string]any) (*patch.Change, error) {
		return patch.Restore(p.without(p.successor, live), p.status.UndoParents, live), nil
	}
	change, err := restore(p.live.Object)
	if intent.Fields = change.Fields; len(change.Fields) > 0 {
		_, _, err = p.sendRecorded(ctx, intent, restore)
	}
	return err
}

// account goes by the target as it now is, so it reads the same if the undo took several passes.
func (p *pass) account(message string) (restored []v1alpha1.FieldChange, _ string) {
	var left []string
	rest := p.without(p.successor, p.live.Object)
	for _, f := range p.status.Undo {
		if i := slices.IndexFunc(rest, func(r v1alpha1.FieldChange) bool { return r.Path == f.Path }); i >= 0 {
			f = rest[i]
		}
		switch {
		case f.Before == f.After || f.SideEffect:
		case patch.Lookup(p.live.Object, f.Path) == f.Before:
			restored = append(restored, v1alpha1.FieldChange{Path: f.Path, Before: f.After, After: f.Before})
		default:
			left = append(left, f.Path)
		}
	}
	if len(restored) > 0 {
		message += " Restored: " + some(approvals.FieldPaths(restored)) + "."
	} else {
		message += " Nothing was restored."
	}
	if len(left) > 0 {
		message += " Left, as someone else has changed them since: " + some(left) + "."
	}
	return restored, message
}

// undoRefused never gives up, since the alternative is a change that outlives its approval.
func (p *pass) undoRefused(err error) error {
	if passedOn(err) {
		return err
	}
	v := because(v1alpha1.ReasonLivePatchRejected, "%s %v.", undoFailed, err)
	if target.DeniedByRBAC(err) {
		v = because(v1alpha1.ReasonTargetAccessDenied, "%s %s", undoFailed, p.denied("patch", p.spec.TargetRef.Subresource).message)
	} else if target.Transient(err) {
		v.reason = v1alpha1.ReasonRetrying
	}
	p.status.RetryCount++
	outcome := p.record(audit.TypeUndo, audit.Outcome, v.reason)
	outcome.Result, outcome.Message = v.reason, v.message
	p.records = append(p.records, outcome)
	return v
}
