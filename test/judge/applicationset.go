package judge

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/bmatcuk/doublestar/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// generation makes the Applications of one ApplicationSet.
type generation struct {
	*snapshot
	set      object
	clusters []cluster
}

func (s *snapshot) applicationSet(set object) rendering {
	g := generation{snapshot: s, set: set}
	g.clusters = g.guessClusters()
	return rendering{objects: g.applications()}
}

func (g generation) goTemplate() bool { return at[bool](g.set, "spec.goTemplate") }

func (g generation) applications() (apps []object) {
	for _, generator := range list(g.set, "spec.generators") {
		form := members(g.set, "spec.template")
		for _, kind := range []string{"list", "clusters", "git", "matrix", "merge"} {
			form = merged(form, members(generator, kind+".template"))
		}
		for _, given := range g.parameters(generator) {
			app, _ := g.fill(form, given).(object)
			var patch object
			_ = yaml.Unmarshal([]byte(g.expand(text(g.set, "spec.templatePatch"), given)), &patch)
			reference := object{"apiVersion": g.set["apiVersion"], "kind": "ApplicationSet", "name": text(g.set, "metadata.name"), "uid": uidOf(g.set), "controller": true}
			app = merged(merged(app, patch), object{"apiVersion": g.set["apiVersion"], "kind": "Application", "metadata": object{
				"namespace": text(g.set, "metadata.namespace"), "ownerReferences": []any{reference},
			}})
			// A name that does not vary with the cluster shows that the set is meant for one.
			if !slices.ContainsFunc(apps, func(other object) bool { return nameOf(other) == nameOf(app) }) {
				apps = append(apps, app)
			}
		}
	}
	return apps
}

// parameters returns a generator's results: nested for a Go template, and with dotted keys otherwise.
func (g generation) parameters(generator any) (all []object) {
	switch {
	case members(generator, "list") != nil:
		var written []any
		_ = yaml.Unmarshal([]byte(text(generator, "list.elementsYaml")), &written)
		for _, element := range slices.Concat(list(generator, "list.elements"), written) {
			given, _ := element.(object)
			all = append(all, g.shaped(given))
		}
	case members(generator, "clusters") != nil:
		for _, c := range g.clusters {
			all = append(all, g.withValues(c.parameters(members(generator, "clusters.selector")), members(generator, "clusters.values")))
		}
	case members(generator, "git") != nil:
		all = g.git(members(generator, "git"))
	case len(list(generator, "matrix.generators")) == 2:
		pair := list(generator, "matrix.generators")
		for _, first := range g.parameters(pair[0]) {
			for _, second := range g.parameters(g.fill(pair[1], first)) {
				all = append(all, merged(second, first))
			}
		}
	case len(list(generator, "merge.generators")) > 0:
		all = g.merge(list(generator, "merge.generators"), texts(generator, "merge.mergeKeys"))
	default:
		// It asks a service. One result without parameters still shows the files that all its Applications read.
		return []object{{}}
	}
	return selected(all, members(generator, "selector"))
}

func selected(all []object, selector object) []object {
	var typed metav1.LabelSelector
	_ = yaml.Unmarshal(encode(selector), &typed)
	matcher, err := metav1.LabelSelectorAsSelector(&typed)
	return slices.DeleteFunc(all, func(given object) bool {
		set := labels.Set{}
		for key, value := range flattened("", given) {
			set[key] = fmt.Sprint(value)
		}
		return err == nil && !matcher.Matches(set)
	})
}

func (g generation) merge(generators []any, keys []string) []object {
	identity := func(given object) string { return hash(pick(flattened("", given), keys...)) }
	all := g.parameters(generators[0])
	for _, generator := range generators[1:] {
		overrides := map[string]object{}
		for _, given := range g.parameters(generator) {
			overrides[identity(given)] = given
		}
		for i, given := range all {
			all[i] = merged(given, overrides[identity(given)])
		}
	}
	return all
}

