package judge

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// owner is an Application, ApplicationSet, Kustomization or HelmRelease as one environment holds it.
type owner struct {
	// id holds the environment and the chain of parents, so it is the same after an edit.
	id     string
	object object
	// parent is unset for the Application that stands for whoever installs the environment.
	parent *owner
	env    *environment
	// cluster is where the manifest lives. It is empty for the environment's own.
	cluster string
	// related are the Flux sources and ConfigMaps that it names.
	related []object
	inputs  *inputs
	// fingerprint stands for everything that its render depends on.
	fingerprint string
}

func (o *owner) kind() string { return text(o.object, "kind") }

func groupOf(o object) string { return path.Dir(text(o, "apiVersion")) }

// isOwner takes only what names a source, so a fragment that is meant as a patch is none.
func isOwner(o object) bool {
	switch text(o, "kind") + "." + groupOf(o) {
	case "Application.argoproj.io":
		return sourcesOf(o) != nil && text(sourcesOf(o)[0], "repoURL") != ""
	case "ApplicationSet.argoproj.io":
		return list(o, "spec.generators") != nil && members(o, "spec.template") != nil
	case "Kustomization.kustomize.toolkit.fluxcd.io":
		return members(o, "spec.sourceRef") != nil
	case "HelmRelease.helm.toolkit.fluxcd.io":
		return members(o, "spec.chartRef") != nil || members(o, "spec.chart.spec.sourceRef") != nil
	}
	return false
}

// chain returns an owner and its parents.
func (o *owner) chain() (chain []*owner) {
	for ; o != nil; o = o.parent {
		chain = append(chain, o)
	}
	return chain
}

// placed returns an object in the namespace that its owner applies it to.
func (o *owner) placed(child object) object {
	if text(child, "metadata.namespace") != "" {
		return child
	}
	usual := "flux-system"
	if groupOf(child) == "argoproj.io" {
		usual = "argocd"
	}
	namespace := cmp.Or(text(o.object, "spec.destination.namespace"), text(o.object, "spec.targetNamespace"), usual)
	return merged(child, object{"metadata": object{"namespace": namespace}})
}

func (o *owner) destination() string {
	where := cmp.Or(text(o.object, "spec.destination.name"), text(o.object, "spec.destination.server"), text(o.object, "spec.kubeConfig.secretRef.name"))
	if where == "" || where == "in-cluster" || strings.HasPrefix(where, "https://kubernetes.default.svc") {
		return o.cluster
	}
	return where
}

// references returns stubs of the sources and ConfigMaps that a Flux owner names.
func (o *owner) references() (stubs []object) {
	spec := members(o.object, "spec")
	for _, ref := range slices.Concat([]any{spec["sourceRef"], spec["chartRef"], members(spec, "chart.spec.sourceRef")}, list(spec, "valuesFrom"), list(spec, "postBuild.substituteFrom")) {
		if kind := text(ref, "kind"); kind != "" && kind != "Secret" {
			namespace := cmp.Or(text(ref, "namespace"), text(o.object, "metadata.namespace"))
			stubs = append(stubs, object{"kind": kind, "metadata": object{"name": text(ref, "name"), "namespace": namespace}})
		}
	}
	return stubs
}

func (o *owner) find(ref any) object {
	for _, related := range o.related {
		if text(related, "kind") == text(ref, "kind") && text(related, "metadata.name") == text(ref, "name") {
			return related
		}
	}
	return nil
}

// mayApplyOwners reports whether an owner has to be rendered to learn what else its cluster holds.
func (o *owner) mayApplyOwners() bool {
	return o.kind() == "ApplicationSet" || o.kind() == "Kustomization" || o.inputs.parents || o.inputs.releases ||
		slices.ContainsFunc(sourcesOf(o.object), func(source object) bool { return text(source, "chart") == "argocd-apps" })
}

// expansion follows one environment from its root to its last owner.
type expansion struct {
	*snapshot
	owners, queue []*owner
	// settings holds the objects that have been applied so far, by name.
	settings map[string]object
	seen     map[string]bool
}

// ownersOf returns an environment's owners, parents first. Those that apply no others are not rendered.
func (s *snapshot) ownersOf(env *environment) []*owner {
	e := expansion{snapshot: s, settings: map[string]object{}, seen: map[string]bool{}}
	e.queue = []*owner{{id: env.name, object: env.root, env: env}}
	for len(e.queue) > 0 {
		// An owner waits for its source and ConfigMaps, which any other may apply.
		next := slices.IndexFunc(e.queue, e.ready)
		if next < 0 {
			next = max(0, slices.IndexFunc(e.queue, func(o *owner) bool { return o.kind() != "HelmRelease" }))
		}
		o := e.queue[next]
		e.queue = slices.Delete(e.queue, next, next+1)
		e.apply(o)
	}
	return e.owners
}

func (e *expansion) ready(o *owner) bool {
	return !slices.ContainsFunc(o.references(), func(stub object) bool { return e.settings[nameOf(stub)] == nil })
}

func (e *expansion) apply(o *owner) {
	for _, stub := range o.references() {
		if found := e.setting(o, stub); found != nil {
			o.related = append(o.related, found)
		}
	}
	o.inputs = e.inputsOf(o)
	o.fingerprint = hash(o.object, o.related, o.inputs.digest)
	e.owners = append(e.owners, o)
	if !o.mayApplyOwners() {
		return
	}
	for _, applied := range e.render(o).objects {
		if kind := text(applied, "kind"); kind == "ConfigMap" || strings.HasSuffix(kind, "Repository") {
			applied = o.placed(applied)
			e.settings[nameOf(applied)] = applied
		} else if isOwner(applied) {
			e.adopt(o, o.placed(applied))
		}
	}
}

func (e *expansion) adopt(parent *owner, manifest object) {
	child := &owner{id: parent.id + " > " + nameOf(manifest), object: manifest, parent: parent, env: parent.env, cluster: parent.destination()}
	if env := parent.env; parent.parent == nil && (env.seed != "" && env.seed != nameOf(manifest) || env.bare && e.isNonsense(manifest)) {
		return
	}
	above := slices.ContainsFunc(parent.chain(), func(o *owner) bool {
		return o.parent != nil && nameOf(o.object) == nameOf(manifest) && (o.cluster == child.cluster || hash(o.object) == hash(manifest))
	})
	if identity := hash(child.cluster, manifest); !above && !e.seen[identity] {
		for e.seen[child.id] {
			child.id += " again"
		}
		e.seen[identity], e.seen[child.id] = true, true
		e.queue = append(e.queue, child)
	}
}

// setting finds a source or ConfigMap: beside the owner, in its environment, or else in the file nearest to the environment's root.
func (e *expansion) setting(o *owner, stub object) object {
	fits := func(candidate object) bool {
		return candidate["kind"] == stub["kind"] && text(candidate, "metadata.name") == text(stub, "metadata.name") &&
			slices.Contains([]string{"", text(stub, "metadata.namespace")}, text(candidate, "metadata.namespace"))
	}
	if o.parent != nil {
		beside := e.render(o.parent).objects
		if i := slices.IndexFunc(beside, fits); i >= 0 {
			return merged(beside[i], stub)
		}
	}
	if found := e.settings[nameOf(stub)]; found != nil {
		return found
	}
	var nearest object
	best := -1
	for _, name := range e.files {
		if shared := sharedPrefix(name, o.env.file); e.facts[name].settings && shared > best {
			declared := e.documents(name)
			if i := slices.IndexFunc(declared, fits); i >= 0 {
				nearest, best = merged(declared[i], stub), shared
			}
		}
	}
	return nearest
}

func sharedPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
