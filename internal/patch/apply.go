package patch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Change is what a spec does to one object.
type Change struct {
	// Before and After are the whole object. Neither may be modified.
	Before, After map[string]any
	// Fields are the fields that the spec names, including those that are right already.
	Fields []v1alpha1.FieldChange
	// positions holds the path of each field in After, with indexes for keys. An item that is removed keeps its name.
	positions []string
}

// newChange takes fields whose paths hold both before and after.
func newChange(before, after map[string]any, fields []v1alpha1.FieldChange) *Change {
	change := &Change{Before: before, After: after, Fields: fields}
	for _, f := range fields {
		change.positions = append(change.positions, fieldpath.Position(after, f.Path))
	}
	return change
}

// Apply runs a spec on a copy of the object. Its errors are ErrInvalid.
func Apply(spec *v1alpha1.PatchSpec, obj map[string]any) (*Change, error) {
	return ApplyContext(context.Background(), spec, obj)
}

// ApplyContext is Apply, but stops with the context's error once that ends.
func ApplyContext(ctx context.Context, spec *v1alpha1.PatchSpec, obj map[string]any) (*Change, error) {
	parsed, err := load(spec)
	if err != nil {
		return nil, err
	}
	return parsed.apply(ctx, obj)
}

func (p *program) apply(ctx context.Context, obj map[string]any) (*Change, error) {
	change, err := p.change(ctx, obj)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return change, nil
}

func (p *program) change(ctx context.Context, obj map[string]any) (*Change, error) {
	r, err := p.run(ctx, obj)
	if err != nil {
		return nil, err
	}
	paths, err := r.paths()
	if err != nil {
		return nil, err
	}
	after := r.result()
	fields := make([]v1alpha1.FieldChange, len(paths))
	for i, path := range paths {
		fields[i] = v1alpha1.FieldChange{Path: path, Before: fieldpath.Lookup(obj, path), After: fieldpath.Lookup(after, path)}
		if fields[i].After == "" && fieldpath.EndsInKey(path) {
			fields[i].Precedes = fieldpath.Following(obj, path)
		}
	}
	if len(p.operations) > 0 {
		err = p.idempotent(ctx, after)
	}
	return newChange(obj, after, fields), err
}

func (p *program) idempotent(ctx context.Context, after map[string]any) error {
	again, err := p.run(ctx, after)
	if err != nil {
		return fmt.Errorf("it is not idempotent, as a second run fails: %w", err)
	}
	if !equal(again.result(), after) {
		return errors.New("it is not idempotent, as a second run changes the target again")
	}
	return nil
}

// Without returns the change with some of its fields left as they are.
func (c *Change) Without(paths []string) (*Change, error) {
	after := fieldpath.Clone(c.After)
	var items []string
	for i, f := range c.Fields {
		switch {
		case !slices.Contains(paths, f.Path):
		case fieldpath.Vacant(c.Before, f.Path) || fieldpath.Vacant(c.After, f.Path):
			items = append(items, f.Path)
		default:
			if err := fieldpath.Set(after, c.positions[i], f.Before); err != nil {
				return nil, err
			}
		}
	}
	// Items come and go last, as that moves the others.
	for _, path := range items {
		if err := copyItem(c.Before, after, path); err != nil {
			return nil, err
		}
	}
	return newChange(c.Before, after, slices.DeleteFunc(slices.Clone(c.Fields), func(f v1alpha1.FieldChange) bool { return slices.Contains(paths, f.Path) })), nil
}

// copyItem adds or removes a list item, so that one object has it if another does.
func copyItem(from, onto map[string]any, path string) error {
	if item := fieldpath.Descend(from, fieldpath.Split(path)); item != nil {
		return fieldpath.Insert(onto, path, fieldpath.Clone(item), fieldpath.Following(from, path))
	}
	err := fieldpath.Set(onto, path, "")
	if list := fieldpath.Parent(path); err == nil && fieldpath.Lookup(onto, list) == "[]" && fieldpath.Lookup(from, list) == "" {
		return fieldpath.Set(onto, list, "")
	}
	return err
}