func (g generation) git(generator object) (all []object) {
	matching := func(names []string, entries []any) []string {
		return slices.DeleteFunc(names, func(name string) bool {
			matches := func(exclude bool) bool {
				return slices.ContainsFunc(entries, func(entry any) bool {
					return at[bool](entry, "exclude") == exclude && doublestar.MatchUnvalidated(text(entry, "path"), name)
				})
			}
			return !matches(false) || matches(true)
		})
	}
	add := func(content object, dir, file string) {
		where := object{"path": dir, "basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir)), "filename": file, "filenameNormalized": normalize(file)}
		key, place := "path", object{}
		if prefix := text(generator, "pathParamPrefix"); g.goTemplate() {
			where["segments"] = strings.Split(dir, "/")
			if place[key] = where; prefix != "" {
				place = object{prefix: place}
			}
		} else {
			key = strings.TrimPrefix(prefix+".path", ".")
			place = flattened(key+".", where)
			place[key] = dir
			for i, segment := range strings.Split(dir, "/") {
				place[fmt.Sprintf("%s[%d]", key, i)] = segment
			}
		}
		all = append(all, g.withValues(merged(content, place), members(generator, "values")))
	}
	for _, dir := range matching(sorted(g.folders), list(generator, "directories")) {
		if !strings.HasPrefix(dir, ".") {
			add(nil, dir, "")
		}
	}
	for _, name := range matching(slices.Clone(g.files), list(generator, "files")) {
		var entries []object
		if yaml.Unmarshal(g.content(name), &entries) != nil || entries == nil {
			entries = []object{g.document(name)}
		}
		for _, entry := range entries {
			add(entry, path.Dir(name), path.Base(name))
		}
	}
	return all
}

func (g generation) withValues(given, values object) object {
	given = g.shaped(given)
	return merged(given, g.shaped(object{"values": g.fill(values, given)}))
}

func (g generation) shaped(given object) object {
	if g.goTemplate() {
		return given
	}
	return flattened("", given)
}

func flattened(prefix string, given object) object {
	flat := object{}
	for key, value := range given {
		if inner, ok := value.(object); ok {
			flat = merged(flat, flattened(prefix+key+".", inner))
		} else {
			flat[prefix+key] = value
		}
	}
	return flat
}

func (g generation) fill(value any, given object) any {
	switch value := value.(type) {
	case object:
		filled := object{}
		for key, member := range value {
			filled[g.expand(key, given)] = g.fill(member, given)
		}
		return filled
	case []any:
		filled := []any{}
		for _, item := range value {
			filled = append(filled, g.fill(item, given))
		}
		return filled
	case string:
		return g.expand(value, given)
	}
	return value
}

var (
	placeholder = regexp.MustCompile(`\{\{[^{}]*\}\}`)
	notInNames  = regexp.MustCompile(`[^a-z0-9.-]`)
	functions   = merged(sprig.HermeticTxtFuncMap(), object{
		"normalize": normalize,
		"toYaml": func(value any) (string, error) {
			content, err := yaml.Marshal(value)
			return strings.TrimSuffix(string(content), "\n"), err
		},
		"fromYaml": func(content string) (value object, err error) {
			err = yaml.Unmarshal([]byte(content), &value)
			return value, err
		},
	})
)

func normalize(name string) string {
	return strings.Trim(notInNames.ReplaceAllString(strings.ToLower(name), "-"), "-.")
}

// expand leaves a text that it cannot fill as it is.
func (g generation) expand(value string, given object) string {
	if !strings.Contains(value, "{{") {
		return value
	}
	if !g.goTemplate() {
		return placeholder.ReplaceAllStringFunc(value, func(whole string) string {
			if with, known := given[strings.Trim(whole, "{} ")]; known {
				return fmt.Sprint(with)
			}
			return whole
		})
	}
	var filled strings.Builder
	if parsed, err := template.New("").Funcs(functions).Parse(value); err != nil || parsed.Execute(&filled, given) != nil {
		return value
	}
	return filled.String()
}
