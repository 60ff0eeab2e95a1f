package yamledit

import (
	"maps"
	"slices"
	"strconv"
)

type verb int

const (
	replace verb = iota
	insert
	remove
)

// step is a change that one splice makes. Its path names list items by index.
type step struct {
	verb  verb
	path  []string
	value any
}

// steps returns the splices that turn one value into another, leaving alone what both have.
// Insertions come first, so that no map or list is empty in between.
func steps(path []string, from, to any) []step {
	if Equal(from, to) {
		return nil
	}
	switch from := from.(type) {
	case map[string]any:
		if to, ok := to.(map[string]any); ok && len(from) > 0 && len(to) > 0 {
			return mapSteps(path, from, to)
		}
	case []any:
		if to, ok := to.([]any); ok && len(from) > 0 && len(to) > 0 {
			return listSteps(path, from, to)
		}
	}
	return []step{{replace, path, to}}
}

func child(path []string, segment string) []string { return append(slices.Clip(path), segment) }

func mapSteps(path []string, from, to map[string]any) (out []step) {
	for _, key := range orderedKeys(to) {
		if old, ok := from[key]; ok {
			out = append(out, steps(child(path, key), old, to[key])...)
		} else {
			out = append(out, step{insert, child(path, key), to[key]})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, ok := to[key]; !ok {
			out = append(out, step{verb: remove, path: child(path, key)})
		}
	}
	return out
}

// listSteps aligns two lists so that as much as possible is kept, and edits items that are alike in place.
func listSteps(path []string, from, to []any) (out []step) {
	at := 0
	for len(from) > 0 && len(to) > 0 && Equal(from[0], to[0]) {
		from, to, at = from[1:], to[1:], at+1
	}
	kept := make([][]int, len(from)+1)
	for i := len(from); i >= 0; i-- {
		kept[i] = make([]int, len(to)+1)
		for j := len(to) - 1; j >= 0 && i < len(from); j-- {
			kept[i][j] = max(kept[i+1][j], kept[i][j+1], kept[i+1][j+1]+likeness(from[i], to[j]))
		}
	}
	for i, j := 0, 0; i < len(from) || j < len(to); {
		here := child(path, strconv.Itoa(at))
		switch {
		case i < len(from) && j < len(to) && likeness(from[i], to[j]) > 0 && kept[i][j] == kept[i+1][j+1]+likeness(from[i], to[j]):
			out = append(out, steps(here, from[i], to[j])...)
			i, j, at = i+1, j+1, at+1
		case j < len(to) && kept[i][j] == kept[i][j+1]:
			out = append(out, step{insert, here, to[j]})
			j, at = j+1, at+1
		default:
			out = append(out, step{verb: remove, path: here})
			i++
		}
	}
	return out
}

// likeness is the worth of keeping an item for another. Items with different names are different items.
func likeness(a, b any) int {
	nameA, _ := Get(a, "name")
	nameB, _ := Get(b, "name")
	switch {
	case Equal(a, b):
		return 3
	case Equal(nameA, nameB):
		return 1
	}
	return 0
}

// on makes the step in a decoded document.
func (s step) on(document any) (any, error) {
	if s.verb == insert {
		parent := s.path[:len(s.path)-1]
		value, _ := Get(document, parent...)
		if list, ok := value.([]any); ok {
			return Change{Path: parent, Value: slices.Insert(slices.Clone(list), s.index(), s.value)}.On(document)
		}
	}
	return Change{Path: s.path, Value: s.value, Remove: s.verb == remove}.On(document)
}

func (s step) last() string { return s.path[len(s.path)-1] }

func (s step) index() int {
	i, _ := strconv.Atoi(s.last())
	return i
}
