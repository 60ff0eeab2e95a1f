package writeback

import (
	"context"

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
	output *render.Output
}

// preparedFor returns such a render of the same owner and the same files, or nil.
func (r *repository) preparedFor(tree *checkout.Tree, u *user) *render.Output {
	for _, p := range r.prepared {
		if u.configMaps == nil && tree.Changed(p.Tree) == nil && p.Tree.Changed(tree) == nil && yamledit.Equal(p.Owner.Object, u.Object) {
			return p.output
		}
	}
	return nil
}

// worthPreparing reports whether a user's build is large and still to be made.
func (r *repository) worthPreparing(tree *checkout.Tree, u *user) bool {
	return r.outputs[rendering{tree, u.Unstructured, false}] == nil && r.preparedFor(tree, u) == nil && len(r.reachedBy(u)) >= largeBuild
}

// prepare makes full renders at the same time, in place of those that were prepared earlier.
func (r *repository) prepare(ctx context.Context, states ...render.State) {
	r.prepared = nil
	for i, output := range r.renderer.Together(ctx, states...) {
		if output != nil {
			r.prepared = append(r.prepared, prepared{states[i], output})
		}
	}
}

// foresee prepares the owner as it is, and as the likely edit for the first goal leaves it.
func (p *planner) foresee(ctx context.Context) {
	if !p.repo.worthPreparing(p.tree, p.owner) {
		return
	}
	sketch := func(tree *checkout.Tree, owner *user) *render.Output {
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
	changes, err := trial.changesFor(g)
	if err != nil {
		return
	}
	candidates := trial.candidates(g, changes)
	for _, c := range candidates[:min(len(candidates), maxSketches)] {
		tree, owner, err := c.apply(p.tree, p.owner)
		if err != nil {
			continue
		}
		if after := sketch(tree, owner); after == nil {
			continue
		} else if _, err := trial.proveOwn(g, after, c); err == nil {
			p.repo.prepare(ctx, render.State{Tree: p.tree, Owner: p.owner.Unstructured}, render.State{Tree: tree, Owner: owner.Unstructured})
			return
		}
	}
}
