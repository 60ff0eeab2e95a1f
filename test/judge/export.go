package judge

import (
	"cmp"
	"fmt"
	"slices"
)

// exported returns what a cluster would hold: an owner, then its parents, each with its sources and ConfigMaps.
func (s *snapshot) exported(target *owner) (objects []object) {
	url := s.home
	for _, o := range target.chain() {
		for _, source := range sourcesOf(o.object) {
			if _, err := s.argoFolder(source); err == nil || text(source, "ref") != "" {
				url = cmp.Or(url, text(source, "repoURL"))
			}
		}
		live := o.object
		switch {
		case o.parent != nil:
			live = merged(live, object{"metadata": o.marks()})
		case !o.env.installed:
			continue
		case !o.env.copied:
			live = merged(live, object{"spec": object{"source": object{"repoURL": cmp.Or(url, "https://git.example.com/"+s.shortName())}}})
		}
		objects = append(objects, merged(live, object{"metadata": object{"uid": uidOf(live)}}))
		for _, related := range o.related {
			if !slices.ContainsFunc(objects, func(held object) bool { return nameOf(held) == nameOf(related) }) {
				objects = append(objects, related)
			}
		}
	}
	return objects
}

func uidOf(o object) string { return "00000000-0000-4000-8000-" + hash(nameOf(o))[:12] }

// marks returns what the controller that applies an owner leaves on it. One that Git declares and nothing in Git applies
// is taken to follow its file, by way of an Application that is not at hand.
func (o *owner) marks() object {
	by := o.parent.object
	if o.parent.parent == nil && o.env.keeper != nil {
		by = o.env.keeper
	}
	name := text(by, "metadata.name")
	switch text(by, "kind") {
	case "ApplicationSet":
		return object{}
	case "Application":
		id := fmt.Sprintf("%s:%s/%s:%s/%s", name, groupOf(o.object), o.kind(), text(o.object, "metadata.namespace"), text(o.object, "metadata.name"))
		return object{"labels": object{"app.kubernetes.io/instance": name}, "annotations": object{"argocd.argoproj.io/tracking-id": id}}
	}
	return object{"labels": object{groupOf(by) + "/name": name, groupOf(by) + "/namespace": text(by, "metadata.namespace")}}
}
