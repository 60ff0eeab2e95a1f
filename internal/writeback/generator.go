package writeback

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// editGenerator writes a change of a generated Application into its ApplicationSet: into the parameter
// that the value comes from, or into the template. Generating again must change this Application alone.
func (p *planner) editGenerator(ctx context.Context, before *user) error {
	refusal := refuse("The edit belongs in %s, which ApplicationSet %s generates, and no edit of that was found that changes this Application alone.", before.name, setOf(before))
	same := func(app *user) bool {
		return app.set == setOf(before) && app.GetName() == before.GetName() && contained(app.Object["spec"], before.Object["spec"])
	}
	if p.set == nil {
		found := slices.DeleteFunc(slices.Clone(p.repo.declared), func(app *user) bool { return !same(app) })
		if len(found) != 1 {
			return refusal
		}
		p.set = found[0].generator
	}
	apps := generated(p.tree, p.set)
	i := slices.IndexFunc(apps, same)
	if i < 0 || slices.ContainsFunc(apps, func(app *user) bool { return app.guessed || render.Mentions(app.Object, render.Unknown) }) {
		return refusal
	}
	changes := refine([]string{"spec"}, before.Object["spec"], p.owner.Object["spec"])
	wanted, err := applyAll(apps[i].Object, changes)
	if err != nil {
		return refusal
	}
	candidates := p.parameterEdits(before.Object, changes)
	for _, c := range append(candidates[:min(len(candidates), maxAttempts)], place{value: p.set.Object}.in("spec", "template").edit(changes...)) {
		tree, set, err := c.apply(p.tree, p.set)
		if err != nil || c.encrypted || !p.generatesOnly(tree, set, apps, i, wanted) {
			continue
		}
		if c.file != "" {
			earlier := p.tree
			p.tree = tree
			return p.proveOthers(ctx, earlier)
		}
		err = p.editManifest(ctx, p.set, set, c.outer())
		p.set = set
		return err
	}
	return refusal
}

// generatesOnly reports whether, after an edit, one Application is as wanted and those of every set are otherwise as before.
func (p *planner) generatesOnly(tree *checkout.Tree, set *user, apps []*user, i int, wanted any) bool {
	equal := func(a, b *user) bool { return yamledit.Equal(a.Object, b.Object) }
	after := generated(tree, set)
	if len(after) != len(apps) || !yamledit.Equal(after[i].Object, wanted) {
		return false
	}
	after[i] = apps[i]
	return slices.EqualFunc(after, apps, equal) && (tree == p.tree || !slices.ContainsFunc(p.repo.declared, func(other *user) bool {
		return other.GetKind() == set.GetKind() && other.name != set.name && !slices.EqualFunc(generated(p.tree, other), generated(tree, other), equal)
	}))
}

// parameterEdits returns an edit of each parameter whose value appears in the one field that changes.
func (p *planner) parameterEdits(app any, changes []yamledit.Change) (candidates []candidate) {
	if len(changes) != 1 || changes[0].Remove {
		return nil
	}
	current, _ := yamledit.Get(app, changes[0].Path...)
	var visit func(at place)
	visit = func(at place) {
		for _, key := range slices.Sorted(maps.Keys(render.Map(at.value))) {
			if key == "files" && slices.Contains(at.at, "git") {
				for _, name := range chosen(p.tree.Files(".", nil), render.List(at.value, key)) {
					for _, file := range firstDocument(documents(p.tree, name)) {
						if !slices.Contains(p.output.Read, file.file) { // The owner was rendered with this file as it is.
							visit(file)
						}
					}
				}
			}
			visit(at.in(key))
		}
		for _, item := range at.items() {
			visit(item)
		}
		for _, value := range replacements(at.value, current, changes[0].Value) {
			candidates = append(candidates, at.set(value))
		}
	}
	visit(place{value: p.set.Object}.in("spec", "generators"))
	return candidates
}

// replacements returns what a scalar would have to be, if it is part of a field's current value, for the field to be as wanted.
func replacements(value, current, wanted any) (values []any) {
	for _, v := range []any{value, current, wanted} {
		if v == nil || v == "" || render.Map(v) != nil || render.List(v) != nil {
			return nil
		}
	}
	part, from, to := fmt.Sprint(value), fmt.Sprint(current), fmt.Sprint(wanted)
	if part == from {
		return []any{wanted}
	}
	for at := range render.Text(current) {
		after, found := strings.CutPrefix(from[at:], part)
		if !found {
			continue
		}
		rest, samePrefix := strings.CutPrefix(to, from[:at])
		if middle, sameSuffix := strings.CutSuffix(rest, after); samePrefix && sameSuffix && !strings.Contains(middle, "\n") {
			values = append(values, typedLike(value, middle))
		}
	}
	return values
}
