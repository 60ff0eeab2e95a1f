package writeback

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/references"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/sibling"
)

// maxOutputs bounds the renders that are kept, besides those of parents.
const maxOutputs = 64

// repository renders the users of a checkout, and knows who they are.
type repository struct {
	tree     *checkout.Tree
	renderer *render.Renderer
	index    *references.Index
	offline  bool
	// ownerFile declares the request's owner, if that is known.
	ownerFile string
	// given are the owners and ApplicationSets that the request names, its own owner first.
	given []*user
	// live are the other objects that it names or that are rendered beside its owner, and declared those in files, by kind.
	live, declared map[string][]*unstructured.Unstructured

	// asked are the files whose users the estate must hold. wanted are those that may declare one, or one above it,
	// with the round in which each was found.
	asked  references.Set
	wanted map[string]int
	estate *estate
	// unbuilt is set while the estate lacks what a wanted file declares.
	unbuilt bool
	// files and folders list the checkout, once needed.
	files, folders []string

	outputs  map[rendering]*render.Output
	built    map[string]bool // the keys of the users that have been rendered whole
	prepared []prepared
	siblings *sibling.Finder
	// spelledOut lists the declared Applications that have value files by their inputs, once needed.
	spelledOut map[string][]*user
}

// rendering names all that goes into the output for the unedited checkout.
type rendering struct {
	owner    string
	attached bool
	// excerpt lists the files that an excerpt is for.
	excerpt string
}

func newRepository(tree *checkout.Tree, renderer *render.Renderer, request Request) *repository {
	r := &repository{
		tree: tree, renderer: renderer, offline: request.Offline, ownerFile: request.OwnerFile, asked: references.Set{}, wanted: map[string]int{}, estate: newEstate(), siblings: sibling.NewFinder(tree),
		live: map[string][]*unstructured.Unstructured{}, declared: map[string][]*unstructured.Unstructured{}, outputs: map[rendering]*render.Output{}, built: map[string]bool{},
	}
	for _, object := range request.Related {
		r.give(object)
	}
	for _, object := range slices.Concat([]*unstructured.Unstructured{request.Owner}, request.Related, request.Siblings) {
		if usesFiles(object) {
			u := newUser(object)
			u.related = slices.Contains(request.Related, object)
			r.given = append(r.given, u)
		}
	}
	return r
}

// read indexes the checkout, and works out its address and branch where the request does not say.
func (r *repository) read() {
	owner := r.given[0]
	if r.renderer.RepoURL == "" {
		r.renderer.RepoURL = r.address(owner.Unstructured)
	}
	r.index = references.New(r.tree, r.renderer.OwnBase)
	for _, d := range r.index.Declarations {
		if d.Whole() && !r.index.IsPatch(d.File) {
			r.declared[d.GetKind()] = append(r.declared[d.GetKind()], d.Unstructured)
		}
	}
	if !slices.ContainsFunc(r.index.Declarations, func(d *references.Declaration) bool { return d.File == r.ownerFile }) {
		r.ownerFile = ""
	}
	if r.renderer.Branch == "" {
		r.lookUpFor(owner)
		r.renderer.Branch = r.renderer.BranchOf(owner.Unstructured)
	}
}

// close releases the checkouts. They were only read, so a failure loses nothing.
func (r *repository) close() {
	_ = r.tree.Close()
	r.renderer.Bases.Close()
	for _, other := range r.renderer.ChartTrees {
		_ = other.Close()
	}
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

// sources says where a user takes its objects from.
func (r *repository) sources(tree *checkout.Tree, u *user) []*render.Source {
	r.lookUpFor(u)
	return r.renderer.Sources(tree, u.Unstructured)
}

func (r *repository) render(ctx context.Context, tree *checkout.Tree, u *user) (*render.Output, error) {
	return r.renderAs(ctx, tree, u, rendering{}, nil)
}

// renderOther renders a user that is not being edited for. A pin moves one day, and a mirror catches up.
func (r *repository) renderOther(ctx context.Context, tree *checkout.Tree, u *user) (*render.Output, error) {
	return r.renderAs(ctx, tree, u, rendering{attached: true}, nil)
}

// renderAs renders a user, or with keep an excerpt of it. Users that are alike, as on two clusters, are rendered once.
func (r *repository) renderAs(ctx context.Context, tree *checkout.Tree, u *user, how rendering, keep func(name string) bool) (*render.Output, error) {
	consulted, forParent := r.lookUpFor(u), keep != nil
	sources := r.renderer.Sources(tree, u.Unstructured)
	if how.attached = how.attached && slices.ContainsFunc(sources, (*render.Source).Detached); how.attached {
		render.Attach(sources)
	}
	if !slices.ContainsFunc(sources, func(s *render.Source) bool { return s.Type != render.Helm }) {
		how.excerpt, keep = "", nil
	}
	content, _ := json.Marshal([]any{u.GetKind(), u.GetNamespace(), u.GetName(), u.Object["spec"], u.Object["status"], *consulted})
	how.owner = string(content)
	if output := r.outputs[how]; output != nil && tree == r.tree {
		return output, nil
	}
	output, err := r.preparedFor(tree, u), error(nil)
	if output == nil || how.attached {
		output, err = r.renderer.Build(ctx, sources, keep)
	}
	// Edited trees are many, and each is rendered about once. So are most of the users of a chart that hundreds share.
	if err == nil && tree == r.tree && (len(r.outputs) < maxOutputs || forParent) {
		r.outputs[how], r.built[u.key] = output, r.built[u.key] || keep == nil
	}
	return output, err
}

// inputsOf returns the files and folders that rendering a user starts from.
func (r *repository) inputsOf(u *user) []string {
	if u.inputsFor != u.Unstructured {
		u.inputs, u.inputsFor = r.inputsIn(r.tree, u), u.Unstructured
	}
	return u.inputs
}

func (r *repository) inputsIn(tree *checkout.Tree, u *user) (inputs []string) {
	for _, source := range r.sources(tree, u) {
		inputs = append(inputs, resolved(tree, source.Inputs())...)
	}
	return inputs
}

// resolved follows the links in names. One that does not exist stays.
func resolved(tree *checkout.Tree, names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if target, err := tree.Resolve(name); err == nil {
			names[i] = target
		}
	}
	return names
}

// reads reports whether a user may read a file of the unedited checkout.
func (r *repository) reads(u *user, file string) bool { return r.index.Reaches(r.inputsOf(u), file) }
