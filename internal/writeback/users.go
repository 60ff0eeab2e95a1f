package writeback

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// othersUsing returns everything besides an owner that may read a file: other owners, the owner's namesakes
// on other clusters, and the kustomizations and charts that are not part of the owner's own build.
func (r *repository) othersUsing(tree *checkout.Tree, file string, owner *user, read []string) (others []*user) {
	uses := func(u *user) bool {
		if r.tree.Taken(file) {
			return r.reads(u, file)
		}
		return slices.Contains(inputsOf(r.renderer, tree, u), file) // Nothing names a new file, but a directory takes it in.
	}
	for _, u := range r.siblings {
		if (refOf(u.Unstructured) != refOf(owner.Unstructured) || u.GetUID() != owner.GetUID() && owner.GetUID() != "") && uses(u) {
			others = append(others, u)
		}
	}
	var namesake *user
	var copies []*user
	for _, u := range r.declared {
		switch {
		case u.superseded || !uses(u):
		case u.set != "" && !r.offline && !u.several && u.set == setOf(owner):
			// The set's real Applications are among the siblings.
		case r.declares(u, owner), u.guessed && slices.Equal(r.foldersOf(u), r.foldersOf(owner)):
			namesake, copies = u, append(copies, r.copies(u, nil)...)
		default:
			others = append(others, u)
		}
	}
	if len(copies) > 1 {
		name := fmt.Sprintf("another copy of %s, as on another cluster (one comes from %s, and one from %s)", refOf(namesake.Unstructured), copies[0].name, copies[1].name)
		others = append(others, &user{Unstructured: namesake.Unstructured, name: name})
	}
	return append(others, r.foldersUsing(file, read)...)
}

// setOf names the ApplicationSet that generated an Application from the cluster, or returns "".
func setOf(app *user) string {
	return render.Text(app.Object, "metadata", "ownerReferences", "[kind=ApplicationSet]", "name")
}

func (r *repository) foldersOf(u *user) (dirs []string) {
	for _, source := range r.renderer.Sources(r.tree, u.Unstructured) {
		dirs = append(dirs, source.Dir)
	}
	return dirs
}

func (r *repository) foldersUsing(file string, read []string) (users []*user) {
	own := func(name string) bool {
		resolved, _ := r.tree.Resolve(name)
		return slices.Contains(read, resolved)
	}
	for _, dir := range r.kustomizations {
		name := render.KustomizationFile(r.tree, dir)
		// A component cannot be built alone. It is checked through those that use it.
		if r.reaches([]string{dir}, file) && !own(name) && r.kustomization(name).Kind != types.ComponentKind {
			users = append(users, r.folder("kustomization", dir, nil))
		}
	}
	for _, name := range r.tree.Named("Chart.yaml") {
		if dir := path.Dir(name); r.reaches([]string{dir}, file) && !own(name) {
			users = append(users, r.folder("chart", dir, nil))
		}
	}
	return users
}

// declares reports whether a manifest may be that of an owner.
func (r *repository) declares(manifest, owner *user) bool {
	return manifest == owner.manifest || manifest.GetKind() == owner.GetKind() && manifest.GetName() == owner.GetName() &&
		compatible(manifest.GetNamespace(), owner.GetNamespace()) && slices.Equal(r.inputsOf(manifest), r.inputsOf(owner))
}

// copies follows the chains of declared owners that apply an owner's manifest. Each is another cluster or tenant, and
// is given as its first link that the others lack. It stops once there are two.
func (r *repository) copies(u *user, below []*user) (links []*user) {
	if u.manifest != nil || u.several { // It stands for one chain already.
		return []*user{cmp.Or(u.installer, u)}
	}
	parents := r.above(u)
	if len(parents) == 0 && u.installer == nil { // Each cluster's root may have been made by hand.
		links = r.outermost([]string{u.file})
	}
	for _, parent := range parents {
		if len(links) > 1 || slices.Contains(below, parent) {
			continue
		}
		if further := r.copies(parent, append(below, u)); len(further) > 1 {
			return further
		}
		links = append(links, parent)
	}
	if links == nil {
		return []*user{u}
	}
	return links
}

