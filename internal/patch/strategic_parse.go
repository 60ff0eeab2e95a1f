package patch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// The directives of a strategic merge patch that have a meaning here.
const (
	patchDirective  = "$patch"
	retainDirective = "$retainKeys"
)

// maxItems bounds the list items that one strategicMerge names, as each is looked for in its list.
const maxItems = 1000

// mapping is an object of a strategic merge patch.
type mapping struct {
	members []member
	// replace drops what the object holds now. retain, if given, names the only members that may stay.
	replace bool
	retain  []string
}

// member has a mapping, the items of a list with keys, or else a value to store. A nil value removes.
type member struct {
	name    string
	mapping *mapping
	items   []item
	value   any
	// set marks a list of values that are added to those that are there.
	set bool
	// builtIn is set for a list of one of Kubernetes' own types.
	builtIn bool
}

// item is one of a list with keys. Its mapping has the keys as members only where they could be all that it sets.
type item struct {
	mapping
	// id has the keys that the patch gives. key is the first of them, and name the segment that it makes.
	id        map[string]any
	key, name string
	remove    bool
}

type strategicParser struct {
	target v1alpha1.TargetRef
	lookup Lookup
	items  int
	errs   field.ErrorList
}

func parseStrategic(spec *v1alpha1.PatchSpec, at *field.Path, lookup Lookup) (*mapping, field.ErrorList) {
	var body map[string]any
	if err := kjson.Unmarshal(spec.StrategicMerge.Raw, &body); err != nil {
		return nil, field.ErrorList{field.Invalid(at, field.OmitValueType{}, "must be an object, as for kubectl patch")}
	}
	if len(body) == 0 {
		return nil, field.ErrorList{field.Required(at, "must not be empty")}
	}
	p := &strategicParser{target: spec.TargetRef, lookup: lookup}
	parsed := p.mapping(body, nil, at)
	if p.errs != nil {
		return nil, p.errs
	}
	for _, s := range parsed.settings(nil) {
		if name := touchesReserved(s.segments); name != "" {
			return nil, field.ErrorList{field.Forbidden(at, name+" cannot be patched; targetRef names the object")}
		}
	}
	return parsed, nil
}

func (p *strategicParser) refuse(at *field.Path, format string, args ...any) {
	const shown = 10
	if len(p.errs) < shown {
		p.errs = append(p.errs, field.Forbidden(at, fmt.Sprintf(format, args...)))
	}
}

func isDirective(name string) bool {
	return name == patchDirective || name == retainDirective || strings.HasPrefix(name, "$setElementOrder/") || strings.HasPrefix(name, "$deleteFromPrimitiveList/")
}

func (p *strategicParser) mapping(body map[string]any, path []string, at *field.Path) *mapping {
	m := &mapping{}
	for _, name := range slices.Sorted(maps.Keys(body)) {
		switch value, at := body[name], at.Child(name); {
		case name == patchDirective && value == "replace":
			m.replace = true
		case name == patchDirective:
			p.refuse(at, "$patch takes replace, or delete in an item of a list with keys; null deletes a field")
		case name == retainDirective:
			m.retain = p.retained(body, at)
		case isDirective(name):
			directive, _, _ := strings.Cut(name, "/")
			p.refuse(at, "%s is not supported; give the whole list, with {$patch: replace} as one of its items", directive)
		case is[map[string]any](value):
			m.members = append(m.members, member{name: name, mapping: p.mapping(value.(map[string]any), extend(path, name), at)})
		case is[[]any](value):
			m.members = append(m.members, p.list(name, asList(value), extend(path, name), at))
		default:
			m.members = append(m.members, member{name: name, value: value})
		}
	}
	return m
}

func (p *strategicParser) retained(body map[string]any, at *field.Path) (names []string) {
	for _, name := range asList(body[retainDirective]) {
		if text, ok := name.(string); ok {
			names = append(names, text)
		}
	}
	for name, value := range body {
		if names == nil || value != nil && !isDirective(name) && !slices.Contains(names, name) {
			p.refuse(at, "it must list the members that stay, among them all that the patch sets here")
			break
		}
	}
	return names
}

