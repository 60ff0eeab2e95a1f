package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Inherit returns a record for undoing a write in which each value that it replaced, if an earlier write
// had put that there, gives way to the value from before that earlier write. Either may lie inside the other.
func Inherit(undo, earlier []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	undo = slices.Clone(undo)
	for n := range undo {
		f := &undo[n]
		for _, e := range earlier {
			if Within(f.Path, e.Path) {
				below := f.Path[len(e.Path):]
				// Going back to before a list item existed would leave that item without the field.
				if _, fits := withPart(e.Before, below, f.Before); fits && partOf(e.After, below) == f.Before {
					f.Before, f.Managers = partOf(e.Before, below), e.Managers
					break
				}
			} else if Within(e.Path, f.Path) && partOf(f.Before, e.Path[len(f.Path):]) == e.After {
				f.Before, _ = withPart(f.Before, e.Path[len(f.Path):], e.Before)
			}
		}
	}
	return undo
}

// Cede returns a record for undoing a write without touching the fields that a later one has taken. Where
// those are only a part of a value, that part stays as it is live.
func Cede(undo, taken []v1alpha1.FieldChange, live map[string]any) []v1alpha1.FieldChange {
	var rest []v1alpha1.FieldChange
	for _, f := range undo {
		keep := true
		for _, t := range taken {
			if Within(f.Path, t.Path) {
				keep = false
			} else if keep && Within(t.Path, f.Path) {
				below, now := t.Path[len(f.Path):], Lookup(live, t.Path)
				f.After, _ = withPart(f.After, below, now)
				f.Before, keep = withPart(f.Before, below, now)
			}
		}
		if keep {
			rest = append(rest, f)
		}
	}
	return rest
}

// partOf is Lookup within a JSON value.
func partOf(whole, path string) string {
	return Lookup(map[string]any{"whole": decode(whole)}, "/whole"+path)
}

// withPart is Set within a JSON value. If there is no place for the part, it returns the value as it was.
func withPart(whole, path, part string) (_ string, fits bool) {
	holder := map[string]any{"whole": decode(whole)}
	if Set(holder, "/whole"+path, part) != nil {
		return whole, false
	}
	return Lookup(holder, "/whole"), true
}
