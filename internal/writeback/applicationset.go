package writeback

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxGenerated bounds the Applications that one ApplicationSet is expanded to.
const maxGenerated = 10_000

var (
	variable  = regexp.MustCompile(`\{\{[^}]*\}\}`)
	notInName = regexp.MustCompile(`[^a-z0-9.-]`)
)

// parameters are what a generator gives an ApplicationSet's template.
type parameters = map[string]any

// applicationSet evaluates the generators that need only the repository. Each of the others,
// such as clusters, gives one set of parameters whose values are not known.
type applicationSet struct {
	tree       *checkout.Tree
	goTemplate bool
	templates  map[string]*template.Template
}

// generated returns the Applications of an ApplicationSet, as users of the repository's files.
func generated(tree *checkout.Tree, set *user) (apps []*user) {
	spec := render.Map(set.Object, "spec")
	s := applicationSet{tree, spec["goTemplate"] == true, map[string]*template.Template{}}
	for _, generator := range render.List(spec, "generators") {
		template := render.Map(spec, "template")
		for _, settings := range render.Map(generator) {
			template = merged(template, withoutBlanks(render.Map(settings, "template")))
		}
		for _, given := range s.generate(generator) {
			app := render.Map(s.fill(template, given))
			if text := render.Text(spec, "templatePatch"); text != "" {
				patches, _ := yamledit.Documents([]byte(s.expand(text, given)))
				app = merged(app, render.Map(patches, "0"))
			} else if render.Map(app, render.SourcePaths(app)[0]...) == nil {
				continue // Without a source it reads nothing, whereas a source without a path reads the root.
			}
			app = map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": app["metadata"], "spec": app["spec"]}
			for _, u := range s.placed(app) {
				u.name = fmt.Sprintf("Application %s of %s", strings.ReplaceAll(u.GetName(), render.Unknown, "*"), set.name)
				u.file, u.set, u.generator = set.file, set.GetName(), set
				apps = append(apps, u)
			}
		}
	}
	return apps
}

// placed returns an Application, or if its path is not known, one for each folder that it may be.
func (s applicationSet) placed(app map[string]any) (users []*user) {
	for _, at := range render.SourcePaths(app) {
		pattern := render.Text(render.Map(app, at...), "path")
		if !strings.Contains(pattern, render.Unknown) || strings.Trim(strings.ReplaceAll(pattern, render.Unknown, ""), "./") == "" {
			continue
		}
		for _, dir := range s.tree.Folders() {
			if matches(strings.ReplaceAll(pattern, render.Unknown, "*"), dir) {
				moved, _ := yamledit.Change{Path: append(at, "path"), Value: dir}.On(app)
				users = append(users, &user{Unstructured: &unstructured.Unstructured{Object: render.Map(moved)}, guessed: true})
			}
		}
		return users
	}
	return []*user{{Unstructured: &unstructured.Unstructured{Object: app}}}
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(path.Clean(pattern), name)
	return matched
}

func (s applicationSet) generate(generator any) (all []parameters) {
	switch matrix := render.List(generator, "matrix", "generators"); {
	case render.Map(generator, "list") != nil:
		return fromList(render.Map(generator, "list"))
	case render.List(generator, "merge", "generators") != nil:
		return s.fromMerge(render.Map(generator, "merge"))
	case render.Map(generator, "git") != nil:
		return s.fromGit(render.Map(generator, "git"))
	case len(matrix) == 2:
		for _, first := range s.generate(matrix[0]) {
			for _, second := range s.generate(s.fill(matrix[1], first)) {
				if all = append(all, merged(first, second)); len(all) > maxGenerated {
					return []parameters{nil}
				}
			}
		}
	default:
		return []parameters{nil}
	}
	return all
}

func fromList(list map[string]any) (all []parameters) {
	text := render.Text(list, "elementsYaml")
	more, err := yamledit.Documents([]byte(text))
	for _, element := range slices.Concat(render.List(list, "elements"), render.List(more, "0")) {
		all = append(all, render.Map(element))
	}
	if err != nil || text != "" && render.List(more, "0") == nil {
		all = append(all, nil)
	}
	return all
}

// fromMerge lays the parameters of later generators over those of the first that have the same keys.
func (s applicationSet) fromMerge(merge map[string]any) (all []parameters) {
	for n, generator := range render.List(merge, "generators") {
		later := s.generate(generator)
		if n == 0 {
			all = later
			continue
		}
		for _, over := range later {
			matched := false
			for i, under := range all {
				if !slices.ContainsFunc(render.List(merge, "mergeKeys"), func(key any) bool { return lookUp(under, render.Text(key)) != lookUp(over, render.Text(key)) }) {
					all[i], matched = merged(under, over), true
				}
			}
			// What is not known may match anything.
			if !matched && (over == nil || slices.ContainsFunc(all, func(under parameters) bool { return len(under) == 0 })) {
				all = append(all, over)
			}
		}
	}
	return all
}

