package patch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
	"github.com/countersign/countersign/internal/fieldpath"
)

// run is one pass of a program over an object. No item moves until it ends: a new one goes last, and a removed one leaves
// a mark. So an index means the same item in before and in obj.
type run struct {
	*program
	before, obj map[string]any
	touched     []touch
}

// touch is a field that a run names.
type touch struct {
	// segments have indexes for items, but for an item that is to be removed and is not there.
	segments []string
	// key is the member by which the item was picked, if it is that simple.
	key string
	// item is set for a whole item that may come or go, and so needs a name that holds with and without it.
	item bool
}

func (p *program) run(ctx context.Context, obj map[string]any) (*run, error) {
	r := &run{program: p, before: obj, obj: fieldpath.Clone(obj)}
	for _, l := range p.leaves {
		names, err := l.merge(r.obj)
		if err != nil {
			return nil, fmt.Errorf("patch: %w", err)
		}
		if names {
			r.touched = append(r.touched, touch{segments: l.segments})
		}
	}
	if p.strategic != nil {
		if err := r.mergeMapping(p.strategic, touch{}); err != nil {
			return nil, fmt.Errorf("strategicMerge: %w", err)
		}
	}
	var budget expression.Budget
	for i, o := range p.operations {
		if err := r.operate(ctx, o, &budget); err != nil && (!p.lenient || ctx.Err() != nil) {
			return nil, fmt.Errorf("jsonPatch[%d]: %w", i, err)
		}
	}
	return r, nil
}

// result ends the run.
func (r *run) result() map[string]any {
	sweep(r.obj)
	return r.obj
}

// spell returns a path as a preview would, for a message.
func (r *run) spell(segments []string) string { return fieldpath.Name(r.obj, r.obj, segments, "") }

// set stores a value, or with nil removes a member.
func (r *run) set(t touch, value any) error {
	if _, err := fieldpath.Put(r.obj, t.segments, fieldpath.Clone(value)); err != nil {
		return fmt.Errorf("%s cannot be set: %w", r.spell(t.segments), err)
	}
	r.touched = append(r.touched, t)
	return nil
}

// list returns the items at some segments, and none if the list is absent.
func (r *run) list(at []string) ([]any, error) {
	value := fieldpath.Descend(r.obj, at)
	if value != nil && !is[[]any](value) {
		return nil, fmt.Errorf("%s is not a list", r.spell(at))
	}
	return asList(value), nil
}

func itemAt(list []string, i int, key string) touch {
	return touch{segments: extend(list, strconv.Itoa(i)), key: key, item: true}
}

// add puts an item at the end of a list. After the first write, that must be an item which the patch holds as a whole: one in which
// it has only set some fields would come back as a fragment.
func (r *run) add(at []string, item any, key string) error {
	list, err := r.list(at)
	if err != nil {
		return err
	}
	holds := func(path string) bool {
		segments := fieldpath.Split(path)
		return len(segments) == len(at)+1 && fieldpath.EndsInKey(path) && fieldpath.Index([]any{item}, segments[len(at)]) == 0 &&
			fieldpath.Position(r.obj, fieldpath.Parent(path)) == fieldpath.Join(at...)
	}
	if !r.mayWriteWhole(at) && !slices.ContainsFunc(r.holder.Fields, func(f v1alpha1.FieldChange) bool { return !f.SideEffect && holds(f.Path) }) {
		name := cmp.Or(fieldpath.KeyOf(item, []string{key}), fieldpath.Encode(item))
		return fmt.Errorf("%s no longer has the item %s, which the patch did not add", r.spell(at), name)
	}
	if _, err := fieldpath.Put(r.obj, at, append(list, fieldpath.Clone(item))); err != nil {
		return fmt.Errorf("%s cannot be set: %w", r.spell(at), err)
	}
	r.touched = append(r.touched, itemAt(at, len(list), key))
	return nil
}

// remove takes the item at an index out of a list. With -1 there is none, and the patch still wants it absent.
func (r *run) remove(at []string, i int, name string) error {
	key, _, _ := fieldpath.ItemKey(name)
	if i < 0 {
		r.touched = append(r.touched, touch{segments: extend(at, name), key: key, item: true})
		return nil
	}
	return r.set(itemAt(at, i, key), removed{})
}

