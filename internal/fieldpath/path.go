package fieldpath

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Selected is the path segment that stands for the list items that a selector picks.
const Selected = "@"

var (
	escaper   = strings.NewReplacer("~", "~0", "/", "~1")
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// Split returns the unescaped segments of a path.
func Split(path string) []string {
	if path == "" {
		return nil
	}
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range segments {
		segments[i] = unescaper.Replace(segment)
	}
	return segments
}

// Join makes a path from unescaped segments.
func Join(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + escaper.Replace(segment))
	}
	return path.String()
}

// Within reports whether path is parent or lies below it.
func Within(path, parent string) bool {
	return path == parent || strings.HasPrefix(path, parent+"/")
}

// Lookup returns the value at a path as compact JSON with sorted keys, or "" if it is absent or null.
func Lookup(obj map[string]any, path string) string {
	return Encode(Descend(obj, Split(path)))
}

// Set stores a JSON value at a path, and makes missing parent objects. An empty value removes the field.
// An item that its list lacks is put at the end.
func Set(obj map[string]any, path, value string) error {
	segments := Split(path)
	if len(segments) == 0 || obj == nil {
		return fmt.Errorf("cannot set %q: it names no field of an object", path)
	}
	var decoded any
	if value != "" {
		if err := kjson.Unmarshal([]byte(value), &decoded); err != nil {
			return fmt.Errorf("cannot set %s: the value is not JSON: %w", path, err)
		}
	}
	if decoded != nil && Vacant(obj, path) && Index([]any{decoded}, segments[len(segments)-1]) == 0 {
		return Insert(obj, path, decoded, nil)
	}
	if _, err := Put(obj, segments, decoded); err != nil {
		return fmt.Errorf("cannot set %s: %w", path, err)
	}
	return nil
}

// Put returns node with the value stored below it. A nil value removes.
func Put(node any, segments []string, value any) (any, error) {
	if len(segments) == 0 {
		return value, nil
	}
	if value == nil && Child(node, segments[0]) == nil {
		return node, nil
	}
	head, rest := segments[0], segments[1:]
	if node == nil && !namesItem(head) {
		node = map[string]any{}
	}
	stored, err := Put(Child(node, head), rest, value)
	if err != nil {
		return nil, err
	}
	switch node := node.(type) {
	case map[string]any:
		if node[head] = stored; stored == nil {
			delete(node, head)
		}
		return node, nil
	case []any:
		i := Index(node, head)
		if i < 0 {
			return nil, fmt.Errorf("the list has no item %s", head)
		}
		if stored == nil {
			return slices.Delete(node, i, i+1), nil
		}
		node[i] = stored
		return node, nil
	}
	return nil, fmt.Errorf("there is no object or list to hold %s", head)
}

// Child returns the member or the item that a segment names, or nil.
func Child(node any, segment string) any {
	switch node := node.(type) {
	case map[string]any:
		return node[segment]
	case []any:
		if i := Index(node, segment); i >= 0 {
			return node[i]
		}
	}
	return nil
}

// Descend returns the value at the end of the segments, or nil.
func Descend(node any, segments []string) any {
	for _, segment := range segments {
		node = Child(node, segment)
	}
	return node
}

// Encode returns a value as compact JSON with sorted keys, or "" for nil.
func Encode(value any) string {
	if value == nil {
		return ""
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Decoded JSON always encodes.
	return strings.TrimSuffix(out.String(), "\n")
}

// Decode reads a value that Encode wrote. Integers stay exact.
func Decode(value string) any {
	var decoded any
	if kjson.Unmarshal([]byte(value), &decoded) != nil {
		return nil
	}
	return decoded
}

// Clone copies the objects and lists of a JSON value. Unlike runtime.DeepCopyJSON it takes any kind of number.
func Clone[T any](value T) T {
	switch node := any(value).(type) {
	case map[string]any:
		copied := make(map[string]any, len(node))
		for key, member := range node {
			copied[key] = Clone(member)
		}
		return any(copied).(T)
	case []any:
		copied := make([]any, len(node))
		for i, item := range node {
			copied[i] = Clone(item)
		}
		return any(copied).(T)
	}
	return value
}
