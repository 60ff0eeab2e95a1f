package flux

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/gitops"
)

// resolver follows an owner's references, and keeps what it reads and the first passing error.
type resolver struct {
	cluster gitops.Cluster
	related []*unstructured.Unstructured
	err     error
}

type reference struct {
	Kind, Namespace, Name string
	Optional              bool
}

// get returns nil for what is absent or may not be read.
func (r *resolver) get(ctx context.Context, kind *gitops.Kind, namespace, name string) *unstructured.Unstructured {
	if kind == nil {
		return nil
	}
	obj, err := r.cluster.Get(ctx, kind, namespace, name)
	r.note(err)
	if obj != nil {
		r.related = append(r.related, obj)
	}
	return obj
}

func (r *resolver) note(err error) {
	if r.err == nil && !gitops.Unreadable(err) {
		r.err = err
	}
}

// configMaps reads the ConfigMaps that hold an owner's values and variables. Secrets are never read.
func (r *resolver) configMaps(ctx context.Context, owner *unstructured.Unstructured) {
	for _, ref := range slices.Concat(gitops.Read[[]reference](owner, "/spec/valuesFrom"), gitops.Read[[]reference](owner, "/spec/postBuild/substituteFrom")) {
		if ref.Kind != gitops.ConfigMaps.Name {
			continue
		}
		obj, err := r.cluster.Get(ctx, gitops.ConfigMaps, owner.GetNamespace(), ref.Name)
		r.note(err)
		// To Flux, an optional one that is missing is as one without keys. One that may not be read is left out, and so stays unknown.
		if obj == nil && err == nil && ref.Optional {
			metadata := map[string]any{"namespace": owner.GetNamespace(), "name": ref.Name}
			obj = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": ref.Kind, "metadata": metadata}}
		}
		if obj != nil {
			r.related = append(r.related, obj)
		}
	}
}

// source returns where a Kustomization's manifests or a HelmRelease's chart come from.
func (r *resolver) source(ctx context.Context, owner *unstructured.Unstructured) gitops.Source {
	if owner.GetKind() == kustomizations.Name {
		source := r.follow(ctx, owner, gitops.Read[reference](owner, "/spec/sourceRef"), gitops.Read[string](owner, "/spec/path"))
		// An artifact's own revision is a digest; the commit behind it is reported as its origin.
		source.Commit = cmp.Or(commitOf(gitops.Read[string](owner, "/status/lastAppliedRevision")), commitOf(gitops.Read[string](owner, "/status/lastAppliedOriginRevision")), source.Commit)
		return source
	}
	if ref := gitops.Read[*reference](owner, "/spec/chartRef"); ref != nil {
		return r.follow(ctx, owner, *ref, "")
	}
	source := r.follow(ctx, owner, gitops.Read[reference](owner, "/spec/chart/spec/sourceRef"), gitops.Read[string](owner, "/spec/chart/spec/chart"))
	if source.Refusal == "" && gitops.Read[string](owner, "/spec/chart/spec/reconcileStrategy") != "Revision" {
		source.Refusal = "Flux reads this chart again only when its version changes, so a merge alone would not reach the cluster."
	}
	return source
}

// commitOf takes the commit from a revision such as main@sha1:<id>.
func commitOf(revision string) string {
	if _, commit, ok := strings.Cut(revision, "sha1:"); ok {
		return commit
	}
	if commit := path.Base(revision); gitops.IsCommit(commit) {
		return commit
	}
	return ""
}

func (r *resolver) follow(ctx context.Context, from *unstructured.Unstructured, ref reference, folder string) gitops.Source {
	folder = cmp.Or(strings.TrimPrefix(path.Clean("/"+folder), "/"), ".")
	ref.Namespace = cmp.Or(ref.Namespace, from.GetNamespace())
	obj := r.get(ctx, sourceKinds[ref.Kind], ref.Namespace, ref.Name)
	switch {
	case ref.Kind == "ExternalArtifact" && from.GetKind() != generators.Name:
		return r.artifact(ctx, ref, folder)
	case obj == nil:
		return gitops.Source{Path: folder, Refusal: fmt.Sprintf("The source, %s %s, is missing or may not be read.", ref.Kind, path.Join(ref.Namespace, ref.Name))}
	case ref.Kind == "HelmChart" && from.GetKind() == helmReleases.Name:
		return r.follow(ctx, obj, gitops.Read[reference](obj, "/spec/sourceRef"), gitops.Read[string](obj, "/spec/chart"))
	}
	source := gitops.Source{URL: gitops.CleanURL(gitops.Read[string](obj, "/spec/url")), Path: folder}
	if ref.Kind != gitRepositories.Name {
		source.Refusal = gitops.NotGit(gitops.RefOf(obj).String())
		return source
	}
	if from.GetKind() != kustomizations.Name {
		// Only a Kustomization reports the commit that it applied. For the others, the fetched one is the best there is.
		source.Commit = commitOf(gitops.Read[string](obj, "/status/artifact/revision"))
	}
	at := gitops.Read[struct{ Commit, Name, Semver, Tag, Branch string }](obj, "/spec/ref")
	branch, byName := strings.CutPrefix(at.Name, "refs/heads/")
	switch pin := cmp.Or(at.Commit, at.Name, at.Semver, at.Tag); {
	case byName && at.Commit == "":
		source.Branch = branch
	case pin != "":
		source.Refusal = gitops.Pinned(pin)
	default:
		source.Branch = cmp.Or(at.Branch, "master")
	}
	return source
}
