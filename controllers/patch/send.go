package patch

import (
	"context"
	"errors"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/target"
)

// maxRaces is how often a write is sent again at once because other fields of the target changed.
const maxRaces = 50

func (w *writer) targets() target.Client { return target.Client{Client: w.client} }

// write stores that a write is under way, records its intent, and only then sends it. If the answer is
// lost, to a crash or a timeout, status.pendingWrite stays, and the next pass settles it from the target.
func (w *writer) write(ctx context.Context, plan decide.Plan, step decide.Write) decide.Plan {
	if wait := step.NotBefore.Sub(w.clock.Now()); wait > 0 {
		w.clock.Sleep(wait)
	}
	announced := plan.Patch.GetStatus().DeepCopy()
	announced.PendingWrite = w.live.GetResourceVersion()
	err := w.save(ctx, announced)
	if err == nil {
		err = w.record(ctx, plan.Records)
	}
	if err != nil {
		// Nothing was sent, so this costs no retry.
		plan.Step = decide.Fail{Err: err}
		return plan
	}
	var answer decide.Answer
	answer.Change, answer.Result, answer.Err = w.send(ctx, step.Edit)
	w.wrote = true
	if raced := errors.Is(answer.Err, decide.ErrOvertaken) || apierrors.IsConflict(answer.Err); !raced && target.Transient(answer.Err) {
		answer.Pending = announced.PendingWrite
	}
	return step.Then(answer, w.clock.Now())
}

func (w *writer) release(ctx context.Context, plan decide.Plan, step decide.Release) decide.Plan {
	if err := w.record(ctx, plan.Records); err != nil {
		plan.Step = decide.Fail{Err: err}
		return plan
	}
	_, err := w.targets().Write(ctx, step.Before, step.After, "")
	return step.Then(err, w.clock.Now())
}

// dryRun fails only if it is overtaken. Any other failure is a fact to decide on.
func (w *writer) dryRun(ctx context.Context, edit decide.Edit) (decide.Trial, error) {
	change, result, err := w.send(ctx, edit, client.DryRunAll)
	switch {
	case errors.Is(err, decide.ErrOvertaken):
		return decide.Trial{}, err
	case err == nil:
		return decide.Trial{Plan: target.Outcome(change, result), On: change.Before}, nil
	}
	return decide.Trial{Err: err}, nil
}

// send writes against the resourceVersion that was read. If it loses a race, it reads again and goes
// on at once, as long as the edit still comes to the same fields and values.
func (w *writer) send(ctx context.Context, edit decide.Edit, options ...client.PatchOption) (*patch.Change, *unstructured.Unstructured, error) {
	change, err := edit(w.live.Object)
	if err != nil {
		return nil, nil, err
	}
	for range maxRaces {
		result, err := w.targets().Write(ctx, change.Before, change.After, w.stored.GetSpec().TargetRef.Subresource, options...)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return change, result, err
		}
		ref := w.stored.Target()
		ref.APIVersion = w.live.GetAPIVersion()
		fresh, readErr := w.targets().Read(ctx, ref)
		if readErr != nil || fresh.GetUID() != w.live.GetUID() || w.pause(fresh) != w.pause(w.live) {
			break
		}
		if fresh.GetResourceVersion() == w.live.GetResourceVersion() {
			// No race explains the answer.
			return nil, nil, err
		}
		again, err := edit(fresh.Object)
		if err != nil || !reflect.DeepEqual(again.Fields, change.Fields) {
			break
		}
		w.live, change = fresh, again
	}
	return nil, nil, decide.ErrOvertaken
}

func (w *writer) pause(live *unstructured.Unstructured) patch.Pause {
	return patch.PauseOf(w.stored, live.Object, w.clock.Now())
}
