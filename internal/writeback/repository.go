package writeback

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

var toolGroups = [][]byte{[]byte("argoproj.io/v1"), []byte("toolkit.fluxcd.io/v"), []byte("extensions.fluxcd.io/v"), []byte("configsync.gke.io/v")}

// user is an owner, or something that is rendered as one.
type user struct {
	*unstructured.Unstructured
	name string
	// file declares it, unless it is known from the cluster.
	file string
	// manifest is the declared owner that this one is rendered from.
	manifest *user
	// superseded marks a manifest whose place is taken by the users that are made from it.
	superseded bool
	// installer renders it, if it comes from a build or a chart and not straight from its file.
	installer *user
	// presumed marks a folder or file that no known owner applies.
	presumed bool
	// unsure marks a Kustomization to which its parent may give variables.
	unsure bool
	// set names the ApplicationSet that generates it.
	set string
	// generator is that ApplicationSet, and several is set if that is applied in several places.
	generator *user
	several   bool
	// guessed is set if a generator that cannot be evaluated names its folder, so it may not exist.
	guessed bool
	// configMaps take the place of the ones with these names, after an edit.
	configMaps map[string]map[string]any
}

func newUser(owner *unstructured.Unstructured) *user {
	return &user{Unstructured: owner, name: refOf(owner).String()}
}

// repository knows who uses the files of a checkout.
type repository struct {
	tree     *checkout.Tree
	renderer *render.Renderer
	// given are objects from the cluster or from a render, by kind, which count before declared ones.
	given    map[string][]*unstructured.Unstructured
	offline  bool
	siblings []*user
	declared []*user
	byKind   map[string][]*unstructured.Unstructured // the declared objects
	// templated are the charts whose templates declare owners.
	templated      []string
	kustomizations []string

	references map[string][]string
	inputs     map[*unstructured.Unstructured][]string
	below      map[string]map[string]bool
	reached    map[*unstructured.Unstructured]map[string]bool
	outputs    map[rendering]*render.Output
	forms      map[*user][]form
	prepared   []prepared
	// current is being rendered.
	current *user
}

type rendering struct {
	tree     *checkout.Tree
	owner    *unstructured.Unstructured
	attached bool
}

func newRepository(tree *checkout.Tree, renderer *render.Renderer, request Request) *repository {
	r := &repository{
		tree: tree, renderer: renderer, given: map[string][]*unstructured.Unstructured{}, byKind: map[string][]*unstructured.Unstructured{},
		offline: request.Offline, forms: map[*user][]form{},
		references: map[string][]string{}, below: map[string]map[string]bool{}, reached: map[*unstructured.Unstructured]map[string]bool{},
		inputs: map[*unstructured.Unstructured][]string{}, outputs: map[rendering]*render.Output{},
	}
	renderer.Catalog = r
	for _, object := range request.Related {
		r.give(object)
	}
	for _, sibling := range slices.Concat(request.Related, request.Siblings) {
		if render.IsOwner(sibling) {
			r.siblings = append(r.siblings, newUser(sibling))
		}
	}
	for _, name := range tree.Files(".", nil) {
		if render.IsKustomization(name) {
			r.kustomizations = append(r.kustomizations, path.Dir(name))
		} else if slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
			r.scan(name)
		}
	}
	return r
}

// close releases the checkouts. They were only read, so a failure loses nothing.
func (r *repository) close() {
	_ = r.tree.Close()
	r.renderer.Bases.Close()
	for _, other := range r.renderer.ChartTrees {
		_ = other.Close()
	}
}

// scan notes the GitOps objects that a file declares. It parses only the documents that may be one.
func (r *repository) scan(name string) {
	if resolved, _ := r.tree.Resolve(name); resolved != name {
		return
	}
	content, _ := r.tree.Read(name)
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // Argo CD reads UTF-16 too.
	for document := range bytes.SplitSeq(content, []byte("\n---")) {
		mentions := func(group []byte) bool { return bytes.Contains(document, group) }
		if !slices.ContainsFunc(toolGroups, mentions) || mentions([]byte("\nkind: CustomResourceDefinition")) {
			continue
		}
		if chart, _, ok := strings.Cut("/"+name, "/templates/"); ok && render.IsChart(r.tree, "."+chart) {
			r.templated = append(r.templated, path.Clean("."+chart))
			return
		}
		objects, _ := render.Parse(document)
		for _, object := range objects {
			if !isFragment(object) {
				r.declare(object, name)
			}
		}
	}
}