// mayWriteWhole reports whether all of a list may be written: at the first write, or if the patch has held it.
func (r *run) mayWriteWhole(segments []string) bool {
	position := fieldpath.Join(segments...)
	return r.holder.Empty() ||
		slices.ContainsFunc(r.holder.Fields, func(f v1alpha1.FieldChange) bool { return !f.SideEffect && fieldpath.Within(position, r.locate(f)) }) ||
		slices.ContainsFunc(r.holder.cededIn(r.obj), func(ceded string) bool { return fieldpath.Within(position, ceded) })
}

// locate returns the position of a field from an earlier run. Its item may lack the defaults by which it was pinned.
func (r *run) locate(f v1alpha1.FieldChange) string {
	position, found := fieldpath.Locate(r.obj, f.Exact())
	if !found && !slices.ContainsFunc(fieldpath.Split(f.Path), fieldpath.IsIndex) {
		return fieldpath.Position(r.obj, f.Path)
	}
	return position
}

// paths names what the run has touched, so that each path holds before and after it. Where that cannot be done, because items
// come or go in a list whose items have no names, the field is the whole list.
func (r *run) paths() ([]string, error) {
	touched := outermost(r.keptWhole(r.touched))
	for i, t := range touched {
		if _, n := r.name(t); n < len(t.segments) {
			if touched[i] = (touch{segments: t.segments[:n]}); !r.mayWriteWhole(t.segments[:n]) {
				return nil, fmt.Errorf("the items of %s can no longer be told apart", r.spell(t.segments[:n]))
			}
		}
	}
	var paths []string
	for _, t := range outermost(touched) {
		path, _ := r.name(t)
		paths = append(paths, path)
	}
	return paths, nil
}

// keptWhole widens each touch to the field of an earlier run that it lies in. An item that was added stays one field.
func (r *run) keptWhole(touched []touch) []touch {
	whole := map[string]string{}
	for _, f := range slices.Concat(r.holder.Fields, r.holder.Whole) {
		if !f.SideEffect && (fieldpath.EndsInKey(f.Path) || is[[]any](fieldpath.Decode(f.After)) || is[[]any](fieldpath.Decode(f.Before))) {
			whole[r.locate(f)] = f.Path
		}
	}
	for i := 0; i < len(touched) && len(whole) > 0; i++ {
		for n := 1; n < len(touched[i].segments); n++ {
			if path, held := whole[fieldpath.Join(touched[i].segments[:n]...)]; held {
				key, _, keyed := fieldpath.ItemKey(fieldpath.Split(path)[n-1])
				touched[i] = touch{segments: touched[i].segments[:n], key: key, item: keyed}
			}
		}
	}
	return touched
}

// name returns a touch's path, and how many of its segments hold both before and after the run.
func (r *run) name(t touch) (path string, sound int) {
	names := fieldpath.Split(fieldpath.Name(r.before, r.obj, t.segments, t.key))
	if t.item {
		names[len(names)-1] = r.itemName(t)
	}
	for n, name := range names {
		if t.item && n == len(names)-1 && name == "" || fieldpath.IsIndex(name) && r.reshaped(t.segments[:n]) {
			return "", n
		}
	}
	return fieldpath.Join(names...), len(names)
}

func (r *run) reshaped(at []string) bool {
	list := asList(fieldpath.Descend(r.obj, at))
	return len(list) != len(asList(fieldpath.Descend(r.before, at))) || slices.ContainsFunc(list, is[removed])
}

// itemName returns a name that no other item has before or after the run, or "".
func (r *run) itemName(t touch) string {
	at, last := t.segments[:len(t.segments)-1], t.segments[len(t.segments)-1]
	lists := [][]any{asList(fieldpath.Descend(r.before, at)), asList(fieldpath.Descend(r.obj, at))}
	i, err := strconv.Atoi(last)
	names := []string{last}
	if err != nil {
		i = -1
	} else if item := fieldpath.Descend(r.obj, t.segments); t.key == "" {
		names = fieldpath.Names(item)
	} else {
		if is[removed](item) {
			item = fieldpath.Descend(r.before, t.segments)
		}
		names = []string{fieldpath.KeyOf(item, []string{t.key})}
	}
	for _, name := range names {
		if name != "" && !slices.ContainsFunc(lists, func(list []any) bool {
			var own []int
			if i >= 0 && i < len(list) && !is[removed](list[i]) {
				own = []int{i}
			}
			return !slices.Equal(fieldpath.Matches(list, name), own)
		}) {
			return name
		}
	}
	return ""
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
