package patch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Change is what a spec does to one object.
type Change struct {
	// Before and After are the whole object. Neither may be modified.
	Before, After map[string]any
	// Fields are the fields that the spec names, including those that are right already.
	Fields []v1alpha1.FieldChange
	// positions holds the path of each field with indexes for keys.
	positions []string
}

// touch is a field that a run of a program names.
type touch struct {
	segments []string
	// key is the member by which the selector picked the item, if it is that simple.
	key string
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
	after := fieldpath.Clone(obj)
	touched, err := p.run(ctx, after)
	if err == nil && len(p.operations) > 0 {
		err = p.idempotent(ctx, after)
	}
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	change := &Change{Before: obj, After: after}
	for _, t := range outermost(touched) {
		change.positions = append(change.positions, fieldpath.Join(t.segments...))
		change.Fields = append(change.Fields, v1alpha1.FieldChange{
			Path:   fieldpath.Name(obj, after, t.segments, t.key),
			Before: fieldpath.Encode(fieldpath.Descend(obj, t.segments)),
			After:  fieldpath.Encode(fieldpath.Descend(after, t.segments)),
		})
	}
	return change, nil
}

// Without returns the change with some of its fields left as they are.
func (c *Change) Without(paths []string) (*Change, error) {
	rest := &Change{Before: c.Before, After: fieldpath.Clone(c.After)}
	for i, f := range c.Fields {
		if !slices.Contains(paths, f.Path) {
			rest.Fields, rest.positions = append(rest.Fields, f), append(rest.positions, c.positions[i])
		} else if err := fieldpath.Set(rest.After, f.Path, f.Before); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// Predict returns the fields that a spec names, with the values that the spec alone gives them.
// With a nil object, selected items appear as @.
func Predict(spec *v1alpha1.PatchSpec, obj map[string]any) ([]v1alpha1.FieldChange, error) {
	if obj != nil {
		change, err := Apply(spec, obj)
		if err != nil {
			return nil, err
		}
		return change.Fields, nil
	}
	parsed, err := load(spec)
	if err != nil {
		return nil, err
	}
	var fields []v1alpha1.FieldChange
	for _, l := range parsed.leaves {
		fields = append(fields, v1alpha1.FieldChange{Path: fieldpath.Join(l.segments...), After: fieldpath.Encode(l.value)})
	}
	for _, o := range parsed.operations {
		fields = append(fields, v1alpha1.FieldChange{Path: fieldpath.Join(o.list...) + fieldpath.Join(fieldpath.Selected) + fieldpath.Join(o.below...), After: fieldpath.Encode(o.value)})
	}
	return fields, nil
}

// Paths returns the paths that a spec touches, with @ for selected items.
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

// run changes obj in place.
func (p *program) run(ctx context.Context, obj map[string]any) ([]touch, error) {
	var touched []touch
	for _, l := range p.leaves {
		names, err := l.merge(obj)
		if err != nil {
			return nil, fmt.Errorf("patch: %w", err)
		}
		if names {
			touched = append(touched, touch{segments: l.segments})
		}
	}
	var budget expression.Budget
	for i, o := range p.operations {
		items, err := o.run(ctx, obj, &budget)
		if err != nil && (!p.lenient || ctx.Err() != nil) {
			return nil, fmt.Errorf("jsonPatch[%d]: %w", i, err)
		}
		touched = append(touched, items...)
	}
	return touched, nil
}

func (p *program) idempotent(ctx context.Context, after map[string]any) error {
	again := fieldpath.Clone(after)
	if _, err := p.run(ctx, again); err != nil {
		return fmt.Errorf("it is not idempotent, as a second run fails: %w", err)
	}
	if fieldpath.Encode(again) != fieldpath.Encode(after) {
		return errors.New("it is not idempotent, as a second run changes the target again")
	}
	return nil
}

// merge stores the leaf, and reports whether it names a field: an empty object merged into an object names none.
func (l leaf) merge(obj map[string]any) (bool, error) {
	parents, last := l.segments[:len(l.segments)-1], l.segments[len(l.segments)-1]
	for i, segment := range parents {
		if _, isList := obj[segment].([]any); isList {
			return false, fmt.Errorf("%s is a list; give the whole list, or change its items with jsonPatch", fieldpath.Join(parents[:i+1]...))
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

func (o operation) run(ctx context.Context, obj map[string]any, budget *expression.Budget) ([]touch, error) {
	list, ok := fieldpath.Descend(obj, o.list).([]any)
	if !ok {
		return nil, fmt.Errorf("the target has no list at %s", fieldpath.Join(o.list...))
	}
	found, err := o.selector.matches(ctx, list, len(fieldpath.Encode(o.value)), budget)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("the selector matches no item of %s", fieldpath.Join(o.list...))
	case len(found) > 1 && !o.all:
		return nil, fmt.Errorf("the selector matches %d items of %s; narrow it, or set matchPolicy to All", len(found), fieldpath.Join(o.list...))
	}
	var touched []touch
	for _, i := range found {
		segments := extend(extend(o.list, strconv.Itoa(i)), o.below...)
		if o.op == v1alpha1.OpReplace && fieldpath.Descend(obj, segments) == nil {
			return nil, fmt.Errorf("there is no %s to replace; add sets a member that may be absent", fieldpath.Join(segments...))
		}
		if _, isObject := list[i].(map[string]any); o.op != v1alpha1.OpReplace && !isObject {
			return nil, fmt.Errorf("item %d of %s is not an object, so it has no members to %s", i, fieldpath.Join(o.list...), o.op)
		}
		touched = append(touched, touch{segments, o.selector.key})
	}
	for _, t := range touched {
		if _, err := fieldpath.Put(obj, t.segments, fieldpath.Clone(o.value)); err != nil {
			return nil, err
		}
	}
	return touched, nil
}

// outermost drops repeats, and fields that lie inside another one.
func outermost(touched []touch) []touch {
	first := map[string]int{}
	for i, t := range slices.Backward(touched) {
		first[fieldpath.Join(t.segments...)] = i
	}
	var kept []touch
	for i, t := range touched {
		covered := first[fieldpath.Join(t.segments...)] != i
		for n := 1; n < len(t.segments) && !covered; n++ {
			_, covered = first[fieldpath.Join(t.segments[:n]...)]
		}
		if !covered {
			kept = append(kept, t)
		}
	}
	return kept
}

func extend(segments []string, more ...string) []string { return slices.Concat(segments, more) }
