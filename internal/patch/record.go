package patch

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Record is what it takes to undo a patch.
type Record struct {
	// Fields have the old and the new value of each field that the patch still holds, and then its side effects.
	Fields []v1alpha1.FieldChange
	// Parents are the objects that were made to hold new fields.
	Parents []string
	// Ceded are the leaves that newer patches have taken over, and Undone the fields that an undo has written.
	Ceded, Undone []string
	// InPart are the lists that an undo has written without finding all their items.
	InPart []string
}

// RecordOf returns the record in a status.
func RecordOf(s *v1alpha1.PatchStatus) Record {
	return Record{Fields: s.Undo, Parents: s.UndoParents, Ceded: s.Ceded, Undone: s.Undone, InPart: s.UndoneInPart}
}

func (r Record) cededIn(live map[string]any) []string {
	positions := make([]string, len(r.Ceded))
	for i, path := range r.Ceded {
		positions[i] = fieldpath.Position(live, path)
	}
	return positions
}

func oldValue(f v1alpha1.FieldChange) string { return f.Before }
func newValue(f v1alpha1.FieldChange) string { return f.After }

// with returns a copy of an object in which the fields have other values. No item moves.
func with(obj map[string]any, fields []v1alpha1.FieldChange, value func(v1alpha1.FieldChange) string) map[string]any {
	changed := fieldpath.Clone(obj)
	for _, f := range fields {
		if position, found := fieldpath.Locate(obj, f.Exact()); found && (value(f) != "" || !isItem(obj, position)) {
			_ = fieldpath.Set(changed, position, value(f)) // A field that has no place is left out.
		}
	}
	return changed
}

// Written returns an object as it is once the fields are written.
func Written(obj map[string]any, fields []v1alpha1.FieldChange) map[string]any {
	return withItems(with(obj, fields, newValue), fields)
}

// withItems adds and removes, in place, the list items that the fields do.
func withItems(obj map[string]any, fields []v1alpha1.FieldChange) map[string]any {
	for _, f := range fields {
		switch {
		case f.After == "" && fieldpath.EndsInKey(f.Path):
			_ = fieldpath.Set(obj, f.Path, "") // What is not there stays so.
		case f.After != "" && fieldpath.Vacant(obj, f.Path):
			_ = fieldpath.Insert(obj, f.Path, fieldpath.Decode(f.After), f.Precedes) // It has a place.
		}
	}
	return obj
}

func isItem(obj map[string]any, position string) bool {
	segments := fieldpath.Split(position)
	_, inList := fieldpath.Descend(obj, segments[:max(len(segments)-1, 0)]).([]any)
	return inList
}

// find returns the index of the field that is at a position of an object, or -1.
func find(fields []v1alpha1.FieldChange, obj map[string]any, position string) int {
	return slices.IndexFunc(fields, func(f v1alpha1.FieldChange) bool { return isAt(f, obj)(position) })
}

// isAt returns the test for a field's position in an object. An item that is not there has none, and goes by either of its names.
func isAt(f v1alpha1.FieldChange, obj map[string]any) func(position string) bool {
	exact := fieldpath.Position(obj, f.Exact())
	return func(position string) bool {
		return position == exact || fieldpath.EndsInKey(position) && position == fieldpath.Position(obj, f.Path)
	}
}

// Pin ties the fields of a write to their list items. obj is the object just before or just after the write.
func Pin(fields []v1alpha1.FieldChange, obj map[string]any) []v1alpha1.FieldChange {
	fields = slices.Clone(fields)
	var versions []map[string]any
	for n := range fields {
		f := &fields[n]
		position, found := fieldpath.Locate(obj, f.Exact())
		if !found || !slices.ContainsFunc(fieldpath.Split(position), fieldpath.IsIndex) {
			continue
		}
		if versions == nil {
			versions = []map[string]any{obj, with(obj, fields, oldValue), with(obj, fields, newValue)}
		}
		holds := func(version map[string]any) bool { return fieldpath.Position(version, f.Pinned) == position }
		if f.Pinned == "" || !holds(versions[1]) || !holds(versions[2]) {
			if f.Pinned = pin(*f, position, versions); f.Pinned == f.Path {
				f.Pinned = ""
			}
		}
	}
	return fields
}

// pin keeps a field's own value out of its item's name, also if the write leaves that value as it is.
func pin(f v1alpha1.FieldChange, position string, versions []map[string]any) string {
	if f.Before == f.After && !isItem(versions[0], position) {
		blank := with(versions[0], []v1alpha1.FieldChange{f}, func(v1alpha1.FieldChange) string { return "" })
		if path := fieldpath.Pin(position, append(slices.Clip(versions), blank)...); !strings.Contains(path, "/[#") {
			return path
		}
	}
	return fieldpath.Pin(position, versions...)
}

