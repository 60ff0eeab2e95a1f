package writeback

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxDepth bounds the chain of owners that an edit climbs.
const maxDepth = 3

// outOfReach refuses an owner that no edit may change, or returns nil.
func (p *planner) outOfReach(owner *user) error {
	switch {
	case p.depth == maxDepth || owner.presumed:
		return refuse("The edit belongs in %s, whose manifest cannot be edited from here.", owner.name)
	case slices.Contains(p.below, owner.key): // Each reconciliation would undo the one before.
		return refuse("The edit would make %s patch itself.", owner.name)
	}
	return nil
}

// editOwner writes a change of the owner into Git.
func (p *planner) editOwner(ctx context.Context, before *user, paths [][]string) error {
	onlyNull := func(at []string) bool {
		return isNull(p.owner.Object, at) || isNull(before.Object, at) && (goal{path: at}).in(p.owner.Object) == nil
	}
	if err := p.outOfReach(before); err != nil {
		return err
	}
	if slices.ContainsFunc(paths, onlyNull) {
		// To Helm a null removes a default, but patches and kubectl apply take it for the absence of the key.
		return refuse("The edit would add or remove a null in the values of %s, and a null may not survive being applied.", before.name)
	}
	if p.parent == nil {
		parent, err := p.repo.findParent(ctx, before, p.owner)
		if _, refused := errors.AsType[*Refusal](err); refused && setOf(before) != "" {
			return notAlone(before)
		} else if err != nil {
			return err
		}
		p.parent = parent
	}
	if isSet(p.parent.Unstructured) {
		return p.editGenerator(ctx, before)
	}
	return p.editManifest(ctx, before, p.owner, paths)
}

// above returns the planner for an object that another owner applies.
func (p *planner) above(owner *user, target v1.ObjectRef) *planner {
	return &planner{request: p.request, change: p.change, repo: p.repo, target: target, depth: p.depth + 1, below: append(slices.Clip(p.below), p.owner.key), tree: p.tree, owner: owner, checked: p.checked}
}

func isNull(object any, at []string) bool {
	value, present := yamledit.Get(object, at...)
	return present && value == nil
}

// editManifest is the same task one level up: an owner or its ApplicationSet is the target, and whatever applies its manifest is the owner.
func (p *planner) editManifest(ctx context.Context, before, after *user, paths [][]string) error {
	up := p.above(p.parent, refOf(before.Unstructured))
	up.parent = p.grandparent
	if err := up.start(ctx); err != nil {
		return err
	}
	if settings := (goal{path: p.object.Source.Options}); p.object.Source.Type == render.Helm {
		if before.GetKind() == "HelmRelease" {
			settings.path = []string{"spec", "values"}
		}
		// The chart was rendered with the cluster's values, which proves nothing if Git has others.
		agrees := func(u *user) bool {
			return contained(settings.in(up.object.Value), settings.in(u.Object)) || contained(settings.in(up.object.Written), settings.in(u.Object))
		}
		if settings.in(up.object.Value) != nil && !agrees(before) && !agrees(after) {
			return stale(settings, before)
		}
	}
	var goals []goal
	for _, at := range paths {
		g, err := goalInGit(up.object, before, after, at)
		if err != nil {
			return err
		}
		goals = append(goals, g)
	}
	if err := up.reach(ctx, goals); err != nil {
		return err
	}
	if err := up.proveTwins(ctx, before); err != nil {
		return err
	}
	p.incur(up.consequences...)
	if p.tree, p.parent, p.grandparent, p.checked = up.tree, up.owner, up.parent, up.checked; p.parentOutput != nil {
		p.parentOutput = up.output
	}
	return nil
}

// proveTwins checks that whatever else applies an edited owner to its cluster agrees with the edit. The two would fight otherwise.
func (p *planner) proveTwins(ctx context.Context, edited *user) error {
	r := p.repo
	for _, u := range r.estate.users {
		same := u.key == edited.key || r.estate.replaced[u.key] && u.GetKind() == edited.GetKind() && u.GetName() == edited.GetName()
		if !same || u.parent == nil || u.parent.presumed || u.parent.key == p.owner.key || r.standsForGiven(u.parent) || isSet(u.parent.Unstructured) {
			continue
		}
		output, err := r.renderOther(ctx, p.tree, u.parent)
		if err != nil {
			return err
		}
		for _, i := range find(output, p.target) {
			if !yamledit.Equal(output.Objects[i].Value["spec"], p.object.Value["spec"]) {
				return refuse("%s applies %s too, and would put it back.", u.parent.name, p.target)
			}
		}
	}
	return nil
}

func stale(g goal, owner *user) error {
	return final{refuse("Git's %s of %s differs from the cluster's. Try again once it is synced.", g, owner.name)}
}

// goalInGit restates the change of an owner's field for its manifest.
func goalInGit(manifest render.Object, before, after *user, at []string) (goal, error) {
	if i := slices.Index(at, yamledit.End); i >= 0 {
		at = at[:i]
	}
	for i := range at { // Positions move when an item goes, so a list is compared whole.
		if list := render.List(before.Object, at[:i]...); len(list) > len(render.List(after.Object, at[:i]...)) {
			at = at[:i]
			break
		}
	}
	g := goal{path: at}
	old := g.in(before.Object)
	g.value = g.in(after.Object)
	switch restated := g.from(old, manifest.Value); {
	case alike(at, g.in(manifest.Value), old, true), restated.holds(manifest.Value):
		return restated, nil
	case alike(at, g.in(manifest.Written), old, false): // The owner was given as it is written.
		moved, err := applyAll(manifest.Value, refine(at, old, g.value))
		return goal{at, g.in(moved)}, err
	}
	return g, stale(g, before)
}

// learnFromParent makes the objects that are rendered beside the owner known.
func (p *planner) learnFromParent(ctx context.Context) error {
	parent, err := p.parent, error(nil)
	if parent == nil {
		parent, err = p.repo.findParent(ctx, p.owner, p.owner)
	}
	if _, refused := errors.AsType[*Refusal](err); refused {
		return nil // It is reported if an edit needs the parent.
	}
	if err != nil {
		return err
	}
	output, err := p.repo.render(ctx, p.tree, parent)
	if err != nil {
		return err
	}
	for _, object := range output.Objects {
		p.repo.give(&unstructured.Unstructured{Object: object.Value})
	}
	p.parent, p.parentOutput = parent, output
	return nil
}

// climb puts whatever declares the owner, or its ApplicationSet, in the owner's place.
func (p *planner) climb(ctx context.Context) error {
	if p.depth > 0 {
		return nil
	}
	subject := p.owner
	if i := slices.IndexFunc(p.repo.given, func(u *user) bool { return refOf(u.Unstructured) == p.target }); i >= 0 {
		subject = p.repo.given[i]
	}
	parent, err := p.repo.findParent(ctx, subject, subject)
	if err == nil && isSet(parent.Unstructured) {
		return notAlone(subject)
	}
	if err == nil {
		p.owner, p.depth = parent, 1
	}
	return err
}
