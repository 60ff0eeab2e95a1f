package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// holdForWrite readies the hold that a write goes with, so that the two are stored together before it is sent.
func holdForWrite(l *look) Step {
	if standing.Kept(l.grant) && !standing.Applied(l.patch) {
		var kept v1alpha1.KeptChange
		if len(l.grant.Kept) == 1 && l.grant.Kept[0].Label == v1alpha1.LabelHeld {
			kept = l.grant.Kept[0]
		}
		return beginHold(l, &v1alpha1.Hold{Digest: l.grant.Digest, Owner: kept.Owner}, standing.Source{Record: v1alpha1.SourceRecord{Values: kept.Git}})
	}
	if standing.Holding(l.patch) && hold.Over(l.patch, l.now) == "" {
		followNamesake(l)
	}
	return nil
}

// takeKeepOrder holds a patch that is already applied. Its new cycle brings back values that the owner has reverted.
func takeKeepOrder(l *look) Step {
	order, h := l.status.RemedyOrder, l.status.Hold
	if order == nil || order.Action != v1alpha1.ActionKeep || order.Owner == nil || h != nil && h.Digest == order.Digest ||
		!standing.Applied(l.patch) || standing.GitOnly(l.grant) {
		return nil
	}
	if signed, step := verified(l, order); !signed {
		return step
	}
	if step := needTarget(l); step != nil || l.live == nil {
		return step
	}
	step := beginHold(l, &v1alpha1.Hold{Digest: order.Digest, Order: order.DeepCopy(), Owner: *order.Owner}, standing.SourceOf(l.patch))
	if step == nil && standing.Holding(l.patch) {
		reset(l, false)
	}
	return step
}

func verified(l *look, order *v1alpha1.Order) (bool, Step) {
	signed, checked := l.facts.Signed[order.Signature]
	if !checked {
		return false, ReadSigned{Order: order}
	}
	return signed, nil
}

// beginHold stores a hold on the fields of the undo record, or why there can be none.
func beginHold(l *look, h *v1alpha1.Hold, git standing.Source) Step {
	if !l.facts.HoldObstacle.Known {
		return ReadHoldObstacle{Grant: l.grant, Fields: l.status.Undo, Beginning: true}
	}
	fields, unknown, step := heldFields(l, git)
	if step != nil {
		return step
	}
	if standing.Holding(l.patch) && l.status.Hold.Digest != h.Digest {
		endHold(l, "A newer choice to keep the change took its place.")
	}
	labelling := standing.Labelling(l.patch)
	h.Since, l.status.Hold = metav1.NewTime(l.now.Truncate(time.Second)), h
	why := cmp.Or(l.facts.HoldObstacle.Value, unknown)
	if hold.Manager(h) == "" {
		why = "Its approval names no hold under an owner for which one is known to work."
	}
	if why != "" {
		if h.State, h.Message = v1alpha1.HoldEnded, "The change could not be held. "+why; labelling {
			h.State = v1alpha1.HoldEnding
		}
		noteHold(l, audit.Record{Stage: audit.Outcome, Result: "NotHeld", Message: h.Message})
		return nil
	}
	h.State, h.Message, h.Fields = v1alpha1.HoldStarting, "The hold is starting.", fields
	h.TargetUID, h.TargetGeneration = l.live.GetUID(), l.live.GetGeneration()
	if standing.RevertAfter(l.spec, l.grant) == "" {
		h.Until = new(metav1.NewTime(h.Since.Add(l.holdMax())))
	}
	if remedy := standing.Remedy(l.patch); remedy.State == v1alpha1.RemedyClosed && remedy.Order != h.Digest {
		h.ClosedBefore = remedy.Order
	}
	noteHold(l, audit.Record{Stage: audit.Intent, Message: fmt.Sprintf("Holding %s against %s, with the label %s.", some(named(l.status.Undo)), gitops.Name(h.Owner), v1alpha1.LabelHeld)})
	return nil
}

