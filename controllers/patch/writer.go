package patch

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// writer makes every write of one pass: to the target, to the audit log and to the patch.
type writer struct {
	client  client.Client
	log     *audit.Log
	events  events.EventRecorder
	patches *store
	clock   clock.Clock

	// stored is the patch as the API server has it.
	stored v1alpha1.Patch
	// live is the newest reading of the target.
	live *unstructured.Unstructured
	// wrote is set once a write was sent, whose outcome must then be stored whoever else has written the status.
	wrote bool
}

// carryOut follows a plan through its writes to its end, and returns the last plan.
func (w *writer) carryOut(ctx context.Context, plan decide.Plan) (decide.Plan, error) {
	for {
		switch step := plan.Step.(type) {
		case decide.Write:
			plan = w.write(ctx, plan, step)
		case decide.Release:
			plan = w.release(ctx, plan, step)
		case decide.Label:
			plan = w.label(ctx, plan, step)
		case decide.Verdict, decide.Leave:
			return plan, w.commit(ctx, plan)
		case decide.Consume:
			return plan, w.consume(ctx, plan)
		case decide.Idle:
			return plan, nil
		case decide.Fail:
			if w.wrote {
				return plan, errors.Join(step.Err, w.commit(ctx, plan))
			}
			return plan, step.Err
		default:
			return plan, fmt.Errorf("nothing carries out the step %T", step)
		}
	}
}

// commit records what the pass found, and then stores its status if that has changed.
func (w *writer) commit(ctx context.Context, plan decide.Plan) error {
	if plan.Repaired {
		repairs.Inc()
	}
	record := w.record
	// A failure without a write can be had again for the price of an annotation.
	if stopped := plan.Patch.GetStatus().State == v1alpha1.StateError; stopped && len(plan.Records) == 1 && !w.wrote && w.stored.GetStatus().PendingWrite == "" {
		record = w.note
	}
	if err := record(ctx, plan.Records); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(w.stored.GetStatus(), plan.Patch.GetStatus()) {
		return nil
	}
	return w.save(ctx, plan.Patch.GetStatus())
}

func (w *writer) note(ctx context.Context, records []audit.Record) error {
	return w.log.Meter.Note(ctx, audit.FromPatch(w.stored.Ref()), "", records...)
}

func (w *writer) record(ctx context.Context, records []audit.Record) error {
	if len(records) == 0 {
		return nil
	}
	if standing.Applied(w.stored) {
		return w.log.Meter.Observe(ctx, audit.FromPatch(w.stored.Ref()), records...)
	}
	return w.log.Append(ctx, records...)
}

// save stores this controller's part of the status. Until a write was sent, it fails if the patch has
// changed since it was read, which is what makes it safe to write a target on the word of a cache.
func (w *writer) save(ctx context.Context, next *v1alpha1.PatchStatus) (err error) {
	if next.Hold != nil && next.Hold.State == v1alpha1.HoldStarting && !w.wrote {
		if err := w.setFinalizer(ctx, true); err != nil {
			return err
		}
	}
	saved := w.stored.DeepCopyObject().(v1alpha1.Patch)
	if w.wrote {
		saved, err = status.Update(ctx, w.client, saved, status.Brief, func(newest v1alpha1.Patch) error {
			status.PatchController.CopyPatch(next, newest.GetStatus())
			return nil
		})
	} else {
		status.PatchController.CopyPatch(next, saved.GetStatus())
		err = status.Store(ctx, w.client, saved)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return decide.ErrOvertaken
	} else if err != nil {
		return fmt.Errorf("storing the status: %w", err)
	}
	w.patches.remember(saved)
	w.announce(saved)
	w.announceHold(saved)
	w.stored = saved
	return nil
}

// announce tells Events and metrics what a save has changed.
func (w *writer) announce(saved v1alpha1.Patch) {
	if standing.Drifted(saved.GetStatus().Conditions) && !standing.Drifted(w.stored.GetStatus().Conditions) {
		drifts.Inc()
	}
	reason := standing.Reason(saved)
	if reason == "" || reason == standing.Reason(w.stored) {
		return
	}
	kind := corev1.EventTypeNormal
	if standing.Failed(saved) {
		kind = corev1.EventTypeWarning
	}
	// An Event's note holds 1 KiB, and a character takes up to four bytes.
	w.events.Eventf(saved, nil, kind, reason, "Patch", "%.250s", saved.GetStatus().Reason)
}

// consume stores the new cycle, and removes the annotations that asked for it. Another pass takes the cycle on.
func (w *writer) consume(ctx context.Context, plan decide.Plan) error {
	if err := w.commit(ctx, plan); err != nil {
		return err
	}
	next := w.stored.DeepCopyObject().(v1alpha1.Patch)
	for _, key := range decide.ApplyAnnotations {
		delete(next.GetAnnotations(), key)
	}
	if err := w.client.Patch(ctx, next, client.MergeFrom(w.stored)); apierrors.IsNotFound(err) {
		return decide.ErrOvertaken
	} else if err != nil {
		return fmt.Errorf("removing the annotation %s: %w", v1alpha1.AnnotationApplyPatch, err)
	}
	w.patches.remember(next)
	return decide.ErrOvertaken
}
