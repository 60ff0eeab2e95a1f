package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/text/clip"
)

// FieldDiff is the difference in one field, or in one part of a field whose whole value is replaced.
type FieldDiff struct {
	v1.FieldChange
	// Lines have their long unchanged runs Folded.
	Lines []Line
}

// Diffs compares fields by list item and field. What it leaves out of a replaced object or list is unchanged.
func Diffs(fields []v1.FieldChange) (diffs []FieldDiff) {
	for _, field := range fields {
		for _, part := range split(field, true) {
			diffs = append(diffs, FieldDiff{FieldChange: part, Lines: Fold(Diff(part))})
		}
	}
	return diffs
}

// Note is "side effect", "unchanged", "removed" or nothing.
func (d FieldDiff) Note() string {
	switch {
	case d.SideEffect:
		return "side effect"
	case d.Before == d.After:
		return "unchanged"
	case d.After == "":
		return "removed"
	}
	return ""
}

// Heading is the path, with the note.
func (d FieldDiff) Heading() string {
	if d.Note() == "" {
		return d.Path
	}
	return d.Path + "  (" + d.Note() + ")"
}

// Compact is for little room: it gives each value as one line of JSON, unless both are texts of several lines or the
// folded lines are shorter.
func (d FieldDiff) Compact() []Line {
	size := 0
	for _, line := range d.Lines {
		size += len(line.Text) + len("+ \n")
	}
	texts := strings.HasPrefix(spread(d.Before), `"""`) && strings.HasPrefix(spread(d.After), `"""`)
	switch {
	case d.Before == d.After && d.After == "":
		return []Line{{Kind: Same, Text: "(absent)"}}
	case d.Before == d.After:
		return []Line{{Kind: Same, Text: clip.Text(d.After, 200)}}
	case d.Before == "":
		return []Line{{Kind: Inserted, Text: d.After}}
	case d.After == "":
		return []Line{{Kind: Deleted, Text: d.Before}}
	// A carriage return ends a line in Markdown, so the rest could pass for another.
	case (texts || size < len(d.Before)+len(d.After)) && !strings.Contains(d.Before+d.After, `\r`):
		return d.Lines
	}
	return []Line{{Kind: Deleted, Text: d.Before}, {Kind: Inserted, Text: d.After}}
}

// split returns the parts that differ. With inOrder, a list whose order the parts would not tell stays whole.
func split(field v1.FieldChange, inOrder bool) []v1.FieldChange {
	if !strings.HasPrefix(field.Before, "{") && !strings.HasPrefix(field.Before, "[") || field.Before == field.After {
		return []v1.FieldChange{field}
	}
	var parts []v1.FieldChange
	var walk func(path string, before, after any)
	walk = func(path string, before, after any) {
		names, was, is := members(before, after, inOrder)
		for _, name := range names {
			walk(path+fieldpath.Join(name), was[name], is[name])
		}
		if len(names) > 0 {
			return
		}
		part := field
		if part.Path, part.Before, part.After = path, fieldpath.Encode(before), fieldpath.Encode(after); part.Before != part.After {
			parts = append(parts, part)
		}
	}
	if walk(field.Path, fieldpath.Decode(field.Before), fieldpath.Decode(field.After)); len(parts) == 0 {
		return []v1.FieldChange{field}
	}
	return parts
}

// itemKeys tell a list's items apart, most telling first. A view has no schema, and only needs names that are unique.
var itemKeys = []string{"mountPath", "name", "containerPort", "port", "key", "topologyKey", "type", "host", "path", "ip"}

// members returns the names of what two objects, or two lists of named items, hold. It has none for other values.
func members(before, after any, inOrder bool) (names []string, was, is map[string]any) {
	was, wasObject := before.(map[string]any)
	is, isObject := after.(map[string]any)
	if wasObject && isObject {
		names = slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is)))
		slices.Sort(names)
		// A null would read as an absent member.
		for _, object := range []map[string]any{was, is} {
			if slices.Contains(slices.Collect(maps.Values(object)), nil) {
				return nil, nil, nil
			}
		}
		return slices.Compact(names), was, is
	}
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	for i := 0; wasList && isList && i < len(itemKeys); i++ {
		oldNames, was := named(oldList, itemKeys[i])
		newNames, is := named(newList, itemKeys[i])
		if was == nil || is == nil {
			continue
		}
		names = slices.Concat(oldNames, slices.DeleteFunc(slices.Clone(newNames), func(name string) bool { return was[name] != nil }))
		if staying := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return is[name] == nil }); inOrder && !slices.Equal(staying, newNames) {
			break
		}
		return names, was, is
	}
	return nil, nil, nil
}

// named returns no items unless the key tells them all apart.
func named(list []any, key string) (names []string, items map[string]any) {
	items = map[string]any{}
	for _, item := range list {
		value := fieldpath.Child(item, key)
		_, isObject := item.(map[string]any)
		name := fmt.Sprintf("[%s=%v]", key, value)
		if !isObject || value == nil || items[name] != nil {
			return nil, nil
		}
		names, items[name] = append(names, name), item
	}
	return names, items
}

// removals has a sentence for each field whose new value lacks parts of the old, which is easy to do unawares.
func removals(fields []v1.FieldChange) (sentences []string) {
	const shown = 8
	for _, field := range fields {
		var gone []string
		for _, part := range split(field, false) {
			if part.After == "" && part.Path != field.Path {
				gone = append(gone, clip.Text(strings.TrimPrefix(part.Path, field.Path+"/"), 100))
			}
		}
		if len(gone) > shown {
			gone = append(gone[:shown], fmt.Sprintf("and %d more", len(gone)-shown))
		}
		if len(gone) > 0 {
			sentences = append(sentences, fmt.Sprintf("This replaces all of %s, and so removes %s.", field.Path, strings.Join(gone, ", ")))
		}
	}
	return sentences
}
