package gitops

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Read decodes the value at a path. What is absent or of another type than the tool's API gives reads as zero.
func Read[T any](obj *unstructured.Unstructured, path string) T {
	var value T
	if obj != nil {
		_ = json.Unmarshal([]byte(fieldpath.Lookup(obj.Object, path)), &value)
	}
	return value
}

// Canonical returns a value in the form of a FieldChange: compact JSON with sorted keys.
func Canonical(value any) string {
	var decoded any
	raw, _ := json.Marshal(value) // The callers' types always encode.
	_ = json.Unmarshal(raw, &decoded)
	return fieldpath.Lookup(map[string]any{"value": decoded}, "/value")
}

// Items returns the items of a list in canonical form.
func Items(obj *unstructured.Unstructured, path string) []string {
	var items []string
	for _, item := range Read[[]any](obj, path) {
		items = append(items, Canonical(item))
	}
	return items
}

// SetItems returns the change that makes a list hold the items. An empty list is removed, and so
// is a parent below the spec that held nothing else.
func SetItems(obj *unstructured.Unstructured, path string, items []string) v1.FieldChange {
	if len(items) > 0 {
		return v1.FieldChange{Path: path, Before: fieldpath.Lookup(obj.Object, path), After: "[" + strings.Join(items, ",") + "]"}
	}
	if parent := path[:strings.LastIndex(path, "/")]; parent != "/spec" && len(Read[map[string]any](obj, parent)) == 1 {
		path = parent
	}
	return v1.FieldChange{Path: path, Before: fieldpath.Lookup(obj.Object, path)}
}

// WithoutLast returns the items without the last that equals item, and whether there was one.
func WithoutLast(items []string, item string) ([]string, bool) {
	for i, candidate := range slices.Backward(items) {
		if candidate == item {
			return slices.Delete(slices.Clone(items), i, i+1), true
		}
	}
	return items, false
}

// Holds reports whether one of the rules has this entry.
func Holds(rules []Rule, entry string) bool {
	return slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Entry == entry })
}

// Unsafe refuses a rule that would misbehave.
func Unsafe(format string, args ...any) *Refusal {
	return &Refusal{ReasonUnsafeRule, fmt.Sprintf(format, args...)}
}
