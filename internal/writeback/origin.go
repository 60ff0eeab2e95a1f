package writeback

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/references"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// The estate holds the request's owner more than once: as it is given, as its given parent renders it, and as the root
// in Git for its cluster does. Its namesakes on other clusters look much the same. This file tells them apart, and
// where it cannot, all but one count as others.

// likeness is how well a rendered owner fits one that a cluster holds.
type likeness int

const (
	unlike likeness = iota
	// rendersAlike differs only in how it is synced.
	rendersAlike
	// within lacks what a cluster may have added.
	within
	identical
)

// operational are the settings of owners that have no say in what is rendered.
var operational = []string{"syncPolicy", "ignoreDifferences", "ignore", "driftDetection", "suspend", "interval", "timeout", "info"}

// resemblance compares a rendered owner with the forms that a cluster's may have.
func resemblance(rendered *user, forms ...*user) (best likeness) {
	manifests := []map[string]any{rendered.Object, rendered.written}
	if rendered.unsure {
		manifests = append(manifests, render.Map(withUnknowns(rendered.Object)))
	}
	for _, form := range forms {
		for _, manifest := range manifests {
			spec, live := render.Map(manifest, "spec"), form.Object["spec"]
			switch {
			case spec == nil || lacks(manifest, form.Object):
			case alike(nil, spec, live, true):
				return identical
			case contained(spec, live):
				best = max(best, within)
			case contained(without(spec, operational), live):
				best = max(best, rendersAlike)
			}
		}
	}
	return best
}

func without(members map[string]any, keys []string) map[string]any {
	rest := map[string]any{}
	for key, member := range members {
		if !slices.Contains(keys, key) {
			rest[key] = member
		}
	}
	return rest
}