// Predict returns the fields that a spec names, with the values that the spec alone gives them.
// With a nil object, an item appears as @ unless the spec gives its name.
func Predict(spec *v1alpha1.PatchSpec, obj map[string]any) ([]v1alpha1.FieldChange, error) {
	if obj != nil {
		return PredictAs(spec, obj, nil)
	}
	parsed, err := load(spec)
	if err != nil {
		return nil, err
	}
	var fields []v1alpha1.FieldChange
	for _, s := range parsed.settings() {
		if !s.ifNew {
			fields = append(fields, s.field())
		}
	}
	return fields, nil
}

// PredictAs is Predict for another copy of an object whose fields are known, such as Git's. An item or a list that is one
// field there is one here too.
func PredictAs(spec *v1alpha1.PatchSpec, obj map[string]any, known []v1alpha1.FieldChange) ([]v1alpha1.FieldChange, error) {
	change, err := Holder{Spec: spec, Whole: known}.Apply(context.Background(), obj)
	if err != nil {
		return nil, err
	}
	return change.Fields, nil
}

// Values returns each field whose value follows from the spec alone, named as by Predict, and each item as it would be added.
func Values(spec *v1alpha1.PatchSpec) (fields []v1alpha1.FieldChange) {
	parsed, err := load(spec)
	if err != nil {
		return nil
	}
	for _, s := range parsed.settings() {
		if !s.partial {
			fields = append(fields, s.field())
		}
	}
	return fields
}

// Paths returns the paths that a spec touches, named as by Predict.
func Paths(spec *v1alpha1.PatchSpec) ([]string, error) {
	fields, err := Predict(spec, nil)
	var paths []string
	for _, f := range fields {
		if !slices.Contains(paths, f.Path) {
			paths = append(paths, f.Path)
		}
	}
	return paths, err
}

// Leaves returns every leaf of an object as a new field.
func Leaves(obj map[string]any) []v1alpha1.FieldChange {
	var fields []v1alpha1.FieldChange
	for _, l := range leavesOf(obj, nil) {
		if l.value != nil {
			fields = append(fields, v1alpha1.FieldChange{Path: fieldpath.Join(l.segments...), After: fieldpath.Encode(l.value)})
		}
	}
	return fields
}

func leavesOf(obj map[string]any, prefix []string) []leaf {
	var leaves []leaf
	for _, key := range slices.Sorted(maps.Keys(obj)) {
		if members, _ := obj[key].(map[string]any); len(members) > 0 {
			leaves = append(leaves, leavesOf(members, extend(prefix, key))...)
		} else {
			leaves = append(leaves, leaf{extend(prefix, key), obj[key]})
		}
	}
	return leaves
}

// merge stores the leaf, and reports whether it names a field: an empty object merged into an object names none.
func (l leaf) merge(obj map[string]any) (bool, error) {
	parents, last := l.segments[:len(l.segments)-1], l.segments[len(l.segments)-1]
	for i, segment := range parents {
		if _, isList := obj[segment].([]any); isList {
			return false, fmt.Errorf("%s is a list; give the whole list, or change its items with strategicMerge", fieldpath.Join(parents[:i+1]...))
		}
		next, isObject := obj[segment].(map[string]any)
		if !isObject && l.value == nil {
			return true, nil
		}
		if !isObject {
			next = map[string]any{}
			obj[segment] = next
		}
		obj = next
	}
	_, givesObject := l.value.(map[string]any)
	if _, hasObject := obj[last].(map[string]any); givesObject && hasObject {
		return false, nil
	}
	if obj[last] = fieldpath.Clone(l.value); l.value == nil {
		delete(obj, last)
	}
	return true, nil
}

func extend(segments []string, more ...string) []string { return slices.Concat(segments, more) }
