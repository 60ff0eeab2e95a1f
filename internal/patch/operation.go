package patch

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
	"github.com/countersign/countersign/internal/fieldpath"
)

// end is the last segment of a path that appends, as in RFC 6902.
const end = "-"

var pointer = regexp.MustCompile(`^(/([^/~]|~[01])*)+$`)

// operation is an entry of jsonPatch.
type operation struct {
	op string
	// list and below are the segments before and after the @. Without a selector, below is the whole path.
	list, below []string
	selector    *selector
	all         bool
	value       any
}

func parseOperation(source v1alpha1.SelectorOperation, at *field.Path) (op operation, errs field.ErrorList) {
	op = operation{op: source.Op, all: source.MatchPolicy == v1alpha1.MatchAll}
	if ops := []string{v1alpha1.OpAdd, v1alpha1.OpReplace, v1alpha1.OpRemove}; !slices.Contains(ops, source.Op) {
		errs = append(errs, field.NotSupported(at.Child("op"), source.Op, ops))
	}
	if policies := []string{v1alpha1.MatchExactlyOne, v1alpha1.MatchAll}; source.MatchPolicy != "" && !slices.Contains(policies, source.MatchPolicy) {
		errs = append(errs, field.NotSupported(at.Child("matchPolicy"), source.MatchPolicy, policies))
	}
	if source.Value != nil {
		op.value = fieldpath.Decode(string(source.Value.Raw))
	}
	if err := op.parsePath(source, at.Child("path")); err != nil {
		errs = append(errs, err)
	}
	var err error
	if len([]rune(source.Selector)) > expression.MaxLength {
		errs = append(errs, field.TooLong(at.Child("selector"), "", expression.MaxLength))
	} else if source.Selector != "" || op.list != nil {
		if op.selector, err = compile(source.Selector); err != nil {
			errs = append(errs, field.Invalid(at.Child("selector"), source.Selector, "must be a CEL condition over item: "+err.Error()))
		}
	}
	if source.Op == v1alpha1.OpRemove && op.value != nil {
		errs = append(errs, field.Forbidden(at.Child("value"), "remove takes no value"))
	} else if source.Op != v1alpha1.OpRemove && op.value == nil {
		errs = append(errs, field.Required(at.Child("value"), "must be given and not null; use remove to delete a member"))
	}
	return op, errs
}

func (o *operation) parsePath(source v1alpha1.SelectorOperation, at *field.Path) *field.Error {
	path := source.Path
	if len([]rune(path)) > maxPath {
		return field.TooLong(at, "", maxPath)
	}
	segments := fieldpath.Split(path)
	i := slices.Index(segments, fieldpath.Selected)
	switch {
	case !pointer.MatchString(path):
		return field.Invalid(at, path, "must be a JSON pointer, such as /spec/containers/[name=app]/image")
	case i < 0 && source.Selector == "":
		o.below = segments
	case i < 1 || slices.Contains(segments[i+1:], fieldpath.Selected):
		return field.Invalid(at, path, "with a selector, it must have exactly one @ segment, such as /spec/containers/@/image")
	default:
		o.list, o.below, segments = segments[:i], segments[i+1:], segments[:i]
	}
	if o.op != v1alpha1.OpReplace && len(o.below) == 0 {
		return field.Invalid(at, path, "a selector cannot add or remove an item; name it, as in /spec/containers/[name=app]")
	}
	if name := touchesReserved(segments); name != "" {
		return field.Forbidden(at, name+" cannot be patched")
	}
	if n := len(o.below) - 1; o.value != nil && fieldpath.EndsInKey(path) && fieldpath.Index([]any{o.value}, o.below[n]) < 0 {
		return field.Invalid(at, path, "the value must be an item that has the key and value of "+o.below[n])
	}
	return nil
}

func (r *run) operate(ctx context.Context, o operation, budget *expression.Budget) error {
	if o.selector == nil {
		return r.operateBelow(o, touch{})
	}
	at, err := r.resolve(o, nil, o.list)
	if err != nil {
		return err
	}
	list, ok := fieldpath.Descend(r.obj, at).([]any)
	if !ok {
		return fmt.Errorf("the target has no list at %s", fieldpath.Join(o.list...))
	}
	found, err := o.selector.matches(ctx, list, len(fieldpath.Encode(o.value)), budget)
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		return fmt.Errorf("the selector matches no item of %s", fieldpath.Join(o.list...))
	case len(found) > 1 && !o.all:
		return fmt.Errorf("the selector matches %d items of %s; narrow it, or set matchPolicy to All", len(found), fieldpath.Join(o.list...))
	}
	for _, i := range found {
		if o.op != v1alpha1.OpReplace && !is[map[string]any](list[i]) {
			return fmt.Errorf("item %d of %s is not an object, so it has no members to %s", i, fieldpath.Join(o.list...), o.op)
		}
		if err := r.operateBelow(o, touch{segments: extend(at, strconv.Itoa(i)), key: o.selector.key}); err != nil {
			return err
		}
	}
	return nil
}

