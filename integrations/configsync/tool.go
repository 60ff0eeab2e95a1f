package configsync

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

var (
	rootSyncs = syncKind("RootSync", "rootsyncs")
	repoSyncs = syncKind("RepoSync", "reposyncs")
)

func syncKind(name, resource string) *gitops.Kind {
	return &gitops.Kind{
		Tool: v1.ToolConfigSync, Name: name, Status: []string{"/status/lastSyncedCommit"},
		Resource: schema.GroupVersionResource{Group: "configsync.gke.io", Version: "v1beta1", Resource: resource},
		// A sync lists nothing itself: its objects' annotations identify both it and them.
		Manages: func(*unstructured.Unstructured) []string { return nil },
	}
}

// Watched returns the kinds to cache.
func Watched() []*gitops.Kind { return []*gitops.Kind{rootSyncs, repoSyncs} }

// Tool is the gitops.Tool for Config Sync.
type Tool struct {
	// Cluster is the cluster that holds the targets.
	Cluster gitops.Cluster
}

// Claims implements gitops.Tool.
func (t *Tool) Claims(ctx context.Context, live *unstructured.Unstructured) ([]gitops.Claim, error) {
	annotations := live.GetAnnotations()
	if annotations["configmanagement.gke.io/managed"] != "enabled" || annotations["configsync.gke.io/resource-id"] != resourceID(live) {
		return nil, nil
	}
	named := manager(annotations["configsync.gke.io/manager"])
	found, err := t.Load(ctx, named)
	if err != nil && !gitops.Unreadable(err) {
		return nil, err
	}
	if found == nil {
		return []gitops.Claim{{Named: named, Doubt: fmt.Sprintf("The object is managed by %s, which is missing or may not be read.", gitops.Name(named))}}, nil
	}
	return []gitops.Claim{{Found: found}}, nil
}

// resourceID is the id that Config Sync writes on an object. A copy carries another object's.
func resourceID(live *unstructured.Unstructured) string {
	parts := []string{live.GroupVersionKind().Group, strings.ToLower(live.GetKind())}
	if live.GetNamespace() != "" {
		parts = append(parts, live.GetNamespace())
	}
	return strings.Join(append(parts, live.GetName()), "_")
}

// manager reads :root_name or namespace_name, where a default name is left out.
func manager(annotation string) v1.GitOpsOwner {
	switch scope, name, _ := strings.Cut(annotation, "_"); scope {
	case "":
		return v1.GitOpsOwner{Tool: v1.ToolConfigSync}
	case ":root":
		return v1.GitOpsOwner{Tool: v1.ToolConfigSync, Kind: rootSyncs.Name, Namespace: "config-management-system", Name: cmp.Or(name, "root-sync")}
	default:
		return v1.GitOpsOwner{Tool: v1.ToolConfigSync, Kind: repoSyncs.Name, Namespace: scope, Name: cmp.Or(name, "repo-sync")}
	}
}

// Load implements gitops.Tool.
func (t *Tool) Load(ctx context.Context, ref v1.GitOpsOwner) (*gitops.Found, error) {
	i := slices.IndexFunc(Watched(), func(kind *gitops.Kind) bool { return kind.Name == ref.Kind })
	if i < 0 {
		return nil, nil
	}
	obj, err := t.Cluster.Get(ctx, Watched()[i], ref.Namespace, ref.Name)
	if err != nil || obj == nil {
		return nil, err
	}
	return gitops.NewFound(v1.ToolConfigSync, obj, behaviour{}, sourceOf(obj)), nil
}

// Users implements gitops.Tool.
func (t *Tool) Users(ctx context.Context, repoURL string) (owners, _ []*unstructured.Unstructured, err error) {
	for _, kind := range Watched() {
		all, err := t.Cluster.List(ctx, kind)
		if err != nil {
			return nil, nil, err
		}
		for _, obj := range all {
			if gitops.SameRepository(sourceOf(obj).URL, repoURL) {
				owners = append(owners, obj)
			}
		}
	}
	return owners, nil, nil
}

func sourceOf(sync *unstructured.Unstructured) gitops.Source {
	source := gitops.Source{Commit: gitops.Read[string](sync, "/status/lastSyncedCommit")}
	switch gitops.Read[string](sync, "/spec/sourceType") {
	case "oci":
		source.URL, source.Refusal = gitops.Read[string](sync, "/spec/oci/image"), gitops.NotGit("an OCI image")
		return source
	case "helm":
		source.URL, source.Refusal = gitops.CleanURL(gitops.Read[string](sync, "/spec/helm/repo")), gitops.NotGit("a Helm chart")
		return source
	}
	git := gitops.Read[struct{ Repo, Dir, Branch, Revision string }](sync, "/spec/git")
	source.URL, source.Path = gitops.CleanURL(git.Repo), cmp.Or(strings.TrimPrefix(path.Clean("/"+git.Dir), "/"), ".")
	switch {
	case git.Repo == "":
		source.Refusal = "The " + sync.GetKind() + " names no source."
	case git.Revision == "" || git.Revision == "HEAD":
		source.Branch = cmp.Or(git.Branch, "master")
	case gitops.SurelyPinned(git.Revision):
		source.Refusal = gitops.Pinned(git.Revision)
	default:
		source.Branch = git.Revision
	}
	return source
}