// withoutBlanks drops the empty strings of a generator's template, which the schema demands and which override nothing.
func withoutBlanks(template map[string]any) map[string]any {
	out := map[string]any{}
	for key, value := range template {
		if members := render.Map(value); members != nil {
			out[key] = withoutBlanks(members)
		} else if value != "" && value != nil {
			out[key] = value
		}
	}
	return out
}

func (s applicationSet) fromGit(git map[string]any) (all []parameters) {
	add := func(given parameters, dir, file string) {
		base := path.Base(dir)
		location := parameters{"path": parameters{
			"path": dir, "basename": base, "basenameNormalized": normalize(base), "segments": strings.Split(dir, "/"),
			"filename": file, "filenameNormalized": normalize(file),
		}}
		if prefix := render.Text(git, "pathParamPrefix"); prefix != "" {
			location = parameters{prefix: location}
		}
		given = merged(given, location)
		given["values"] = merged(render.Map(given, "values"), render.Map(s.fill(git["values"], given)))
		all = append(all, given)
	}
	for _, dir := range chosen(s.tree.Folders(), render.List(git, "directories"), '/') {
		add(nil, dir, "")
	}
	if render.List(git, "files") == nil {
		return all
	}
	for _, name := range chosen(s.tree.Files(".", nil), render.List(git, "files")) {
		for _, document := range firstDocument(documents(s.tree, name)) {
			items := render.List(document.value)
			if items == nil {
				items = []any{document.value}
			}
			for _, item := range items {
				add(render.Map(item), path.Dir(name), path.Base(name))
			}
		}
	}
	return all
}

// chosen returns the names that a Git generator's entries include and do not exclude.
func chosen(names []string, entries []any, separators ...rune) []string {
	included := map[string]bool{}
	for _, entry := range entries {
		text := strings.NewReplacer(render.Unknown, "*", "**/", "*").Replace(path.Clean(render.Text(entry, "path")))
		pattern, err := glob.Compile(text, separators...)
		for _, name := range names {
			if was, seen := included[name]; err == nil && pattern.Match(name) {
				included[name] = render.Map(entry)["exclude"] != true && (was || !seen)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !included[name] })
}

func normalize(name string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-.")
}

// merged lays one map over another, and leaves both as they are.
func merged(under, over map[string]any) map[string]any {
	out := map[string]any{}
	maps.Copy(out, under)
	for key, value := range over {
		if render.Map(value) != nil {
			value = merged(render.Map(under[key]), render.Map(value))
		}
		out[key] = value
	}
	return out
}

func (s applicationSet) fill(value any, given parameters) any {
	switch value := value.(type) {
	case string:
		return s.expand(value, given)
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = s.fill(item, given)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, member := range value {
			out[key] = s.fill(member, given)
		}
		return out
	}
	return value
}

// expand fills in a string, with render.Unknown for what the parameters do not tell.
func (s applicationSet) expand(text string, given parameters) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	if s.goTemplate {
		parsed, seen := s.templates[text]
		if !seen {
			parsed, _ = template.New("").Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{
				"normalize": normalize, "toYaml": func(value any) string { return strings.TrimSpace(string(yamledit.Marshal(value))) },
			}).Parse(text)
			s.templates[text] = parsed
		}
		var out strings.Builder
		if parsed != nil && parsed.Execute(&out, given) == nil {
			return strings.ReplaceAll(out.String(), "<no value>", render.Unknown)
		}
	}
	return variable.ReplaceAllStringFunc(text, func(reference string) string { return lookUp(given, strings.Trim(reference, "{} .")) })
}

// lookUp finds a parameter by its flat name, such as cluster.name, path or path[1].
func lookUp(given parameters, name string) string {
	name, segment, indexed := strings.Cut(strings.TrimSuffix(name, "]"), "[")
	value, ok := given[name]
	if !ok || render.Map(value) != nil {
		value, ok = yamledit.Get(given, strings.Split(name, ".")...)
	}
	if dir := render.Text(value, "path"); dir != "" {
		value = dir
		for i, part := range strings.Split(dir, "/") {
			if indexed && segment == index(i) {
				value = part
			}
		}
	}
	if !ok {
		return render.Unknown
	}
	return fmt.Sprint(value)
}
