package writeback

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxDepth bounds the chain of owners that an edit climbs.
const maxDepth = 3

// editOwner writes a change of the owner into Git.
func (p *planner) editOwner(ctx context.Context, before *user, paths [][]string) error {
	onlyNull := func(at []string) bool {
		return isNull(p.owner.Object, at) || isNull(before.Object, at) && (goal{path: at}).in(p.owner.Object) == nil
	}
	switch {
	case p.depth == maxDepth || before.presumed:
		return refuse("The edit belongs in %s, whose manifest cannot be edited from here.", before.name)
	case slices.ContainsFunc(paths, onlyNull):
		// To Helm a null removes a default, but patches and kubectl apply take it for the absence of the key.
		return refuse("The edit would add or remove a null in the values of %s, and a null may not survive being applied.", before.name)
	case setOf(before) != "":
		return p.editGenerator(ctx, before)
	}
	return p.editManifest(ctx, before, p.owner, paths)
}

func isNull(object any, at []string) bool {
	value, present := yamledit.Get(object, at...)
	return present && value == nil
}

// editManifest is the same task one level up: an owner or its ApplicationSet is the target, and whatever applies its manifest is the owner.
func (p *planner) editManifest(ctx context.Context, before, after *user, paths [][]string) (err error) {
	if p.parent == nil {
		if p.parent, err = p.findParent(ctx, before, after); err != nil {
			return err
		}
	}
	up := &planner{request: p.request, repo: p.repo, target: refOf(before.Unstructured), depth: p.depth + 1, tree: p.tree, owner: p.parent, checked: p.checked}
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
	if p.tree, p.parent, p.checked = up.tree, up.owner, up.checked; p.parentOutput != nil {
		p.parentOutput = up.output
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
		parent, err = p.findParent(ctx, p.owner, p.owner)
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
	subject := p.owner
	for _, related := range p.request.Related {
		if refOf(related) == p.target {
			subject = newUser(related)
		}
	}
	if p.depth > 0 {
		return nil
	}
	parent, err := p.findParent(ctx, subject, subject)
	if err == nil {
		p.owner, p.depth = parent, 1
	}
	return err
}

// findParent returns what applies an owner's manifest: an owner if one is known, else a kustomization, else the file.
// Git may hold the owner as it is before the edit, or already as it is after.
func (p *planner) findParent(ctx context.Context, before, after *user) (*user, error) {
	var files []string
	for _, d := range p.repo.declared {
		if d.GetKind() == before.GetKind() && d.GetName() != "" && strings.Contains(before.GetName(), d.GetName()) && d.set == "" {
			files = append(files, d.file)
		}
	}
	tiers := [][]*user{p.repo.siblings, p.repo.declared}
	// An owner from the cluster that bears no mark was created by hand, and no file governs it.
	if before.GetUID() == "" || managed(before) {
		tiers = append(tiers, p.repo.outermost(files), p.repo.alone(files))
	}
	for _, tier := range tiers {
		parents, obstacle, err := p.parentsAmong(ctx, tier, files, before, after)
		switch {
		case err != nil:
			return nil, err
		case len(parents) == 1:
			return parents[0], nil
		case len(parents) > 1:
			return nil, refuse("Both %s and %s declare %s, so it is unclear which one applies it.", parents[0].name, parents[1].name, before.name)
		case obstacle != nil:
			return nil, obstacle
		}
	}
	return nil, refuse("The edit belongs in %s itself, and this repository does not declare it as it is.", before.name)
}

func managed(owner *user) bool {
	return owner.GetLabels()["kustomize.toolkit.fluxcd.io/name"] != "" || owner.GetLabels()["app.kubernetes.io/instance"] != "" ||
		owner.GetAnnotations()["argocd.argoproj.io/tracking-id"] != "" || owner.GetAnnotations()["configsync.gke.io/manager"] != ""
}

// parentsAmong returns the users that render the owner: those that render it exactly, if there are any.
func (p *planner) parentsAmong(ctx context.Context, users []*user, files []string, before, after *user) (parents []*user, obstacle *Refusal, err error) {
	var exact []*user
	for _, u := range users {
		label := before.GetLabels()["kustomize.toolkit.fluxcd.io/name"]
		given := slices.Contains(p.request.Related, u.Unstructured)
		reaches := func(file string) bool { return p.repo.reads(u, file) }
		twin := func(other *user) bool { return !u.presumed && (p.repo.declares(u, other) || p.repo.twins(u, other)) }
		if !render.IsOwner(u.Unstructured) || u.superseded || label != "" && !u.presumed && u.GetName() != label ||
			!given && !slices.ContainsFunc(files, reaches) || slices.ContainsFunc(parents, twin) {
			continue
		}
		m, err := p.match(ctx, u, before, after)
		if err != nil {
			return nil, nil, err
		}
		if m.obstacle != nil {
			obstacle = refuse("The edit belongs in %s, which %s may apply, and that cannot be proven: %v.", before.name, u.name, m.obstacle)
		}
		if m.same {
			exact = append(exact, m.user)
		}
		if m.within || given && m.renders {
			parents = append(parents, m.user)
		}
	}
	if len(exact) > 0 {
		return exact, nil, nil
	}
	return parents, obstacle, nil
}

// resembles compares a rendered owner with the forms that it may have. The cluster adds defaults.
func resembles(object render.Object, forms ...*user) (same, within bool) {
	for _, form := range forms {
		for _, rendered := range []map[string]any{object.Value, object.Written} {
			same = same || alike(nil, rendered["spec"], form.Object["spec"], true)
			within = within || same || contained(rendered["spec"], form.Object["spec"]) && !lacks(rendered, form.Object)
		}
	}
	return same, within
}

// lacks reports whether a manifest is without settings that the cluster has and would not have added.
// It is then that of another overlay, and a plainer one.
func lacks(manifest, live map[string]any) bool {
	has := func(object map[string]any, key string) bool {
		return len(render.Map(object, "spec", key))+len(render.List(object, "spec", key)) > 0
	}
	return has(live, "values") && !alike(nil, render.Map(manifest, "spec", "values"), render.Map(live, "spec", "values"), true) ||
		slices.ContainsFunc([]string{"valuesFrom", "postRenderers", "patches", "images", "components", "postBuild"}, func(key string) bool { return has(live, key) && !has(manifest, key) })
}

func contained(declared, live any) bool {
	if members := render.Map(declared); members != nil {
		for key, member := range members {
			if other := render.Map(live)[key]; member != nil && !contained(member, other) && (key != "values" || !sameValues(member, other)) {
				return false
			}
		}
		return true
	}
	if items := render.List(declared); items != nil {
		return slices.EqualFunc(items, render.List(live), contained)
	}
	return covers(nil, live, declared) || live == nil && (declared == false || declared == "")
}

// outermost returns the kustomizations that reach any of the files and that no other one includes.
func (r *repository) outermost(files []string) (users []*user) {
	dirs := slices.DeleteFunc(slices.Clone(r.kustomizations), func(dir string) bool {
		return !slices.ContainsFunc(files, func(file string) bool { return r.reaches([]string{dir}, file) })
	})
	for _, dir := range dirs {
		if !slices.ContainsFunc(dirs, func(other string) bool { return other != dir && r.reaches([]string{other}, dir) }) {
			users = append(users, r.folder("kustomization", dir, nil))
		}
	}
	return users
}

// alone returns a user for each file, or chart, by itself.
func (r *repository) alone(files []string) (users []*user) {
	for _, file := range slices.Compact(slices.Clone(files)) {
		if path.Base(file) == "Chart.yaml" {
			users = append(users, r.folder("chart", path.Dir(file), nil))
			continue
		}
		u := r.folder("", path.Dir(file), map[string]any{"include": glob.QuoteMeta(path.Base(file))})
		u.name = file
		users = append(users, u)
	}
	return users
}
