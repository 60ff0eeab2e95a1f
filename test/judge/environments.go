package judge

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// environment is something that Git shows and no owner in Git applies. Each is taken to be a cluster of its own.
type environment struct {
	name string
	// file is what shows it: a manifest, a kustomization, a value file or a Chart.yaml.
	file string
	// root is a made-up Application that applies it.
	root object
	// installed is set where a cluster would hold that Application, as someone has to install a chart. Manifests are applied by hand.
	installed bool
	// copied is set where that Application is a copy of one in Git, with a sibling of its value file.
	copied bool
	// bare is set for a chart with nothing but its defaults.
	bare bool
	// Where an environment takes over its own files, seed names the owner to start from, and keeper is the one that applies them.
	seed   string
	keeper object
	// owners are those before any edit.
	owners []*owner
}

func standIn(name, file, dir string, source object) *environment {
	source = merged(source, object{"path": dir, "targetRevision": "HEAD"})
	return &environment{name: name, file: file, root: object{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": object{"name": "root", "namespace": "argocd"},
		"spec": object{"project": "default", "source": source, "destination": object{"server": "https://kubernetes.default.svc"}},
	}}
}

func chartWith(chart, values string) *environment {
	env := standIn(chart, path.Join(chart, "Chart.yaml"), chart, object{"helm": object{}})
	if values != "" {
		rel := relative(chart, values)
		env = standIn(chart+" with "+rel, values, chart, object{"helm": object{"valueFiles": []any{rel}}})
	}
	env.root = merged(env.root, object{"spec": object{"destination": object{"namespace": "argocd"}}})
	env.installed, env.bare = true, values == ""
	return env
}

func overlay(dir, shownBy string) *environment {
	return standIn(dir, shownBy, dir, object{"kustomize": object{}})
}

func manifest(file string) *environment {
	return standIn(file, file, path.Dir(file), object{"directory": object{"include": path.Base(file)}})
}

// Root is what someone installs to make an environment: a manifest, a kustomization's folder, or a chart's with a value file.
type Root struct{ Path, Values string }

func (s *snapshot) environmentOf(root Root) *environment {
	switch {
	case s.has(root.Path):
		return manifest(root.Path)
	case s.has(root.Path, "Chart.yaml"):
		return chartWith(root.Path, root.Values)
	}
	return overlay(root.Path, s.kustomization(root.Path))
}

// environments returns every environment, with its owners.
func (s *snapshot) environments() (all []*environment) {
	if s.Roots == nil {
		return s.findEnvironments()
	}
	for _, root := range s.Roots {
		env := s.environmentOf(root)
		s.expand(env)
		all = append(all, env)
	}
	return all
}

func (s *snapshot) findEnvironments() []*environment {
	candidates := slices.Concat(s.manifestEnvironments(), s.chartEnvironments())
	var parents, leaves []*environment
	for _, env := range candidates {
		if s.inputsOf(&owner{object: env.root}).parents {
			parents = append(parents, env)
		} else {
			leaves = append(leaves, env)
		}
	}
	s.nameInstallers(parents)
	kept := s.unapplied(parents)
	kept = s.unapplied(append(kept, s.siblingEnvironments(kept)...))
	// What applies no parent is mostly applied by one, so it is only expanded where it is not.
	applied := appliedBy(kept)
	leaves = slices.DeleteFunc(leaves, func(env *environment) bool { return len(applied[env.file]) > 0 })
	kept = s.unapplied(append(kept, leaves...))
	slices.SortFunc(kept, func(a, b *environment) int { return strings.Compare(a.name, b.name) })
	return kept
}

// nameInstallers gives a chart's made-up Application the name and destination that a bootstrap chart would give it.
// That chart's defaults render nonsense for the value files, but the rest is what a cluster holds.
func (s *snapshot) nameInstallers(candidates []*environment) {
	for _, bootstrap := range candidates {
		if !bootstrap.bare {
			continue
		}
		s.expand(bootstrap)
		for _, app := range s.render(bootstrap.owners[0]).objects {
			if !isOwner(app) || gap.MatchString(text(app, "metadata.name")) {
				continue
			}
			dir, err := s.argoFolder(members(app, "spec.source"))
			for _, env := range candidates {
				if err == nil && env.installed && !env.bare && text(env.root, "spec.source.path") == dir {
					env.root = merged(env.root, object{"metadata": pick(members(app, "metadata"), "name", "namespace"), "spec": pick(members(app, "spec"), "project")})
					env.root = merged(env.root, object{"spec": object{"destination": pick(members(app, "spec.destination"), "namespace")}})
				}
			}
		}
	}
}

