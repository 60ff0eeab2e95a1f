package decide

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// held reports whether the patch has a hold in force on the live object.
func held(l *look) bool {
	h := l.status.Hold
	return h != nil && h.TargetUID == l.live.GetUID() && hold.Over(l.patch, l.now) == ""
}

// ownersReverts returns the paths at which the owner has put Git's value straight over the patch's, past the webhook.
// A field that anything else has happened to is given up until it has the patch's value again: the owner may since
// have reverted a person's write, and repairing that would turn it into ours.
func ownersReverts(l *look) (paths []string, _ Step) {
	if !held(l) {
		return nil, nil
	}
	if why, step := whyOver(l); why != "" || step != nil {
		return nil, step
	}
	h, live := l.status.Hold, l.live.Object
	// More than one write since the last look could hide a person's.
	lifted := l.live.GetGeneration() > h.TargetGeneration+1 || patch.PauseOf(l.patch, live, l.now).Why != "" ||
		h.State == v1alpha1.HoldActive && !hold.Labelled(l.live)
	h.TargetGeneration = l.live.GetGeneration()
	owners := target.OwnersOf(l.live)
	for _, f := range hold.Fields(l.patch) {
		f.Held.Path, f.Held.Pinned = f.Path, f.Pinned
		if f.Granted(live) {
			f.Held.Passed = false
			continue
		}
		managers := slices.Compact(owners.Managers(fieldpath.Position(live, f.Exact())))
		if f.Held.Passed = f.Held.Passed || lifted || !f.Reverted(live) || !slices.Equal(managers, []string{hold.Manager(h)}); !f.Held.Passed {
			paths = append(paths, f.Path)
		}
	}
	return paths, nil
}

// underHold narrows drift to the owner's reverts, if there are any to repair. The hold's terms then apply, and not the spec's.
func (d drift) underHold(l *look, reverts []string) drift {
	d.policy = l.spec.Drift
	if d.policy == nil && held(l) && len(d.fields) == 0 {
		d.policy = hold.Repairs() // The streak must run out.
	}
	if d.policy == nil && l.status.Hold != nil && len(reverts) == 0 {
		l.status.NextDriftRetryTime = nil
	}
	repairable := func(f v1alpha1.FieldChange) bool { return slices.Contains(reverts, f.Path) && d.left[f.Path] == "" }
	if d.reverted = slices.ContainsFunc(d.fields, repairable); !d.reverted {
		return d
	}
	d.policy = hold.Repairs()
	for _, f := range d.fields {
		if !slices.Contains(reverts, f.Path) {
			d.stuck = append(slices.Clip(d.stuck), f.Path)
		}
	}
	return d
}
