package writeback

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// Declared returns a field's value in the target as its owner renders it, as JSON, and "" if it is absent there.
// It is not known if a variable goes into it, or if the path may mean another field in Git than in the cluster.
func (c Change) Declared(rendered *unstructured.Unstructured, field v1.FieldChange) (value string, known bool) {
	segments := fieldpath.Split(field.Path)
	if len(segments) == 0 || slices.Contains(segments, fieldpath.Selected) || rendered.GetAPIVersion() != c.Target.APIVersion && segments[0] != "metadata" {
		return "", false
	}
	_, pinned := fieldpath.Locate(rendered.Object, field.Pinned)
	switch {
	case pinned && field.Pinned != "":
		value, known = fieldpath.Lookup(rendered.Object, field.Pinned), true
	case byPosition(rendered.Object, segments):
		value, known = c.selected(rendered, field.Path)
	default:
		value, known = fieldpath.Lookup(rendered.Object, field.Path), true
	}
	return value, known && !strings.Contains(value, render.Unknown)
}

// byPosition reports whether a path names an item of a list by its index.
func byPosition(object map[string]any, segments []string) bool {
	for i, segment := range segments {
		if parent, _ := yamledit.Get(object, segments[:i]...); isIndex(segment) && render.List(parent) != nil {
			return true
		}
	}
	return false
}

// selected finds such a field by the spec's selectors, since Git may hold the items in another order.
func (c Change) selected(rendered *unstructured.Unstructured, path string) (value string, known bool) {
	if c.Spec == nil {
		return "", false
	}
	inGit, _ := patch.Predict(c.Spec, rendered.Object) // A spec that does not fit names nothing.
	inGit = slices.DeleteFunc(inGit, func(f v1.FieldChange) bool { return !fieldpath.Alike(f.Path, path) })
	if len(inGit) != 1 {
		return "", false
	}
	return inGit[0].Before, true
}

// Wanted returns the values with which Git would declare a field's change: as the cluster stores it, and as it was proposed.
func (c Change) Wanted(field v1.FieldChange) []string {
	wanted := []string{field.After}
	if c.Spec == nil {
		return wanted
	}
	if value, _, ok := (proposal{written: patch.Values(c.Spec)}).valueOf(field); ok {
		wanted = append(wanted, value)
	}
	return wanted
}

// Alike compares two JSON values of a field without an API server: null is absent, and 0.5 is 500m where a quantity belongs.
func Alike(path, a, b string) bool {
	x, errA := decoded(path, a)
	y, errB := decoded(path, b)
	return errA == nil && errB == nil && alike(fieldpath.Split(path), x, y, false)
}
