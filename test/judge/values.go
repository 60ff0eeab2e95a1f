package judge

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	nodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

type object = map[string]any

// at follows a dotted path.
func at[T any](value any, path string) T {
	for key := range strings.SplitSeq(path, ".") {
		members, _ := value.(object)
		value = members[key]
	}
	typed, _ := value.(T)
	return typed
}

var text, list, members = at[string], at[[]any], at[object]

// texts returns the strings of a list.
func texts(value any, path string) (found []string) {
	for _, item := range list(value, path) {
		if s, ok := item.(string); ok {
			found = append(found, s)
		}
	}
	return found
}

// eachString visits every string, with the key that it or its list stands under.
func eachString(key string, value any, visit func(key, value string)) {
	switch value := value.(type) {
	case string:
		visit(key, value)
	case object:
		for key, member := range value {
			eachString(key, member, visit)
		}
	case []any:
		for _, item := range value {
			eachString(key, item, visit)
		}
	}
}

func encode(value any) []byte {
	content, _ := json.Marshal(value)
	return content
}

func hash(values ...any) string { return fmt.Sprintf("%.16x", sha256.Sum256(encode(values))) }

func clone(o object) (copied object) {
	_ = json.Unmarshal(encode(o), &copied)
	return copied
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// merged returns two maps merged in depth, and changes neither.
func merged(under, over object) object {
	both := object{}
	maps.Copy(both, under)
	for key, value := range over {
		below, isMap := both[key].(object)
		if above, ok := value.(object); ok && isMap {
			value = merged(below, above)
		}
		both[key] = value
	}
	return both
}

func nameOf(o object) string {
	return text(o, "kind") + " " + text(o, "metadata.namespace") + "/" + text(o, "metadata.name")
}

var separator = regexp.MustCompile(`(?m)^---([ \t\r].*)?$`)

// documents returns the maps of a YAML text, and the keys that a map holds twice.
func documents(content []byte) (found []object, duplicates []string) {
	for _, document := range separator.Split(string(content), -1) {
		converted, err := yaml.YAMLToJSONStrict([]byte(document))
		if err != nil {
			var root nodes.Node
			_ = nodes.Unmarshal([]byte(document), &root)
			duplicates = append(duplicates, duplicateKeys("", &root)...)
			converted, _ = yaml.YAMLToJSON([]byte(document))
		}
		var o object
		if json.Unmarshal(converted, &o) == nil && o != nil {
			found = append(found, o)
		}
	}
	return found, duplicates
}

func duplicateKeys(path string, node *nodes.Node) (found []string) {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind != nodes.MappingNode {
			found = append(found, duplicateKeys(path, child)...)
		} else if i%2 == 0 {
			if seen[child.Value] {
				found = append(found, path+"/"+child.Value)
			}
			seen[child.Value] = true
			found = append(found, duplicateKeys(path+"/"+child.Value, node.Content[i+1])...)
		}
	}
	return found
}

// objectsIn returns the Kubernetes objects among some documents, with Lists unpacked.
func objectsIn(documents []object) (objects []object) {
	for _, o := range documents {
		if kind := text(o, "kind"); strings.HasSuffix(kind, "List") && o["items"] != nil {
			for _, item := range list(o, "items") {
				member, _ := item.(object)
				objects = append(objects, objectsIn([]object{member})...)
			}
		} else if kind != "" {
			objects = append(objects, o)
		}
	}
	return objects
}

// without returns the items of a that b lacks, counting repeats.
func without(a, b []string) (rest []string) {
	held := map[string]int{}
	for _, item := range b {
		held[item]++
	}
	for _, item := range a {
		if held[item]--; held[item] < 0 {
			rest = append(rest, item)
		}
	}
	return rest
}
