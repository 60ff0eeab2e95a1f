package patch

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

func (r *reader) holdObstacle(ctx context.Context, read decide.ReadHoldObstacle) (string, error) {
	ref := r.facts.Patch.Target()
	coverage, err := r.from.Policies.ForGrant(ctx, read.Grant, ref, approvals.FieldPaths(read.Fields))
	if refusal, refused := errors.AsType[*approvals.Refusal](err); refused {
		return refusal.Message, nil
	} else if err != nil {
		return "", err
	}
	if why := coverage.HoldObstacle(ref, read.Fields); why != "" || !read.Beginning {
		return why, nil
	}
	return hold.Missing(ctx, r.from.Client)
}

// asStored returns nil if the API server refuses the values.
func (w *writer) asStored(ctx context.Context, edit decide.Edit) (map[string]any, error) {
	_, result, err := w.send(ctx, edit, client.DryRunAll)
	switch {
	case err == nil:
		return result.Object, nil
	case errors.Is(err, decide.ErrOvertaken) || target.Transient(err):
		return nil, err
	}
	return nil, nil
}

func (w *writer) label(ctx context.Context, plan decide.Plan, step decide.Label) decide.Plan {
	if err := w.commit(ctx, plan); err != nil {
		plan.Step = decide.Fail{Err: err}
		return plan
	}
	result, err := w.targets().Write(ctx, step.Before, step.After, "")
	return step.Then(result, err, w.clock.Now())
}

// setFinalizer makes a deletion wait for the hold's end, or stops it from waiting.
func (w *writer) setFinalizer(ctx context.Context, on bool) error {
	if controllerutil.ContainsFinalizer(w.stored, v1alpha1.FinalizerHold) == on || on && w.stored.GetDeletionTimestamp() != nil {
		return nil
	}
	next := w.stored.DeepCopyObject().(v1alpha1.Patch)
	if controllerutil.RemoveFinalizer(next, v1alpha1.FinalizerHold); on {
		controllerutil.AddFinalizer(next, v1alpha1.FinalizerHold)
	}
	err := w.client.Patch(ctx, next, client.MergeFromWithOptions(w.stored, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return decide.ErrOvertaken
	} else if err != nil {
		return fmt.Errorf("changing the finalizer %s: %w", v1alpha1.FinalizerHold, err)
	}
	w.patches.remember(next)
	w.stored = next
	return nil
}

// announceHold tells Events of a hold's start, reminder and end.
func (w *writer) announceHold(saved v1alpha1.Patch) {
	h, before := saved.GetStatus().Hold, w.stored.GetStatus().Hold
	switch {
	case h == nil:
	case standing.Extendable(saved) && !standing.Extendable(w.stored):
		w.events.Eventf(saved, nil, corev1.EventTypeWarning, "HoldExpiring", "Hold", "The hold ends at %s. An approver can extend it.", h.Until.UTC().Format(time.RFC3339))
	case (before == nil || before.State != h.State) && (h.State == v1alpha1.HoldActive || h.State == v1alpha1.HoldEnded):
		w.events.Eventf(saved, nil, corev1.EventTypeNormal, "Hold"+string(h.State), "Hold", "%.250s", h.Message)
	}
}