// isFragment reports whether a document lacks what its kind requires, as a patch for such an object does.
func isFragment(object map[string]any) bool {
	spec := render.Map(object, "spec")
	switch object["kind"] {
	case "HelmRelease":
		return spec["chartRef"] == nil && (render.Text(spec, "chart", "spec", "chart") == "" || render.Map(spec, "chart", "spec", "sourceRef") == nil)
	case "Kustomization":
		return spec["sourceRef"] == nil
	case "GitRepository", "HelmRepository", "OCIRepository":
		return spec["url"] == nil
	}
	return false
}

func (r *repository) declare(object map[string]any, file string) *user {
	u := newUser(&unstructured.Unstructured{Object: object})
	u.name, u.file = u.name+" in "+file, file
	r.declared, r.byKind[u.GetKind()] = append(r.declared, u), append(r.byKind[u.GetKind()], u.Unstructured)
	return u
}

// folder returns a user that renders a folder as Argo CD would.
func (r *repository) folder(what, dir string, directory map[string]any) *user {
	source := map[string]any{"repoURL": cmp.Or(r.renderer.RepoURL, "checkout"), "targetRevision": r.renderer.Branch, "path": dir}
	if directory != nil {
		source["directory"] = directory
	}
	app := map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": map[string]any{"name": "release"}, "spec": map[string]any{"source": source}}
	return &user{Unstructured: &unstructured.Unstructured{Object: app}, name: "the " + what + " in " + dir, presumed: true}
}

// address returns the URL under which an owner reads the checkout, if that can be told.
func (r *repository) address(owner *unstructured.Unstructured) string {
	var byRef string
	for _, at := range render.SourcePaths(owner.Object) {
		source := render.Map(owner.Object, at...)
		if dir := render.Text(source, "path"); dir != "" && !render.PullsChart(source) && r.tree.IsDir(dir) && r.renderer.ChartTree(render.Text(source, "repoURL")) == nil {
			return render.Text(source, "repoURL")
		}
		if render.Text(source, "ref") != "" {
			byRef = cmp.Or(byRef, render.Text(source, "repoURL"))
		}
	}
	return cmp.Or(byRef, render.Text(owner.Object, "spec", "git", "repo"))
}

func (r *repository) render(ctx context.Context, tree *checkout.Tree, u *user) (*render.Output, error) {
	key := rendering{tree, u.Unstructured, false}
	if output, ok := r.outputs[key]; ok {
		return output, nil
	}
	output, err := r.preparedFor(tree, u), error(nil)
	if output == nil {
		r.current = u
		output, err = r.renderer.Render(ctx, tree, u.Unstructured)
		r.current = nil
	}
	if err == nil && tree == r.tree { // Edited trees are many, and each is rendered about once.
		r.outputs[key] = output
	}
	return output, err
}

// renderOther renders a user that is not being edited for. A pin moves one day, and a mirror catches up.
func (r *repository) renderOther(ctx context.Context, tree *checkout.Tree, u *user) (*render.Output, error) {
	output, err := r.render(ctx, tree, u)
	if err != nil || !slices.ContainsFunc(output.Sources, (*render.Source).Detached) {
		return output, err
	}
	key := rendering{tree, u.Unstructured, true}
	if r.outputs[key] == nil {
		r.outputs[key], err = r.renderer.RenderAttached(ctx, tree, u.Unstructured)
	}
	return r.outputs[key], err
}

// All implements render.Catalog.
func (r *repository) All(kind string) []*unstructured.Unstructured {
	return slices.Concat(r.given[kind], r.byKind[kind])
}

// give makes an object from the cluster or from a render known.
func (r *repository) give(object *unstructured.Unstructured) {
	r.given[object.GetKind()] = append(r.given[object.GetKind()], object)
}

// Find implements render.Catalog. Declared namesakes that disagree count as not known.
func (r *repository) Find(kind, namespace, name string) (found *unstructured.Unstructured) {
	if kind == "ConfigMap" && r.current != nil && r.current.configMaps[name] != nil {
		return &unstructured.Unstructured{Object: r.current.configMaps[name]}
	}
	for _, object := range r.All(kind) {
		switch {
		case object.GetName() != name || !compatible(object.GetNamespace(), namespace):
		case slices.Contains(r.given[kind], object):
			return object
		case kind == "ConfigMap": // A declared one may be patched before it is applied.
		case found == nil:
			found = object
		case !sameOrigin(found, object):
			return nil
		}
	}
	return found
}

func sameOrigin(a, b *unstructured.Unstructured) bool {
	x, y := render.Map(a.Object, "spec"), render.Map(b.Object, "spec")
	return yamledit.Equal([]any{x["url"], x["ref"], x["chart"], x["version"]}, []any{y["url"], y["ref"], y["chart"], y["version"]})
}

// compatible reports whether two namespaces may be one. A manifest often gets its namespace from a build.
func compatible(a, b string) bool { return a == "" || b == "" || a == b }
