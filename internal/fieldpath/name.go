package fieldpath

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxPart is the longest content, in bytes, that is spelt out in a segment.
const maxPart = 512

// itemKeys are the members by which people know the items of Kubernetes' own lists, best first.
var itemKeys = []string{"name", "key", "type", "mountPath", "containerPort", "port"}

// Name turns a path of indexes into the one that people see and policies match. It uses a key only if that key
// identifies the item both before and after the change, and otherwise keeps the index. hint is a further key to try.
func Name(before, after map[string]any, segments []string, hint string) string {
	return rename(segments, []map[string]any{before, after}, func(lists [][]any, i int, list []string) string {
		keyed := func(keys []string) string {
			for _, key := range keys {
				if name := byKey(lists[1][i], key); identifies(name, lists, i) {
					return name
				}
			}
			return ""
		}
		if name := keyed(append(slices.Clip(itemKeys), hint)); name != "" {
			return name
		}
		return keyed(Keys(before, list))
	})
}

// Pin turns a path of indexes into one that finds the same items however their lists are reordered, and no others.
// An item is named by the schema's keys, by its name, or by its content: as little of that as tells it from the rest,
// and none that differs between the versions of the object.
func Pin(position string, versions ...map[string]any) string {
	return rename(Split(position), versions, func(lists [][]any, i int, list []string) string {
		common := lists[0][i]
		for _, version := range lists[1:] {
			common = Shared(common, version[i])
		}
		for _, name := range []string{KeyOf(common, Keys(versions[0], list)), byKey(common, "name"), ByText(common), byPart(common)} {
			if identifies(name, lists, i) {
				return name
			}
		}
		return byDigests(lists, i)
	})
}

// rename gives each item on a path the name that a function finds for it. An item that has none keeps its index.
func rename(segments []string, versions []map[string]any, name func(lists [][]any, i int, list []string) string) string {
	names := slices.Clone(segments)
	for n, segment := range segments {
		i, err := strconv.Atoi(segment)
		if err != nil {
			continue
		}
		var lists [][]any
		for _, version := range versions {
			if list, _ := Descend(version, segments[:n]).([]any); i >= 0 && i < len(list) {
				lists = append(lists, list)
			}
		}
		if len(lists) < len(versions) {
			continue
		}
		if found := name(lists, i, segments[:n]); found != "" {
			names[n] = found
		}
	}
	return Join(names...)
}

func identifies(name string, lists [][]any, i int) bool {
	return name != "" && !slices.ContainsFunc(lists, func(list []any) bool { return Index(list, name) != i })
}

func byKey(item any, key string) string {
	if value, ok := keyText(item, key); ok {
		return "[" + key + "=" + value + "]"
	}
	return ""
}

// Names returns the [key=value] segments by which people may know an item, best first.
func Names(item any) (names []string) {
	for _, key := range itemKeys {
		if name := byKey(item, key); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Distinct reports whether people know two items by different names, however alike the rest is.
func Distinct(a, b any) bool {
	for _, key := range itemKeys {
		if x, y := byKey(a, key), byKey(b, key); x != "" && y != "" {
			return x != y
		}
	}
	return false
}

// KeyOf returns the segment that names an item by all of some keys, or "" if it lacks one.
func KeyOf(item any, keys []string) string {
	if len(keys) == 1 {
		return byKey(item, keys[0])
	}
	members, _ := item.(map[string]any)
	part := map[string]any{}
	for _, key := range keys {
		if part[key] = members[key]; part[key] == nil {
			return ""
		}
	}
	return byPart(part)
}

// ByText returns the segment that names an item by its strings, outside its own lists, or "" if it has none.
// Strings say which item it is. Numbers and switches are mostly its settings.
func ByText(item any) string { return byPart(text(item)) }

func text(value any) any {
	members, isObject := value.(map[string]any)
	if _, isText := value.(string); isText {
		return value
	} else if !isObject {
		return nil
	}
	return prune(members, func(_ string, member any) any { return text(member) })
}

// Shared returns what two values have in common, or nil.
func Shared(a, b any) any {
	if Encode(a) == Encode(b) {
		return a
	}
	if items, isList := a.([]any); isList {
		others, _ := b.([]any)
		var common []any
		for i := range min(len(items), len(others)) {
			if part := Shared(items[i], others[i]); part != nil {
				common = append(common, part)
			}
		}
		if common == nil {
			return nil
		}
		return common
	}
	members, _ := a.(map[string]any)
	others, _ := b.(map[string]any)
	return prune(members, func(key string, member any) any { return Shared(member, others[key]) })
}

// prune returns an object of what a function keeps of each member, or nil if it keeps nothing.
func prune(members map[string]any, keep func(key string, member any) any) any {
	kept := map[string]any{}
	for key, member := range members {
		if part := keep(key, member); part != nil {
			kept[key] = part
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}

func byPart(part any) string {
	if members, _ := part.(map[string]any); len(members) > 0 && len(Encode(part)) <= maxPart {
		return "[" + Encode(part) + "]"
	}
	return ""
}

// byDigests ranks an item among its equals in the last version.
func byDigests(lists [][]any, i int) string {
	var digests []string
	for _, list := range lists {
		digests = append(digests, digest(list, i))
	}
	name := strings.Join(slices.Compact(slices.Sorted(slices.Values(digests))), ",")
	if equals := byDigest(lists[len(lists)-1], name); len(equals) > 1 {
		name += fmt.Sprintf(" %d of %d", slices.Index(equals, i)+1, len(equals))
	}
	return "[#" + name + "]"
}

// Keys returns the schema's keys for the list at some segments, or none if it has none. They are read from the
// object's managedFields, where the API server names each item by the keys in its OpenAPI schema. That takes no request.
func Keys(obj map[string]any, list []string) []string {
	entries, _ := Descend(obj, []string{"metadata", "managedFields"}).([]any)
	var sets []any
	for _, entry := range entries {
		sets = append(sets, Child(entry, "fieldsV1"))
	}
	var node any = obj
	for _, segment := range list {
		var below []any
		_, inList := node.([]any)
		for _, set := range sets {
			if inList {
				below = slices.AppendSeq(below, maps.Values(keyedItems(set)))
			} else {
				below = append(below, Child(set, "f:"+segment))
			}
		}
		node, sets = Child(node, segment), below
	}
	var keys []string
	for _, set := range sets {
		for name := range keyedItems(set) {
			members, _ := Decode(name).(map[string]any)
			keys = slices.AppendSeq(keys, maps.Keys(members))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// keyedItems returns the items of a set in the FieldsV1 format, by their keys as JSON.
func keyedItems(set any) map[string]any {
	children, _ := set.(map[string]any)
	items := map[string]any{}
	for name, below := range children {
		if keys, isItem := strings.CutPrefix(name, "k:"); isItem {
			items[keys] = below
		}
	}
	return items
}
