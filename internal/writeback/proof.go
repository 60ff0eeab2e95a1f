package writeback

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// sideEffect is the refusal of an edit that sets the field and changes more of the owner's output, or makes its chart fail.
type sideEffect struct{ *Refusal }

func (s sideEffect) Unwrap() error { return s.Refusal }

// proveOwn checks that the owner's output after an edit differs by goals alone, and returns the target in it.
func (p *planner) proveOwn(g goal, after *render.Output, c candidate) (render.Object, error) {
	where := p.placeOf(c)
	found := find(after, p.target)
	if len(found) == 0 && c.generator && len(after.Objects) == len(p.output.Objects) {
		refusal := refuse("%s is generated with a hash of its content in its name, so editing %s would replace it with a new ConfigMap and restart what uses it.", p.target, where)
		refusal.Diff = c.diff(p.tree, p.owner)
		return render.Object{}, final{refusal}
	}
	if i := slices.Index(p.output.Sources, p.object.Source); len(found) == 0 && i >= 0 && i < len(after.Sources) && after.Sources[i].RefusedByChart() {
		return render.Object{}, sideEffect{refuse("The edit of %s that was tried for %s makes the chart fail: %s.", where, g, strings.TrimRight(after.Sources[i].Err.Error(), ".\n"))}
	}
	if len(found) != 1 {
		return render.Object{}, errNoEffect
	}
	object := after.Objects[found[0]]
	if rendered := g.in(object.Value); g.reordered(rendered) && !(goal{g.path, rendered}).holds(p.object.Value) {
		return render.Object{}, p.refuseOrder(g, rendered, after, c)
	} else if !g.holds(object.Value) {
		return render.Object{}, errNoEffect
	}
	want, got := any(p.object.Value), any(object.Value)
	for _, other := range p.goals { // One edit may meet several goals.
		if !other.holds(object.Value) || other.holds(p.object.Value) {
			continue
		}
		var err error
		if want, err = (yamledit.Change{Path: other.path, Value: other.value, Remove: other.value == nil}).On(want); err != nil {
			return render.Object{}, errNoEffect
		}
		if other.value == nil {
			want, got = withoutEmpty(want, other.path), withoutEmpty(got, other.path)
		}
	}
	expected, actual := slices.Clone(p.output.Objects), slices.Clone(after.Objects)
	expected[find(p.output, p.target)[0]].Value, actual[found[0]].Value = render.Map(want), render.Map(got)
	if what := difference(expected, actual); what != "" {
		return render.Object{}, sideEffect{refuse("Setting %s in %s would also change %s.", g, where, what)}
	}
	return object, nil
}

func (p *planner) placeOf(c candidate) string { return cmp.Or(c.file, p.owner.name) }

// inert are the maps that mean the same empty as absent. Others, such as a selector or automated, do not.
var inert = []string{"metadata", "labels", "annotations", "data", "resources", "limits", "requests", "nodeSelector", "securityContext", "syncPolicy"}

// withoutEmpty drops the inert maps that the removal of a field leaves empty, which templates keep or drop as they please.
func withoutEmpty(object any, path []string) any {
	for n := len(path) - 1; n > 0 && slices.Contains(inert, path[n-1]); n-- {
		if parent := render.Map(object, path[:n]...); parent != nil && len(parent) == 0 {
			object, _ = yamledit.Change{Path: path[:n], Remove: true}.On(object)
		}
	}
	return object
}

// asStored drops empty annotations, as the API server does. Kustomize does too, so a first post-renderer would seem to change them.
func asStored(object any) any { return withoutEmpty(object, []string{"metadata", "annotations", ""}) }

// difference names the first thing in which two sets of objects differ, or returns "".
func difference(before, after []render.Object) string {
	unmatched := map[string][]map[string]any{}
	for _, object := range before {
		name := refOfValue(object.Value).String()
		unmatched[name] = append(unmatched[name], object.Value)
	}
	for _, object := range after {
		name := refOfValue(object.Value).String()
		if len(unmatched[name]) == 0 {
			return "the set of objects, by adding " + name
		}
		if changes := refine(nil, asStored(unmatched[name][0]), asStored(object.Value)); len(changes) > 0 {
			return fmt.Sprintf("%s of %s", patch.Join(changes[0].Path...), name)
		}
		unmatched[name] = unmatched[name][1:]
	}
	for _, object := range before {
		if name := refOfValue(object.Value).String(); len(unmatched[name]) > 0 {
			return "the set of objects, by removing " + name
		}
	}
	return ""
}

// proveOthers checks that every other user of the files edited since an earlier tree renders as it did.
func (p *planner) proveOthers(ctx context.Context, earlier *checkout.Tree) error {
	for _, file := range p.tree.Changed(earlier) {
		if err := p.readable(p.owner, p.output, file); err != nil {
			return err
		}
		for _, other := range p.repo.othersUsing(p.tree, file, p.owner, p.output.Read) {
			if p.repo.worthPreparing(earlier, other) {
				p.repo.prepare(ctx, render.State{Tree: earlier, Owner: other.Unstructured}, render.State{Tree: p.tree, Owner: other.Unstructured})
			}
			before, err := p.repo.renderOther(ctx, earlier, other)
			if err != nil {
				return err
			}
			after, err := p.repo.renderOther(ctx, p.tree, other)
			if err != nil {
				return err
			}
			if err := cmp.Or(p.readable(other, before, file), p.readable(other, after, file)); err != nil {
				return err
			}
			expected := slices.Clone(before.Objects)
			if found := find(before, p.target); len(found) == 1 && p.repo.twins(other, p.owner) {
				expected[found[0]] = p.object // It applies the very same object.
			}
			if what := difference(expected, after.Objects); what != "" {
				return refuse("%s is also used by %s, where the edit would change %s.", file, other.name, what)
			}
			p.checked = append(slices.Clip(p.checked), other.name)
		}
	}
	return nil
}

// readable refuses if a source that could not be rendered uses the file.
func (p *planner) readable(u *user, output *render.Output, file string) error {
	for _, source := range output.Sources {
		if source.Err != nil && p.repo.reaches(source.Inputs(), file) {
			return refuse("%s is also used by %s, which cannot be checked: %v.", file, u.name, source.Err)
		}
	}
	return nil
}
