package writeback

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// sideEffect is the refusal of an edit that sets the field and changes more of the owner's output, or makes its chart fail.
type sideEffect struct {
	*Refusal
	// consequences are set if that is all which changes, and people may accept it.
	consequences []v1.Consequence
}

func (s sideEffect) Unwrap() error { return s.Refusal }

// proveOwnRender renders the owner after an edit, and checks it against the state before.
func (p *planner) proveOwnRender(ctx context.Context, before *planner, g goal, c candidate, withConsequences bool) (err error) {
	if p.output, err = p.repo.render(ctx, p.tree, p.owner); err != nil {
		return err
	}
	p.object, err = before.proveOwn(g, p.output, c)
	if miss, ok := errors.AsType[sideEffect](err); ok && withConsequences && miss.consequences != nil {
		p.incur(miss.consequences...)
		p.target.Name = render.Text(p.object.Value, "metadata", "name")
		return nil
	}
	return err
}

// proveOwn checks that the owner's output after an edit differs by goals alone, and returns the target in it.
func (p *planner) proveOwn(g goal, after *render.Output, c candidate) (render.Object, error) {
	where := p.placeOf(c)
	found := find(after, p.target)
	if i := slices.IndexFunc(after.Objects, func(o render.Object) bool { return successor(p.object, o) }); len(found) == 0 && i >= 0 {
		found = []int{i}
	}
	if i := slices.Index(p.output.Sources, p.object.Source); len(found) == 0 && i >= 0 && i < len(after.Sources) && after.Sources[i].RefusedByChart() {
		return render.Object{}, sideEffect{Refusal: refuse("The edit of %s that was tried for %s makes the chart fail: %s.", where, g, strings.TrimRight(after.Sources[i].Err.Error(), ".\n"))}
	}
	if len(found) != 1 {
		return render.Object{}, errNoEffect
	}
	object := after.Objects[found[0]]
	if rendered := g.in(object.Value); g.reordered(rendered) && !(goal{g.path, rendered}).holds(p.object.Value) {
		err := p.refuseOrder(g, rendered, after, c)
		if miss, ok := errors.AsType[sideEffect](err); ok {
			err = sideEffect{Refusal: miss.Refusal}
		}
		return render.Object{}, err
	} else if !g.holds(object.Value) {
		return render.Object{}, errNoEffect
	}
	expected, actual := slices.Clone(p.output.Objects), slices.Clone(after.Objects)
	want, got, err := p.expect(object.Value)
	if err != nil {
		return render.Object{}, errNoEffect
	}
	expected[find(p.output, p.target)[0]].Value, actual[found[0]].Value = want, got
	if all := deltas(expected, actual); all != nil {
		worst := all[max(0, slices.IndexFunc(all, func(d delta) bool { return !p.tolerable(d, v1.ConsequenceVersionLabel, g) }))]
		return object, sideEffect{refuse("Setting %s in %s would also change %s.", g, where, worst), p.asConsequences(g, all)}
	}
	return object, nil
}

// expect returns the target with the goals that an edit has met, and what the edit made of it, fit to be compared.
func (p *planner) expect(rendered map[string]any) (expected, actual map[string]any, err error) {
	want, got := any(p.object.Value), any(rendered)
	for _, g := range p.goals { // One edit may meet several goals.
		if !g.holds(rendered) || g.holds(p.object.Value) {
			continue
		}
		if want, err = (yamledit.Change{Path: g.path, Value: g.value, Remove: g.value == nil}).On(want); err != nil {
			return nil, nil, err
		}
		if p.object.Source.Type == render.Helm && g.addsTo(p.object.Value) {
			want = g.asPlaced(want, rendered)
		}
		if g.value == nil {
			want, got = withoutEmpty(want, g.path), withoutEmpty(got, g.path)
		}
	}
	return render.Map(want), render.Map(got), nil
}

func (p *planner) placeOf(c candidate) string { return cmp.Or(c.file, p.owner.name) }

