package gitops

import (
	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// Change says that an object of a GitOps tool appeared, went, or changed in a way that can change a verdict.
type Change struct {
	// Tool is the object's tool.
	Tool v1.Tool
	// Object is what changed.
	Object v1.ObjectRef

	// shared is set for a project, generator or source, on which any owner of the tool may depend.
	shared bool
	// managed holds the keys of the objects that it lists, before or after the change.
	managed map[string]bool
}

// Concerns reports whether a patch should be assessed again, given its target and the owner in its status, if any.
func (c Change) Concerns(target v1.ObjectRef, owner *v1.GitOpsOwner) bool {
	if c.managed[Key(target.GroupVersionKind().Group, target.Kind, target.Namespace, target.Name)] {
		return true
	}
	if owner == nil {
		return false
	}
	return c.managed[Key(ownerGroups[owner.Kind], owner.Kind, owner.Namespace, owner.Name)] ||
		owner.Tool == c.Tool && (c.shared || owner.Kind == c.Object.Kind && owner.Name == c.Object.Name)
}

var ownerGroups = map[string]string{
	"Application":   "argoproj.io",
	"Kustomization": "kustomize.toolkit.fluxcd.io",
	"HelmRelease":   "helm.toolkit.fluxcd.io",
	"RootSync":      "configsync.gke.io",
	"RepoSync":      "configsync.gke.io",
}

// Key identifies an object across API versions.
func Key(group, kind, namespace, name string) string {
	return group + "/" + kind + "/" + namespace + "/" + name
}
