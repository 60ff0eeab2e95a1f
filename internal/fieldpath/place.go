package fieldpath

import (
	"fmt"
	"slices"
)

// maxFollowing is how many of an item's neighbours are kept to find its place again.
const maxFollowing = 5

// Parent returns the path of what holds a field.
func Parent(path string) string {
	segments := Split(path)
	return Join(segments[:max(len(segments)-1, 0)]...)
}

// EndsInKey reports whether a path's last segment is [key=value].
func EndsInKey(path string) bool {
	segments := Split(path)
	if len(segments) == 0 {
		return false
	}
	_, _, keyed := ItemKey(segments[len(segments)-1])
	return keyed
}

// Vacant reports whether a path names a list item that could be added: no item has that name, and all the items on the way to the
// list are there. The list itself need not be.
func Vacant(obj map[string]any, path string) bool {
	segments := Split(path)
	last := len(segments) - 1
	if last < 1 || !namesItem(segments[last]) {
		return false
	}
	if _, found := Locate(obj, Parent(path)); !found {
		return false
	}
	holder := Descend(obj, segments[:last])
	list, isList := holder.([]any)
	return holder == nil || isList && len(Matches(list, segments[last])) == 0
}

// Following names the items that come after the one at a path, nearest first, by the path's own key where they have it.
func Following(obj map[string]any, path string) (names []string) {
	segments := Split(path)
	last := len(segments) - 1
	list, _ := Descend(obj, segments[:last]).([]any)
	key, _, _ := ItemKey(segments[last])
	for i := Index(list, segments[last]) + 1; i > 0 && i < len(list) && len(names) < maxFollowing; i++ {
		candidates := append([]string{byKey(list[i], key)}, append(Names(list[i]), ByText(list[i]))...)
		if n := slices.IndexFunc(candidates, func(name string) bool { return Index(list, name) == i }); n >= 0 {
			names = append(names, candidates[n])
		}
	}
	return names
}

// Place returns the index in a list for an item that comes before the first of some others that is there, or else last.
func Place(list []any, precedes []string) int {
	for _, name := range precedes {
		if i := Index(list, name); i >= 0 {
			return i
		}
	}
	return len(list)
}

// Insert adds the item that a path names at its Place, and makes the list if there is none.
func Insert(obj map[string]any, path string, item any, precedes []string) error {
	if !Vacant(obj, path) {
		return fmt.Errorf("there is no place for %s", path)
	}
	at := Split(Parent(path))
	list, _ := Descend(obj, at).([]any)
	_, err := Put(obj, at, slices.Insert(list, Place(list, precedes), item))
	return err
}
