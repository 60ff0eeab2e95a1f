package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Remember adds the fields of a repair to a record for undoing them. A field keeps the old value on
// record, and gains the managers that it is taken from: the object no longer shows that they want it.
func Remember(undo, written []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	undo = slices.Clone(undo)
	for _, f := range written {
		if i := indexOf(undo, f.Path); i >= 0 {
			undo[i].After, undo[i].Rivals = f.After, rivals(undo[i], f)
		} else {
			undo = append(undo, f)
		}
	}
	return undo
}

func rivals(recorded, written v1alpha1.FieldChange) []string {
	all := slices.Clone(recorded.Rivals)
	for _, manager := range written.Managers {
		known := manager == v1alpha1.FieldManager || slices.Contains(recorded.Managers, manager) || slices.Contains(all, manager)
		if !known && written.Before != written.After {
			all = append(all, manager)
		}
	}
	return all
}

// Renew returns the record for undoing an apply. A field that it does not change, because an earlier
// write gave it that value, keeps the old value from that write. So do that write's side effects.
func Renew(earlier, planned []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	undo, kept := slices.Clone(planned), false
	for n, f := range planned {
		if i := indexOf(earlier, f.Path); i >= 0 && f.Before == f.After && earlier[i].After == f.After {
			undo[n], kept = earlier[i], true
		}
	}
	for _, f := range earlier {
		if kept && f.SideEffect && indexOf(undo, f.Path) < 0 {
			undo = append(undo, f)
		}
	}
	return undo
}

func indexOf(fields []v1alpha1.FieldChange, path string) int {
	return slices.IndexFunc(fields, func(f v1alpha1.FieldChange) bool { return f.Path == path })
}

// MissingParents returns the objects that have to be made to hold the fields.
func MissingParents(fields []v1alpha1.FieldChange, live map[string]any) []string {
	var missing []string
	for _, f := range fields {
		segments := Split(f.Path)
		for n := len(segments) - 1; n > 0 && f.After != "" && descend(live, segments[:n]) == nil; n-- {
			missing = append(missing, Join(segments[:n]...))
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// Holds reports whether every named field has its new value.
func Holds(fields []v1alpha1.FieldChange, live map[string]any) bool {
	return !slices.ContainsFunc(fields, func(f v1alpha1.FieldChange) bool { return !f.SideEffect && Lookup(live, f.Path) != f.After })
}

// Restore puts back the old value of each field that still holds the new one, and removes those of
// the parents that are then empty.
func Restore(undo []v1alpha1.FieldChange, parents []string, live map[string]any) *Change {
	change, left := &Change{Before: live, After: clone(live)}, false
	for _, f := range undo {
		// Side effects come last. They belong to the named fields, and stay if any of those does.
		if f.Before == f.After || f.SideEffect && (left || len(change.Fields) == 0) {
			continue
		}
		switch now := Lookup(live, f.Path); {
		case now == f.After && Set(change.After, f.Path, f.Before) == nil:
			change.Fields = append(change.Fields, v1alpha1.FieldChange{Path: f.Path, Before: f.After, After: f.Before, SideEffect: f.SideEffect})
		case now != f.Before && !f.SideEffect:
			left = true
		}
	}
	// A child sorts after its parent.
	for _, parent := range slices.Backward(slices.Sorted(slices.Values(parents))) {
		if Lookup(change.After, parent) == "{}" && Lookup(live, parent) != "{}" {
			_ = Set(change.After, parent, "") // What is there can be removed.
		}
	}
	return change
}
