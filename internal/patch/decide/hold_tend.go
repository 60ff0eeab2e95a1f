package decide

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// tendHold follows the verdict of a pass that has written nothing, so that no trouble with a hold delays an undo.
// An end is stored before the label comes off, which takes another pass and may fail.
func tendHold(l *look, end Step) Step {
	if l.status.Hold.State == v1alpha1.HoldEnding {
		return unlabel(l, end)
	}
	if step := extend(l); step != nil {
		return step
	}
	why, step := whyOver(l)
	switch {
	case step != nil:
		return step
	case why != "":
		endHold(l, why)
		return end
	case standing.HoldIsForUndo(l.patch):
		return tendUndoHold(l, end)
	}
	h := l.status.Hold
	if h.Until != nil {
		l.wakeAt(h.Until.Time)
		h.Expiring = l.reached(h.Until.Add(-l.holdMax() / 3))
	}
	if l.live == nil || l.live.GetUID() != l.status.TargetUID {
		return end
	}
	followNamesake(l)
	switch on := hold.Labelled(l.live); {
	case on && h.State == v1alpha1.HoldStarting:
		activate(l)
	case on:
	case h.State == v1alpha1.HoldActive:
		endHold(l, "The label "+v1alpha1.LabelHeld+" was taken off the target.")
	case checkPause(l) == nil:
		return Label{Before: l.live.Object, After: hold.WithLabel(l.live.Object, true), from: l, end: end}
	}
	return end
}

func whyOver(l *look) (string, Step) {
	if why := hold.Over(l.patch, l.now); why != "" {
		return why, nil
	}
	// The pass may have ended before it came to the grant.
	grant, checked := l.facts.Grants[l.patch.GetUID()]
	if !checked {
		return "", ReadGrant{Of: l.patch}
	}
	signed := standing.Kept(grant)
	if order := l.status.Hold.Order; order != nil && grant != nil {
		var step Step
		if signed, step = verified(l, order); step != nil {
			return "", step
		}
	}
	switch {
	case !signed:
		return "Its approval no longer counts.", nil
	case !l.facts.HoldObstacle.Known:
		return "", ReadHoldObstacle{Grant: grant, Fields: l.status.Undo}
	}
	return l.facts.HoldObstacle.Value, nil
}

func extend(l *look) Step {
	order := extension(l)
	if order == nil {
		return nil
	}
	if signed, step := verified(l, order); !signed {
		return step
	}
	h := l.status.Hold
	h.Until, h.Expiring = new(metav1.NewTime(h.Until.Add(l.holdMax()))), false
	noteHold(l, audit.Record{Stage: audit.Outcome, Result: "Extended", Actor: audit.Person(order.Approvers[0], ""), Message: "The hold lasts until " + spell(h.Until.Time) + "."}, order.Digest)
	return nil
}

func activate(l *look) {
	h := l.status.Hold
	h.State, h.Message = v1alpha1.HoldActive, "The change is held against "+gitops.Name(h.Owner)+"."
	if standing.HoldIsForUndo(l.patch) {
		h.Message = "The old values are live, and held against " + gitops.Name(h.Owner) + " until it has the reverting commit."
	}
	message := h.Message
	if h.Until != nil {
		message += " The hold lasts until " + spell(h.Until.Time) + "."
	}
	noteHold(l, audit.Record{Stage: audit.Outcome, Result: "Started", Message: message}, string(h.TargetUID))
}

func endHold(l *look, why string) {
	h := l.status.Hold
	h.State, h.Message, h.Expiring, h.Fields = v1alpha1.HoldEnding, fmt.Sprintf("The hold has ended. %.2000s", why), false, nil
	noteHold(l, audit.Record{Stage: audit.Outcome, Result: "Ended", Message: h.Message})
}

// unlabel takes the label off with the target's last hold.
func unlabel(l *look, end Step) Step {
	switch {
	case !l.facts.Others.Known:
		return ReadOthers{}
	case slices.ContainsFunc(l.facts.Others.Value, standing.Holding):
		return afterLabel(l, end, nil, nil)
	case !l.facts.Kind.Known:
		return ReadKind{}
	case !l.facts.Target.Known:
		return ReadTarget{}
	case l.live == nil || !hold.Labelled(l.live):
		return afterLabel(l, end, nil, l.facts.Target.Value.Err)
	}
	return Label{Before: l.live.Object, After: hold.WithLabel(l.live.Object, false), from: l, end: end}
}

// Label puts the hold's label on the target, or takes it off. The status and the records are stored first.
type Label struct {
	isStep
	Before, After map[string]any

	from *look
	end  Step
}

// Then returns the plan that follows. It ends the pass.
func (s Label) Then(result *unstructured.Unstructured, err error, now time.Time) Plan {
	l := s.from.resume(now)
	return l.plan(afterLabel(l, s.end, result, err))
}

// afterLabel tries again only after a failure that may pass.
func afterLabel(l *look, end Step, result *unstructured.Unstructured, err error) Step {
	switch h := l.status.Hold; {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return Fail{Err: ErrOvertaken}
	case target.Transient(err):
		return Fail{Err: err}
	case h.State == v1alpha1.HoldEnding:
		if h.State = v1alpha1.HoldEnded; err != nil {
			h.Message += fmt.Sprintf(" The label %s could not be taken off, and has no effect: %.1000v.", v1alpha1.LabelHeld, err)
		}
	case err == nil && hold.Labelled(result):
		activate(l)
	default:
		if err == nil {
			err = errors.New("the API server did not keep it")
		}
		endHold(l, fmt.Sprintf("The label %s could not be put on: %.1000v.", v1alpha1.LabelHeld, err))
	}
	return end
}
