package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/proposer/manifest"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/render"
)

const maxOwnerSize = 16 << 20

// readOwners returns the objects of a file, of which at least one is an owner.
func readOwners(name string) (objects []*unstructured.Unstructured, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("--owner: %w", err)
	}
	defer file.Close()
	content, err := manifest.Text(file, maxOwnerSize)
	var values []map[string]any
	if err == nil { // It must equal its manifest in the repository, so it is decoded in the same way.
		values, err = render.Parse(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, value := range values {
		objects = append(objects, &unstructured.Unstructured{Object: value})
	}
	if !slices.ContainsFunc(objects, render.IsOwner) {
		return nil, fmt.Errorf("%s holds no Argo CD Application, Flux Kustomization or HelmRelease, or Config Sync RootSync or RepoSync", name)
	}
	return objects, nil
}

// within returns a file's name in a checkout, or "" if it lies elsewhere.
func within(dir, file string) string {
	dir, errDir := filepath.Abs(dir)
	file, errFile := filepath.Abs(file)
	name, err := filepath.Rel(dir, file)
	if errors.Join(errDir, errFile, err) != nil || !filepath.IsLocal(name) {
		return ""
	}
	return filepath.ToSlash(name)
}

// forEachOwner completes a request with each owner among the objects in turn.
func forEachOwner(request writeback.Request, objects []*unstructured.Unstructured) (requests []writeback.Request) {
	for i, object := range objects {
		if render.IsOwner(object) {
			request.Owner, request.Related = object, slices.Delete(slices.Clone(objects), i, i+1)
			requests = append(requests, request)
		}
	}
	return requests
}

// changesOf returns what the documents ask for, in the order in which a Proposal is applied: objects first.
func changesOf(documents []manifest.Document) (changes []writeback.Change, err error) {
	for _, document := range documents {
		spec, count := document.Proposal.Spec, len(changes)
		if len(spec.Evictions) > 0 {
			return nil, fmt.Errorf("%s: an eviction cannot go to Git; leave spec.evictions out", document.Source)
		}
		for i, raw := range spec.Objects {
			object := &unstructured.Unstructured{}
			if kjson.Unmarshal(raw.Raw, &object.Object) != nil || object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
				return nil, fmt.Errorf("%s: spec.objects[%d] needs apiVersion, kind and metadata.name", document.Source, i)
			}
			if err := patch.ValidateManifest(gitops.RefOf(object), field.NewPath("spec", "objects").Index(i)).ToAggregate(); err != nil {
				return nil, fmt.Errorf("%s: %w", document.Source, err)
			}
			changes = append(changes, writeback.Change{Target: gitops.RefOf(object), Object: object})
		}
		for i, proposed := range spec.Patches {
			at, namespaceAt := field.NewPath("spec"), field.NewPath("metadata", "namespace")
			if document.Kind == v1.KindProposal {
				at = at.Child("patches").Index(i)
				namespaceAt = at.Child("namespace")
			}
			if err := append(patch.Validate(&proposed.PatchSpec, at), patch.ValidateNamespace(proposed.Namespace, namespaceAt)...).ToAggregate(); err != nil {
				return nil, fmt.Errorf("%s: %w", document.Source, err)
			}
			changes = append(changes, writeback.Change{Target: proposed.Target(), Spec: &proposed.PatchSpec})
		}
		if len(changes) == count {
			return nil, fmt.Errorf("%s: the Proposal has no patches and no objects", document.Source)
		}
	}
	if i := slices.IndexFunc(changes, func(c writeback.Change) bool { return c.Target.APIVersion == "v1" && c.Target.Kind == "Secret" }); i >= 0 {
		return nil, fmt.Errorf("%s: Countersign never patches, creates or shows a Secret", changes[i].Target)
	}
	return changes, nil
}
