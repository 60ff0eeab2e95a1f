package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// repository stands for the clusters that a clone describes.
type repository struct {
	name, dir, scratch string
	files, folders     []string
	// declared holds the objects of each file that names a GitOps tool.
	declared map[string][]object
	roots    []root
	rendered map[string]rendering
	// kustomizations holds what each one reads, by its file.
	kustomizations map[string]rendering
}

// root is an owner that nothing else applies.
type root struct {
	file  string
	index int
}

// owner is an Application, ApplicationSet, Kustomization or HelmRelease as a cluster would hold it.
type owner struct {
	id      string
	object  object
	parent  *owner
	related []object
	rendering
}

type rendering struct {
	objects []object
	// inputs are the files and folders that may have been read.
	inputs []string
	err    error
	// done is unset for an owner that has not had to be rendered yet.
	done bool
}

func (r rendering) reads(file string) bool {
	return slices.ContainsFunc(r.inputs, func(input string) bool { return input == "." || input == file || strings.HasPrefix(file, input+"/") })
}

func isOwner(o object) bool {
	group, _, _ := strings.Cut(text(o, "apiVersion"), "/")
	return slices.Contains([]string{"Application.argoproj.io", "ApplicationSet.argoproj.io", "Kustomization.kustomize.toolkit.fluxcd.io", "HelmRelease.helm.toolkit.fluxcd.io"}, text(o, "kind")+"."+group)
}

func (r *repository) read(name string) []byte {
	content, _ := os.ReadFile(filepath.Join(r.dir, name))
	return content
}

// survey lists the files, and what applies them.
func (r *repository) survey() {
	r.declared, r.rendered = map[string][]object{}, map[string]rendering{}
	_ = fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			r.folders = append(r.folders, name)
		default:
			r.files = append(r.files, name)
		}
		return nil
	})
	r.kustomizations = map[string]rendering{}
	for _, dir := range r.folders {
		if file, k := r.kustomization(dir); file != "" && text(k, "kind") != "Component" {
			w := walk{repository: r}
			w.folder(dir)
			r.kustomizations[file] = rendering{inputs: w.inputs}
		}
	}
	r.findRoots()
}

// findRoots gives a chart of Applications that nobody applies a root of its own.
func (r *repository) findRoots() {
	var candidates []root
	inputs := map[root]rendering{}
	for _, name := range r.files {
		content := string(r.read(name))
		if !isYAML(name) || !strings.Contains(content, "argoproj.io/v1") && !strings.Contains(content, "fluxcd.io/v") {
			continue
		}
		r.declared[name] = parse([]byte(content))
		if chart, _, ok := strings.Cut(name, "/templates/"); ok && r.exists(chart, "Chart.yaml") {
			if delete(r.declared, name); !strings.Contains(content, "kind: Application") || r.declared[chart+"/Chart.yaml"] != nil {
				continue
			}
			name = chart + "/Chart.yaml"
			r.declared[name] = parse(fmt.Appendf(nil, "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: root}, spec: {source: {path: %q}}}", chart))
		}
		for i, o := range r.declared[name] {
			if isOwner(o) && text(o, "kind") != "HelmRelease" && (text(o, "kind") != "Kustomization" || members(o, "spec.sourceRef") != nil) {
				candidates = append(candidates, root{name, i})
				if text(o, "spec.sourceRef.kind") != "OCIRepository" || pathOf(o) != "." { // That is the root of someone else's artifact.
					inputs[root{name, i}] = rendering{inputs: r.inputsOf(o)}
				}
			}
		}
	}
	for _, c := range candidates {
		applies := func(other root) bool {
			// Of owners that apply each other, the first is the root.
			return other != c && inputs[other].reads(c.file) && (!inputs[c].reads(other.file) || slices.Index(candidates, other) < slices.Index(candidates, c))
		}
		if !slices.ContainsFunc(candidates, applies) {
			r.roots = append(r.roots, c)
		}
	}
}