// unapplied expands the candidates, and drops those that an owner in another one applies.
func (s *snapshot) unapplied(candidates []*environment) []*environment {
	for _, env := range candidates {
		if env.owners == nil {
			s.expand(env)
		}
	}
	// The smallest go first, so that of two which apply each other the larger stays.
	slices.SortStableFunc(candidates, func(a, b *environment) int { return cmp.Compare(len(a.owners), len(b.owners)) })
	applied, dropped := appliedBy(candidates), map[*environment]bool{}
	covered := func(env *environment) bool {
		stays := func(other *environment) bool { return other != env && !dropped[other] }
		return slices.ContainsFunc(applied[env.file], stays) || env.isSpare(applied, stays)
	}
	for _, env := range candidates {
		dropped[env] = covered(env)
	}
	// What applied a candidate may since have been dropped itself.
	for _, env := range slices.Backward(candidates) {
		dropped[env] = dropped[env] && covered(env)
	}
	return slices.DeleteFunc(candidates, func(env *environment) bool { return dropped[env] })
}

func (s *snapshot) expand(env *environment) {
	env.owners = s.ownersOf(env)
	for _, o := range env.owners[1:] {
		if chain := o.chain(); o.inputs.read[env.file] && !env.installed {
			env.seed, env.keeper = nameOf(chain[len(chain)-2].object), o.object
			env.owners = s.ownersOf(env)
			return
		}
	}
}

// appliedBy returns the environments in which an owner applies each file, and those in which one applies each Application.
func appliedBy(environments []*environment) map[string][]*environment {
	applied := map[string][]*environment{}
	for _, env := range environments {
		keys, seen := map[string]bool{}, map[*inputs]bool{}
		for _, o := range env.owners {
			if o.parent != nil && (o.parent.parent != nil || env.installed) {
				keys[o.likeness()] = true
			}
			if seen[o.inputs] {
				continue
			}
			seen[o.inputs] = true
			for name, named := range o.inputs.read {
				// A made-up root says nothing about who applies what. But a chart's dependency, or a kustomization's value file, is no environment.
				if named && (o.parent != nil || !env.installed || env.copied || path.Base(name) == "Chart.yaml") {
					keys[name] = true
				}
			}
		}
		for key := range keys {
			applied[key] = append(applied[key], env)
		}
	}
	return applied
}

func (o *owner) likeness() string {
	return hash(nameOf(o.object), sourcesOf(o.object), members(o.object, "spec.destination"))
}

// isSpare reports whether a file only holds copies of Applications that a parent applies, as one that starts a cluster does.
func (env *environment) isSpare(applied map[string][]*environment, stays func(*environment) bool) bool {
	if members(env.root, "spec.source.directory") == nil || len(env.owners) == 1 {
		return false
	}
	return !slices.ContainsFunc(env.owners[1:], func(o *owner) bool {
		return o.parent.parent == nil && (o.kind() != "Application" || !slices.ContainsFunc(applied[o.likeness()], stays))
	})
}

var stageName = regexp.MustCompile(`(?i)^(dev|test|qa|uat|int|stag|stg|pre|prod|prd|live)`)

// manifestEnvironments returns the kustomizations that no other includes, and the files of owners that none refers to.
func (s *snapshot) manifestEnvironments() (found []*environment) {
	var overlays []string
	referred, extended := map[string]bool{}, map[string]bool{}
	for _, dir := range sorted(s.folders) {
		file := s.kustomization(dir)
		if file == "" {
			continue
		}
		for name := range s.buildInputs(dir, nil).read {
			referred[name] = referred[name] || name != file
			// Where prod builds on staging beside it, staging is still an environment.
			extended[name] = extended[name] || name != file && path.Dir(path.Dir(name)) == path.Dir(dir) && stageName.MatchString(path.Base(path.Dir(name)))
		}
		if text(s.document(file), "kind") != "Component" && !s.inTemplates(file) {
			overlays = append(overlays, file)
		}
	}
	for _, file := range overlays {
		if dir := path.Dir(file); !referred[file] {
			found = append(found, overlay(dir, file))
		} else if extended[file] {
			found = append(found, overlay(dir, dir+"/"))
		}
	}
	for _, name := range s.files {
		if f := s.facts[name]; (f.parents || f.releases) && !referred[name] && !s.inTemplates(name) && slices.ContainsFunc(objectsIn(s.documents(name)), isOwner) {
			found = append(found, manifest(name))
		}
	}
	return found
}

func (s *snapshot) inTemplates(name string) bool {
	chart := s.chartOf(name)
	return chart != "" && within(name, path.Join(chart, "templates"))
}

// isNonsense reports whether an Application names a path or a value file that is not there, such as values-.yaml.
func (s *snapshot) isNonsense(app object) bool {
	sources := sourcesOf(app)
	for _, source := range sources {
		dir, err := s.argoFolder(source)
		if causeOf(err) == errNoPath.Error() {
			return true
		}
		for _, entry := range texts(source, "helm.valueFiles") {
			for _, name := range s.valueFiles(sources, dir, entry) {
				if !s.has(name) && (!at[bool](source, "helm.ignoreMissingValueFiles") || gap.MatchString(entry)) {
					return true
				}
			}
		}
	}
	return gap.MatchString(text(app, "metadata.name"))
}

// gap matches where a template has put in nothing.
var gap = regexp.MustCompile(`^-|-$|[-_./]\.ya?ml$|//|-/|/-|<no value>|<nil>`)
