package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
)

// Inherit returns the fields of a write that is about to be made on live. Each old value that an earlier, temporary
// write has put there gives way to the value from before that write. Either field may lie inside the other.
func Inherit(fields []v1alpha1.FieldChange, earlier Record, live map[string]any) []v1alpha1.FieldChange {
	fields = slices.Clone(fields)
	for n := range fields {
		f := &fields[n]
		position := fieldpath.Position(live, f.Exact())
		for _, e := range earlier.Fields {
			theirs, found := fieldpath.Locate(live, e.Exact())
			if !fieldpath.Overlap(position, theirs) && !isAt(e, live)(position) {
				continue
			}
			now := with(live, fields[n:n+1], oldValue)
			if !found {
				inheritRemoved(f, e, now)
				continue
			}
			m := &merger{live: now, ceded: earlier.cededIn(live)}
			if before, ok := m.past(e, theirs, position); ok && before != f.Before {
				if f.Before = before; fieldpath.Within(position, theirs) {
					f.Managers = e.Managers
					break
				}
			}
		}
	}
	return fields
}

// inheritRemoved gives a field's old value the item that an earlier write removed from it, or that it is.
func inheritRemoved(f *v1alpha1.FieldChange, e v1alpha1.FieldChange, now map[string]any) {
	if e.After != "" || e.Before == "" || !fieldpath.Vacant(now, e.Path) {
		return
	}
	e.After = e.Before
	f.Before = fieldpath.Lookup(withItems(now, []v1alpha1.FieldChange{e}), f.Exact())
}

// InheritManagers returns the fields of a write, with the managers from whom earlier patches took them. The live object
// names only Countersign for those, and so no longer shows that a GitOps tool declares them.
func InheritManagers(fields []v1alpha1.FieldChange, others []v1alpha1.Patch, live map[string]any) []v1alpha1.FieldChange {
	fields = slices.Clone(fields)
	for n, f := range fields {
		if !slices.Contains(f.Managers, v1alpha1.FieldManager) {
			continue
		}
		for _, other := range others {
			for _, e := range other.GetStatus().Undo {
				if theirs, found := fieldpath.Locate(live, e.Exact()); found && !standing.Retired(other) && theirs == fieldpath.Position(live, f.Exact()) {
					fields[n].Managers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(fields[n].Managers, e.Managers))))
				}
			}
		}
	}
	return fields
}

// past returns what a position would hold if the field at theirs were undone. It has no answer inside an item that the
// field has added: there would be no item to hold the value, and undoing the field removes it.
func (m *merger) past(e v1alpha1.FieldChange, theirs, position string) (string, bool) {
	before, after, at := fieldpath.Decode(e.Before), fieldpath.Decode(e.After), fieldpath.Split(theirs)
	segments := fieldpath.Split(position)
	if before == nil && len(at) < len(segments) && isItem(m.live, theirs) {
		return "", false
	}
	for len(at) < len(segments) {
		segment := segments[len(at)]
		switch items, isList := fieldpath.Descend(m.live, at).([]any); {
		case isList && isWords(asList(before), asList(after), items):
			return m.pastWord(asList(before), asList(after), items, fieldpath.Index(items, segment), at)
		case isList:
			pairs := m.match(asList(before), asList(after), items, at)
			i := slices.IndexFunc(pairs, func(p pair) bool { return p.live >= 0 && p.live == fieldpath.Index(items, segment) })
			if i < 0 || pairs[i].before == nil && len(at)+1 < len(segments) {
				return "", false
			}
			before, after = pairs[i].before, pairs[i].after
		default:
			before, after = fieldpath.Child(before, segment), fieldpath.Child(after, segment)
		}
		at = extend(at, segment)
	}
	value := m.revert(before, after, fieldpath.Descend(m.live, at), at)
	if len(at) == len(segments) {
		return fieldpath.Encode(value), true
	}
	whole := fieldpath.Clone(m.live)
	_, err := fieldpath.Put(whole, at, value)
	return fieldpath.Lookup(whole, position), err == nil
}