// apply returns every owner, by an id that holds its chain of parents. Only what reads a changed file is rendered again.
func (r *repository) apply(changed []string) map[string]*owner {
	var queue, releases []*owner
	for _, root := range r.roots {
		objects := r.declared[root.file]
		if slices.Contains(changed, root.file) {
			objects = parse(r.read(root.file))
		}
		queue = append(queue, &owner{id: root.file + ": " + nameOf(objects[root.index]), object: objects[root.index]})
	}
	owners, applied := map[string]*owner{}, []*owner{}
	for len(queue)+len(releases) > 0 {
		if len(queue) == 0 { // A release waits for its source, which any other owner may apply.
			queue, releases = releases, nil
		}
		o := queue[0]
		if queue = queue[1:]; slices.ContainsFunc(applied, o.repeats) {
			continue
		}
		owners[o.id], applied = o, append(applied, o)
		o.related = r.related(o, applied)
		key := string(encode([]any{o.object, o.related}))
		known, ok := r.rendered[key]
		if o.rendering = known; changed == nil {
			o.rendering = r.renderParent(o)
			r.rendered[key] = o.rendering
		} else if !ok || slices.ContainsFunc(changed, known.reads) {
			o.rendering = r.render(o)
		}
		for _, child := range o.objects {
			next := &owner{id: o.id + " > " + nameOf(child), object: child, parent: o}
			switch {
			case !isOwner(child):
			case text(child, "kind") == "HelmRelease":
				releases = append(releases, next)
			default:
				queue = append(queue, next)
			}
		}
	}
	return owners
}

// renderParent renders an owner only if it may apply other owners or their sources.
func (r *repository) renderParent(o *owner) rendering {
	unrendered := rendering{inputs: r.inputsOf(o.object)}
	if text(o.object, "kind") == "ApplicationSet" || slices.ContainsFunc(slices.Collect(maps.Keys(r.declared)), unrendered.reads) {
		return r.render(o)
	}
	return unrendered
}

// repeats reports whether two owners are one object of one cluster.
func (o *owner) repeats(other *owner) bool {
	return o.root() == other.root() && sameName(o.object, other.object) && (text(o.object, "metadata.namespace") != "" || o.parent == other.parent || other.parent == nil)
}

// sameName takes a missing namespace for any.
func sameName(a, b object) bool {
	x, y := text(a, "metadata.namespace"), text(b, "metadata.namespace")
	return text(a, "kind") == text(b, "kind") && text(a, "metadata.name") == text(b, "metadata.name") && (x == y || x == "" || y == "")
}

// madeUp reports whether an owner only stands for whoever installs a chart of Applications.
func (o *owner) madeUp() bool { return o.parent == nil && strings.Contains(o.id, "Chart.yaml: ") }

func (o *owner) root() *owner {
	if o.parent == nil {
		return o
	}
	return o.parent.root()
}

// related returns the sources and ConfigMaps that a Flux owner names, from its own cluster if they are there.
func (r *repository) related(o *owner, applied []*owner) (related []object) {
	spec := members(o.object, "spec")
	var known []object
	for _, other := range slices.Concat([]*owner{o.parent}, applied) {
		if other != nil && other.root() == o.root() {
			known = append(known, other.objects...)
		}
	}
	for _, name := range r.files {
		known = append(known, r.declared[name]...)
	}
	for _, ref := range slices.Concat([]any{spec["sourceRef"], spec["chartRef"], members(spec, "chart.spec.sourceRef")}, list(spec, "valuesFrom"), list(spec, "postBuild.substituteFrom")) {
		wanted := object{"kind": text(ref, "kind"), "metadata": object{"name": text(ref, "name"), "namespace": cmp.Or(text(ref, "namespace"), text(o.object, "metadata.namespace"))}}
		if i := slices.IndexFunc(known, func(k object) bool { return sameName(k, wanted) }); i >= 0 && wanted["kind"] != "Secret" {
			related = append(related, known[i])
		}
	}
	return related
}

func (o *owner) find(ref any) object {
	for _, related := range o.related {
		if text(related, "kind") == text(ref, "kind") && text(related, "metadata.name") == text(ref, "name") {
			return related
		}
	}
	return nil
}
