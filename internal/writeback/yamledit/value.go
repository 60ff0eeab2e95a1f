package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// End stands for a new last item of a list, as the last segment of a path.
const End = "-"

// Change sets or removes one value of a document.
type Change struct {
	// Path leads to the value. Inside a list, a segment is an index, [key=value] or End.
	Path []string
	// Value is the new value, in the types that JSON decodes to. Missing parents are created.
	Value any
	// Remove deletes the value instead.
	Remove bool
	// Comment is written above whatever the change adds, and goes when that entry is removed.
	Comment string
	// Shared says what Apply does if an anchor shares the value.
	Shared Sharing
}

// Selector splits a segment of the form [key=value].
func Selector(segment string) (key, value string, ok bool) {
	if !strings.HasPrefix(segment, "[") || !strings.HasSuffix(segment, "]") {
		return "", "", false
	}
	return strings.Cut(segment[1:len(segment)-1], "=")
}

// Index returns the position of the item that a segment names, or -1 unless there is exactly one.
func Index(list []any, segment string) int {
	key, want, keyed := Selector(segment)
	if !keyed {
		if i, err := strconv.Atoi(segment); err == nil && i >= 0 && i < len(list) {
			return i
		}
		return -1
	}
	if found := matches(list, key, want); len(found) == 1 {
		return found[0]
	}
	return -1
}

func matches(list []any, key, want string) (found []int) {
	for i, item := range list {
		if value, ok := Get(item, key); ok && fmt.Sprint(value) == want {
			found = append(found, i)
		}
	}
	return found
}

// Get returns the value at a path.
func Get(value any, path ...string) (any, bool) {
	for _, segment := range path {
		switch parent := value.(type) {
		case map[string]any:
			child, ok := parent[segment]
			if !ok {
				return nil, false
			}
			value = child
		case []any:
			i := Index(parent, segment)
			if i < 0 {
				return nil, false
			}
			value = parent[i]
		default:
			return nil, false
		}
	}
	return value, true
}

// Equal reports whether two values are the same in JSON.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case string, bool, nil:
		return a == b
	}
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}

// On returns a value with the change made. It shares the untouched parts with its argument.
func (c Change) On(value any) (any, error) {
	if _, present := Get(value, c.Path...); c.Remove && !present {
		return value, nil
	}
	if c.Remove && len(c.Path) == 0 {
		return nil, errors.New("a whole document cannot be removed")
	}
	return c.below(value, c.Path)
}

func (c Change) below(value any, path []string) (any, error) {
	if len(path) == 0 {
		return c.Value, nil
	}
	if value == nil {
		if _, _, keyed := Selector(path[0]); keyed || path[0] == End {
			return c.inList(nil, path)
		}
		value = map[string]any{}
	}
	switch parent := value.(type) {
	case []any:
		return c.inList(parent, path)
	case map[string]any:
		out := make(map[string]any, len(parent)+1)
		maps.Copy(out, parent)
		if c.Remove && len(path) == 1 {
			delete(out, path[0])
			return out, nil
		}
		child, err := c.below(parent[path[0]], path[1:])
		out[path[0]] = child
		return out, err
	}
	return nil, fmt.Errorf("the parent of %q is neither a map nor a list", path[0])
}

func (c Change) inList(list []any, path []string) (any, error) {
	out := slices.Clone(list)
	i := Index(list, path[0])
	key, want, keyed := Selector(path[0])
	switch {
	case i >= 0 && c.Remove && len(path) == 1:
		return slices.Delete(out, i, i+1), nil
	case i >= 0:
	case path[0] == End:
		i, out = len(out), append(out, nil)
	case keyed && len(matches(list, key, want)) == 0:
		i, out = len(out), append(out, map[string]any{key: want})
	default:
		return nil, fmt.Errorf("the list has no single item %s", path[0])
	}
	child, err := c.below(out[i], path[1:])
	out[i] = child
	return out, err
}