// twins reports whether one Application applies the other, and both apply plain manifests to the same place.
// A manifest that both read is then one object, not two copies.
func (r *repository) twins(a, b *user) bool {
	plain := func(u *user) bool {
		return u.GetKind() == "Application" && !slices.ContainsFunc(r.renderer.Sources(r.tree, u.Unstructured), func(s *render.Source) bool { return s.Type != render.Directory })
	}
	applies := func(parent, child *user) bool {
		return slices.ContainsFunc(r.declared, func(d *user) bool {
			return (d == child || child.file == "" && r.declares(d, child)) && r.reads(parent, d.file)
		})
	}
	return yamledit.Equal(render.Map(a.Object, "spec", "destination"), render.Map(b.Object, "spec", "destination")) &&
		plain(a) && plain(b) && (applies(a, b) || applies(b, a))
}

func (r *repository) inputsOf(u *user) []string {
	inputs, ok := r.inputs[u.Unstructured]
	if !ok {
		inputs = inputsOf(r.renderer, r.tree, u)
		r.inputs[u.Unstructured] = inputs
	}
	return inputs
}

func inputsOf(renderer *render.Renderer, tree *checkout.Tree, u *user) (inputs []string) {
	for _, source := range renderer.Sources(tree, u.Unstructured) {
		inputs = append(inputs, source.Inputs()...)
	}
	return inputs
}

// reads reports whether an owner may read a file.
func (r *repository) reads(u *user, file string) bool { return r.reachedBy(u)[file] }

func (r *repository) reachedBy(u *user) map[string]bool {
	reached, known := r.reached[u.Unstructured]
	if !known {
		reached = r.follow(r.inputsOf(u))
		r.reached[u.Unstructured] = reached
	}
	return reached
}

// reaches reports whether references lead from any of the inputs to a file.
func (r *repository) reaches(inputs []string, file string) bool {
	return slices.ContainsFunc(inputs, func(input string) bool {
		if r.below[input] == nil {
			r.below[input] = r.follow([]string{input})
		}
		return r.below[input][file]
	})
}

// follow returns every file and folder that references lead to from the inputs. It errs towards more.
func (r *repository) follow(inputs []string) map[string]bool {
	seen := map[string]bool{}
	for todo := slices.Clone(inputs); len(todo) > 0; {
		name, err := r.tree.Resolve(todo[0])
		if todo = todo[1:]; err == nil && !seen[name] {
			seen[name], todo = true, append(todo, r.referencesOf(name)...)
		}
	}
	return seen
}

// referencesOf returns what rendering a folder reads directly.
func (r *repository) referencesOf(dir string) []string {
	names, ok := r.references[dir]
	if ok || !r.tree.IsDir(dir) {
		return names
	}
	file := render.KustomizationFile(r.tree, dir)
	if file == "" || render.IsChart(r.tree, dir) {
		names = append(r.tree.Files(dir, nil), render.LocalDependencies(r.tree, dir)...)
	}
	if file != "" {
		k := r.kustomization(file)
		relative := render.References(k)
		for _, entry := range slices.Concat(k.Generators, k.Transformers) {
			content, err := r.tree.Read(path.Join(dir, entry))
			if err != nil {
				content = []byte(entry)
			}
			configs, _ := yamledit.Documents(content)
			relative = append(relative, render.PluginReferences(configs)...)
		}
		if k.HelmGlobals != nil && k.HelmGlobals.ChartHome != "" {
			relative = append(relative, k.HelmGlobals.ChartHome)
		} else if len(k.HelmCharts) > 0 {
			relative = append(relative, types.HelmDefaultHome)
		}
		names = append(names, file)
		for _, name := range relative {
			_, keyed, _ := strings.Cut(name, "=")
			if names = append(names, path.Join(dir, name)); keyed != "" {
				names = append(names, path.Join(dir, keyed))
			}
		}
	}
	r.references[dir] = names
	return names
}

// kustomization reads as much of a kustomization file as it can. Building it reports what is wrong.
func (r *repository) kustomization(file string) (k types.Kustomization) {
	content, _ := r.tree.Read(file)
	_ = yaml.Unmarshal(content, &k)
	k.FixKustomization()
	return k
}
