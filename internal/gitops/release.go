package gitops

import (
	"bytes"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// A tool skips an object that already matches Git, so it does not take back a field that is merely released. Git could then
// no longer delete that field, and it would read as undeclared. So released fields go to the manager that declares them.

// applyManagers are the field managers under which owners, by kind, apply on the server side.
var applyManagers = map[string]string{
	"Application":   "argocd-controller",
	"Kustomization": "kustomize-controller",
	"HelmRelease":   "helm-controller",
	"RootSync":      "configsync.gke.io",
	"RepoSync":      "configsync.gke.io",
}

// HandOver is target.Release for fields that the owner's source has come to declare: they pass to the owner.
func HandOver(live *unstructured.Unstructured, fields []v1.FieldChange, owner *v1.GitOpsOwner) (*unstructured.Unstructured, error) {
	return release(live, fields, func(field v1.FieldChange) []string {
		if owner == nil || field.SideEffect {
			return nil
		}
		return []string{applyManagers[owner.Kind]}
	})
}

// GiveBack is target.Release for fields that were undone: each returns to those who had applied it.
func GiveBack(live *unstructured.Unstructured, fields []v1.FieldChange) (*unstructured.Unstructured, error) {
	return release(live, fields, func(field v1.FieldChange) []string { return field.Managers })
}

func release(live *unstructured.Unstructured, fields []v1.FieldChange, heirs func(v1.FieldChange) []string) (*unstructured.Unstructured, error) {
	current := live
	for _, field := range fields {
		released, err := target.Release(current, []string{field.Path})
		if err != nil {
			return nil, err
		}
		if released == nil {
			continue
		}
		if err := bequeath(released, ourFields(current).Difference(ourFields(released)), heirs(field)); err != nil {
			return nil, err
		}
		current = released
	}
	if current == live {
		return nil, nil
	}
	return current, nil
}

// bequeath adds fields to the heirs' server-side entries. Other writes do not go by ownership.
func bequeath(obj *unstructured.Unstructured, fields *fieldpath.Set, heirs []string) error {
	entries := obj.GetManagedFields()
	i := slices.IndexFunc(entries, Applier{Managers: heirs}.applied)
	// A set of fields means something only in its own API version.
	if i < 0 || entries[i].APIVersion != obj.GetAPIVersion() {
		return nil
	}
	raw, err := setOf(entries[i]).Union(fields).ToJSON()
	if err != nil {
		return err
	}
	entries[i].FieldsV1 = &metav1.FieldsV1{}
	if err := entries[i].FieldsV1.UnmarshalJSON(raw); err != nil {
		return err
	}
	obj.SetManagedFields(entries)
	return nil
}

func ourFields(obj *unstructured.Unstructured) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == v1.FieldManager {
			all = all.Union(setOf(entry))
		}
	}
	return all
}

func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	// The API server stores only sets that parse.
	raw, _ := json.Marshal(entry.FieldsV1)
	_ = set.FromJSON(bytes.NewReader(raw))
	return set
}
