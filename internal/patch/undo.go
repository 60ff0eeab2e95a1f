package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Undo is what undoing a record comes to on one reading of its target.
type Undo struct {
	// Change has the fields that are to be written, with the present value as Before.
	Change
	// Back are the fields that have their old values already, although no undo is known to have written them.
	Back []string
	// Left are the leaves that someone else has changed since, and Lost those whose item is gone or cannot be told from another.
	Left, Lost []string
	// returning are the removed items that go back into their lists once all positions have been used.
	returning []v1alpha1.FieldChange
}

// removed holds an item's place in a list until all positions have been used.
type removed struct{}

// Restore puts back the old value of each leaf that still holds the new one, and removes those of the parents that are then empty.
func (r Record) Restore(live map[string]any) *Undo {
	u := &Undo{Change: Change{Before: live, After: fieldpath.Clone(live)}}
	ceded, begun := r.cededIn(live), len(r.Undone) > 0
	for _, f := range r.Fields {
		if slices.Contains(r.InPart, f.Exact()) {
			// A second undo could not tell what people have done to the list since from what the patch did.
			u.Lost = append(u.Lost, f.Path)
		} else if f.Before != f.After && !f.SideEffect {
			u.restore(f, ceded, slices.Contains(r.Undone, f.Exact()))
		}
	}
	// Side effects belong to the named fields, and stay if any of those does.
	if len(u.Fields) > 0 && !begun && len(u.Left)+len(u.Lost) == 0 {
		named := *u
		for _, f := range r.Fields {
			if f.Before != f.After && f.SideEffect {
				u.restore(f, ceded, false)
			}
		}
		u.Back, u.Left, u.Lost = named.Back, nil, nil
	}
	// A child sorts after its parent.
	for _, parent := range slices.Backward(slices.Sorted(slices.Values(r.Parents))) {
		if at := fieldpath.Split(fieldpath.Position(live, parent)); hollow(fieldpath.Descend(u.After, at)) && !hollow(fieldpath.Descend(live, at)) {
			_, _ = fieldpath.Put(u.After, at, nil) // What is there can be removed.
		}
	}
	sweep(u.After)
	withItems(u.After, u.returning)
	return u
}

// hollow reports whether a value is an object or a list that holds nothing.
func hollow(value any) bool {
	return fieldpath.Encode(value) == "{}" || is[[]any](value) && !slices.ContainsFunc(asList(value), func(item any) bool { return !is[removed](item) })
}

// restore undoes one field. One that is done is not written again, whatever it has come to hold since.
func (u *Undo) restore(f v1alpha1.FieldChange, ceded []string, done bool) {
	position, found := fieldpath.Locate(u.Before, f.Exact())
	switch {
	case found:
	case done:
		return
	case f.Before == "" && gone(f, u.Before):
		u.Back = append(u.Back, f.Path)
		return
	case f.After == "" && fieldpath.Vacant(u.Before, f.Path):
		write := v1alpha1.FieldChange{Path: f.Path, Pinned: f.Pinned, Precedes: f.Precedes, After: f.Before, SideEffect: f.SideEffect}
		u.Fields, u.returning = append(u.Fields, write), append(u.returning, write)
		return
	default:
		u.Lost = append(u.Lost, f.Path)
		return
	}
	at := fieldpath.Split(position)
	m, now := &merger{live: u.Before, ceded: ceded}, fieldpath.Descend(u.Before, at)
	value := m.revert(fieldpath.Decode(f.Before), fieldpath.Decode(f.After), now, at)
	if done && (len(m.left) == 0 || slices.Contains(m.left, position)) {
		return
	}
	spell := func(positions []string) (paths []string) {
		for _, p := range positions {
			paths = append(paths, f.Path+fieldpath.Join(fieldpath.Split(fieldpath.Name(u.Before, u.Before, fieldpath.Split(p), ""))[len(at):]...))
		}
		return paths
	}
	if u.Left = append(u.Left, spell(m.left)...); done {
		return
	}
	u.Lost = append(u.Lost, spell(m.lost)...)
	write := v1alpha1.FieldChange{Path: f.Path, Pinned: f.Pinned, Before: fieldpath.Encode(now), After: fieldpath.Encode(value), SideEffect: f.SideEffect}
	if write.Before == write.After {
		if write.Before == f.Before {
			u.Back = append(u.Back, f.Path)
		} else if len(m.left)+len(m.lost) == 0 {
			u.Left = append(u.Left, f.Path)
		}
		return
	}
	if value == nil && isItem(u.Before, position) {
		value = removed{}
	}
	if _, err := fieldpath.Put(u.After, at, value); err != nil {
		u.Left = append(u.Left, f.Path)
		return
	}
	u.Fields = append(u.Fields, write)
}

// gone reports whether a field is a list item that is not there. One that is found by its key alone may be ours after an edit.
func gone(f v1alpha1.FieldChange, live map[string]any) bool {
	if fieldpath.EndsInKey(f.Path) {
		return fieldpath.Vacant(live, f.Path)
	}
	return fieldpath.Missing(live, fieldpath.Position(live, f.Exact()))
}

func sweep(node any) any {
	switch node := node.(type) {
	case map[string]any:
		for key, member := range node {
			node[key] = sweep(member)
		}
	case []any:
		kept := slices.DeleteFunc(node, func(item any) bool { return item == any(removed{}) })
		for i, item := range kept {
			kept[i] = sweep(item)
		}
		return kept
	}
	return node
}

// Confirm returns the record with those fields of a write marked as undone that the API server's result shows to be.
func (r Record) Confirm(written []v1alpha1.FieldChange, result map[string]any) Record {
	rest, planned := r.Restore(result), r.Restore(with(result, written, oldValue))
	r.Undone, r.InPart = slices.Clone(r.Undone), slices.Clone(r.InPart)
	for _, f := range written {
		within := func(path string) bool { return fieldpath.Within(path, f.Path) }
		open := slices.ContainsFunc(rest.Fields, func(again v1alpha1.FieldChange) bool { return again.Exact() == f.Exact() }) ||
			slices.Contains(rest.Left, f.Path) && fieldpath.Lookup(result, f.Exact()) != f.After || slices.ContainsFunc(rest.Lost, within)
		if is[[]any](fieldpath.Decode(f.After)) && fieldpath.Lookup(result, f.Exact()) == f.After {
			// With our items gone from a list, someone else's could be taken for them.
			if open = slices.ContainsFunc(planned.Lost, within); open {
				r.InPart = append(r.InPart, f.Exact())
			}
		}
		if !f.SideEffect && !open {
			r.Undone = append(r.Undone, f.Exact())
		}
	}
	return r
}

// Restored returns the fields that an undo is known to have written, each with the patch's value as Before.
func (r Record) Restored() (fields []v1alpha1.FieldChange) {
	for _, f := range r.Fields {
		if slices.Contains(r.Undone, f.Exact()) {
			fields = append(fields, v1alpha1.FieldChange{Path: f.Path, Before: f.After, After: f.Before})
		}
	}
	return fields
}
