package patch

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// bookkeeping is what the API server changes on its own with a write.
var bookkeeping = []string{
	"/status", "/metadata/resourceVersion", "/metadata/generation", "/metadata/managedFields",
	"/metadata/annotations/deprecated.daemonset.template.generation",
}

// Moved returns the paths, other than side effects, that no longer hold their Before value.
func Moved(fields []v1alpha1.FieldChange, live map[string]any) []string {
	var moved []string
	for _, f := range fields {
		if !f.SideEffect && fieldpath.Lookup(live, f.Exact()) != f.Before {
			moved = append(moved, f.Path)
		}
	}
	return moved
}

// Changed returns the paths, other than side effects, whose two values differ.
func Changed(fields []v1alpha1.FieldChange) []string {
	var changed []string
	for _, f := range fields {
		if !f.SideEffect && f.Before != f.After {
			changed = append(changed, f.Path)
		}
	}
	return changed
}

// Stored returns the named fields with the values that the API server answered with, and then
// whatever else it changed, as side effects.
func (c *Change) Stored(result map[string]any) []v1alpha1.FieldChange {
	fields := slices.Clone(c.Fields)
	for i := range fields {
		fields[i].After = fieldpath.Lookup(result, fields[i].Path)
	}
	if len(Changed(fields)) == 0 {
		// Nothing will be written, so nothing else changes either.
		return fields
	}
	// With the named items added and removed, the others stand where they do in the result.
	base := withItems(fieldpath.Clone(c.Before), fields)
	c.differences(base, result, nil, func(segments []string, before, after any) {
		path := fieldpath.Name(base, result, segments, "")
		if slices.ContainsFunc(c.positions, func(position string) bool { return fieldpath.Within(position, fieldpath.Join(segments...)) }) {
			if len(asList(before)) == 0 && is[[]any](before) && after == nil {
				return // The list has gone with its last item.
			}
			before = fieldpath.Descend(c.Before, fieldpath.Split(path))
		}
		fields = append(fields, v1alpha1.FieldChange{Path: path, Before: fieldpath.Encode(before), After: fieldpath.Encode(after), SideEffect: true})
	})
	return fields
}

func (c *Change) differences(before, after any, segments []string, found func(segments []string, before, after any)) {
	path := fieldpath.Join(segments...)
	if reflect.DeepEqual(before, after) || slices.Contains(c.positions, path) || slices.Contains(bookkeeping, path) {
		return
	}
	oldMembers, wasObject := before.(map[string]any)
	newMembers, isObject := after.(map[string]any)
	oldItems, _ := before.([]any)
	newItems, _ := after.([]any)
	switch {
	case (wasObject || before == nil) && (isObject || after == nil) && len(oldMembers)+len(newMembers) > 0:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(oldMembers)), maps.Keys(newMembers))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			c.differences(oldMembers[key], newMembers[key], extend(segments, key), found)
		}
	case len(oldItems) > 0 && len(oldItems) == len(newItems):
		for i := range oldItems {
			c.differences(oldItems[i], newItems[i], extend(segments, strconv.Itoa(i)), found)
		}
	case fieldpath.Encode(before) != fieldpath.Encode(after):
		found(segments, before, after)
	}
}

// Dropped returns the named fields that the API server left out or left as they were, although
// the spec asks for something else. stored comes from Stored.
func (c *Change) Dropped(stored []v1alpha1.FieldChange) []string {
	var dropped []string
	for i, wanted := range c.Fields {
		got := stored[i].After
		if stays := wanted.After == "" && got != ""; (got == "" || got == wanted.Before) && (stays || !Expresses(got, wanted.After)) {
			dropped = append(dropped, wanted.Path)
		}
	}
	return dropped
}

// Expresses reports whether stored could be the API server's form of wanted: the same but for
// defaults, injected items, omitted zero values, and the spelling of quantities and durations.
func Expresses(stored, wanted string) bool {
	return expresses(fieldpath.Decode(stored), fieldpath.Decode(wanted))
}

func expresses(stored, wanted any) bool {
	switch wanted := wanted.(type) {
	case nil:
		return true
	case map[string]any:
		for key, member := range wanted {
			if !expresses(fieldpath.Child(stored, key), member) {
				return false
			}
		}
		return true
	case []any:
		items, _ := stored.([]any)
		for _, item := range wanted {
			i := slices.IndexFunc(items, func(candidate any) bool { return expresses(candidate, item) })
			if i < 0 {
				return false
			}
			items = items[i+1:]
		}
		return true
	}
	if stored == nil {
		return reflect.ValueOf(wanted).IsZero()
	}
	return sameScalar(strings.Trim(fieldpath.Encode(stored), `"`), strings.Trim(fieldpath.Encode(wanted), `"`))
}

func sameScalar(a, b string) bool {
	if a == b {
		return true
	}
	if x, err := time.ParseDuration(a); err == nil {
		if y, err := time.ParseDuration(b); err == nil && x == y {
			return true
		}
	}
	x, isQuantity := quantity(a)
	y, alsoQuantity := quantity(b)
	return isQuantity && alsoQuantity && x.Cmp(y) == 0
}

func quantity(text string) (resource.Quantity, bool) {
	// A short commit id such as 12e45678 reads as a number with millions of digits.
	if i := strings.IndexAny(text, "eE"); i >= 0 && len(text)-i > 4 {
		return resource.Quantity{}, false
	}
	parsed, err := resource.ParseQuantity(text)
	return parsed, err == nil
}

// Merge returns the RFC 7386 patch that turns before into after.
func Merge(before, after map[string]any) map[string]any {
	merge := map[string]any{}
	for key := range before {
		if _, kept := after[key]; !kept {
			merge[key] = nil
		}
	}
	for key, value := range after {
		if reflect.DeepEqual(before[key], value) {
			continue
		}
		oldMembers, wasObject := before[key].(map[string]any)
		if members, isObject := value.(map[string]any); wasObject && isObject {
			value = Merge(oldMembers, members)
		}
		merge[key] = value
	}
	return merge
}