// heldFields finds Git's value of each field, or says of which it is not known.
func heldFields(l *look, git standing.Source) (fields []v1alpha1.HeldField, unknown string, _ Step) {
	var toGit []v1alpha1.FieldChange
	unseen := false
	for _, f := range l.status.Undo {
		value, known := git.Recorded(f)
		switch {
		case f.SideEffect:
			continue
		case known:
		case slices.ContainsFunc(f.Managers, func(manager string) bool { return !gitops.ByTool([]string{manager}) }):
			return nil, fmt.Sprintf("Git's value of %s is not known.", f.Path), nil
		default:
			value.Value = f.Before // The owner wrote that, or left the field to its default.
		}
		fields = append(fields, v1alpha1.HeldField{Path: f.Path, Pinned: f.Pinned, Git: []string{cmp.Or(value.Digest, hold.Spelling(value.Value))}})
		if value.Digest == "" {
			f.After, unseen = value.Value, unseen || value.Value != f.Before
		}
		toGit = append(toGit, f)
	}
	if !unseen {
		return fields, "", nil
	}
	// The webhook sees Git's values after defaulting, which only the API server can do.
	if !l.facts.AsStored.Known {
		return nil, "", TryValues{Edit: func(live map[string]any) (*patch.Change, error) {
			return &patch.Change{Before: live, After: patch.Written(live, toGit)}, nil
		}}
	}
	for i, f := range toGit {
		stored := l.facts.AsStored.Value
		if value := fieldpath.Lookup(stored, f.Exact()); stored != nil && !slices.Contains(fields[i].Git, hold.Spelling(value)) {
			fields[i].Git = append(fields[i].Git, hold.Spelling(value))
		}
	}
	return fields, "", nil
}

// followNamesake moves the hold to an object that has taken the target's place, and that the patch takes on.
func followNamesake(l *look) {
	if h := l.status.Hold; h.TargetUID != l.live.GetUID() {
		h.State, h.Message, h.TargetUID, h.TargetGeneration = v1alpha1.HoldStarting, "The hold is starting.", l.live.GetUID(), l.live.GetGeneration()
	}
}

// labelled adds the hold's label to a write. One that someone has taken off stays off.
func labelled(l *look, edit Edit) Edit {
	if h := l.status.Hold; h == nil || h.State != v1alpha1.HoldStarting || hold.Over(l.patch, l.now) != "" {
		return edit
	}
	return func(live map[string]any) (*patch.Change, error) {
		change, err := edit(live)
		if err != nil {
			return nil, err
		}
		with := *change
		with.After = hold.WithLabel(change.After, true)
		return &with, nil
	}
}

func (l *look) holdMax() time.Duration { return cmp.Or(l.facts.HoldMax, hold.DefaultMax) }

// noteHold is record for a hold, which may outlive the grant.
func noteHold(l *look, content audit.Record, cause ...string) {
	h := l.status.Hold
	id := []string{string(audit.TypeHold), string(content.Stage), string(l.patch.GetUID()), h.Digest, fmt.Sprint(l.status.Cycle), content.Result}
	content.Type, content.ID, content.Digest = audit.TypeHold, audit.ID(append(id, cause...)...), h.Digest
	content.Patch, content.Target = new(l.patch.Ref()), new(l.patch.Target())
	if grant := l.status.Grant; grant != nil {
		content.Proposal = grant.Proposal
	}
	l.records = append(l.records, content)
}

// extension returns the order that asks to extend the hold as it stands, not yet verified, or nil.
func extension(l *look) *v1alpha1.Order {
	order := l.status.ExtendOrder
	if order == nil || len(order.Approvers) == 0 || l.status.Hold.Until == nil || order.Digest != approvals.ActionDigest(l.patch, v1alpha1.ActionExtendHold) {
		return nil
	}
	return order
}
