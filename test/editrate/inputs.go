package main

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

func (r *repository) exists(parts ...string) bool {
	name := path.Join(parts...)
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil && filepath.IsLocal(name)
}

func (r *repository) kustomization(dir string) (file string, k object) {
	for _, base := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		if file = path.Join(dir, base); r.exists(file) {
			_ = yaml.Unmarshal(r.read(file), &k) // The program reports a broken one.
			return file, k
		}
	}
	return "", nil
}

func sourcesOf(app object) []any {
	if sources := list(app, "spec.sources"); sources != nil {
		return sources
	}
	return []any{members(app, "spec.source")}
}

// folderOf returns the folder that a source names, or "" if it is in another repository.
func (r *repository) folderOf(address, dir string) string {
	dir = path.Join(".", dir)
	if r.exists(dir) && (dir != "." || address == "" || strings.HasSuffix(r.name, strings.TrimSuffix(path.Base(address), ".git"))) {
		return dir
	}
	return ""
}

// inputsOf lists what an owner may read, erring towards more.
func (r *repository) inputsOf(o object) []string {
	w := walk{repository: r}
	switch text(o, "kind") {
	case "Kustomization":
		dir := pathOf(o)
		w.folder(dir)
		for _, component := range list(o, "spec.components") {
			w.folder(path.Join(dir, fmt.Sprint(component)))
		}
	case "HelmRelease":
		if text(o, "spec.chart.spec.sourceRef.kind") == "GitRepository" {
			w.folder(path.Clean(text(o, "spec.chart.spec.chart")))
		}
	case "ApplicationSet":
		for _, app := range r.generate(o) {
			w.inputs = append(w.inputs, r.inputsOf(app)...)
		}
	default:
		for _, source := range sourcesOf(o) {
			dir := r.folderOf(text(source, "repoURL"), text(source, "path"))
			if text(source, "path") != "" && dir != "" {
				if file, _ := r.kustomization(dir); file != "" || r.exists(dir, "Chart.yaml") || at[bool](source, "directory.recurse") {
					w.folder(dir)
				}
				w.inputs = append(w.inputs, r.manifests(dir, members(source, "directory"))...)
			}
			for _, entry := range list(source, "helm.valueFiles") {
				w.inputs = append(w.inputs, valueFile(dir, fmt.Sprint(entry)))
			}
		}
	}
	return w.inputs
}

func valueFile(dir, entry string) string {
	if first, rest, _ := strings.Cut(entry, "/"); first == "" || first[0] == '$' {
		return path.Clean(rest)
	}
	return path.Join(dir, entry)
}

// walk follows every string of a kustomization that names a file, and notes what would take a download.
type walk struct {
	*repository
	inputs, seen []string
	err          error
}

func (w *walk) folder(dir string) {
	if resolved, err := filepath.EvalSymlinks(filepath.Join(w.dir, dir)); err == nil {
		dir, _ = filepath.Rel(w.dir, resolved)
	}
	if slices.Contains(w.seen, dir) || !w.exists(dir) {
		return
	}
	w.seen = append(w.seen, dir)
	file, k := w.kustomization(dir)
	if file == "" {
		w.inputs = append(w.inputs, dir)
		for _, below := range w.folders {
			if path.Dir(below) == dir {
				w.folder(below)
			}
		}
		for _, dependency := range w.dependencies(dir) {
			if local, ok := strings.CutPrefix(text(dependency, "repository"), "file://"); ok {
				w.folder(path.Join(dir, local))
			} else if address := text(dependency, "repository"); address != "" {
				w.needs(address)
			}
		}
		return
	}
	w.inputs = append(w.inputs, file, path.Join(dir, "charts"))
	leaves("", k, func(field string, value any) {
		name, section := fmt.Sprint(value), strings.Split(field+"/", "/")[1]
		if name = name[strings.Index(name, "=")+1:]; name != "" && w.exists(dir, name) && !strings.HasSuffix(field, "/name") && section != "namespace" {
			w.folder(path.Join(dir, name))
		} else if section == "helmCharts" && strings.HasSuffix(field, "/repo") && strings.Count(field, "/") == 3 {
			w.needs(name)
		} else if whole, ok := value.(string); ok && namesFile(section, field, whole) {
			w.err = fmt.Errorf("remote or missing base: %s in %s", whole, file)
		}
	})
}

func namesFile(section, field, value string) bool {
	inFileList := strings.HasSuffix(field, "/path") || strings.Contains(field, "/files/") || strings.Contains(field, "/envs/") || strings.Contains(field, "aluesFile")
	return slices.Contains([]string{"resources", "bases", "components", "crds"}, section) || inFileList && strings.Contains(value, "://")
}

func (r *repository) dependencies(chart string) []any {
	var file object
	_ = yaml.Unmarshal(slices.Concat(r.read(chart+"/Chart.yaml"), []byte("\n"), r.read(chart+"/requirements.yaml")), &file)
	return list(file, "dependencies")
}

func (w *walk) needs(address string) {
	if err := allowed(address); err != nil {
		w.err = err
	}
}

// allowed keeps the programs from downloading a chart from a host that was not named.
func allowed(address string) error {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || !slices.Contains(strings.Split(*hosts, ","), parsed.Host) {
		return fmt.Errorf("chart not available: %s", address)
	}
	return nil
}
