package render

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const head = "HEAD"

// BranchOf returns the branch at which an owner reads the checkout, or "" if that cannot be told.
func (r *Renderer) BranchOf(owner *unstructured.Unstructured) string {
	spec := Map(owner.Object, "spec")
	if owner.GetKind() == "Application" {
		for _, at := range SourcePaths(owner.Object) {
			source := Map(owner.Object, at...)
			if revision := Text(source, "targetRevision"); Text(source, "chart") == "" && r.isCheckout(Text(source, "repoURL")) && !pinnedRevision.MatchString(revision) {
				return cmp.Or(revision, head)
			}
		}
	}
	for _, ref := range []map[string]any{Map(spec, "sourceRef"), Map(spec, "chart", "spec", "sourceRef")} {
		found := r.Catalog.Find(Text(ref, "kind"), cmp.Or(Text(ref, "namespace"), owner.GetNamespace()), Text(ref, "name"))
		if found != nil && r.isCheckout(Text(found.Object, "spec", "url")) {
			return fluxBranch(Map(found.Object, "spec"))
		}
	}
	return syncBranch(Map(spec, "git"))
}

// fluxBranch returns the branch that the spec of a GitRepository names, or "".
func fluxBranch(spec map[string]any) string {
	if name := Text(spec, "ref", "name"); strings.HasPrefix(name, "refs/heads/") {
		return name
	}
	return Text(spec, "ref", "branch")
}

// syncBranch returns the branch that the git settings of a RootSync or RepoSync name, or "".
func syncBranch(git map[string]any) string {
	if revision := Text(git, "revision"); revision != "" && revision != head {
		return revision
	}
	return Text(git, "branch")
}

// checkBranch detaches a source that is known to follow another branch than the checkout.
func (r *Renderer) checkBranch(branch string) error {
	names := []string{branch, r.Branch}
	for i, name := range names {
		if name == "" || strings.Contains(name, "${") || strings.Contains(name, Unknown) {
			return nil
		}
		if names[i] = strings.TrimPrefix(name, "refs/heads/"); name == head {
			names[i] = cmp.Or(r.DefaultBranch, head)
		}
	}
	if names[0] == names[1] || slices.Contains(names, head) && (slices.Contains(names, "main") || slices.Contains(names, "master")) {
		return nil
	}
	return detach("it reads the repository at %s, and the edit is for %s", names[0], names[1])
}
