package judge

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"
)

// inputs are all the files that a render may read, found without rendering. They may be too many, never too few.
type inputs struct {
	*snapshot
	// read holds true for a file that is applied or named, and false for one that only lies in a chart.
	read map[string]bool
	// remote holds the addresses that Kustomize would fetch.
	remote []string
	digest string
	// These say whether any of the files may hold an owner that applies others, and a HelmRelease.
	parents, releases bool
}

// closure returns the inputs that find collects, once for each key.
func (s *snapshot) closure(key string, find func(*inputs)) *inputs {
	if known := s.closures[key]; known != nil {
		return known
	}
	in := &inputs{snapshot: s, read: map[string]bool{}}
	find(in)
	sum := sha256.New()
	for _, name := range sorted(in.read) {
		f := s.facts[name]
		sum.Write([]byte(name))
		sum.Write(f.sum[:])
		in.parents, in.releases = in.parents || f.parents, in.releases || f.releases
	}
	in.digest = fmt.Sprintf("%x", sum.Sum(nil))
	s.closures[key] = in
	return in
}

func (s *snapshot) inputsOf(o *owner) *inputs {
	switch spec := members(o.object, "spec"); o.kind() {
	case "ApplicationSet":
		if !bytes.Contains(encode(spec["generators"]), []byte(`"git":`)) {
			return s.closure("", func(*inputs) {})
		}
		return s.closure("everything", func(in *inputs) { in.lying(s.files) })
	case "Kustomization":
		if dir, err := s.fluxFolder(o); err == nil {
			return s.buildInputs(dir, texts(spec, "components"))
		}
	case "HelmRelease":
		if dir, err := s.folderOf(text(o.chartSource(), "spec.url"), text(spec, "chart.spec.chart")); err == nil && text(spec, "chart.spec.sourceRef.kind") == "GitRepository" {
			return s.closure(hash(spec["chart"]), func(in *inputs) {
				in.chart(dir)
				in.name(texts(spec, "chart.spec.valuesFiles")...)
			})
		}
	case "Application":
		sources := sourcesOf(o.object)
		return s.closure(hash(sources), func(in *inputs) {
			for _, source := range sources {
				in.argoSource(sources, source)
			}
		})
	}
	return s.closure("", func(*inputs) {})
}

func (s *snapshot) buildInputs(dir string, components []string) *inputs {
	return s.closure(hash(dir, components), func(in *inputs) { in.build(dir, components) })
}

func (in *inputs) name(files ...string) {
	for _, name := range files {
		if in.has(name) {
			in.read[path.Clean(name)] = true
		}
	}
}

func (in *inputs) lying(files []string) {
	for _, name := range files {
		if _, known := in.read[name]; !known {
			in.read[name] = false
		}
	}
}

func (in *inputs) argoSource(sources []object, source object) {
	dir, err := in.argoFolder(source)
	if err == nil {
		in.name(path.Join(dir, ".argocd-source.yaml"))
		source = in.overridden(dir, source)
		switch in.toolOf(dir, source) {
		case "helm":
			in.chart(dir)
		case "kustomize":
			in.build(dir, texts(source, "kustomize.components"))
		case "directory":
			in.name(in.manifests(dir, members(source, "directory"))...)
		default:
			in.lying(in.below(dir))
			in.build(dir, nil)
		}
	}
	entries := texts(source, "helm.valueFiles")
	for _, parameter := range list(source, "helm.fileParameters") {
		entries = append(entries, text(parameter, "path"))
	}
	for _, entry := range entries {
		in.name(in.valueFiles(sources, dir, entry)...)
	}
}

func (in *inputs) build(dir string, components []string) {
	if file := in.kustomization(dir); file != "" {
		in.read[dir+"/"] = true // No file: it tells a folder that is applied from one that is only included.
		in.kustomize(file)
	} else {
		for _, resource := range in.discover(dir) {
			in.reference(dir, "resources", resource)
		}
	}
	for _, component := range components {
		in.reference(dir, "components", component)
	}
}

