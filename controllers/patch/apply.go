package patch

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
)

// converge brings the target to the spec, or says why not. It always ends the pass.
func (p *pass) converge(ctx context.Context) error {
	if p.grant.Action != v1alpha1.ActionApply {
		return because(v1alpha1.ReasonAwaitingPullRequest, "The change was approved as a pull request, so the live object is not written.")
	}
	if !applied(p.object) {
		if err := p.checkDeadline(); err != nil {
			return err
		}
	}
	if err := p.checkClaims(ctx); err != nil {
		return err
	}
	if err := p.read(ctx); err != nil {
		return err
	}
	switch {
	case p.successor != nil:
		return because(v1alpha1.ReasonDrifted, "%s has replaced this patch, which is no longer repaired. Its other fields are undone at %s.",
			p.successor.Ref(), p.revertAt().UTC().Format(time.RFC3339))
	case p.live == nil && applied(p.object):
		p.status.NextDriftRetryTime, p.status.TargetUID = nil, ""
		return because(v1alpha1.ReasonTargetMissing, "%s is gone. The patch applies again when it returns.", p.object.Target())
	case p.live == nil:
		return because(v1alpha1.ReasonTargetNotFound, "%s does not exist. The patch applies when it appears.", p.object.Target())
	case p.live.GetUID() == p.status.TargetUID:
		return p.keep(ctx)
	}
	return p.apply(ctx)
}

func (p *pass) checkDeadline() error {
	if deadline := p.grant.Deadline; deadline != nil && p.reached(deadline.Time) {
		v := because(v1alpha1.ReasonNotApproved, "The approval lapsed at %s, before the patch could be applied.", deadline.UTC().Format(time.RFC3339))
		p.noteGrantEnded("Lapsed", v.message)
		return v
	}
	return nil
}

// reviewed reports whether the coming write is the one that approvers were shown.
func (p *pass) reviewed() bool { return !applied(p.object) && !p.grant.Trusted }

func (p *pass) application() *write {
	return &write{kind: audit.TypeWrite, cause: string(p.live.GetUID())}
}

// apply makes a cycle's first write to this object. It is not a repair, and uses none.
func (p *pass) apply(ctx context.Context) (err error) {
	if p.reviewed() && !p.grant.Predicted {
		if moved := patch.Moved(p.grant.Fields, p.live.Object); len(moved) > 0 {
			return p.void(moved)
		}
	}
	w := p.application()
	if applied(p.object) {
		if p.yielding {
			return because(v1alpha1.ReasonDrifted, "A newer patch is taking these fields over.")
		}
		d, err := p.compare(ctx)
		if err != nil {
			return err
		}
		if len(d.fields) == len(d.scaled) {
			p.status.TargetUID = p.live.GetUID()
			return p.judge(ctx, d)
		}
		w.leave = d.scaledPaths()
	}
	return p.perform(ctx, w)
}

// checkSeen voids the grant unless the dry run is what the approvers saw.
func (p *pass) checkSeen(ctx context.Context, planned []v1alpha1.FieldChange) error {
	if !p.reviewed() {
		return nil
	}
	departures := patch.Unseen
	if p.grant.Predicted {
		departures = patch.Unforeseen
	}
	if paths := departures(p.grant.Fields, planned); len(paths) > 0 {
		return p.void(paths)
	}
	return p.checkLaterChanges(ctx)
}

// succeed ends a write after which the target holds the patch.
func (p *pass) succeed(w *write, fields []v1alpha1.FieldChange) error {
	s, now := p.status, new(metav1.NewMicroTime(p.Clock.Now()))
	outcome := p.record(w.kind, audit.Outcome, w.cause)
	outcome.Result, outcome.Fields = v1alpha1.ReasonApplied, fields
	p.records = append(p.records, outcome)
	if s.Undo = patch.Remember(s.Undo, fields); !applied(p.object) {
		p.inheritUndo()
	}
	s.FirstAppliedTime, s.EarlierUndo = cmp.Or(s.FirstAppliedTime, now), nil
	s.AppliedGeneration, s.TargetUID, s.Temporary = p.object.GetGeneration(), p.live.GetUID(), !p.revertAt().IsZero()
	s.LastAppliedTime, s.DriftFreeSince, s.NextDriftRetryTime = now, now, nil
	s.RetryCount, s.PendingWrite = 0, ""
	return p.holding()
}

// holding is the verdict on a target that has every patched value.
func (p *pass) holding() error {
	p.setCondition(v1alpha1.ConditionDrifted, false, "InSync", "The target has the patched values.")
	v := because(v1alpha1.ReasonApplied, "%s has the patched values.", p.object.Target())
	if p.verifying() {
		v.message += " The patch is undone unless the target is healthy by " + p.verifyBy().UTC().Format(time.RFC3339) + "."
	}
	if at := p.revertAt(); !at.IsZero() {
		v.message += " The patch is undone at " + at.UTC().Format(time.RFC3339) + "."
	}
	return v
}
