package patch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/countersign/countersign/internal/fieldpath"
)

// The merge is Kubernetes' own but for the order of a list: there the items that a patch names move, and here none does.
// A move is a change that no field would show, and that no undo would take back.

func (r *run) mergeMapping(m *mapping, at touch) error {
	current := fieldpath.Descend(r.obj, at.segments)
	switch {
	case current != nil && !is[map[string]any](current):
		return fmt.Errorf("%s is not an object", r.spell(at.segments))
	case m.replace, len(m.members) == 0 && current == nil:
		return r.set(at, m.alone())
	case m.retain != nil:
		// Which members go depends on the target, so the object is one field.
		members, _ := current.(map[string]any)
		maps.DeleteFunc(members, func(name string, _ any) bool { return !slices.Contains(m.retain, name) })
		r.touched = append(r.touched, at)
	}
	for _, member := range m.members {
		here := touch{segments: extend(at.segments, member.name), key: at.key}
		var err error
		switch {
		case member.mapping != nil:
			err = r.mergeMapping(member.mapping, here)
		case member.items != nil:
			err = r.mergeItems(member, here.segments)
		case member.set:
			err = r.mergeSet(here, asList(member.value))
		default:
			err = r.set(here, member.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) mergeSet(at touch, values []any) error {
	list, err := r.list(at.segments)
	if err != nil {
		return err
	}
	has := map[string]bool{}
	for _, value := range list {
		has[fieldpath.Encode(value)] = true
	}
	for _, value := range values {
		if text := fieldpath.Encode(value); !has[text] {
			list, has[text] = append(list, value), true
		}
	}
	return r.set(at, list)
}

func (r *run) mergeItems(list member, at []string) error {
	for _, it := range list.items {
		if err := r.mergeItem(list, it, at); err != nil && !r.lenient {
			return err
		}
	}
	return nil
}

func (r *run) mergeItem(list member, it item, at []string) error {
	items, err := r.list(at)
	if err != nil {
		return err
	}
	i, err := r.only(at, it.name, fieldpath.Where(items, func(candidate any) bool { return it.is(candidate, list.builtIn) }))
	switch {
	case err != nil:
		return err
	case it.remove:
		return r.remove(at, i, it.name)
	case i >= 0 && it.replace:
		return r.set(itemAt(at, i, it.key), it.alone())
	case i >= 0:
		return r.mergeMapping(&it.mapping, itemAt(at, i, it.key))
	}
	if err := r.checkNew(list, it, at, items); err != nil {
		return err
	}
	return r.add(at, it.alone(), it.key)
}

// is reports whether an item of the target has the keys that the patch gives. A manifest may leave a port's protocol out.
func (it item) is(candidate any, builtIn bool) bool {
	for key, wanted := range it.id {
		value := fieldpath.Child(candidate, key)
		if value == nil && builtIn && key == "protocol" {
			value = string(corev1.ProtocolTCP)
		}
		if !equal(value, wanted) {
			return false
		}
	}
	return true
}

// checkNew refuses to add an item where something else was probably meant.
func (r *run) checkNew(list member, it item, at []string, items []any) error {
	value := it.alone()
	for _, i := range fieldpath.Matches(items, it.name) {
		named := slices.ContainsFunc(list.items, func(other item) bool { return other.is(items[i], list.builtIn) })
		// A custom resource in Git may leave a key to its default.
		unsure := list.builtIn || slices.ContainsFunc(slices.Collect(maps.Keys(it.id)), func(key string) bool { return fieldpath.Child(items[i], key) == nil })
		if unsure && !named && r.holder.Empty() {
			return fmt.Errorf("%s has an item %s that is not %s, so it is unclear whether to change that one or to add another; "+
				"list both to add one, or change it with jsonPatch", r.spell(at), it.name, fieldpath.Encode(it.id))
		}
	}
	switch {
	case !list.builtIn:
	case list.name == "containers" || list.name == "initContainers":
		// A name with only an image is how an image is changed, so a typo would start a second container.
		if value["image"] == nil || len(value) == len(it.id)+1 {
			return fmt.Errorf("%w; a new container needs its image and one more field, such as resources", r.noItem(at, it.name))
		}
	case list.name == "env":
		reference := fmt.Sprintf("$(%v)", value["name"])
		uses := func(m member) bool {
			text, _ := m.value.(string)
			return m.name == "value" && strings.Contains(text, reference)
		}
		for _, other := range list.items {
			if slices.ContainsFunc(other.members, uses) && fieldpath.Index(items, other.name) >= 0 {
				return fmt.Errorf("%s of %s uses %s, which would be added after it and so stay unexpanded; "+
					"give the whole list in order, with {$patch: replace} as one of its items", other.name, r.spell(at), it.name)
			}
		}
	}
	return nil
}
