package writeback

import (
	"fmt"
	"maps"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/writeback/render"
)

// An approved field holds what the API server stored, after defaults and mutating webhooks. Those act again on whatever
// the owner applies, and may differ from one cluster to the next, so Git gets the value as the proposer wrote it.

// proposal is the values that a spec gives its fields. The zero value knows none.
type proposal struct {
	// inGit are the fields that the spec names in the target as Git declares it.
	inGit []v1.FieldChange
	// written are its fields with @ for selected items. A selector may match in the cluster alone, as on a rewritten image.
	written []v1.FieldChange
}

// valueOf returns what was proposed for an approved field, as JSON, and whether the spec names that very field in Git.
// It is not ok if the spec gives such fields several values, and nothing tells which one this got.
func (p proposal) valueOf(f v1.FieldChange) (value string, named, ok bool) {
	var values []string
	for _, w := range p.written {
		if slices.EqualFunc(fieldpath.Split(w.Path), fieldpath.Split(f.Path), func(a, b string) bool { return a == b || a == fieldpath.Selected }) {
			values = append(values, w.After)
		}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	stored := func(value string) bool { return value == f.After || value != "" && patch.Expresses(f.After, value) }
	i := slices.IndexFunc(p.inGit, func(g v1.FieldChange) bool { return g.Path == f.Path })
	named = i >= 0
	switch {
	case named && (stored(p.inGit[i].After) || !slices.ContainsFunc(values, stored)):
		return p.inGit[i].After, true, true
	case len(values) == 1:
		return values[0], named, true
	case slices.ContainsFunc(values, stored):
		return values[slices.IndexFunc(values, stored)], named, true
	}
	return f.After, false, len(values) == 0
}

// asWritten takes a webhook's rewrites out of a field's old value, so that it can be compared with Git's. A
// rewrite shows where the stored value is not the proposed one.
func asWritten(before, stored, proposed, declared any) any {
	switch old := before.(type) {
	case nil:
		return nil
	case map[string]any:
		members := maps.Clone(old)
		for key := range old {
			members[key] = asWritten(old[key], render.Map(stored)[key], render.Map(proposed)[key], render.Map(declared)[key])
		}
		return members
	case []any:
		items := slices.Clone(old)
		for i, item := range old {
			items[i] = asWritten(item, counterpart(old, i, stored), counterpart(old, i, proposed), counterpart(old, i, declared))
		}
		return items
	}
	switch {
	case proposed == nil || declared == nil || patch.Expresses(jsonOf(stored), jsonOf(proposed)):
		return before
	case jsonOf(before) == jsonOf(stored):
		return proposed // The change leaves this value alone, so the edit must not undo a newer one in Git.
	}
	return declared
}

// counterpart returns the item of another list that has the same name or, without names, the same place.
func counterpart(list []any, i int, other any) any {
	if name := render.Text(list[i], "name"); name != "" {
		if item := itemNamed(other, name); item != nil {
			return item
		}
	} else if items := render.List(other); len(items) == len(list) {
		return items[i]
	}
	return nil
}

// jsonOf returns a value in the form of a FieldChange, in which nil is empty.
func jsonOf(value any) string { return fieldpath.Lookup(map[string]any{"v": value}, "/v") }

// decoded is the reverse of jsonOf.
func decoded(path, text string) (value any, err error) {
	if err := kjson.Unmarshal([]byte(text), &value); text != "" && err != nil {
		return nil, fmt.Errorf("a value of %s is not JSON: %w", path, err)
	}
	return value, nil
}
