package writeback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// evidence scores how much suggests that a key stands for the value at some depth of the field's path.
func (s *search) evidence(k key, depth int) (score int) {
	rendered, wanted := goal{path: s.path[:depth]}.in(s.now), goal{path: s.path[:depth]}.in(s.want)
	switch {
	case isEmpty(k.value):
		if scalar(wanted) != nil && scalar(k.value) == nil && k.value != nil {
			return 0
		}
	case shows(s.path[:depth], k.value, rendered):
		score = 5
	case scalar(k.value) != nil, scalar(wanted) != nil, render.List(k.value) != nil && render.List(wanted) == nil:
		return 0
	}
	field := s.path[depth-1]
	if _, name, keyed := yamledit.Selector(s.path[max(depth-2, 0)]); keyed && field == "value" {
		field = name
	}
	if k.name() == "pod" && depth > 1 && s.path[depth-2] == "template" { // It holds the members of both the pod's metadata and its spec.
		field = "pod"
	}
	return score + kinship(k.name(), field) + s.placement(k, depth)
}

// placement scores where a key is read: by a condition around the value at some depth, on that value's line, or within the deepest value.
func (s *search) placement(k key, depth int) (score int) {
	for _, read := range k.reads {
		if read.Guards == s.path[depth-1] && depth <= len(s.around) && s.around[depth-1].touches(read) {
			return 3
		}
		if read.Guards != "" || depth >= len(s.around) {
			continue
		}
		if l := s.around[depth]; read.From == l.from || depth == len(s.around)-1 && read.From > l.from && read.From <= l.to {
			score = 2
		}
	}
	return score
}

// shows reports whether a rendered value holds most of a key's.
func shows(path []string, value, rendered any) bool {
	if scalar(value) != nil {
		return alike(path, value, rendered, false) || fmt.Sprint(value) == fmt.Sprint(rendered)
	}
	shown := 0
	for _, item := range render.List(value) {
		if itemNamed(rendered, render.Text(item, "name")) != nil || slices.ContainsFunc(render.List(rendered), func(other any) bool { return alike(path, item, other, false) }) {
			shown++
		}
	}
	for name, member := range render.Map(value) {
		if other := render.Map(rendered)[name]; itemNamed(rendered, name) != nil || other != nil && (isEmpty(member) || shows(append(slices.Clip(path), name), member, other)) {
			shown++
		}
	}
	return 2*shown >= len(render.Map(value))+len(render.List(value)) && shown > 0
}

// kinship scores how much a key's name suggests a field's name, as podAnnotations does annotations.
func kinship(key, field string) int {
	key, field = squash(key), squash(field)
	switch stem := strings.TrimSuffix(field, "s"); {
	case field == "spec", field == "template", field == "metadata", field == "value":
	case key == field:
		return 4
	case len(stem) >= 3 && strings.Contains(key, stem), len(key) >= 4 && strings.HasSuffix(field, key):
		return 3
	}
	return 0
}
