package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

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

var separator = regexp.MustCompile(`(?m)^---.*$`)

// parse returns the Kubernetes objects of a text, passing over whatever else it holds.
func parse(content []byte) (objects []object) {
	for _, document := range separator.Split(string(content), -1) {
		var o object
		if yaml.Unmarshal([]byte(document), &o) != nil || text(o, "kind") == "" {
			continue
		}
		if !strings.HasSuffix(text(o, "kind"), "List") {
			objects = append(objects, o)
		}
		for _, item := range list(o, "items") {
			objects = append(objects, parse(encode(item))...)
		}
	}
	return objects
}

func encode(value any) []byte {
	content, _ := json.Marshal(value)
	return content
}

func clone(o object) (copied object) {
	_ = json.Unmarshal(encode(o), &copied)
	return copied
}

func nameOf(o object) string {
	return text(o, "kind") + " " + text(o, "metadata.namespace") + "/" + text(o, "metadata.name")
}

// leaves calls visit for each scalar and each empty map or list. A null counts as absent.
func leaves(path string, value any, visit func(path string, value any)) {
	switch value := value.(type) {
	case nil:
		return
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			leaves(path+"/"+key, value[key], visit)
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(value)), func(member any) bool { return member != nil }) {
			return
		}
		visit(path, object{})
	case []any:
		for i, item := range value {
			leaves(path+"/"+strconv.Itoa(i), item, visit)
		}
		if len(value) == 0 {
			visit(path, value)
		}
	default:
		visit(path, value)
	}
}

// differences returns the fields in which two sets of objects differ, each with its object's name.
func differences(a, b []object) (paths []string) {
	flat := [2]map[string]string{{}, {}}
	for i, objects := range [][]object{a, b} {
		for _, o := range objects {
			leaves(nameOf(o)+" ", o, func(path string, value any) {
				if path != nameOf(o)+" /metadata/annotations" { // Empty ones are not stored, and kustomize drops them.
					flat[i][path] += fmt.Sprintf("%T %v;", value, value)
				}
			})
		}
	}
	for _, side := range flat {
		for path := range side {
			if flat[0][path] != flat[1][path] {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
