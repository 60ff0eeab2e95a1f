package flux

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

const readyGenerationPath = "/status/conditions/[type=Ready]/observedGeneration"

var (
	kustomizations = &gitops.Kind{
		Tool: v1.ToolFlux, Name: "Kustomization", Manages: inventory,
		Resource: schema.GroupVersionResource{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Resource: "kustomizations"},
		Status:   []string{"/status/observedGeneration", readyGenerationPath, "/status/lastAppliedRevision"},
	}
	helmReleases = &gitops.Kind{
		Tool: v1.ToolFlux, Name: "HelmRelease", Manages: inventory,
		Resource: schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"},
		Status:   []string{"/status/observedGeneration", readyGenerationPath, "/status/lastAttemptedRevision"},
	}
	generators = &gitops.Kind{
		Tool: v1.ToolFlux, Name: "ArtifactGenerator",
		Resource: schema.GroupVersionResource{Group: "source.extensions.fluxcd.io", Version: "v1beta1", Resource: "artifactgenerators"},
	}

	gitRepositories = sourceKind("GitRepository", "gitrepositories")
	sourceKinds     = map[string]*gitops.Kind{
		"GitRepository":    gitRepositories,
		"OCIRepository":    sourceKind("OCIRepository", "ocirepositories"),
		"Bucket":           sourceKind("Bucket", "buckets"),
		"HelmRepository":   sourceKind("HelmRepository", "helmrepositories"),
		"HelmChart":        sourceKind("HelmChart", "helmcharts"),
		"ExternalArtifact": sourceKind("ExternalArtifact", "externalartifacts"),
	}
)

func sourceKind(name, resource string) *gitops.Kind {
	return &gitops.Kind{Tool: v1.ToolFlux, Name: name, Resource: schema.GroupVersionResource{Group: "source.toolkit.fluxcd.io", Version: "v1", Resource: resource}}
}

// Watched returns the kinds to cache.
func Watched() []*gitops.Kind {
	return []*gitops.Kind{kustomizations, helmReleases, gitRepositories, generators}
}

// inventory returns the keys of the objects that an owner has applied to this cluster.
func inventory(owner *unstructured.Unstructured) []string {
	if isRemote(owner) {
		return nil
	}
	var keys []string
	for _, entry := range gitops.Read[[]struct{ ID string }](owner, "/status/inventory/entries") {
		// An id is namespace_name_group_Kind, and only the name may hold underscores.
		parts := strings.Split(entry.ID, "_")
		if len(parts) < 4 {
			continue
		}
		name, group, kind := strings.Join(parts[1:len(parts)-2], "_"), parts[len(parts)-2], parts[len(parts)-1]
		names := []string{name}
		if group == "rbac.authorization.k8s.io" && strings.Contains(name, "__") {
			names = append(names, strings.ReplaceAll(name, "__", ":"))
		}
		for _, name := range names {
			keys = append(keys, gitops.Key(group, kind, parts[0], name))
			// helm-controller keeps a namespace that a template writes on a cluster-scoped object. No other object has this key.
			if parts[0] != "" && owner.GetKind() == "HelmRelease" {
				keys = append(keys, gitops.Key(group, kind, "", name))
			}
		}
	}
	return keys
}

// isRemote reports whether an owner applies to another cluster.
func isRemote(owner *unstructured.Unstructured) bool {
	return len(gitops.Read[map[string]any](owner, "/spec/kubeConfig")) > 0
}
