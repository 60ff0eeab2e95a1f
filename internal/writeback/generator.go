package writeback

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// editGenerator writes a change of a generated Application into its ApplicationSet: into the parameter
// that the value comes from, or into the template. Generating again must change this Application alone.
func (p *planner) editGenerator(ctx context.Context, before *user) error {
	apps := generate(p.tree, p.parent.Object)
	i := slices.IndexFunc(apps, func(app generated) bool {
		return render.Text(app.object, "metadata", "name") == before.GetName() && contained(app.object["spec"], before.Object["spec"])
	})
	if i < 0 {
		return notAlone(before)
	}
	changes := refine([]string{"spec"}, before.Object["spec"], p.owner.Object["spec"])
	wanted, err := applyAll(apps[i].object, changes)
	if err != nil {
		return notAlone(before)
	}
	candidates := p.parameterEdits(before.Object, changes)
	for _, c := range append(candidates[:min(len(candidates), maxAttempts)], place{value: p.parent.Object}.in("spec", "template").edit(changes...)) {
		tree, set, err := c.apply(p.tree, p.parent)
		if err != nil || c.encrypted || !generatesOnly(generate(tree, set.Object), apps, i, wanted) {
			continue
		}
		if c.file == "" {
			return p.editSet(ctx, set, c.outer())
		}
		earlier := p.tree
		p.tree = tree
		if err := p.repo.survey(ctx, c.file); err != nil {
			return err
		}
		if p.proveGenerators(earlier, set) != nil {
			return notAlone(before)
		}
		return p.proveUsers(ctx, earlier)
	}
	return notAlone(before)
}

func notAlone(app *user) error {
	return refuse("The edit belongs in %s, which ApplicationSet %s generates, and no edit of that was found that changes this Application alone.", app.name, setOf(app))
}

// editSet writes a change of the owner's ApplicationSet into Git.
func (p *planner) editSet(ctx context.Context, edited *user, paths [][]string) error {
	set := p.above(edited, p.target)
	set.depth, set.below, set.object, set.parent = p.depth, p.below, render.Object{Source: &render.Source{}}, p.grandparent
	if err := set.editOwner(ctx, p.parent, paths); err != nil {
		return err
	}
	p.tree, p.checked, p.parent, p.grandparent = set.tree, set.checked, edited, set.parent
	return nil
}

// generatesOnly reports whether, after an edit, one Application is as wanted and the others are as before.
func generatesOnly(after, before []generated, i int, wanted any) bool {
	if len(after) != len(before) || !yamledit.Equal(after[i].object, wanted) {
		return false
	}
	after[i] = before[i]
	return slices.EqualFunc(after, before, generated.equal)
}

// proveGenerators checks that the ApplicationSets which take parameters from files and folders make the same Applications, but for one set.
func (p *planner) proveGenerators(earlier *checkout.Tree, but *user) error {
	changed := p.tree.Changed(earlier)
	if changed == nil {
		return nil
	}
	var sets []*user
	for _, u := range p.repo.estate.users {
		if isSet(u.Unstructured) && !u.idle && !p.repo.standsForGiven(u) {
			sets = append(sets, u)
		}
	}
	for _, set := range p.repo.declared["ApplicationSet"] {
		if !slices.ContainsFunc(sets, func(u *user) bool { return u.GetName() == set.GetName() }) {
			sets = append(sets, newUser(set))
		}
	}
	for _, set := range sets {
		if but != nil && set.key == but.key || !generatesFrom(set.Object["spec"], earlier, changed) {
			continue
		}
		if !slices.EqualFunc(generate(earlier, set.Object), generate(p.tree, set.Object), generated.equal) {
			return refuse("%s also gives parameters to %s, whose Applications the edit would change.", strings.Join(changed, " or "), set.name)
		}
	}
	return nil
}

// generatesFrom reports whether a Git generator within a value may take notice of any of the files.
func generatesFrom(value any, earlier *checkout.Tree, files []string) bool {
	git := render.Map(value, "git")
	entries := mapStrings(git["files"], func(text string) string { return variable.ReplaceAllString(text, "*") })
	inNewFolder := func(file string) bool { return !earlier.IsDir(path.Dir(file)) }
	if len(chosen(files, render.List(entries))) > 0 || git["directories"] != nil && slices.ContainsFunc(files, inNewFolder) {
		return true
	}
	inner := append(slices.Collect(maps.Values(render.Map(value))), render.List(value)...)
	return slices.ContainsFunc(inner, func(member any) bool { return generatesFrom(member, earlier, files) })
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
	visit(place{value: p.parent.Object}.in("spec", "generators"))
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
