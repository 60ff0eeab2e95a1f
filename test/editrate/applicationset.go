package main

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"
)

// generate returns an ApplicationSet's Applications for one cluster. It knows the list, git, clusters and matrix generators.
func (r *repository) generate(set object) (apps []object) {
	for _, generator := range list(set, "spec.generators") {
		for _, given := range r.parameters(set, generator) {
			app, _ := fill(set, members(set, "spec.template"), given).(object)
			var patch object
			_ = yaml.Unmarshal(fmt.Append(nil, fill(set, text(set, "spec.templatePatch"), given)), &patch)
			overlay(app, patch)
			overlay(app, object{"apiVersion": set["apiVersion"], "kind": "Application", "metadata": object{
				"namespace": text(set, "metadata.namespace"), "ownerReferences": []any{object{"kind": "ApplicationSet", "name": text(set, "metadata.name"), "controller": true}},
			}})
			apps = append(apps, app)
		}
	}
	return apps
}

func overlay(under, over object) {
	for key, value := range over {
		below, isMap := under[key].(object)
		if above, ok := value.(object); ok && isMap {
			overlay(below, above)
		} else {
			under[key] = value
		}
	}
}

func (r *repository) parameters(set object, generator any) (all []object) {
	for _, element := range list(generator, "list.elements") {
		all = append(all, members(object{"e": element}, "e"))
	}
	if members(generator, "clusters") != nil {
		all = append(all, object{"name": "in-cluster", "nameNormalized": "in-cluster", "server": "https://kubernetes.default.svc", "values": members(generator, "clusters.values")})
	}
	if pair := list(generator, "matrix.generators"); len(pair) == 2 {
		for _, first := range r.parameters(set, pair[0]) {
			for _, second := range r.parameters(set, fill(set, pair[1], first)) {
				both := maps.Clone(second)
				maps.Copy(both, first)
				all = append(all, both)
			}
		}
	}
	for kind, names := range map[string][]string{"directories": r.folders, "files": r.files} {
		for _, name := range names {
			matches := func(exclude bool) bool {
				return slices.ContainsFunc(list(generator, "git."+kind), func(entry any) bool {
					return at[bool](entry, "exclude") == exclude && doublestar.MatchUnvalidated(text(entry, "path"), name)
				})
			}
			if !matches(false) || matches(true) {
				continue
			}
			given, dir := object{}, name
			if kind == "files" {
				dir, _ = path.Dir(name), yaml.Unmarshal(r.read(name), &given)
			}
			where := object{"path": dir, "basename": path.Base(dir), "basenameNormalized": path.Base(dir), "filename": path.Base(name), "segments": strings.Split(dir, "/")}
			if given != nil {
				given["path"] = where
				all = append(all, given)
			}
		}
	}
	return all
}

func fill(set object, value any, given object) any {
	switch value := value.(type) {
	case object:
		filled := object{}
		for key, member := range value {
			filled[key] = fill(set, member, given)
		}
		return filled
	case []any:
		var filled []any
		for _, item := range value {
			filled = append(filled, fill(set, item, given))
		}
		return filled
	case string:
		return expand(value, given, at[bool](set, "spec.goTemplate"))
	}
	return value
}

func expand(value string, given object, goTemplate bool) string {
	if !strings.Contains(value, "{{") {
		return value
	}
	if goTemplate {
		var filled strings.Builder
		toYAML := func(v any) string { return string(encode(v)) }
		if parsed, err := template.New("").Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{"toYaml": toYAML}).Parse(value); err != nil || parsed.Execute(&filled, given) != nil {
			return value
		}
		return filled.String()
	}
	replace := func(name string, with any) {
		value = strings.NewReplacer("{{"+name+"}}", fmt.Sprint(with), "{{ "+name+" }}", fmt.Sprint(with)).Replace(value)
	}
	leaves("", given, func(name string, with any) { replace(strings.ReplaceAll(name[1:], "/", "."), with) })
	replace("path", text(given, "path.path"))
	for i, segment := range at[[]string](given, "path.segments") {
		replace(fmt.Sprintf("path[%d]", i), segment)
	}
	return value
}
