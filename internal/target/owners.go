package target

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Owners is an object's managedFields, parsed.
type Owners struct {
	live    *unstructured.Unstructured
	entries []entry
}

type entry struct {
	metav1.ManagedFieldsEntry
	fields fieldSet
}

// fieldSet is the FieldsV1 format: f:name for a member, k:{...} or v:... for an item, and . for the node itself.
type fieldSet map[string]fieldSet

// OwnersOf reads who manages the fields of an object.
func OwnersOf(live *unstructured.Unstructured) Owners {
	owners := Owners{live: live}
	for _, managed := range live.GetManagedFields() {
		e := entry{ManagedFieldsEntry: managed}
		if raw, err := json.Marshal(managed.FieldsV1); err != nil || json.Unmarshal(raw, &e.fields) != nil {
			e.fields = nil
		}
		owners.entries = append(owners.entries, e)
	}
	return owners
}

// Managers returns the field managers that own the value at a path, or a part of it.
func (o Owners) Managers(path string) []string {
	var names []string
	for _, e := range o.owning(path) {
		names = append(names, e.Manager)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// LastWriter returns the other manager that wrote the object last. It is the best guess at who
// removed a field, since nobody owns what is absent.
func (o Owners) LastWriter() string {
	var last entry
	for _, e := range o.entries {
		if e.Manager != v1alpha1.FieldManager && e.Subresource != "status" && (last.Time == nil || !e.Time.Before(last.Time)) {
			last = e
		}
	}
	return last.Manager
}

func (o Owners) owning(path string) []entry {
	if fieldpath.Lookup(o.live.Object, path) == "" {
		return nil
	}
	// A parent without children in a set is either atomic or was empty when it was written. It counts only if nobody owns the field itself.
	var exact, parents []entry
	segments := fieldpath.Split(path)
	for _, e := range o.entries {
		switch keys, end := e.fields.follow(o.live.Object, segments); {
		case len(keys) == len(segments):
			exact = append(exact, e)
		case len(keys) > 0 && len(end) == 0:
			parents = append(parents, e)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return parents
}

// follow walks a path as far as the set has it, and returns the keys passed and the set reached.
func (s fieldSet) follow(node any, segments []string) (keys []string, end fieldSet) {
	for _, segment := range segments {
		key := "f:" + segment
		if list, isList := node.([]any); isList {
			i := fieldpath.Index(list, segment)
			if i < 0 {
				break
			}
			node, key = list[i], s.itemKey(list[i])
		} else {
			members, _ := node.(map[string]any)
			node = members[segment]
		}
		next, ok := s[key]
		if !ok {
			break
		}
		keys, s = append(keys, key), next
	}
	return keys, s
}

func (s fieldSet) itemKey(item any) string {
	members, _ := item.(map[string]any)
	for key := range s {
		var id any
		if len(key) < 2 || kjson.Unmarshal([]byte(key[2:]), &id) != nil {
			continue
		}
		fields, isKeyed := id.(map[string]any)
		matches := isKeyed || (strings.HasPrefix(key, "v:") && id == item)
		for name := range fields {
			matches = matches && fieldpath.Lookup(fields, fieldpath.Join(name)) == fieldpath.Lookup(members, fieldpath.Join(name))
		}
		if matches {
			return key
		}
	}
	return ""
}

// drop removes the subtree at keys, and the parents that then hold nothing.
func (s fieldSet) drop(keys []string) {
	if len(keys) > 1 {
		next := s[keys[0]]
		next.drop(keys[1:])
		if _, self := next["."]; len(next) > 1 || (len(next) == 1 && !self) {
			return
		}
	}
	delete(s, keys[0])
}

// Release returns the object without Countersign's ownership of the paths, or nil if it owns none of them.
func Release(live *unstructured.Unstructured, paths []string) (*unstructured.Unstructured, error) {
	var kept []metav1.ManagedFieldsEntry
	changed := false
	for _, e := range OwnersOf(live).entries {
		if e.Manager != v1alpha1.FieldManager {
			kept = append(kept, e.ManagedFieldsEntry)
			continue
		}
		for _, path := range paths {
			segments := fieldpath.Split(path)
			if keys, end := e.fields.follow(live.Object, segments); len(keys) > 0 && (len(keys) == len(segments) || len(end) == 0) {
				e.fields.drop(keys)
				changed = true
			}
		}
		if len(e.fields) > 0 {
			raw, err := json.Marshal(e.fields)
			if err != nil {
				return nil, err
			}
			e.FieldsV1 = &metav1.FieldsV1{}
			if err := e.FieldsV1.UnmarshalJSON(raw); err != nil {
				return nil, err
			}
			kept = append(kept, e.ManagedFieldsEntry)
		}
	}
	if !changed {
		return nil, nil
	}
	if len(kept) == 0 {
		// The API server takes an empty list to mean "unchanged", and one empty entry to mean "none".
		kept = []metav1.ManagedFieldsEntry{{}}
	}
	released := live.DeepCopy()
	released.SetManagedFields(kept)
	return released, nil
}
