package writeback

import (
	"bytes"
	"context"
	"iter"
	"path"
	"slices"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/sibling"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A file is shared until it is shown to be private: whatever leads to it counts as another user, whether or
// not anything is known to apply it.

// foldersUsing returns the kustomizations that lead to a file, besides those of an owner's own build. One of its
// own that is another environment's counts too, as where production builds on staging.
func (r *repository) foldersUsing(file string, own *render.Output) (users []*user) {
	dirs := r.index.Kustomizations(file)
	isOwn := func(dir string) bool { return r.hasRead(own, render.KustomizationFile(r.tree, dir)) }
	for _, dir := range dirs {
		buildsOn := func(outer string) bool {
			return outer != dir && isOwn(outer) && r.index.Reaches([]string{outer}, dir) && sibling.Parallel(dir, outer)
		}
		if !isOwn(dir) || slices.ContainsFunc(dirs, buildsOn) {
			users = append(users, r.folder("kustomization", dir))
		}
	}
	return users
}

func (r *repository) hasRead(output *render.Output, file string) bool {
	return slices.Contains(output.Read, resolved(r.tree, []string{file})[0])
}

// ownersUsing returns the owners and charts, in any environment, that may read a file of a tree, besides one owner.
func (r *repository) ownersUsing(ctx context.Context, tree *checkout.Tree, file string, owner *user, own *render.Output) (iter.Seq[*user], error) {
	if err := r.survey(ctx, file); err != nil {
		return nil, err
	}
	readers := r.readersOf(tree, file, own)
	return func(yield func(*user) bool) {
		for _, u := range readers {
			if u.key != owner.key && !echoes(u, owner, file) && !yield(u) {
				return
			}
		}
		seen := map[string]bool{}
		for _, u := range readers {
			for _, other := range r.environmentsOf(u) {
				// A file that only lies in the chart is one environment, not one for each of the chart's users.
				repeated := other.sibling.Of == "" && seen[other.sibling.Name]
				if seen[other.sibling.Name] = true; !repeated && r.readsIn(tree, other.user, file) && !yield(other.user) {
					return
				}
			}
		}
	}, nil
}

// readersOf returns the users in the estate that may read a file, and the charts with it that none of those installs.
func (r *repository) readersOf(tree *checkout.Tree, file string, own *render.Output) (readers []*user) {
	for _, u := range r.estate.users {
		isFolder := u.entry != "" && !u.bare // foldersUsing has those.
		if !u.idle && !isFolder && !isSet(u.Unstructured) && !r.standsForGiven(u) && r.readsIn(tree, u, file) {
			readers = append(readers, u)
		}
	}
	for _, chart := range r.index.Charts(file) {
		installs := func(u *user) bool { return slices.Contains(r.inputsOf(u), chart) }
		if !r.hasRead(own, path.Join(chart, "Chart.yaml")) && !slices.ContainsFunc(readers, installs) {
			u := r.folder("chart", chart)
			u.bare = r.environmentsOf(u) != nil
			readers = append(readers, u)
		}
	}
	return readers
}

func (r *repository) readsIn(tree *checkout.Tree, u *user, file string) bool {
	if r.tree.Taken(file) {
		return r.reads(u, file)
	}
	return r.index.Reaches(r.inputsIn(tree, u), file) // Nothing names a new file, but a directory takes it in.
}

// echoes reports whether a chart's defaults come to the owner itself, down to a file that is named for its environment.
func echoes(u, owner *user, file string) bool {
	return u.bare && !owner.bare && u.GetKind() == owner.GetKind() && u.GetName() == owner.GetName() && sibling.Stages(file) != nil
}

// hiddenUser refuses a file for every environment if a chart of Applications that names its folder cannot be rendered.
// The server is given the Applications of its own cluster.
func (r *repository) hiddenUser(file string, own *render.Output) error {
	for _, blind := range r.estate.blind {
		if sibling.Stages(file) != nil || !r.offline && blind.cluster == "" || r.standsForGiven(blind.user) {
			continue
		}
		text := yamledit.Marshal(blind.Object["spec"])
		for _, input := range r.inputsOf(blind.user) {
			for _, name := range append(r.tree.Files(input, nil), input) {
				content, _ := r.tree.Read(name)
				text = append(text, content...)
			}
		}
		for _, source := range own.Sources {
			if source.Dir != "" && r.index.Reaches([]string{source.Dir}, file) && bytes.Contains(text, []byte(path.Base(source.Dir))) {
				return refuse("%s may also be used by an Application of %s, which cannot be rendered: %v.", file, blind.name, blind.err)
			}
		}
	}
	return nil
}

// unlisted refuses every file if a set that generates the owner for clusters cannot be evaluated to it. There is
// then no telling which others it gives the same files. The server is given those.
func (r *repository) unlisted(file string) error {
	owner := r.given[0]
	placed := func(origin *user) bool { return r.inputsOf(origin) != nil }
	if !r.offline || setOf(owner) == "" || slices.ContainsFunc(r.estate.origins[owner.key], placed) {
		return nil
	}
	for _, u := range r.estate.users {
		if u.many() && setOf(u) == setOf(owner) {
			return refuse("%s may also be used by other Applications of %s, and only a cluster can tell which.", file, u.parent.name)
		}
	}
	return nil
}

// shared reports whether anything besides the owner builds with a file, or names it. Every user of a chart
// may open its value files, and that alone does not count.
func (p *planner) shared(ctx context.Context, file string) (bool, error) {
	content, _ := p.tree.Read(file)
	generated := bytes.Contains(content[:min(len(content), 200)], []byte("DO NOT EDIT")) // Its program would undo the edit.
	if generated || len(p.repo.foldersUsing(file, p.output)) > 0 {
		return true, nil
	}
	others, err := p.repo.ownersUsing(ctx, p.tree, file, p.owner, p.output)
	if err != nil {
		return false, err
	}
	release := p.object.Source.Release
	byName := release != nil && file != release.Defaults && slices.Contains(valueFiles(p.object.Source), file)
	for u := range others {
		if !byName || slices.Contains(p.repo.inputsOf(u), file) {
			return true, nil
		}
	}
	return false, nil
}

// twins reports whether two Applications of one cluster apply plain manifests to the same place.
// A manifest that both read is then one object, not two copies.
func (r *repository) twins(a, b *user) bool {
	plain := func(u *user) bool {
		return u.GetKind() == "Application" && !slices.ContainsFunc(r.sources(r.tree, u), func(s *render.Source) bool { return s.Type != render.Directory })
	}
	applies := func(parent, child *user) bool {
		return slices.ContainsFunc(slices.Concat(r.estate.origins[child.key], []*user{child}), func(u *user) bool { return u.parent != nil && u.parent.key == parent.key })
	}
	return yamledit.Equal(render.Map(a.Object, "spec", "destination"), render.Map(b.Object, "spec", "destination")) &&
		plain(a) && plain(b) && (applies(a, b) || applies(b, a))
}
