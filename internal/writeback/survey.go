package writeback

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/countersign/countersign/internal/writeback/references"
	"github.com/countersign/countersign/internal/writeback/render"
)

// Who uses a file is found from the top down: from the owners that the request names, and from every root in the
// repository, each of which is another cluster unless it turns out to be this one. The index says which manifests
// can matter for the file, and only those are rendered.

// survey makes the estate hold every user of the files, and all that is above the request's owner.
func (r *repository) survey(ctx context.Context, files ...string) error {
	stale := len(r.estate.users) == 0
	if stale {
		r.wantGiven()
	}
	for _, file := range files {
		stale = stale || !r.asked[file] && !r.tree.Taken(file) // A pattern may come to match it.
		r.asked[file] = true
	}
	for r.wantReaders() || stale {
		// The owners that this finds may hold patches, which make further manifests matter.
		if err := r.build(ctx); err != nil {
			r.estate = newEstate()
			return err
		}
		stale = false
	}
	return nil
}

func (r *repository) wantGiven() {
	owner := r.given[0]
	for _, u := range r.given {
		r.index.Amend(u.Object)
	}
	for _, d := range r.index.Declarations {
		if d.MayBecome(owner.GetKind(), owner.GetName()) || setOf(owner) != "" && d.MayBecome("ApplicationSet", setOf(owner)) {
			r.want(d.File)
		}
	}
	for _, ref := range render.List(owner.Object, "spec", "postBuild", "substituteFrom") {
		r.want(r.index.ConfigMaps(render.Text(ref, "name"))...)
	}
	r.want(r.index.Templates...)
}

func (r *repository) want(files ...string) {
	for _, file := range files {
		if r.wanted[file] == 0 {
			r.wanted[file], r.unbuilt = len(r.wanted)+1, true
		}
	}
}

// wantReaders adds the manifests that may lead to what is asked for or wanted, and reports whether the estate lacks any.
func (r *repository) wantReaders() bool {
	for count := -1; count != len(r.wanted); {
		count = len(r.wanted)
		files := slices.AppendSeq(slices.Collect(maps.Keys(r.wanted)), maps.Keys(r.asked))
		for _, d := range r.index.Readers(files...) {
			r.want(d.File)
			for _, name := range r.index.Variables(d) {
				r.want(r.index.ConfigMaps(name)...)
			}
		}
	}
	return r.unbuilt
}

// build makes the estate anew.
func (r *repository) build(ctx context.Context) error {
	r.estate, r.unbuilt = newEstate(), false
	e := r.estate
	for file := range r.wanted {
		maps.Copy(e.leading, r.index.Leading(file))
	}
	var given []*user
	for _, u := range r.given {
		if e.addGiven(u) {
			given = append(given, u)
		}
	}
	if err := r.expandAll(ctx, given); err != nil {
		return err
	}
	for _, root := range r.roots() {
		if r.applied(root) {
			continue
		}
		e.add(root)
		if err := r.expand(ctx, root); err != nil {
			return err
		}
	}
	r.dropApplied()
	if err := r.addEnvironments(ctx); err != nil {
		return err
	}
	r.dropApplied()
	r.place(r.given[0])
	return nil
}

// roots returns where someone may start to apply each wanted file: from the outermost kustomizations or charts that
// hold it, or else from the file. Those that were found last lie highest, and come first.
func (r *repository) roots() (roots []*user) {
	seen := references.Set{}
	add := func(root *user) {
		if !seen[root.key] {
			roots, seen[root.key] = append(roots, root), true
		}
	}
	objects := references.Set{}
	for _, d := range r.index.Declarations {
		objects[d.File] = objects[d.File] || d.Whole()
	}
	for _, file := range slices.SortedFunc(maps.Keys(r.wanted), func(a, b string) int { return cmp.Compare(r.wanted[b], r.wanted[a]) }) {
		dirs := r.index.Outermost(file)
		for _, dir := range dirs {
			add(r.folder("kustomization", dir))
		}
		whole, declares := objects[file]
		if chart := r.chartAround(file); len(dirs) == 0 && chart != "" && !whole {
			root := r.folder("chart", chart)
			root.bare = true
			add(root)
		} else if len(dirs) == 0 && (whole || !declares) && !r.index.IsPatch(file) {
			for _, root := range r.fileRoots(file) {
				add(root)
			}
		}
	}
	return roots
}

// fileRoots returns a file as a root, or one root for each symbolic link to it.
func (r *repository) fileRoots(file string) (roots []*user) {
	for _, link := range r.index.Links(file) {
		root := r.file(file)
		root.name, root.key, root.cluster = link, link, link
		roots = append(roots, root)
	}
	if roots == nil {
		return []*user{r.file(file)}
	}
	return roots
}

// chartAround returns the outermost chart that a file is part of, or "".
func (r *repository) chartAround(file string) string {
	for dir := file; dir != "."; {
		if dir = path.Dir(dir); render.IsChart(r.tree, dir) {
			charts := r.index.Charts(path.Join(dir, "Chart.yaml"))
			i := slices.IndexFunc(charts, func(chart string) bool { return len(r.index.Charts(path.Join(chart, "Chart.yaml"))) == 1 })
			return charts[max(i, 0)]
		}
	}
	return ""
}

// applied reports whether an owner from elsewhere applies what a root is rendered from, which then is no root.
func (r *repository) applied(root *user) bool {
	return slices.ContainsFunc(r.estate.parents, func(u *user) bool { return !u.presumed && u.root() != root && r.reads(u, root.entry) })
}

// dropApplied removes the roots that later ones turned out to apply, with all below them.
func (r *repository) dropApplied() {
	for _, u := range slices.Clone(r.estate.users) {
		if u.entry != "" && r.applied(u) {
			r.estate.drop(u)
		}
	}
}
