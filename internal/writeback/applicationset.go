package writeback

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/gobwas/glob"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxGenerated bounds the Applications that one ApplicationSet is expanded to.
const maxGenerated = 10_000

var (
	variable  = regexp.MustCompile(`\{\{[^}]*\}\}`)
	notInWord = regexp.MustCompile(`\W`)
	notInName = regexp.MustCompile(`[^a-z0-9.-]`)
)

// parameters are what a generator gives an ApplicationSet's template.
type parameters = map[string]any

// applicationSet evaluates the generators that need only the repository. Each of the others,
// such as clusters, gives one set of parameters whose values are not known.
type applicationSet struct {
	tree       *checkout.Tree
	spec       map[string]any
	goTemplate bool
	templates  map[string]*template.Template
}

// generated is an Application of an ApplicationSet.
type generated struct {
	object map[string]any
	// cluster is the name of the one cluster that it is for, if it is generated for that name.
	cluster string
}

func (g generated) equal(other generated) bool { return yamledit.Equal(g.object, other.object) }

// clusterKey holds, among parameters, the name of a cluster that a generator of clusters may give.
const clusterKey = "countersign cluster"

// generate returns the Applications of an ApplicationSet.
func generate(tree *checkout.Tree, set map[string]any) (apps []generated) {
	spec := render.Map(set, "spec")
	s := applicationSet{tree, spec, spec["goTemplate"] == true, map[string]*template.Template{}}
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
			apps = append(apps, generated{app, render.Text(given, clusterKey)})
		}
	}
	return apps
}

func (s applicationSet) generate(generator any) (all []parameters) {
	switch matrix := render.List(generator, "matrix", "generators"); {
	case render.Map(generator, "list") != nil:
		return fromList(render.Map(generator, "list"))
	case render.List(generator, "merge", "generators") != nil:
		return s.fromMerge(render.Map(generator, "merge"))
	case render.Map(generator, "git") != nil:
		return s.fromGit(render.Map(generator, "git"))
	case render.Map(generator)["clusters"] != nil:
		return []parameters{s.fromClusters(render.Map(generator, "clusters"))}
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

// clusterMetadata matches a cluster's label or annotation in a template.
var clusterMetadata = regexp.MustCompile(`metadata\.(labels|annotations)(?:\.| \\?")([\w./-]+)`)

// fromClusters returns the parameters of any cluster.
func (s applicationSet) fromClusters(clusters map[string]any) parameters {
	metadata := parameters{"labels": parameters{}, "annotations": parameters{}}
	text, _ := json.Marshal(s.spec)
	for _, match := range clusterMetadata.FindAllStringSubmatch(string(text), -1) {
		render.Map(metadata, match[1])[match[2]] = unknownAs(match[2])
	}
	maps.Copy(render.Map(metadata, "labels"), render.Map(clusters, "selector", "matchLabels"))
	given := parameters{"name": unknownAs("name"), "nameNormalized": unknownAs("name"), "server": unknownAs("server"), "metadata": metadata}
	given["values"] = s.fill(clusters["values"], given)
	return given
}

// unknownAs returns what is rendered for a parameter whose value is not known.
func unknownAs(name string) string {
	return render.Unknown + "-" + notInWord.ReplaceAllString(name, "_")
}

// fromMerge lays the parameters of later generators over those of the first that have the same keys.
// A key that is not known may be the same or not, so both outcomes count.
func (s applicationSet) fromMerge(merge map[string]any) (all []parameters) {
	for n, generator := range render.List(merge, "generators") {
		if n == 0 {
			all = s.generate(generator)
			continue
		}
		earlier := len(all)
		for _, over := range s.generate(generator) {
			for i, under := range all[:earlier] {
				switch known, surely, maybe := agree(render.List(merge, "mergeKeys"), under, over); {
				case surely:
					all[i] = merged(under, over)
				case maybe && len(all) < maxGenerated:
					all = append(all, merged(render.Map(mapStrings(under, known.Replace)), over))
					if name := known.Replace(unknownAs("name")); name != unknownAs("name") {
						all[len(all)-1][clusterKey] = name
					}
				}
			}
		}
	}
	return all
}

// agree compares parameters by some keys, and returns what their being the same would tell of the unknown ones.
func agree(keys []any, under, over parameters) (known *strings.Replacer, surely, maybe bool) {
	var pairs []string
	surely = true
	for _, key := range keys {
		a, b := lookUp(under, render.Text(key)), lookUp(over, render.Text(key))
		switch open, otherOpen := unknown.MatchString(a), unknown.MatchString(b); {
		case open && !otherOpen:
			pairs, surely = append(pairs, a, b), false
		case open || otherOpen:
			surely = false
		case a != b:
			return nil, false, false
		}
	}
	return strings.NewReplacer(pairs...), surely, true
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
		text := strings.ReplaceAll(unknown.ReplaceAllString(path.Clean(render.Text(entry, "path")), "*"), "**/", "*")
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
	return mapStrings(value, func(text string) string { return s.expand(text, given) })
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
	if section, key, _ := strings.Cut(strings.TrimPrefix(name, "metadata."), "."); !ok { // A label's name may hold dots.
		value, ok = yamledit.Get(given, "metadata", section, key)
	}
	if !ok {
		return unknownAs(name)
	}
	return fmt.Sprint(value)
}
