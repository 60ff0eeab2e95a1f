package patch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
)

// Cede returns the record without the leaves that a newer patch has set. Of a field that loses only a part, the rest stays.
func (r Record) Cede(taken []v1alpha1.FieldChange, live map[string]any) Record {
	r.Fields, r.Ceded = slices.Clone(r.Fields), slices.Clone(r.Ceded)
	for _, t := range taken {
		if t.SideEffect {
			continue
		}
		theirs := fieldpath.Position(live, t.Exact())
		r.Fields = slices.DeleteFunc(r.Fields, func(f v1alpha1.FieldChange) bool {
			mine := fieldpath.Position(live, f.Exact())
			whole := fieldpath.Within(mine, theirs) || covers(t, f, taken, live)
			if whole {
				r.Ceded = addCeded(r.Ceded, f.Exact(), live)
			} else if fieldpath.Within(theirs, mine) {
				r.Ceded = addCeded(r.Ceded, t.Exact(), live)
			}
			return whole
		})
	}
	r.Ceded = slices.Compact(slices.Sorted(slices.Values(r.Ceded)))
	return r
}

// Restated returns the list items that other patches hold whole, and of which a spec gives every member. The spec takes such an
// item over whole: if it took only the leaves, the undo of the patch that added the item would take them away.
func Restated(spec *v1alpha1.PatchSpec, others []v1alpha1.Patch) (items []v1alpha1.FieldChange) {
	parsed, err := load(spec)
	if err != nil {
		return nil
	}
	given := map[string]any{}
	for _, s := range parsed.settings() {
		if s.ifNew {
			given[fieldpath.Join(s.segments...)] = s.value
		}
	}
	for _, other := range others {
		for _, f := range other.GetStatus().Undo {
			members, _ := fieldpath.Decode(f.After).(map[string]any)
			leftOut := func(name string) bool { return fieldpath.Child(given[f.Path], name) == nil }
			if !standing.Retired(other) && members != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(members)), leftOut) && given[f.Path] != nil {
				items = append(items, f)
			}
		}
	}
	return items
}

// addCeded keeps one path for an item without keys that one patch after another has rewritten, by which it is found in any of its forms.
func addCeded(ceded []string, path string, live map[string]any) []string {
	position, found := fieldpath.Locate(live, path)
	ceded = slices.DeleteFunc(ceded, func(earlier string) bool {
		if other, alsoFound := fieldpath.Locate(live, earlier); found && alsoFound && other != position {
			return false
		}
		joined, same := fieldpath.Chain(earlier, path)
		if same {
			path = joined
		}
		return same
	})
	return append(ceded, path)
}

// covers is for a field whose item was known by the content that the newer patch has replaced, in this field or in its others.
func covers(newer, older v1alpha1.FieldChange, taken []v1alpha1.FieldChange, live map[string]any) bool {
	if _, found := fieldpath.Locate(live, older.Exact()); found || !fieldpath.Alike(newer.Path, older.Path) {
		return false
	}
	earlier := with(with(live, taken, oldValue), []v1alpha1.FieldChange{newer}, func(v1alpha1.FieldChange) string { return older.After })
	position, found := fieldpath.Locate(earlier, older.Exact())
	return found && position == fieldpath.Position(earlier, newer.Exact())
}

// Outliving spells the record's values that a newer patch would take over and keep as they are, so that no undo ends them.
func (r Record) Outliving(newer []v1alpha1.FieldChange, live map[string]any) (values []string) {
	if live == nil {
		return nil
	}
	after := Written(live, newer)
	for _, f := range r.Restore(after).Fields {
		overlaps := func(t v1alpha1.FieldChange) bool {
			return fieldpath.Overlap(fieldpath.Position(after, f.Exact()), fieldpath.Position(after, t.Exact()))
		}
		ceded := r.Cede(newer, after).Restore(after)
		stays := !slices.ContainsFunc(ceded.Fields, func(other v1alpha1.FieldChange) bool { return other.Path == f.Path && other.After == f.After })
		if !f.SideEffect && stays && slices.ContainsFunc(newer, overlaps) {
			values = append(values, differing(f.Path, fieldpath.Lookup(ceded.After, f.Exact()), f.After)...)
		}
	}
	return values
}

// differing spells a value, or those of its items that another value lacks.
func differing(path, value, other string) (parts []string) {
	items, others := asList(fieldpath.Decode(value)), asList(fieldpath.Decode(other))
	for _, item := range items {
		if !slices.ContainsFunc(others, func(candidate any) bool { return equal(candidate, item) }) {
			parts = append(parts, path+" has "+fieldpath.Encode(item))
		}
	}
	if parts == nil {
		return []string{path + " is " + cmp.Or(value, "unset")}
	}
	return parts
}

// Empty reports whether the record has no field left that its patch names.
func (r Record) Empty() bool {
	return !slices.ContainsFunc(r.Fields, func(f v1alpha1.FieldChange) bool { return !f.SideEffect })
}

// Keeping returns the change without what its patch has ceded. It also returns the paths of the fields that
// cannot be written, as there is no telling where the ceded leaves now are.
func (c *Change) Keeping(r Record) (_ *Change, stuck []string) {
	if len(r.Ceded) == 0 {
		return c, nil
	}
	kept := &Change{Before: c.Before, After: fieldpath.Clone(c.After), Fields: slices.Clone(c.Fields), positions: c.positions}
	var lost []string
	for i, f := range c.Fields {
		position := c.positions[i]
		own := find(r.Fields, c.After, position) >= 0
		// A selector that holds no field any more claims none in an item that appears either.
		active := slices.ContainsFunc(r.Fields, func(held v1alpha1.FieldChange) bool { return !held.SideEffect && fieldpath.Alike(held.Path, position) })
		if !own && (!active || slices.ContainsFunc(r.Ceded, func(path string) bool { return c.cedes(path, position) })) {
			lost = append(lost, f.Path)
			continue
		}
		if !own && slices.ContainsFunc(r.Ceded, func(path string) bool { return c.mayHaveCeded(path, position) }) || !c.keepParts(kept.After, r.Ceded, position) {
			stuck = append(stuck, f.Path)
		}
		kept.Fields[i].After = fieldpath.Lookup(kept.After, position)
	}
	kept, _ = kept.Without(lost) // Their values were read from there.
	return kept, stuck
}

func (c *Change) cedes(path, position string) bool {
	return fieldpath.Within(position, fieldpath.Position(c.Before, path)) || fieldpath.Within(position, fieldpath.Position(c.After, path))
}

// mayHaveCeded reports whether a ceded leaf that is no longer found could be the one at a position.
func (c *Change) mayHaveCeded(path, position string) bool {
	_, found := fieldpath.Locate(c.Before, path)
	return !found && fieldpath.Alike(path, position)
}

// keepParts gives each ceded part of a field its live value, and reports whether all had a place.
func (c *Change) keepParts(after map[string]any, ceded []string, position string) bool {
	var items []string
	for _, path := range ceded {
		to, planned := fieldpath.Locate(c.After, path)
		from, live := fieldpath.Locate(c.Before, path)
		switch {
		case !fieldpath.Within(to, position):
		case fieldpath.EndsInKey(path) && (fieldpath.Vacant(c.After, path) || fieldpath.Vacant(c.Before, path)):
			items = append(items, path)
		case !planned || !live || fieldpath.Set(after, to, fieldpath.Lookup(c.Before, from)) != nil:
			return false
		}
	}
	return !slices.ContainsFunc(items, func(path string) bool { return copyItem(c.Before, after, path) != nil })
}