// resolve follows segments from a position, and puts the index of each named item in its place.
func (r *run) resolve(o operation, at, segments []string) ([]string, error) {
	for _, segment := range segments {
		parent := fieldpath.Descend(r.obj, at)
		switch _, _, keyed := fieldpath.ItemKey(segment); {
		case keyed && !is[map[string]any](parent):
			i, err := r.only(at, segment, fieldpath.Matches(asList(parent), segment))
			if err != nil {
				return nil, err
			} else if i < 0 {
				return nil, r.noItem(at, segment)
			}
			segment = strconv.Itoa(i)
		case is[[]any](parent) && (o.selector == nil || !fieldpath.IsIndex(segment)):
			return nil, fmt.Errorf("%s is a list, whose items may move; name one as in [name=app], or with @ and a selector", r.spell(at))
		}
		at = extend(at, segment)
	}
	return at, nil
}

// operateBelow does an operation from the root, or from one selected item.
func (r *run) operateBelow(o operation, from touch) error {
	n := max(len(o.below)-1, 0)
	at, err := r.resolve(o, from.segments, o.below[:n])
	if err != nil {
		return err
	}
	parent := fieldpath.Descend(r.obj, at)
	if last := o.below[n:]; len(last) > 0 && !is[map[string]any](parent) {
		if last[0] == end && o.op == v1alpha1.OpAdd {
			return r.appendOnce(at, o.value)
		} else if _, _, keyed := fieldpath.ItemKey(last[0]); keyed {
			return r.operateOnItem(o, at, last[0])
		} else if is[[]any](parent) && o.op != v1alpha1.OpReplace {
			return fmt.Errorf("%s is a list; name an item as in [name=app], or append one with %s", r.spell(at), end)
		}
	}
	if from.segments, err = r.resolve(o, at, o.below[n:]); err != nil {
		return err
	}
	if value := fieldpath.Descend(r.obj, from.segments); o.op == v1alpha1.OpReplace && (value == nil || is[removed](value)) {
		return fmt.Errorf("there is no %s to replace; add sets a member that may be absent", r.spell(from.segments))
	}
	return r.set(from, o.value)
}

func (r *run) operateOnItem(o operation, at []string, name string) error {
	list, err := r.list(at)
	if err != nil {
		return err
	}
	key, _, _ := fieldpath.ItemKey(name)
	switch i, err := r.only(at, name, fieldpath.Matches(list, name)); {
	case err != nil:
		return err
	case o.op == v1alpha1.OpRemove:
		return r.remove(at, i, name)
	case i >= 0:
		return r.set(itemAt(at, i, key), o.value)
	case o.op == v1alpha1.OpReplace:
		return r.noItem(at, name)
	}
	return r.add(at, o.value, key)
}

// appendOnce adds a value unless the list has it: as it is given, or as the patch's earlier write left it.
func (r *run) appendOnce(at []string, value any) error {
	list, err := r.list(at)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(list, func(item any) bool { return equal(item, value) })
	for _, f := range r.holder.Fields {
		position, written := r.locate(f), fieldpath.Decode(f.After)
		switch own := fieldpath.Split(position); {
		case i >= 0 || f.SideEffect:
		case position == fieldpath.Join(at...):
			old := asList(fieldpath.Decode(f.Before))
			i = slices.IndexFunc(list, func(item any) bool {
				same := func(other any) bool { return equal(other, item) }
				return expresses(item, value) && slices.ContainsFunc(asList(written), same) && !slices.ContainsFunc(old, same)
			})
		case fieldpath.Parent(position) == fieldpath.Join(at...) && expresses(written, value):
			if i = fieldpath.Index(list, own[len(at)]); i >= 0 && !equal(list[i], written) {
				return r.set(itemAt(at, i, ""), value)
			}
		}
	}
	if i >= 0 {
		r.touched = append(r.touched, itemAt(at, i, ""))
		return nil
	}
	return r.add(at, value, "")
}

// only returns the one index that was found for a name, or -1 for none.
func (r *run) only(at []string, name string, found []int) (int, error) {
	if len(found) > 1 {
		return -1, fmt.Errorf("%s has %d items %s, so it is unclear which is meant; give all its keys in strategicMerge, use a selector in jsonPatch, or give the whole list", r.spell(at), len(found), name)
	}
	return only(found), nil
}

// noItem lists the names that there are, as the missing one is often a typo.
func (r *run) noItem(at []string, name string) error {
	const shown = 10
	key, _, _ := fieldpath.ItemKey(name)
	var others []string
	for _, item := range asList(fieldpath.Descend(r.obj, at)) {
		if other := fieldpath.KeyOf(item, []string{key}); other != "" && len(others) < shown {
			others = append(others, other)
		}
	}
	if others == nil {
		return fmt.Errorf("%s has no item %s", r.spell(at), name)
	}
	return fmt.Errorf("%s has no item %s, but has %s", r.spell(at), name, strings.Join(others, ", "))
}