// Remember adds a further write to the fields on record, given the object that it leaves. A field keeps its old value,
// and gains the managers that it is taken from: the object no longer shows that they want it.
func Remember(undo, written []v1alpha1.FieldChange, after map[string]any) []v1alpha1.FieldChange {
	undo = slices.Clone(undo)
	for _, f := range written {
		if i := find(undo, after, fieldpath.Position(after, f.Exact())); i >= 0 {
			undo[i].Pinned = undo[i].Exact()
			undo[i].Path, undo[i].After, undo[i].Rivals = f.Path, f.After, rivals(undo[i], f)
			if undo[i].Pinned == f.Path {
				undo[i].Pinned = ""
			}
		} else {
			undo = append(undo, f)
		}
	}
	return Pin(undo, after)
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

// Renew returns the fields on record for a first apply on live. One that it does not change, because an earlier
// write gave it that value, keeps the old value from that write. So do that write's side effects.
func Renew(earlier, planned []v1alpha1.FieldChange, live map[string]any) []v1alpha1.FieldChange {
	undo, kept := slices.Clone(planned), false
	for n, f := range planned {
		if i := find(earlier, live, fieldpath.Position(live, f.Path)); i >= 0 && f.Before == f.After && earlier[i].After == f.After {
			undo[n], kept = earlier[i], true
			undo[n].Path, undo[n].Pinned = f.Path, ""
		}
	}
	for _, f := range earlier {
		if kept && f.SideEffect && find(undo, live, fieldpath.Position(live, f.Exact())) < 0 {
			undo = append(undo, f)
		}
	}
	return undo
}

// Follow returns the fields with each index in a path brought up to date, for those who read the path alone.
func Follow(fields []v1alpha1.FieldChange, live map[string]any) []v1alpha1.FieldChange {
	fields = slices.Clone(fields)
	for n, f := range fields {
		if position, found := fieldpath.Locate(live, f.Exact()); found && fieldpath.Position(live, f.Path) != position {
			fields[n].Path = fieldpath.Name(live, live, fieldpath.Split(position), "")
		}
	}
	return fields
}

// Unpinned reports whether a field on record may be known by an index alone, as those of format v1 are.
func Unpinned(f v1alpha1.FieldChange) bool {
	return f.Pinned == "" && slices.ContainsFunc(fieldpath.Split(f.Path), fieldpath.IsIndex)
}

// Anchor pins the fields that are known by an index alone. The list may have been reordered since, so the index counts
// only where the spec's selector agrees with it, or leaves no other choice. change is nil if the spec no longer fits.
func Anchor(fields []v1alpha1.FieldChange, change *Change, live map[string]any) []v1alpha1.FieldChange {
	var selected []string
	if change != nil {
		selected = change.positions
	}
	anchored := slices.Clone(fields)
	for n, f := range fields {
		if !Unpinned(f) {
			continue
		}
		position := fieldpath.Position(live, f.Path)
		alike := slices.DeleteFunc(slices.Clone(selected), func(other string) bool { return !fieldpath.Alike(other, f.Path) })
		twins := slices.DeleteFunc(slices.Clone(fields), func(other v1alpha1.FieldChange) bool { return !fieldpath.Alike(other.Path, f.Path) })
		switch {
		case slices.Contains(alike, position), f.SideEffect && fieldpath.Lookup(live, f.Path) == f.After:
		case len(alike) == 1 && len(twins) == 1:
			anchored[n].Path = fieldpath.Name(live, live, fieldpath.Split(alike[0]), "")
		default:
			anchored[n].Pinned = nowhere(f.Path, live)
		}
	}
	return Pin(anchored, live)
}

func nowhere(path string, live map[string]any) string {
	segments := fieldpath.Split(path)
	for n, segment := range slices.Backward(segments) {
		if _, isMember := fieldpath.Descend(live, segments[:n]).(map[string]any); fieldpath.IsIndex(segment) && !isMember {
			segments[n] = fieldpath.Nowhere
		}
	}
	return fieldpath.Join(segments...)
}

// MissingParents returns the objects that have to be made to hold the fields.
func MissingParents(fields []v1alpha1.FieldChange, live map[string]any) []string {
	var missing []string
	for _, f := range fields {
		segments := fieldpath.Split(f.Exact())
		for n := len(segments) - 1; n > 0 && f.After != "" && fieldpath.Descend(live, segments[:n]) == nil; n-- {
			missing = append(missing, fieldpath.Join(segments[:n]...))
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// Holds reports whether every named field has its new value.
func Holds(fields []v1alpha1.FieldChange, live map[string]any) bool {
	return !slices.ContainsFunc(fields, func(f v1alpha1.FieldChange) bool {
		return !f.SideEffect && fieldpath.Lookup(live, f.Exact()) != f.After
	})
}
