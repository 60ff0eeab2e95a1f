package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// encrypted starts a value file that helm-secrets decrypts. Its keys are plain, so it renders with ciphertext for values.
const encrypted = "secrets://"

func sourcesOf(app object) (sources []object) {
	for _, source := range list(app, "spec.sources") {
		if source, ok := source.(object); ok {
			sources = append(sources, source)
		}
	}
	if single := members(app, "spec.source"); sources == nil && single != nil {
		return []object{single}
	}
	return sources
}

func (s *snapshot) argoFolder(source object) (string, error) {
	if text(source, "chart") != "" || text(source, "path") == "" || strings.HasPrefix(text(source, "repoURL"), "oci://") {
		return "", errElsewhere
	}
	return s.folderOf(text(source, "repoURL"), text(source, "path"))
}

func (s *snapshot) overridden(dir string, source object) object {
	return merged(source, s.document(path.Join(dir, ".argocd-source.yaml")))
}

func (s *snapshot) toolOf(dir string, source object) string {
	switch {
	case source["plugin"] != nil:
		return "plugin"
	case len(members(source, "directory")) > 0 && source["helm"] == nil:
		return "directory"
	case s.has(dir, "Chart.yaml") && source["kustomize"] == nil:
		return "helm"
	case s.kustomization(dir) != "":
		return "kustomize"
	}
	return "directory"
}

// valueFiles returns the names in this repository that an entry of valueFiles stands for. They need not exist.
func (s *snapshot) valueFiles(sources []object, dir, entry string) []string {
	entry = strings.TrimPrefix(entry, encrypted)
	name := path.Join(dir, entry)
	switch ref, rest, _ := strings.Cut(entry, "/"); {
	case strings.HasPrefix(ref, "$"):
		i := slices.IndexFunc(sources, func(source object) bool { return text(source, "ref") == ref[1:] })
		if name = path.Clean(rest); i < 0 || !s.isHome(text(sources[i], "repoURL")) && !s.has(name) {
			return nil
		}
	case dir == "":
		return nil
	case ref == "":
		name = path.Clean(rest)
	}
	if !strings.ContainsAny(name, "*?[") {
		return []string{name}
	}
	return slices.DeleteFunc(slices.Clone(s.files), func(file string) bool { return !doublestar.MatchUnvalidated(name, file) })
}

func (s *snapshot) argoSource(app, source object) rendering {
	url := text(source, "repoURL")
	if text(source, "chart") != "" || strings.HasPrefix(url, "oci://") {
		chart, err := s.pull(url, text(source, "chart"), text(source, "targetRevision"))
		if err != nil {
			return rendering{err: err}
		}
		return s.argoChart(app, source, chart, "")
	}
	if text(source, "path") == "" {
		return rendering{}
	}
	dir, err := s.argoFolder(source)
	if err != nil {
		chart := filepath.Join(s.chartRepo(url), text(source, "path"))
		if _, missing := os.Stat(filepath.Join(chart, "Chart.yaml")); s.chartRepo(url) != "" && missing == nil {
			return s.argoChart(app, source, chart, "")
		}
		return rendering{err: fmt.Errorf("%w: %s in %s", err, text(source, "path"), url)}
	}
	source = s.overridden(dir, source)
	switch s.toolOf(dir, source) {
	case "helm":
		return s.argoChart(app, source, filepath.Join(s.dir, dir), dir)
	case "kustomize":
		return s.argoKustomize(dir, members(source, "kustomize"))
	case "plugin":
		return rendering{err: errPlugin}
	}
	var all rendering
	for _, name := range s.manifests(dir, members(source, "directory")) {
		if content := s.content(name); !bytes.Contains(content, []byte("+argocd:skip-file-rendering")) {
			all = all.with(renderingOf(content, nil))
		}
	}
	if all.objects == nil && slices.ContainsFunc(s.below(dir), func(name string) bool { return path.Ext(name) == ".jsonnet" }) {
		all.err = errPlugin
	}
	return all
}

func (s *snapshot) argoKustomize(dir string, options object) rendering {
	var edits [][]string
	for _, image := range texts(options, "images") {
		edits = append(edits, []string{"edit", "set", "image", image})
	}
	for _, entry := range list(options, "replicas") {
		edits = append(edits, []string{"edit", "set", "replicas", fmt.Sprint(text(entry, "name"), "=", at[any](entry, "count"))})
	}
	return s.kustomize(dir, pick(options, "namePrefix", "nameSuffix", "namespace", "commonLabels", "commonAnnotations", "patches", "components"), edits)
}

// argoChart renders the chart in a folder of this machine. dir is its folder in the repository, if it has one.
func (s *snapshot) argoChart(app, source object, chart, dir string) rendering {
	options := members(source, "helm")
	filled := func(value string) string {
		if placeholder.MatchString(text(app, "metadata.name")) { // A service gives its parameters. Any value shows what an edit does to it.
			return placeholder.ReplaceAllString(value, "1")
		}
		return value
	}
	r := release{
		chart: chart, name: filled(cmp.Or(text(options, "releaseName"), text(app, "metadata.name"))),
		namespace: cmp.Or(text(options, "namespace"), text(app, "spec.destination.namespace")), inline: [][]byte{[]byte(text(options, "values"))},
	}
	if options["valuesObject"] != nil {
		r.inline[0] = encode(options["valuesObject"])
	}
	locate := func(entry string) (files []string) {
		if dir == "" && !strings.HasPrefix(entry, "$") {
			return []string{filepath.Join(chart, entry)}
		}
		for _, name := range s.valueFiles(sourcesOf(app), dir, entry) {
			files = append(files, filepath.Join(s.dir, name))
		}
		return files
	}
	for _, entry := range texts(options, "valueFiles") {
		entry = strings.TrimPrefix(entry, encrypted)
		files := locate(entry)
		if strings.Contains(entry, "://") || files == nil && !strings.Contains(entry, "*") {
			return rendering{err: fmt.Errorf("%w: %s", errElsewhere, entry)}
		}
		for _, file := range files {
			if _, err := os.Stat(file); err == nil {
				r.files = append(r.files, file)
			} else if !at[bool](options, "ignoreMissingValueFiles") {
				return rendering{err: fmt.Errorf("%w: %s", errNoPath, entry)}
			}
		}
	}
	for _, p := range list(options, "parameters") {
		flag, value := "--set=", filled(text(p, "value"))
		if at[bool](p, "forceString") {
			flag = "--set-string="
		}
		if !strings.HasPrefix(value, "{") {
			value = strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
		}
		r.args = append(r.args, flag+text(p, "name")+"="+value)
	}
	for _, p := range list(options, "fileParameters") {
		for _, file := range locate(text(p, "path")) {
			r.args = append(r.args, "--set-file="+text(p, "name")+"="+file)
		}
	}
	r.args = append(r.args, fmt.Sprint("--skip-schema-validation=", at[bool](options, "skipSchemaValidation")))
	return s.template(r)
}
