package trace

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// maxOrigins bounds the keys that one map, which may be merged from several, is taken to come from.
const maxOrigins = 4

// origins knows maps by their identity, which they keep through variables, ranges and named templates.
type origins struct {
	maps map[uintptr]origin
	// items are the keys of the maps that a range has gone over.
	items map[string]bool
}

// origin holds on to its map, so that no other gets the same address.
type origin struct {
	members map[string]any
	keys    [][]string
}

func newOrigins() origins {
	return origins{maps: map[uintptr]origin{}, items: map[string]bool{}}
}

// asMap also takes Helm's own type for values.
func asMap(value any) map[string]any {
	if plain, ok := value.(map[string]any); ok || value == nil {
		return plain
	}
	if v, plain := reflect.ValueOf(value), reflect.TypeFor[map[string]any](); v.CanConvert(plain) {
		return asMap(v.Convert(plain).Interface())
	}
	return nil
}

func (o origins) of(value any) [][]string {
	return o.maps[reflect.ValueOf(asMap(value)).Pointer()].keys
}

func id(key []string) string { return strings.Join(key, "\x00") }

func extend(keys [][]string, name string) (longer [][]string) {
	for _, key := range keys {
		longer = append(longer, append(slices.Clip(key), name))
	}
	return longer
}

func distinct(keys [][]string) (kept [][]string) {
	for _, key := range keys {
		if len(kept) < maxOrigins && !slices.ContainsFunc(kept, func(other []string) bool { return slices.Equal(key, other) }) {
			kept = append(kept, key)
		}
	}
	return kept
}

// adopt notes that a value, and so each map in it, comes from some keys.
func (o origins) adopt(value any, keys [][]string) {
	seen := map[uintptr]bool{} // A template can put a map into itself.
	var walk func(value any, keys [][]string)
	walk = func(value any, keys [][]string) {
		list, _ := value.([]any)
		for i, item := range list {
			walk(item, extend(keys, strconv.Itoa(i)))
		}
		members := asMap(value)
		identity := reflect.ValueOf(members).Pointer()
		if members == nil || seen[identity] {
			return
		}
		seen[identity], o.maps[identity] = true, origin{members, distinct(slices.Concat(keys, o.of(members)))}
		for name, member := range members {
			if _, isList := member.([]any); isList || asMap(member) != nil {
				walk(member, extend(keys, name))
			}
		}
	}
	if len(keys) > 0 {
		walk(value, keys)
	}
}

func (o origins) markItems(collection any) {
	items, _ := collection.([]any)
	for _, member := range asMap(collection) {
		items = append(slices.Clip(items), member)
	}
	for _, item := range items {
		for _, key := range o.of(item) {
			o.items[id(key)] = true
		}
	}
}

// sourcesOf returns the keys, among those read, that a map was most likely copied or merged from.
func sourcesOf(made map[string]any, reads []reading, by *piece) (keys [][]string) {
	shared := map[string]int{}
	for _, read := range reads {
		source := asMap(read.value)
		if _, known := shared[id(read.key)]; known || source == nil && read.value != nil || len(source) == 0 && read.by != by {
			continue
		}
		common, equal := 0, 0
		for name, member := range source {
			if copied, present := made[name]; present {
				if common++; reflect.DeepEqual(member, copied) {
					equal++
				}
			}
		}
		if common == len(source) || common == len(made) && common > 0 {
			keys, shared[id(read.key)] = append(keys, read.key), equal
		}
	}
	slices.SortStableFunc(keys, func(a, b []string) int { return cmp.Compare(shared[id(b)], shared[id(a)]) })
	return distinct(keys)
}
