package fieldpath

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A segment names a list item in one of these ways:
//
//	2                  by its index
//	[name=app]         by one member
//	[{"key":"spot"}]   by a part of its content
//	[#1f…,9c…]         by the digests of the contents that it has had
//	[#1f…,9c… 1 of 2]  the same, for one of several equal items

// Nowhere is a segment that names no item of any list.
const Nowhere = "[#]"

func namesItem(segment string) bool {
	_, _, keyed := ItemKey(segment)
	return keyed || segment == Selected || byContent(segment)
}

func byContent(segment string) bool {
	return strings.HasSuffix(segment, "]") && (strings.HasPrefix(segment, "[{") || strings.HasPrefix(segment, "[#"))
}

// IsIndex reports whether a segment could be an index.
func IsIndex(segment string) bool { return segment != "" && strings.Trim(segment, "0123456789") == "" }

// ItemKey takes a [key=value] segment apart.
func ItemKey(segment string) (key, value string, ok bool) {
	if !strings.HasPrefix(segment, "[") || !strings.HasSuffix(segment, "]") || byContent(segment) {
		return "", "", false
	}
	return strings.Cut(segment[1:len(segment)-1], "=")
}

// Index returns the position of the one item that a segment names, or -1.
func Index(list []any, segment string) int {
	if found := Matches(list, segment); len(found) == 1 {
		return found[0]
	}
	return -1
}

// Matches returns the positions of all the items that go by a name.
func Matches(list []any, segment string) []int {
	switch key, value, keyed := ItemKey(segment); {
	case keyed:
		return Where(list, func(item any) bool {
			text, ok := keyText(item, key)
			return ok && text == value
		})
	case !byContent(segment):
		if i, err := strconv.Atoi(segment); err == nil && i >= 0 && i < len(list) && strconv.Itoa(i) == segment {
			return []int{i}
		}
		return nil
	case segment[1] == '#':
		return byDigest(list, segment[2:len(segment)-1])
	}
	part := Decode(segment[1 : len(segment)-1])
	return Where(list, func(item any) bool { return part != nil && Contains(item, part) })
}

func byDigest(list []any, name string) []int {
	digests, rank, _ := strings.Cut(name, " ")
	known := strings.Split(digests, ",")
	var found []int
	for i := range list {
		if slices.Contains(known, digest(list, i)) {
			found = append(found, i)
		}
	}
	var nth, of int
	if _, err := fmt.Sscanf(rank, "%d of %d", &nth, &of); err == nil && len(found) > 1 {
		if len(found) != of || nth < 1 || nth > of {
			return nil
		}
		return found[nth-1 : nth]
	}
	return found
}

func digest(list []any, i int) string {
	sum := sha256.Sum256([]byte(FlagOf(list, i) + Encode(list[i])))
	return hex.EncodeToString(sum[:8])
}

// Where returns the positions of the items that pass a test.
func Where(list []any, test func(item any) bool) (found []int) {
	for i, item := range list {
		if test(item) {
			found = append(found, i)
		}
	}
	return found
}

// Contains reports whether a value has all of a part: each of its members, and for each of its items one that contains it.
func Contains(value, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		members, isObject := value.(map[string]any)
		for key, member := range part {
			if !Contains(members[key], member) {
				return false
			}
		}
		return isObject
	case []any:
		items, isList := value.([]any)
		return isList && !slices.ContainsFunc(part, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return Contains(item, wanted) })
		})
	}
	return Encode(value) == Encode(part)
}

func keyText(item any, key string) (string, bool) {
	members, _ := item.(map[string]any)
	switch value := members[key].(type) {
	case string:
		return value, true
	case int64, int, float64, json.Number:
		return Encode(value), true
	}
	return "", false
}

// Locate returns a path with each item's index in place of its name, which makes two paths in one object comparable.
// An item that the object lacks, or cannot tell from another, keeps its name, and the path is then not found.
// A member may be absent.
func Locate(obj map[string]any, path string) (position string, found bool) {
	segments, found := Split(path), true
	var node any = obj
	for n, segment := range segments {
		switch parent := node.(type) {
		case []any:
			i := Index(parent, segment)
			if node = nil; i >= 0 {
				segments[n], node = strconv.Itoa(i), parent[i]
			}
			found = found && i >= 0
		case map[string]any:
			node = parent[segment]
		default:
			node, found = nil, found && !namesItem(segment)
		}
	}
	return Join(segments...), found
}

// Position is Locate for a caller that only compares.
func Position(obj map[string]any, path string) string {
	position, _ := Locate(obj, path)
	return position
}

// Overlap reports whether one path is the other, or lies below it.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }

// Alike reports whether two paths differ at most in the items that they name.
func Alike(a, b string) bool {
	item := func(segment string) bool { return namesItem(segment) || IsIndex(segment) }
	return slices.EqualFunc(Split(a), Split(b), func(x, y string) bool { return x == y || item(x) && item(y) })
}

// Chain joins two paths that name one item by the contents that it has had, if one content is common to both.
func Chain(a, b string) (joined string, ok bool) {
	digests := func(segment string) []string {
		if !strings.HasPrefix(segment, "[#") || strings.Contains(segment, " ") {
			return nil
		}
		return strings.Split(strings.Trim(segment, "[#]"), ",")
	}
	ours, theirs := Split(a), Split(b)
	if len(ours) != len(theirs) {
		return "", false
	}
	for n := range ours {
		if ours[n] == theirs[n] {
			continue
		}
		x, y := digests(ours[n]), digests(theirs[n])
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(x, y))))
		if len(all) == len(x)+len(y) {
			return "", false
		}
		ours[n] = "[#" + strings.Join(all, ",") + "]"
	}
	return Join(ours...), true
}

// Missing reports whether the list that holds a path's last item is there, and has nothing by that name: not even several items.
func Missing(obj map[string]any, path string) bool {
	segments := Split(path)
	if _, found := Locate(obj, path); found {
		return false
	}
	last := len(segments) - 1
	list, isList := Descend(obj, segments[:last]).([]any)
	for i := range list {
		// The item before it is kept, as it may be its flag.
		if near := list[max(i-1, 0) : i+1]; !IsIndex(segments[last]) && (Index(near, segments[last]) == len(near)-1 || Index(list[i:i+1], segments[last]) == 0) {
			return false
		}
	}
	return isList
}
