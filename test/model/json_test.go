package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var (
	escape   = strings.NewReplacer("/", "~1")
	unescape = strings.NewReplacer("~1", "/")
)

// store sets a value at a path, and makes its parents.
func store(into map[string]any, path string, value any) {
	segments := strings.Split(path, "/")[1:]
	for _, segment := range segments[:len(segments)-1] {
		if segment == "initContainers" && into[segment] == nil {
			into[segment] = []any{map[string]any{"name": "setup", "image": "setup:1"}}
		}
		switch next := into[segment].(type) {
		case []any:
			into = map[string]any{"0": next[0]}
		case map[string]any:
			into = next
		default:
			into[segment] = map[string]any{}
			into = into[segment].(map[string]any)
		}
	}
	into[unescape.Replace(segments[len(segments)-1])] = value
}

func arg(item, value string) string { return "--" + strings.TrimSuffix(item, twinMark) + "=" + value }

func (o object) itemJSON(l list, item string) any {
	if l.name == "args" {
		return arg(item, o.text(leaf{l.name, item, "value"}))
	}
	content := map[string]any{}
	for i, part := range strings.Split(strings.TrimSuffix(item, twinMark), ":") {
		content[l.handle[i]] = typed(part)
	}
	if l.name == "tolerations" {
		content["effect"] = "NoExecute"
	}
	for _, m := range l.members {
		if text := o.text(leaf{l.name, item, m.name}); text != "" {
			store(content, m.path, typed(text))
		}
	}
	return content
}

// spell adds a list to a merge patch, with those that it cannot be replaced without.
func (o object) spell(into map[string]any, list string) {
	for _, name := range spelledWith(list) {
		l, items := listNamed(name), []any{}
		for _, item := range o.order[name] {
			items = append(items, o.itemJSON(l, item))
		}
		store(into, l.path, items)
	}
}

func (o object) manifest() map[string]any {
	manifest := map[string]any{}
	store(manifest, "/spec/selector/matchLabels/app", "web")
	store(manifest, "/spec/template/metadata/labels/app", "web")
	for _, field := range plainFields {
		if text := o.text(at(field.name)); text != "" {
			store(manifest, field.path, typed(text))
		}
	}
	for _, l := range lists {
		o.spell(manifest, l.name)
	}
	return manifest
}

// flat holds an object's values by path. An item's segment is <handle>, and a list's own entry is its order.
type flat map[string]string

// containerDefaults come with every container.
var containerDefaults = []string{"imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy"}

func flatten(manifest map[string]any) flat {
	f := flat{}
	f.add("/spec", manifest["spec"])
	if metadata, ok := manifest["metadata"].(map[string]any); ok {
		f.add("/metadata/labels", metadata["labels"])
	}
	return f
}

func (f flat) add(path string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			if !slices.Contains(containerDefaults, key) {
				f.add(path+"/"+escape.Replace(key), child)
			}
		}
	case []any:
		f.addList(path, value)
	default:
		f[path] = fmt.Sprint(value)
	}
}

func (f flat) addList(path string, items []any) {
	l, known := listAt(path)
	var order []string
	for i, item := range items {
		if !known {
			f.add(fmt.Sprint(path, "/", i), item)
			continue
		}
		handle := l.handleOf(item)
		// Twins look alike, so either may count as the second.
		for slices.Contains(order, handle) {
			handle += twinMark
		}
		order = append(order, handle)
		f.add(path+"/<"+handle+">", item)
		f[path] = strings.ReplaceAll(strings.Join(order, " "), twinMark, "")
	}
}

func listAt(path string) (list, bool) {
	if i := slices.IndexFunc(lists, func(l list) bool { return l.path == path }); i >= 0 {
		return lists[i], true
	}
	return list{}, false
}

func (l list) handleOf(item any) string {
	content, ok := item.(map[string]any)
	if !ok {
		name, _, _ := strings.Cut(strings.TrimPrefix(fmt.Sprint(item), "--"), "=")
		return name
	}
	parts := make([]string, len(l.handle))
	for i, key := range l.handle {
		parts[i] = fmt.Sprint(content[key])
	}
	return strings.Join(parts, ":")
}

// differences returns the paths at which two objects differ, in order.
func (f flat) differences(other flat) []string {
	both := maps.Clone(f)
	maps.Copy(both, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(path string) bool { return f[path] == other[path] })
}

// covers reports whether a path of the product's can mean the value at a flattened path, or a parent of it. It assumes only
// that a segment which names one of an item's keys holds its value too.
func covers(product, path string) bool {
	theirs, ours := strings.Split(product, "/"), strings.Split(path, "/")
	if len(theirs) > len(ours) {
		return false
	}
	for i, segment := range theirs {
		l, inList := listAt(strings.Join(ours[:i], "/"))
		switch {
		case i > 0 && ours[i-1] == "initContainers", inList && l.keys == nil:
		case inList:
			for n, value := range strings.Split(strings.Trim(ours[i], "<>"), ":") {
				if strings.Contains(segment, l.keys[n]) && !strings.Contains(segment, value) {
					return false
				}
			}
		case segment != ours[i]:
			return false
		}
	}
	return true
}