// lacks reports whether a manifest is without settings that the cluster has and would not have added.
// It is then that of another overlay, and a plainer one.
func lacks(manifest, live map[string]any) bool {
	has := func(object map[string]any, key string) bool {
		return len(render.Map(object, "spec", key))+len(render.List(object, "spec", key)) > 0
	}
	for _, at := range render.SourcePaths(live) {
		files := slices.Concat(at, []string{"helm", "valueFiles"})
		if len(render.List(manifest, files...)) != len(render.List(live, files...)) {
			return true
		}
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
	if items, isList := declared.([]any); isList {
		return slices.EqualFunc(items, render.List(live), contained)
	}
	return covers(nil, live, declared) || live == nil && (declared == false || declared == "")
}

// place finds what stands for a given user in the estate, and for each given one above it. Git may hold it in any of the forms.
func (r *repository) place(u *user, forms ...*user) {
	e := r.estate
	e.home, e.origins, e.replaced = nil, map[string][]*user{}, map[string]bool{}
	var chain []*user
	for forms = append(forms, u); !slices.Contains(chain, u); forms = []*user{u} {
		chain = append(chain, u)
		origins := r.originsOf(u, forms, true)
		if origins == nil {
			break
		}
		e.origins[u.key] = origins
		if origins[0].key != u.key {
			e.replaced[origins[0].key] = !r.offline || !origins[0].many()
		}
		if above := origins[0].root(); !slices.Contains(chain, above) {
			u = above
		}
	}
	origins := r.originsOf(u, forms, false)
	// A given parent that does not render it here takes it from elsewhere, and no other root is its origin.
	if origins == nil || e.origins[u.key] == nil && slices.ContainsFunc(r.given, func(other *user) bool { return other != u && markedBy(u, other) }) {
		return
	}
	if e.home = origins[0]; e.origins[u.key] == nil {
		e.origins[u.key] = origins
	}
	e.replaced[e.home.key] = !r.offline || !e.home.many()
	for _, link := range chain {
		if twin := e.holds(e.home.cluster, link); twin != nil {
			e.replaced[twin.key] = true
		}
	}
}

// markedBy reports whether an owner bears the mark that another leaves on what it applies.
func markedBy(u, parent *user) bool {
	if parent.GetKind() == "Kustomization" {
		return u.GetLabels()["kustomize.toolkit.fluxcd.io/name"] == parent.GetName()
	}
	tracked, _, _ := strings.Cut(u.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	return parent.GetKind() == "Application" && cmp.Or(tracked, u.GetLabels()["app.kubernetes.io/instance"]) == parent.GetName()
}

// originsOf returns the rendered users that fit a given one best, of those below given users or of the others.
func (r *repository) originsOf(u *user, forms []*user, belowGiven bool) (best []*user) {
	top := 0
	for _, rendered := range r.estate.users {
		if rendered.parent == nil || slices.Contains(r.given, rendered.root()) != belowGiven {
			continue
		}
		score := r.fit(rendered, u, forms)
		if score > top {
			best, top = nil, score
		}
		if score > 0 && score == top && !slices.ContainsFunc(best, func(other *user) bool { return other.key == rendered.key }) {
			best = append(best, rendered)
		}
	}
	return best
}

// fit scores how well a rendered user stands for a given one. 0 is not at all.
func (r *repository) fit(rendered, u *user, forms []*user) int {
	if rendered.GetKind() != u.GetKind() || !mayBeNamed(rendered.GetName(), u.GetName()) || !compatible(rendered.GetNamespace(), u.GetNamespace()) {
		return 0
	}
	label := u.GetLabels()["kustomize.toolkit.fluxcd.io/name"]
	if label != "" && !rendered.parent.presumed && rendered.parent.GetName() != label || rendered.many() && setOf(rendered) != setOf(u) {
		return 0
	}
	if u == r.given[0] && r.ownerFile != "" && !r.reads(rendered.parent, r.ownerFile) {
		return 0
	}
	score := 4 * int(resemblance(rendered, forms...))
	switch {
	case rendered.key == u.key && rendered.root() != u:
		score += 32
	case rendered.key == u.key:
		score += 16
	case score == 0 && rendered.bare && slices.Equal(r.inputsOf(rendered), r.inputsOf(u)): // Its installer gives it the rest.
		score = 1
	case score == 0:
		return 0
	}
	if !rendered.many() {
		score += 2
	}
	if !rendered.root().bare && !rendered.parent.presumed {
		score++
	}
	return score
}

// mayBeNamed reports whether a name, parts of which may be unknown, can be another.
func mayBeNamed(pattern, name string) bool {
	if pattern == name || !strings.Contains(pattern, render.Unknown) {
		return pattern == name
	}
	return regexp.MustCompile("^" + unknown.ReplaceAllString(regexp.QuoteMeta(pattern), ".*") + "$").MatchString(name)
}

// standsForGiven reports whether given users take a rendered one's place. The server is given each Application of a set on its cluster.
func (r *repository) standsForGiven(u *user) bool {
	e := r.estate
	if u.parent != nil && isSet(u.parent.Unstructured) && !r.offline && (u.parent.cluster == "" || e.home != nil && e.home.parent.key == u.parent.key && setOf(r.given[0]) != "") {
		return true
	}
	for ; u != nil; u = u.parent {
		if e.replaced[u.key] {
			return true
		}
	}
	return false
}

// findParent returns what applies or generates an owner. Git may hold the owner as it is before the edit, or already as it is after.
func (r *repository) findParent(ctx context.Context, before, after *user) (*user, error) {
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	if before.key == r.given[0].key {
		r.place(r.given[0], before, after)
	}
	origins := r.estate.origins[before.key]
	if before.parent != nil {
		origins = []*user{before}
	} else if origins == nil {
		origins = append(r.originsOf(before, []*user{before, after}, true), r.originsOf(before, []*user{before, after}, false)...)
		origins = origins[:min(1, len(origins))]
	}
	switch {
	case len(origins) > 1:
		return nil, refuse("Both %s and %s declare %s, so it is unclear which one applies it.", origins[0].parent.name, origins[1].parent.name, before.name)
	case len(origins) == 1:
		parent := r.estate.realParent(origins[0])
		// An owner from the cluster that bears no mark was created by hand, and no file governs it.
		if !parent.presumed || before.GetUID() == "" || managed(before) {
			return parent, nil
		}
	}
	return nil, refuse("The edit belongs in %s itself, and this repository does not declare it as it is.", before.name)
}

// realParent returns a user's parent or, in place of a presumed one, the owner of its cluster that applies it too.
func (e *estate) realParent(u *user) *user {
	for _, twin := range e.users {
		if u.parent.presumed && twin.key == u.key && twin.parent != nil && !twin.parent.presumed {
			return twin.parent
		}
	}
	return u.parent
}

func managed(owner *user) bool {
	return owner.GetLabels()["kustomize.toolkit.fluxcd.io/name"] != "" || owner.GetLabels()["app.kubernetes.io/instance"] != "" ||
		owner.GetAnnotations()["argocd.argoproj.io/tracking-id"] != "" || owner.GetAnnotations()["configsync.gke.io/manager"] != ""
}

// adoptApplied takes an owner that was given as one of the repository's manifests for what is applied from it, if that is one thing.
func (r *repository) adoptApplied(ctx context.Context) error {
	owner := r.given[0]
	i := slices.IndexFunc(r.index.Declarations, func(d *references.Declaration) bool {
		return yamledit.Equal(d.Object, owner.Object) && (r.ownerFile == "" || d.File == r.ownerFile)
	})
	if i < 0 {
		return nil
	}
	if err := r.survey(ctx); err != nil {
		return err
	}
	forms := r.formsOf(r.index.Declarations[i])
	if below := slices.DeleteFunc(slices.Clone(forms), func(u *user) bool { return u.root() == owner || !slices.Contains(r.given, u.root()) }); len(below) > 0 {
		forms = below
	}
	if len(forms) != 1 || forms[0].written == nil {
		owner.unsure = owner.GetKind() == "Kustomization" && slices.ContainsFunc(forms, func(u *user) bool { return !u.parent.presumed })
	} else if !yamledit.Equal(forms[0].Object, owner.Object) {
		r.given[0], r.estate = newUser(forms[0].Unstructured), newEstate()
	}
	return nil
}

// formsOf returns a declared owner as each cluster applies it.
func (r *repository) formsOf(d *references.Declaration) (forms []*user) {
	for _, u := range r.estate.users {
		if u.parent == nil || u.GetKind() != d.GetKind() || isSet(u.parent.Unstructured) || !r.reads(u.parent, d.File) {
			continue
		}
		if u.GetName() == d.GetName() && !slices.ContainsFunc(forms, func(other *user) bool { return other.key == u.key }) {
			forms = append(forms, u)
		}
	}
	if fitting := slices.DeleteFunc(slices.Clone(forms), func(u *user) bool { return !compatible(u.GetNamespace(), d.GetNamespace()) }); len(fitting) > 0 {
		return fitting
	}
	return forms // The build may move it.
}
