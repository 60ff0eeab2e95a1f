package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Remember adds the fields of a write to a record for undoing it. A field keeps its first old value.
func Remember(undo, written []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	undo = slices.Clone(undo)
	for _, f := range written {
		if i := indexOf(undo, f.Path); i >= 0 {
			undo[i].After = f.After
		} else {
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
// the parents that are then empty. It returns the named fields that hold neither value, which it leaves.
func Restore(undo []v1alpha1.FieldChange, parents []string, live map[string]any) (change *Change, left []string) {
	change = &Change{Before: live, After: clone(live)}
	for _, f := range undo {
		// Side effects come last. They belong to the named fields, and stay if any of those does.
		if f.Before == f.After || f.SideEffect && (len(left) > 0 || len(change.Fields) == 0) {
			continue
		}
		switch now := Lookup(live, f.Path); {
		case now == f.After && Set(change.After, f.Path, f.Before) == nil:
			change.Fields = append(change.Fields, v1alpha1.FieldChange{Path: f.Path, Before: f.After, After: f.Before, SideEffect: f.SideEffect})
		case now != f.Before && !f.SideEffect:
			left = append(left, f.Path)
		}
	}
	// A child sorts after its parent.
	for _, parent := range slices.Backward(slices.Sorted(slices.Values(parents))) {
		if Lookup(change.After, parent) == "{}" && Lookup(live, parent) != "{}" {
			_ = Set(change.After, parent, "") // What is there can be removed.
		}
	}
	return change, left
}
