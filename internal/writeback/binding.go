package writeback

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
)

// A path may hold a value that only a cluster knows, such as its name. The owner then stands for one owner for
// each file or folder of the repository that the path can be.

// maxBindings bounds the owners that one is made into.
const maxBindings = 1000

var (
	// unknown matches what is rendered for such a value, with the variable's name.
	unknown = regexp.MustCompile(render.Unknown + `(?:-\w+)?`)
	// fluxVariable matches a ${variable}, with its name and its default.
	fluxVariable = regexp.MustCompile(`\$\{(\w+)(?::?[=-]([^}]*)|[^}]*)\}`)
)

// binding is an owner with values for its unknown variables.
type binding struct {
	object  map[string]any
	choices string
}

// mapStrings returns a value with each of its strings changed.
func mapStrings(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = mapStrings(item, change)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, member := range value {
			out[key] = mapStrings(member, change)
		}
		return out
	}
	return value
}

// withUnknowns marks the variables that Flux may yet substitute as unknown.
func withUnknowns(value any) any {
	return mapStrings(value, func(text string) string { return fluxVariable.ReplaceAllString(text, render.Unknown+"-$1") })
}

// openPath is a path of an owner that may hold unknown values.
type openPath struct {
	text             string
	folder, optional bool
}

func pathsOf(owner map[string]any) []openPath {
	paths := []openPath{{text: render.Text(owner, "spec", "path"), folder: true}}
	for _, at := range render.SourcePaths(owner) {
		source := render.Map(owner, at...)
		paths = append(paths, openPath{text: render.Text(source, "path"), folder: true})
		for _, entry := range render.List(source, "helm", "valueFiles") {
			text := strings.TrimPrefix(render.Text(entry), "secrets://")
			name := path.Join(render.Text(source, "path"), text)
			if first, rest, _ := strings.Cut(text, "/"); first == "" || first[0] == '$' && !strings.HasPrefix(first, "${") {
				name = rest
			}
			paths = append(paths, openPath{text: name, optional: render.Map(source, "helm")["ignoreMissingValueFiles"] == true})
		}
	}
	return paths
}

// bind returns the forms of an owner whose paths exist. With open, Flux's variables in them are unknown too.
func (r *repository) bind(owner map[string]any, open bool) []binding {
	if open && slices.ContainsFunc(pathsOf(owner), func(p openPath) bool { return fluxVariable.MatchString(p.text) }) {
		owner = render.Map(withUnknowns(owner))
	}
	bindings := []binding{{object: owner}}
	for i := range pathsOf(owner) {
		var next []binding
		for _, b := range bindings {
			next = append(next, r.bindPath(b, pathsOf(b.object)[i])...)
		}
		bindings = next[:min(len(next), maxBindings)]
	}
	return bindings
}

func (r *repository) bindPath(b binding, p openPath) (bound []binding) {
	text := strings.TrimPrefix(path.Clean(p.text), "/")
	variables := unknown.FindAllString(text, -1)
	if variables == nil || strings.Trim(unknown.ReplaceAllString(text, ""), "./") == "" { // Such a path could be any.
		return []binding{b}
	}
	expression := unknown.ReplaceAllString(regexp.QuoteMeta(text), "([^/]*)")
	if strings.HasPrefix(text, variables[0]) { // It may be a base path, of any depth.
		expression = "(.*)" + strings.TrimPrefix(expression, "([^/]*)")
	}
	pattern := regexp.MustCompile("^" + expression + "$")
	for _, name := range r.names(p.folder) {
		if values := pattern.FindStringSubmatch(name); values != nil {
			if with, consistent := b.with(variables, values[1:]); consistent {
				bound = append(bound, with)
			}
		}
	}
	if p.optional || bound == nil {
		bound = append(bound, b)
	}
	return bound
}

// names returns the folders of the checkout, or its files and those that an edit would create.
func (r *repository) names(folders bool) []string {
	if r.files == nil {
		r.files, r.folders = r.tree.Files(".", nil), r.tree.Folders()
	}
	if folders {
		return r.folders
	}
	return slices.Concat(r.files, slices.DeleteFunc(slices.Sorted(maps.Keys(r.asked)), r.tree.Taken))
}

func (b binding) with(variables, values []string) (with binding, consistent bool) {
	chosen := map[string]string{}
	for i, variable := range variables {
		if earlier, repeated := chosen[variable]; repeated && earlier != values[i] {
			return b, false
		}
		chosen[variable] = values[i]
	}
	object := mapStrings(b.object, func(text string) string {
		return unknown.ReplaceAllStringFunc(text, func(variable string) string {
			if value, isChosen := chosen[variable]; isChosen {
				return value
			}
			return variable
		})
	})
	return binding{render.Map(object), b.choices + " with " + strings.Join(values, ", ")}, true
}
