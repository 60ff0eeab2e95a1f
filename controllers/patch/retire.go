package patch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// retireIfReplaced ends a patch whose change Git declares, or whose successor has taken effect or need not wait to.
func (p *pass) retireIfReplaced(ctx context.Context) error {
	if gitOps := p.status.GitOps; gitOps != nil && gitOps.HandedOverAt != "" {
		v := because(v1alpha1.ReasonHandedOver, "Git declares the change as of revision %s.", gitOps.HandedOverAt)
		if successor := gitOps.Remedy.Successor(); successor != nil {
			v.message += fmt.Sprintf(" It is in %s, which has replaced the target.", successor)
		}
		return p.retire(ctx, v)
	}
	for _, newer := range p.others {
		if !supersedes(newer, p.object) {
			continue
		}
		grant, err := p.grantOf(ctx, newer)
		if err != nil {
			return err
		}
		switch status := newer.GetStatus(); {
		case grant == nil:
		case p.unbegun() && p.status.PendingWrite == "":
			// If it went first, it would write what the approvers have since corrected, and void their correction.
			return p.retire(ctx, because(v1alpha1.ReasonSuperseded, "%s has replaced this patch before it was applied.", newer.Ref()))
		case applied(newer) || readyReason(status) == v1alpha1.ReasonHandedOver:
			if !p.revertAt().IsZero() && len(patch.Changed(p.without(newer, nil))) > 0 {
				// Retiring now would make the rest of a temporary change permanent.
				p.successor = newer
				return nil
			}
			return p.retire(ctx, because(v1alpha1.ReasonSuperseded, "%s has replaced this patch.", newer.Ref()))
		case !contends(newer) || status.State == v1alpha1.StateError:
		case status.PendingWrite != "" || latestRemedy(status).State == v1alpha1.RemedyMerged:
			p.yielding = true
		}
	}
	return nil
}

// retire gives up Countersign's ownership of the fields. While it co-owns one, a GitOps tool that
// drops the field from its manifest cannot remove it.
func (p *pass) retire(ctx context.Context, v *verdict) error {
	err := p.release(ctx, v)
	refusal, refused := errors.AsType[*verdict](err)
	switch {
	case refused:
		v.message += " Its fields could not be released: " + refusal.message
	case apierrors.IsConflict(err):
		return errOvertaken
	case target.Transient(err):
		return err
	case err != nil && !apierrors.IsNotFound(err):
		v.message += fmt.Sprintf(" Its fields could not be released: %.1000v.", err)
	}
	p.status.NextDriftRetryTime, p.status.PendingWrite, p.following = nil, "", false
	p.setCondition(v1alpha1.ConditionDrifted, false, v.reason, "The patch is retired, and its target is no longer watched.")
	p.noteGrantEnded(v.reason, v.message)
	return v
}

func (p *pass) release(ctx context.Context, v *verdict) error {
	// All patches write as one field manager, so what another one holds must stay.
	fields := slices.DeleteFunc(slices.Clone(p.status.Undo), p.heldByOthers)
	if len(fields) == 0 {
		return nil
	}
	if err := p.read(ctx); err != nil || p.live == nil {
		return err
	}
	released, err := p.released(v.reason, fields)
	if err != nil || released == nil {
		return err
	}
	intent := p.record(audit.TypeGrant, audit.Intent, v.reason)
	intent.Result, intent.Message = v.reason, "Releasing the ownership of "+some(approvals.FieldPaths(fields))+"."
	p.records = append(p.records, intent)
	if err := p.flush(ctx); err != nil {
		return err
	}
	_, err = p.targets().Write(ctx, p.live.Object, released.Object, "")
	return err
}

// released passes the fields to whoever has the say over them next, as Git cannot remove what nobody owns either.
func (p *pass) released(reason string, fields []v1alpha1.FieldChange) (*unstructured.Unstructured, error) {
	switch reason {
	case v1alpha1.ReasonHandedOver:
		return gitops.HandOver(p.live, fields, p.status.GitOps.Owner)
	case v1alpha1.ReasonReverted:
		return gitops.GiveBack(p.live, fields)
	}
	return target.Release(p.live, approvals.FieldPaths(fields))
}

func (p *pass) heldByOthers(field v1alpha1.FieldChange) bool {
	return slices.ContainsFunc(p.others, func(other v1alpha1.Patch) bool {
		return contends(other) && touches(other.GetStatus().Undo, field)
	})
}

func touches(fields []v1alpha1.FieldChange, field v1alpha1.FieldChange) bool {
	return slices.ContainsFunc(fields, func(f v1alpha1.FieldChange) bool {
		return patch.Within(field.Path, f.Path) || patch.Within(f.Path, field.Path)
	})
}

// without returns the undo record less the fields of a successor, if there is one.
func (p *pass) without(successor v1alpha1.Patch, live map[string]any) []v1alpha1.FieldChange {
	if successor == nil {
		return p.status.Undo
	}
	return patch.Cede(p.status.Undo, successor.GetStatus().Grant.Fields, live)
}
