package decide

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
)

// A one-time patch belongs to one object, not to a name. It is written once and then retires as Done. Until a health
// check or a timed undo is over, it is an ordinary patch without repairs, so that a newer one can take its undo over.

// pinned hides a namesake from a one-time patch, so that no rule can write to it. A forged grant could only hide more.
func pinned(f Facts) Facts {
	status := f.Patch.GetStatus()
	pins := []types.UID{status.PinnedUID}
	if status.Grant != nil {
		pins = append(pins, status.Grant.PinnedUID)
	}
	for _, found := range []*Target{&f.Target.Value, &f.Elsewhere.Value} {
		for _, pin := range pins {
			if found.Live != nil && pin != "" && found.Live.GetUID() != pin {
				found.Live = nil
			}
		}
	}
	return f
}

// finishOnce retires a one-time patch that has been written, unless it may yet undo itself.
func finishOnce(l *look) Step {
	if !l.spec.Once || !standing.Applied(l.patch) || owesEarlier(l) {
		return nil
	}
	done := because(v1alpha1.ReasonDone, "%s was changed once, and is not watched.", l.patch.Target())
	if !standing.Provisional(l.patch) {
		return retire(l, done)
	}
	if step := needTarget(l); step != nil || l.live != nil || standing.Verifying(l.patch) {
		return step
	}
	switch elsewhere := l.facts.Elsewhere; {
	case !elsewhere.Known:
		return ReadElsewhere{}
	case elsewhere.Value.Live == nil && elsewhere.Value.Err == nil:
		l.status.Undo, l.status.Temporary = nil, false
		return retire(l, because(done.Reason, "%s was changed once, and has since been deleted, so there is nothing to undo.", l.patch.Target()))
	}
	return nil
}

// convergeOnce is converge for a one-time patch. It has no step before the one write.
func convergeOnce(l *look) Step {
	switch applied := standing.Applied(l.patch); {
	case l.live == nil && applied:
		return because(v1alpha1.ReasonTargetMissing, "%s is gone, or is no longer served as %s. A namesake is not patched.", l.patch.Target(), l.spec.TargetRef.APIVersion)
	case l.live == nil:
		return write{kind: audit.TypeWrite}.noteFailure(l, because(v1alpha1.ReasonTargetGone,
			"%s does not exist, or is no longer the object that this one-time change was for. A namesake is not patched.", l.patch.Target()), nil)
	case applied:
		l.status.TargetUID = l.live.GetUID()
		return keep(l)
	}
	l.status.PinnedUID = l.live.GetUID()
	return nil
}

// resumeDone has no step if a patch that is done must be undone. Nothing else brings a retired patch back.
func resumeDone(l *look) Step {
	order := l.status.RevertOrder
	if order == nil || order.Action != v1alpha1.ActionRevert || len(order.Approvers) == 0 && order.Cause == "" {
		return unchanged(l.patch)
	}
	switch grant, checked := l.facts.Grants[l.patch.GetUID()]; {
	case !checked:
		return ReadGrant{Of: l.patch}
	case !l.facts.OrderSigned.Known:
		return ReadOrder{}
	case grant == nil || !l.facts.OrderSigned.Value:
		return unchanged(l.patch)
	}
	return nil
}

// followed reports whether a newer patch has been written since a one-time patch, and stands. No preview names
// a patch that is done, so this is how its undo comes to leave the newer one's fields alone.
func followed(older, newer v1alpha1.Patch) bool {
	return older.GetSpec().Once && standing.Applied(older) && standing.Granted(newer) && standing.Applied(newer) &&
		byAge(older, newer) < 0 && standing.Reason(newer) != v1alpha1.ReasonReverted
}
