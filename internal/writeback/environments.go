package writeback

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/sibling"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A value file beside an owner's is another cluster's, even where nothing in Git installs it. That cluster is
// taken to hold the same owner, with its own name in the place of this one's.

// maxEnvironments bounds those that parents are rendered for.
const maxEnvironments = 1000

// environment is an owner as a sibling file shows it.
type environment struct {
	*user
	sibling sibling.Sibling
}

// addEnvironments adds the other environments of each parent, and all that those apply.
func (r *repository) addEnvironments(ctx context.Context) error {
	e, seen := r.estate, map[string]bool{}
	parents := slices.Clone(e.parents)
	// Defaults that lack a value file are nonsense. Unless an environment is known, they still tell who reads what.
	for _, u := range e.users {
		if u.bare && u.idle && r.lacksValues(u) && r.environmentsOf(u.root()) == nil {
			parents = append(parents, u)
		}
	}
	for i := 0; i < len(parents); i++ {
		for _, other := range slices.Concat(r.environmentsOf(parents[i]), r.defaultsOf(parents[i]), r.aliasesOf(parents[i])) {
			if seen[other.key] {
				continue
			}
			if seen[other.key] = true; len(seen) > maxEnvironments {
				return final{refuse("The value files of %s and its like show more than %d environments, which are too many to check.", parents[i].name, maxEnvironments)}
			}
			known := len(e.parents)
			if err := r.addEnvironment(ctx, parents[i], other); err != nil {
				return err
			}
			// The siblings below a known parent's environment are those below the parent, so one round is enough.
			if other.presumed {
				parents = append(parents, slices.DeleteFunc(slices.Clone(e.parents[known:]), func(u *user) bool { return u.parent == nil })...)
			}
		}
	}
	return nil
}

func (r *repository) addEnvironment(ctx context.Context, of *user, other environment) error {
	r.estate.add(other.user)
	if err := r.expand(ctx, other.user); err != nil || other.bare || !slices.Contains(r.estate.parents, other.user) {
		return err
	}
	output, err := r.renderOther(ctx, r.tree, other.user)
	if err != nil || !slices.ContainsFunc(output.Sources, func(s *render.Source) bool { return s.Type == render.Helm && s.Err != nil }) {
		return err
	}
	// An environment that cannot be rendered is taken to apply what this one does.
	var children []*user
	for _, u := range r.estate.users {
		if u.parent == of || u == r.given[0] && u != of && slices.Contains(r.given, of) {
			manifest := render.Map(mapStrings(u.Object, other.sibling.Swap))
			children = append(children, r.child(other.user, other.cluster, render.Object{Value: manifest})...)
		}
	}
	return r.adopt(ctx, children)
}

// environmentsOf returns a user as each sibling of its value files and folders shows it, where no known owner reads that sibling.
func (r *repository) environmentsOf(u *user) (others []environment) {
	sources := r.sources(r.tree, u)
	for _, source := range sources {
		var own []string
		var chart string
		if source.Release != nil {
			own, chart = resolved(r.tree, valueFiles(source)), source.Dir
		} else if len(sources) > 1 && source.Dir != "" { // The other sources may be the same for each.
			own = []string{source.Dir}
		}
		for _, s := range r.siblings.Find(own, chart) {
			if !r.claimed(s, u, chart) {
				others = append(others, environment{r.becoming(u, source, s), s})
			}
		}
	}
	return others
}

func valueFiles(source *render.Source) (names []string) {
	for _, layer := range source.Release.Layers {
		if layer.File != "" {
			names = append(names, layer.File)
		}
	}
	return names
}

// readersByInput returns the known owners that start from a file or folder: the estate's, and those that files spell out.
func (r *repository) readersByInput(name string) []*user {
	e := r.estate
	if r.spelledOut == nil {
		r.spelledOut = map[string][]*user{}
		for _, app := range r.declared["Application"] {
			if slices.ContainsFunc(pathsOf(app.Object), func(p openPath) bool { return !p.folder }) {
				r.listInputs(r.spelledOut, newUser(app))
			}
		}
	}
	for ; e.listed < len(e.users); e.listed++ {
		r.listInputs(e.byInput, e.users[e.listed])
	}
	return slices.Concat(e.byInput[name], r.spelledOut[name])
}

func (r *repository) listInputs(byInput map[string][]*user, u *user) {
	for _, input := range r.inputsOf(u) {
		byInput[input] = append(byInput[input], u)
	}
}

// claimed reports whether a known owner explains a sibling. A file that is named for an environment may serve
// several charts there, so it takes an owner of the same chart. Nonsense is not explained by
// the owner that stands for its neighbour.
func (r *repository) claimed(s sibling.Sibling, of *user, chart string) bool {
	if sibling.Stages(s.To) == nil && !of.idle && r.index.Listed(s.Name) {
		return true
	}
	return slices.ContainsFunc(r.readersByInput(s.Name), func(u *user) bool {
		if of.idle && of.parent != nil && u.GetName() != of.GetName() && r.estate.holds(of.cluster, u) != nil {
			return false
		}
		return s.Loose || sibling.Stages(s.To) == nil || chart == "" || slices.Contains(r.inputsOf(u), chart)
	})
}