// kustomize takes every string of a kustomization for a path, so that no field can be forgotten.
func (in *inputs) kustomize(file string) {
	if in.read[file] {
		return
	}
	in.name(file)
	in.references(path.Dir(file), in.documents(file))
}

func (in *inputs) references(dir string, configs []object) {
	for _, config := range configs {
		eachString("", config, func(key, value string) { in.reference(dir, key, value) })
		home := path.Join(dir, cmp.Or(text(config, "helmGlobals.chartHome"), text(config, "chartHome"), "charts"))
		for _, chart := range append([]any{config}, list(config, "helmCharts")...) {
			if name := text(chart, "name"); name != "" && in.has(home, name, "Chart.yaml") {
				in.chart(path.Join(home, name))
			} else if repo := text(chart, "repo"); repo != "" {
				in.remote = append(in.remote, repo)
			}
		}
	}
}

func (in *inputs) reference(dir, key, value string) {
	plugin := slices.Contains([]string{"generators", "transformers", "validators"}, key)
	if strings.Contains(value, "\n") {
		if plugin {
			configs, _ := documents([]byte(value))
			in.references(dir, configs)
		}
		return
	}
	included := plugin || slices.Contains([]string{"resources", "bases", "components"}, key)
	name := path.Join(dir, value)
	switch _, file, _ := strings.Cut(value, "="); {
	case in.has(name):
		known := in.read[name]
		in.name(name)
		if plugin && !known {
			in.references(dir, in.documents(name))
		}
	case in.has(dir, file):
		in.name(path.Join(dir, file))
	case included && in.kustomization(name) != "":
		in.kustomize(in.kustomization(name))
	case included && hostOf(value) != "":
		in.remote = append(in.remote, value)
	}
}

// chart takes all of a chart's folder. Value files beside values.yaml are left out unless a template can read files.
func (in *inputs) chart(dir string) {
	if in.read[path.Join(dir, "Chart.yaml")] {
		return
	}
	in.name(path.Join(dir, "Chart.yaml"), path.Join(dir, "values.yaml"))
	own := in.closure("chart "+dir, func(own *inputs) {
		files := own.below(dir)
		if !slices.ContainsFunc(files, func(name string) bool { return bytes.Contains(own.content(name), []byte(".Files")) }) {
			extra := own.valueFilesOf(dir)
			files = slices.DeleteFunc(slices.Clone(files), func(name string) bool { return slices.Contains(extra, name) })
		}
		own.lying(files)
	})
	in.lying(sorted(own.read))
	for _, dependency := range slices.Concat(list(in.document(path.Join(dir, "Chart.yaml")), "dependencies"), list(in.document(path.Join(dir, "requirements.yaml")), "dependencies")) {
		if local, ok := strings.CutPrefix(text(dependency, "repository"), "file://"); ok && in.has(dir, local, "Chart.yaml") {
			in.chart(path.Join(dir, local))
		}
	}
}

// manifests lists the files of a plain Argo CD directory.
func (s *snapshot) manifests(dir string, options object) (names []string) {
	matches := func(pattern, name string) bool {
		compiled, err := glob.Compile(pattern)
		return err == nil && compiled.Match(name)
	}
	for _, name := range s.below(dir) {
		rel := relative(dir, name)
		if isManifest(name) && (!strings.Contains(rel, "/") || at[bool](options, "recurse")) &&
			matches(cmp.Or(text(options, "include"), "*"), rel) && !matches(text(options, "exclude"), rel) {
			names = append(names, name)
		}
	}
	return names
}

// discover lists what Flux puts into the kustomization that it generates for a folder without one.
func (s *snapshot) discover(dir string) (resources []string) {
	for _, name := range s.below(dir) {
		unit := name
		for above := path.Dir(name); above != dir; above = path.Dir(above) {
			if s.kustomization(above) != "" {
				unit = above
			}
		}
		if unit != name || isYAML(name) && len(objectsIn(s.documents(name))) > 0 {
			resources = append(resources, relative(dir, unit))
		}
	}
	return slices.Compact(resources)
}
