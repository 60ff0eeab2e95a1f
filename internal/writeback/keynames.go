package writeback

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/trace"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

var (
	word       = regexp.MustCompile(`[a-zA-Z0-9]+`)
	identifier = regexp.MustCompile(`^[a-zA-Z]\w*$`)
)

// reference is how a template names a new key.
type reference struct {
	trace.Scope
	name string
}

func (r reference) String() string { return strings.TrimSuffix(r.Expression, ".") + "." + r.name }

// canBeFalse reports whether a template's `if` or `default` would take some value of this type for an unset one.
func canBeFalse(value any) bool { return scalar(value) != nil && render.Text(value) == "" }

func (r reference) isSet(value any) string {
	if canBeFalse(value) {
		return fmt.Sprintf("hasKey %s %q", r.Expression, r.name)
	}
	return r.String()
}

// or returns a pipeline for the key if it is set, and else for an operand.
func (r reference) or(operand string, value any) string {
	if canBeFalse(value) {
		return fmt.Sprintf("%s | ternary %s %s", r.isSet(value), r, operand)
	}
	return fmt.Sprintf("%s | default %s", r, operand)
}

// keyName names the key for a field as charts commonly do.
func keyName(field []string) string {
	name, parent := field[len(field)-1], field[max(len(field)-2, 0)]
	_, item, keyed := yamledit.Selector(parent)
	switch {
	case name == "replicas":
		return "replicaCount"
	case name == "value" && keyed:
		return camel(item)
	case name == "limits", name == "requests":
		return camel("resource", name)
	case parent == "limits", parent == "requests":
		return camel(name, strings.TrimSuffix(parent, "s"))
	case name == "env", name == "labels", name == "annotations":
		return joinedName(field)
	}
	return camel(path.Base(name))
}

// joinedName names the key that adds to a map or list.
func joinedName(field []string) string {
	name := field[len(field)-1]
	switch {
	case name != "labels" && name != "annotations":
		return camel("extra", name)
	case slices.Contains(field, "template"):
		return camel("pod", name)
	}
	return name
}

func camel(parts ...string) (name string) {
	for _, w := range word.FindAllString(strings.Join(parts, " "), -1) {
		if w == strings.ToUpper(w) {
			w = strings.ToLower(w)
		}
		if name == "" {
			name = strings.ToLower(w[:1]) + w[1:]
		} else {
			name += strings.ToUpper(w[:1]) + w[1:]
		}
	}
	return name
}

// references returns names for a hook's key: in the item or the map that the template is given for the target, and in the chart's values.
func (p *planner) references(s *search, h hook) (refs []reference) {
	var own, roots []trace.Scope
	for _, scope := range h.place.Scopes() {
		known := func(other trace.Scope) bool { return slices.Equal(other.Key, scope.Key) }
		switch {
		case slices.ContainsFunc(slices.Concat(own, roots), known):
		case strings.HasSuffix(scope.Expression, ".Values"):
			roots = append(roots, scope)
		case len(scope.Key) > 0 && (scope.Item || strings.Contains(squash(p.target.Name), squash(scope.Key[len(scope.Key)-1]))):
			own = append(own, scope)
		}
	}
	slices.SortStableFunc(own, func(a, b trace.Scope) int { return cmp.Compare(len(b.Key), len(a.Key)) })
	if isItem := func(scope trace.Scope) bool { return scope.Item }; slices.ContainsFunc(own, isItem) {
		own = slices.DeleteFunc(own, func(scope trace.Scope) bool { return !isItem(scope) })
	}
	workload, container := p.qualifiers(s)
	add := func(scope trace.Scope, prefixes ...string) {
		for _, name := range []string{camel(append(prefixes, h.name)...), camel(container, h.name), camel(workload, container, h.name), camel(p.shortName(s), container, h.name), camel(h.name, "override")} {
			if ref := (reference{scope, name}); identifier.MatchString(name) && !s.uses(ref) {
				refs = append(refs, ref)
				return
			}
		}
	}
	for _, scope := range own[:min(len(own), 2)] {
		if render.Text(goal{path: scope.Key}.in(s.values), "name") == container {
			add(scope)
		} else {
			add(scope, container)
		}
	}
	for _, scope := range roots[:min(len(roots), 1)] {
		if section, found := s.section(scope, workload, h.text); found {
			add(section, container)
		} else {
			add(scope, workload, container)
		}
	}
	return refs
}

// qualifiers return the words that tell the target from others like it, and the field's container from the first. Either may be empty.
func (p *planner) qualifiers(s *search) (workload, container string) {
	if i := slices.IndexFunc(s.path, func(segment string) bool { return segment == "containers" || segment == "initContainers" }); i >= 0 && i+1 < len(s.path) {
		name := render.Text(s.now, append(slices.Clone(s.path[:i+2]), "name")...)
		if name != render.Text(s.now, append(slices.Clone(s.path[:i]), "containers", "0", "name")...) {
			container = name
		}
	}
	peers := 0
	for _, object := range p.output.Objects {
		if object.Value["apiVersion"] == p.target.APIVersion {
			peers++
		}
	}
	if peers > 1 {
		_, file, _ := strings.Cut(s.template[max(strings.LastIndex(s.template, "/templates/"), 0):], "/templates/")
		words := word.FindAllString(strings.TrimSuffix(file, path.Ext(file)), -1)
		workload = camel(slices.DeleteFunc(words, func(w string) bool {
			return strings.HasPrefix(strings.ToLower(p.target.Kind), strings.TrimSuffix(strings.ToLower(w), "s"))
		})...)
	}
	return workload, container
}

// shortName returns the word that the template puts at the end of the target's name. The rest differs from release to release.
func (p *planner) shortName(s *search) string {
	if levels := s.levels([]string{"metadata", "name"}); len(levels) == 3 {
		place := s.lines[levels[2].from].Place
		if src, ok := p.sourceOf(s, place); ok {
			from, to, _ := src.value(place.Offset)
			if words := word.FindAllString(src.masked()[from:to], -1); words != nil && strings.HasSuffix(p.target.Name, words[len(words)-1]) {
				return words[len(words)-1]
			}
		}
	}
	return "app"
}

// section returns the map of the values that is named after the workload, if a template takes it for granted.
func (s *search) section(root trace.Scope, workload, template string) (trace.Scope, bool) {
	values := render.Map(s.values, root.Key...)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		named := strings.Contains(squash(workload), strings.TrimSuffix(squash(name), "s"))
		if named && render.Map(values[name]) != nil && strings.Contains(template, ".Values."+name+".") {
			return trace.Scope{Expression: root.Expression + "." + name, Key: append(slices.Clip(root.Key), name)}, true
		}
	}
	return root, false
}

// uses reports whether a key is set, or means something to the chart already.
func (s *search) uses(ref reference) bool {
	at := append(slices.Clip(ref.Key), ref.name)
	if !isEmpty(goal{path: at}.in(s.values)) || slices.ContainsFunc(s.trace.Reads, func(read trace.Read) bool { return slices.Equal(read.Key, at) }) {
		return true
	}
	_, below, inValues := strings.Cut(ref.String(), ".Values.")
	mention := regexp.MustCompile(`\.Values\.` + regexp.QuoteMeta(below) + `\b`)
	chart, _ := s.release.Template(s.template)
	return inValues && slices.ContainsFunc(chart.Templates, func(file *common.File) bool { return mention.Match(file.Data) })
}