func (p *strategicParser) list(name string, entries []any, path []string, at *field.Path) member {
	m := member{name: name}
	rest := slices.DeleteFunc(slices.Clone(entries), func(entry any) bool { return equal(entry, map[string]any{patchDirective: "replace"}) })
	keys := v1alpha1.ListKeys{Type: v1alpha1.ListAtomic}
	if len(rest) == len(entries) {
		var err error
		if keys, m.builtIn = builtInKeys(p.target, path); !m.builtIn {
			if keys, err = p.lookup(path); err != nil {
				p.refuse(at, "%v", err)
				return m
			}
		}
	}
	if keys.Type != v1alpha1.ListMap {
		if m.value, m.set = rest, keys.Type == v1alpha1.ListSet; holdsDirective(rest) {
			p.refuse(at, "this list is given as a whole, so its items take no directive; leave an item out, or remove it with jsonPatch")
		}
		return m
	}
	if p.items += len(entries); p.items > maxItems {
		p.refuse(at, "a patch may name %d list items; split it", maxItems)
		return m
	} else if len(entries) == 0 {
		p.refuse(at, "an empty list merges nothing; null deletes the list")
	}
	for i, entry := range entries {
		m.items = p.addItem(m.items, entry, keys.Keys, m.builtIn, path, at.Index(i))
	}
	return m
}

func (p *strategicParser) addItem(items []item, entry any, keys []string, builtIn bool, path []string, at *field.Path) []item {
	body, _ := entry.(map[string]any)
	it := item{id: map[string]any{}, remove: body[patchDirective] == "delete"}
	for _, key := range slices.Backward(keys) {
		if name := fieldpath.KeyOf(body, []string{key}); name != "" {
			it.key, it.name = key, name
		}
		if body[key] != nil {
			it.id[key] = body[key]
		}
	}
	if it.name == "" || builtIn && it.key != keys[0] {
		p.refuse(at, "it needs %s, by which the items of this list merge", keys[0])
		return items
	}
	if !it.remove {
		it.mapping = *p.mapping(body, extend(path, AnyItem), at)
		if len(it.members) > len(it.id) && !it.replace && it.retain == nil {
			it.members = slices.DeleteFunc(it.members, func(m member) bool { return it.id[m.name] != nil })
		}
	}
	// As in kubectl, an item that is deleted and also given is replaced.
	switch i := slices.IndexFunc(items, func(other item) bool { return other.name == it.name && equal(other.id, it.id) }); {
	case i < 0:
		return append(items, it)
	case items[i].remove == it.remove:
		p.refuse(at, "%s is given twice", it.name)
	case items[i].remove:
		it.replace = true
		items[i] = it
	default:
		items[i].replace = true
	}
	return items
}

func holdsDirective(value any) bool {
	members, _ := value.(map[string]any)
	for name, member := range members {
		if isDirective(name) || holdsDirective(member) {
			return true
		}
	}
	return slices.ContainsFunc(asList(value), holdsDirective)
}

// alone returns what a mapping comes to where there is nothing to merge it with.
func (m *mapping) alone() map[string]any {
	value := map[string]any{}
	for _, member := range m.members {
		var items []any
		for _, item := range member.items {
			if !item.remove {
				items = append(items, item.alone())
			}
		}
		switch {
		case member.mapping != nil:
			// An object in which the patch only removes is not made.
			if inner := member.mapping.alone(); len(inner) > 0 || len(member.mapping.members) == 0 {
				value[member.name] = inner
			}
		case items != nil:
			value[member.name] = items
		case member.value != nil:
			value[member.name] = member.value
		}
	}
	return value
}

func (it item) alone() map[string]any {
	value := it.mapping.alone()
	maps.Copy(value, it.id)
	return value
}

func (it item) settings(at []string) []setting {
	if it.replace || it.retain != nil {
		return []setting{{segments: at, value: it.alone(), partial: !it.replace}}
	}
	return it.mapping.settings(at)
}
