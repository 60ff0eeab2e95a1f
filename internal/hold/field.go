package hold

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
)

// longValue is the most bytes of one of Git's values that a status spells out.
const longValue = 2 << 10

// Spelling returns a JSON value as a HeldField keeps it.
func Spelling(value string) string {
	if len(value) > longValue {
		return digest(value)
	}
	return value
}

func digest(value string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(value))) }

// Field is a field of a patch's undo record that its hold covers. After is the value that is held.
type Field struct {
	v1alpha1.FieldChange
	// Held points into the patch's status.
	Held *v1alpha1.HeldField

	git, ceded []string
}

// Fields returns the fields that a patch's hold covers, and that the patch has not lost.
func Fields(p v1alpha1.Patch) (fields []Field) {
	status, source := p.GetStatus(), standing.SourceOf(p)
	held := status.Hold.Fields
	for _, change := range changes(p) {
		i := slices.IndexFunc(held, func(f v1alpha1.HeldField) bool { return cmp.Or(f.Pinned, f.Path) == change.Exact() })
		if i < 0 { // A write pins an item anew if its content has changed.
			i = slices.IndexFunc(held, func(f v1alpha1.HeldField) bool { return f.Path == change.Path })
		}
		if i < 0 || change.SideEffect {
			continue
		}
		field := Field{FieldChange: change, Held: &held[i], git: held[i].Git, ceded: status.Ceded}
		// The record follows Git to a new spelling of the same value.
		if recorded, known := source.Recorded(change); known && !standing.HoldIsForUndo(p) {
			field.git = append(slices.Clip(field.git), cmp.Or(recorded.Digest, recorded.Value))
		}
		fields = append(fields, field)
	}
	return fields
}

// changes returns a patch's undo record, turned round if the hold is on the old values.
func changes(p v1alpha1.Patch) []v1alpha1.FieldChange {
	record := p.GetStatus().Undo
	if standing.HoldIsForUndo(p) {
		record = slices.Clone(record)
		for i, f := range record {
			record[i].Before, record[i].After = f.After, f.Before
		}
	}
	return record
}

// Granted reports whether an object has the held value.
func (f Field) Granted(obj map[string]any) bool { return f.has(obj, f.After) }

// Reverted reports whether an object has Git's value.
func (f Field) Reverted(obj map[string]any) bool {
	return slices.ContainsFunc(f.git, func(value string) bool { return f.has(obj, value) })
}

// has overlooks the leaves that newer patches have taken over.
func (f Field) has(obj map[string]any, value string) bool {
	if !placed(obj, f.Exact()) {
		return false
	}
	present := fieldpath.Lookup(obj, f.Exact())
	if present == value || digest(present) == value {
		return true
	}
	inner := f.cededIn(obj)
	if len(inner) == 0 {
		return false
	}
	position, other := fieldpath.Position(obj, f.Exact()), fieldpath.Clone(obj)
	if value == "" || fieldpath.Set(other, position, value) != nil {
		return false
	}
	copyLeaves(inner, obj, other)
	return fieldpath.Lookup(other, position) == present
}

// cededIn returns the ceded leaves that lie inside the field.
func (f Field) cededIn(obj map[string]any) []string {
	position := fieldpath.Position(obj, f.Exact())
	return slices.DeleteFunc(slices.Clone(f.ceded), func(path string) bool { return !fieldpath.Within(fieldpath.Position(obj, path), position) })
}

func copyLeaves(paths []string, from, onto map[string]any) {
	for _, path := range paths {
		if _, found := fieldpath.Locate(from, path); found {
			_ = fieldpath.Set(onto, path, fieldpath.Lookup(from, path)) // A leaf that has no place is left out.
		}
	}
}

// placed reports whether an object has a place for a field. Where the item that holds the field is gone, or cannot be
// told from another, the field is not merely absent.
func placed(obj map[string]any, path string) bool {
	if _, found := fieldpath.Locate(obj, path); found {
		return true
	}
	parent := fieldpath.Parent(path)
	_, found := fieldpath.Locate(obj, parent)
	return found && (fieldpath.Lookup(obj, parent) == "" || fieldpath.Missing(obj, path))
}
