package patch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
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
	return encode(descend(obj, Split(path)))
}

// Set stores a JSON value at a path, and makes missing parent objects. An empty value removes the field.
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
	if _, err := put(obj, segments, decoded); err != nil {
		return fmt.Errorf("cannot set %s: %w", path, err)
	}
	return nil
}

// put returns node with the value stored below it. A nil value removes.
func put(node any, segments []string, value any) (any, error) {
	if len(segments) == 0 {
		return value, nil
	}
	if value == nil && child(node, segments[0]) == nil {
		return node, nil
	}
	head, rest := segments[0], segments[1:]
	if _, _, keyed := ItemKey(head); node == nil && !keyed && head != Selected {
		node = map[string]any{}
	}
	stored, err := put(child(node, head), rest, value)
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

// ItemKey takes a [key=value] segment apart.
func ItemKey(segment string) (key, value string, ok bool) {
	if !strings.HasPrefix(segment, "[") || !strings.HasSuffix(segment, "]") {
		return "", "", false
	}
	return strings.Cut(segment[1:len(segment)-1], "=")
}

// Index returns the position of the one item that a segment names, or -1.
func Index(list []any, segment string) int {
	key, value, keyed := ItemKey(segment)
	if !keyed {
		i, err := strconv.Atoi(segment)
		if err != nil || i < 0 || i >= len(list) || strconv.Itoa(i) != segment {
			return -1
		}
		return i
	}
	found := -1
	for i, item := range list {
		if text, ok := keyText(item, key); ok && text == value {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

func keyText(item any, key string) (string, bool) {
	members, _ := item.(map[string]any)
	switch value := members[key].(type) {
	case string:
		return value, true
	case int64, int, float64, json.Number:
		return encode(value), true
	}
	return "", false
}

func child(node any, segment string) any {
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

func descend(node any, segments []string) any {
	for _, segment := range segments {
		node = child(node, segment)
	}
	return node
}

// itemKeys are the members that identify items in Kubernetes' own lists, best first.
var itemKeys = []string{"name", "key", "type", "mountPath", "containerPort", "port"}

// named turns a path of indexes into one that survives reordering. It uses a key only if that
// key identifies the item both before and after the change.
func named(before, after any, segments []string, hint string) string {
	names := slices.Clone(segments)
	for n, segment := range segments {
		old, _ := before.([]any)
		current, _ := after.([]any)
		if i := Index(current, segment); i >= 0 {
			for _, key := range append(slices.Clip(itemKeys), hint) {
				value, ok := keyText(current[i], key)
				if name := "[" + key + "=" + value + "]"; ok && Index(current, name) == i && Index(old, name) == i {
					names[n] = name
					break
				}
			}
		}
		before, after = child(before, segment), child(after, segment)
	}
	return Join(names...)
}

func encode(value any) string {
	if value == nil {
		return ""
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Decoded JSON always encodes.
	return strings.TrimSuffix(out.String(), "\n")
}

// decode reads a value that encode wrote. Integers stay exact.
func decode(value string) any {
	var decoded any
	if kjson.Unmarshal([]byte(value), &decoded) != nil {
		return nil
	}
	return decoded
}

func extend(segments []string, more ...string) []string {
	return slices.Concat(segments, more)
}