// inert are the maps that mean the same empty as absent. Others, such as a selector or automated, do not.
var inert = []string{"metadata", "labels", "annotations", "data", "resources", "limits", "requests", "nodeSelector", "securityContext", "syncPolicy"}

// withoutEmpty drops the list or the inert maps that the removal of a field leaves empty, which templates keep or drop as they please.
func withoutEmpty(object any, path []string) any {
	if list := (goal{path: path}).list(); fieldpath.EndsInKey(fieldpath.Join(path...)) && jsonOf(list.in(object)) == "[]" {
		object, _ = yamledit.Change{Path: list.path, Remove: true}.On(object)
	}
	for n := len(path) - 1; n > 0 && slices.Contains(inert, path[n-1]); n-- {
		if parent := render.Map(object, path[:n]...); parent != nil && len(parent) == 0 {
			object, _ = yamledit.Change{Path: path[:n], Remove: true}.On(object)
		}
	}
	return object
}

// proveOthers checks that every other user of the files edited since an earlier tree renders as it did.
func (p *planner) proveOthers(ctx context.Context, earlier *checkout.Tree) error {
	if err := p.proveGenerators(earlier, nil); err != nil {
		return err
	}
	return p.proveUsers(ctx, earlier)
}

func (p *planner) proveUsers(ctx context.Context, earlier *checkout.Tree) error {
	for _, file := range p.tree.Changed(earlier) {
		if err := p.readable(p.owner, p.output, file); err != nil {
			return err
		}
		others, err := p.repo.ownersUsing(ctx, p.tree, file, p.owner, p.output)
		if err != nil {
			return err
		}
		for _, users := range []iter.Seq[*user]{others, slices.Values(p.repo.foldersUsing(file, p.output))} {
			for other := range users {
				if err := p.proveUnchanged(ctx, earlier, other, file); err != nil {
					return err
				}
			}
		}
		if err := cmp.Or(p.repo.unlisted(file), p.repo.hiddenUser(file, p.output)); err != nil {
			return err
		}
	}
	return nil
}

// proveUnchanged checks that another user of an edited file renders as it did.
func (p *planner) proveUnchanged(ctx context.Context, earlier *checkout.Tree, other *user, file string) error {
	p.repo.prepare(ctx, other, render.State{Tree: earlier, Owner: other.Unstructured}, render.State{Tree: p.tree, Owner: other.Unstructured})
	before, err := p.repo.renderOther(ctx, earlier, other)
	if err != nil {
		return err
	}
	if err := p.readable(other, before, file); err != nil && other.bare && other.presumed {
		return nil // Defaults that do not render are no environment.
	} else if err != nil {
		return err
	}
	after, err := p.repo.renderOther(ctx, p.tree, other)
	if err != nil {
		return err
	}
	if err := p.readable(other, after, file); err != nil {
		return err
	}
	expected := slices.Clone(before.Objects)
	if found := find(before, p.target); len(found) == 1 && p.repo.twins(other, p.owner) {
		expected[found[0]] = p.object // It applies the very same object.
	}
	if what := difference(expected, after.Objects); what != "" {
		return refuse("%s is also used by %s, where the edit would change %s.", file, p.nameOf(other), what)
	}
	p.checked = append(slices.Clip(p.checked), other.name)
	return nil
}

// nameOf names another user so that nobody takes it for the owner.
func (p *planner) nameOf(other *user) string {
	if !other.presumed && other.GetKind() == p.owner.GetKind() && other.GetName() == p.owner.GetName() {
		return other.name + ", which counts as another cluster's"
	}
	return other.name
}

// readable refuses if a source that could not be rendered uses the file.
func (p *planner) readable(u *user, output *render.Output, file string) error {
	for _, source := range output.Sources {
		if source.Err != nil && p.repo.index.Reaches(resolved(p.tree, source.Inputs()), file) {
			return refuse("%s is also used by %s, which cannot be checked: %v.", file, u.name, source.Err)
		}
	}
	return nil
}