// becoming returns a user as the environment of a sibling would hold it.
func (r *repository) becoming(u *user, source *render.Source, s sibling.Sibling) *user {
	name := fmt.Sprintf("%s as %s shows it", refOf(u.Unstructured), s.Name)
	if u.presumed || u.GetKind() != "Application" && s.From == "" {
		u, name = r.folder("chart", source.Dir), fmt.Sprintf("the chart in %s with %s", source.Dir, s.Name)
		source = &render.Source{Dir: source.Dir, Options: []string{"spec", "source", "helm"}}
	}
	object := any(u.Object)
	change := func(value any, at ...string) { object, _ = yamledit.Change{Path: at, Value: value}.On(object) }
	if u.GetKind() != "Application" {
		change(mapStrings(render.Map(object, "spec", "chart"), s.Swap), "spec", "chart")
	}
	for _, at := range render.SourcePaths(u.Object) {
		spec := render.Map(u.Object, at...)
		if dir := s.Swap(render.Text(spec, "path")); dir != render.Text(spec, "path") && r.tree.IsDir(dir) {
			change(dir, append(at, "path")...)
		}
		if at = append(at, "helm"); slices.Equal(at, source.Options) {
			change(r.settingsFor(s, render.Map(spec, "helm")), at...)
		} else if spec["helm"] != nil && s.From != "" {
			change(r.settingsFor(sibling.Sibling{From: s.From, To: s.To}, render.Map(spec, "helm")), at...)
		}
	}
	other := u.with(render.Map(object))
	other.name, other.key, other.cluster = name, name, "of "+s.Name
	other.parent, other.entry, other.bare, other.idle = nil, "", false, false
	return other
}

// settingsFor returns an Application's Helm settings for the environment of a sibling. Where they and the sibling
// disagree, the settings are this environment's.
func (r *repository) settingsFor(s sibling.Sibling, settings map[string]any) map[string]any {
	settings = render.Map(mapStrings(settings, s.Swap))
	entries, theirs := render.List(settings, "valueFiles"), s.Values(r.tree)
	if s.From == "" {
		added := "/" + s.Name
		for _, entry := range entries {
			if first, _, _ := strings.Cut(render.Text(entry), "/"); strings.HasPrefix(first, "$") {
				added = first + "/" + s.Name
			}
		}
		if s.Of == "" { // Nothing suggests that it goes with the owner's own files.
			entries = slices.DeleteFunc(entries, func(entry any) bool {
				return path.Dir(render.Text(entry)) != "." || !sibling.General(render.Text(entry))
			})
		}
		entries = append(entries, added)
	}
	settings["valueFiles"], settings["ignoreMissingValueFiles"] = entries, true
	if embedded, _ := yamledit.Documents([]byte(render.Text(settings, "values"))); settings["valuesObject"] == nil {
		settings["valuesObject"] = render.Map(embedded, "0")
	}
	settings["valuesObject"] = unset(render.Map(settings, "valuesObject"), theirs)
	settings["parameters"] = slices.DeleteFunc(render.List(settings, "parameters"), func(parameter any) bool {
		_, set := yamledit.Get(theirs, strings.Split(render.Text(parameter, "name"), ".")...)
		return set
	})
	return settings
}

// unset returns values without those that others set.
func unset(values, others map[string]any) map[string]any {
	rest := map[string]any{}
	for key, value := range values {
		if other, set := others[key]; !set {
			rest[key] = value
		} else if render.Map(value) != nil && render.Map(other) != nil {
			rest[key] = unset(render.Map(value), render.Map(other))
		}
	}
	return rest
}

// defaultsOf returns a parent chart with nothing but its defaults, if the parent has a file for its environment.
// The defaults may then be another one's.
func (r *repository) defaultsOf(u *user) (others []environment) {
	for _, source := range r.sources(r.tree, u) {
		staged := func(file string) bool { return sibling.Stages(strings.TrimPrefix(file, source.Dir)) != nil }
		if source.Release != nil && source.Dir != "" && !u.presumed && slices.ContainsFunc(valueFiles(source), staged) {
			defaults := r.folder("chart", source.Dir)
			defaults.entry, defaults.bare = "", true
			others = append(others, environment{user: defaults})
		}
	}
	return others
}

// aliasesOf returns a parent again for each other name that a symbolic link gives one of its value files.
func (r *repository) aliasesOf(u *user) (others []environment) {
	for _, source := range r.sources(r.tree, u) {
		if source.Release == nil {
			continue
		}
		own := valueFiles(source)
		for _, file := range resolved(r.tree, own) {
			for _, alias := range append(r.index.Links(file), file) {
				if r.tree.IsDir(alias) || slices.Contains(own, alias) {
					continue
				}
				other := u.with(u.Object)
				other.name = fmt.Sprintf("%s as %s shows it", refOf(u.Unstructured), alias)
				other.key, other.cluster, other.parent, other.entry = other.name, "of "+alias, nil, ""
				others = append(others, environment{user: other})
			}
		}
	}
	return others
}
