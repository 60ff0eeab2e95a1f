package writeback

import (
	"context"
	"slices"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A proof takes a full build before the edit and one after. Where those are slow, sketches foresee the edit so that
// both can run at once. That only fills a cache: if the planner comes to another edit, it builds that one itself.

const (
	// largeBuild is the number of files from which two builds in turn cost more than foreseeing does.
	largeBuild = 150
	// maxSketches bounds the candidates that are tried on sketches.
	maxSketches = 8
)

// prepared is a full render that was made before it was asked for.
type prepared struct {
	render.State
	key    string
	output *render.Output
}

// preparedFor returns such a render of the same owner and the same files, or nil.
func (r *repository) preparedFor(tree *checkout.Tree, u *user) *render.Output {
	for _, p := range r.prepared {
		if p.key == u.key && u.configMaps == nil && tree.Changed(p.Tree) == nil && p.Tree.Changed(tree) == nil && yamledit.Equal(p.Owner.Object, u.Object) {
			return p.output
		}
	}
	return nil
}

// worthPreparing reports whether a user's build is large and still to be made.
func (r *repository) worthPreparing(tree *checkout.Tree, u *user) bool {
	return !r.built[u.key] && r.preparedFor(tree, u) == nil && r.index.Size(r.inputsOf(u)) >= largeBuild
}

// prepare makes a user's full renders at the same time, if that is worth it, in place of those that were prepared earlier.
func (r *repository) prepare(ctx context.Context, u *user, states ...render.State) {
	if !r.worthPreparing(states[0].Tree, u) {
		return
	}
	r.prepared = nil
	r.lookUpFor(u)
	for i, output := range r.renderer.Together(ctx, states...) {
		if output != nil {
			r.prepared = append(r.prepared, prepared{states[i], u.key, output})
		}
	}
}

// foresee prepares the owner as it is, and as the likely edit for the first goal leaves it.
func (p *planner) foresee(ctx context.Context) {
	if !p.repo.worthPreparing(p.tree, p.owner) || render.List(p.owner.Object, "spec", "postBuild", "substituteFrom") != nil {
		return
	}
	sketch := func(tree *checkout.Tree, owner *user) *render.Output {
		p.repo.lookUpFor(owner)
		return p.repo.renderer.Sketch(ctx, tree, owner.Unstructured, p.target.Kind, p.target.Name)
	}
	trial := *p
	if trial.output = sketch(p.tree, p.owner); trial.output == nil || len(trial.output.Objects) > largeBuild || trial.locate() != nil {
		return
	}
	if trial.goals, _ = trial.approvedGoals(); trial.goals == nil {
		return
	}
	g := trial.goals[0]
	changes := g.changes(trial.object.Value)
	for i := range changes {
		changes[i].Comment = p.change.Comment
	}
	candidates := slices.DeleteFunc(trial.candidates(g, changes), func(c candidate) bool { return len(p.repo.foldersUsing(c.file, trial.output)) > 0 })
	for _, c := range candidates[:min(len(candidates), maxSketches)] {
		tree, owner, err := c.apply(p.tree, p.owner)
		if err != nil {
			continue
		}
		if after := sketch(tree, owner); after == nil {
			continue
		} else if _, err := trial.proveOwn(g, after, c); err == nil {
			p.repo.prepare(ctx, p.owner, render.State{Tree: p.tree, Owner: p.owner.Unstructured}, render.State{Tree: tree, Owner: owner.Unstructured})
			return
		}
	}
}
