package target

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

// Rehearse dry-runs a manifest as a GitOps tool would apply it in place of its last one. With a manager, that is a forced
// server-side apply under that name, so that the tool's fields go and those of others, Countersign's too, stay. Without
// one, it is the three-way merge of kubectl and Helm.
func (c Client) Rehearse(ctx context.Context, last, manifest *unstructured.Unstructured, manager string) error {
	ref := v1alpha1.ObjectRef{APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(), Namespace: manifest.GetNamespace(), Name: manifest.GetName()}
	live, err := c.Read(ctx, ref)
	switch {
	case apierrors.IsNotFound(err):
		return withoutEcho(c.Create(ctx, manifest.DeepCopy(), client.DryRunAll))
	case err != nil:
		return err
	case manager != "":
		applied := client.ApplyConfigurationFromUnstructured(manifest.DeepCopy())
		return withoutEcho(c.Apply(ctx, applied, client.FieldOwner(manager), client.ForceOwnership, client.DryRunAll))
	}
	merge, err := threeWay(last, manifest, live)
	if err != nil {
		return fmt.Errorf("%w: merging the manifest of %s: %w", patch.ErrInvalid, ref, err)
	}
	return withoutEcho(c.Patch(ctx, live, merge, client.FieldOwner(v1alpha1.FieldManager), client.DryRunAll))
}

func threeWay(last, manifest, live *unstructured.Unstructured) (client.Patch, error) {
	original, errLast := json.Marshal(last.Object)
	modified, errManifest := json.Marshal(manifest.Object)
	current, errLive := json.Marshal(live.Object)
	if err := errors.Join(errLast, errManifest, errLive); err != nil {
		return nil, err
	}
	typed, err := scheme.Scheme.New(manifest.GroupVersionKind())
	if runtime.IsNotRegisteredError(err) {
		body, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		return client.RawPatch(types.MergePatchType, body), err
	}
	keys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	body, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, keys, true)
	return client.RawPatch(types.StrategicMergePatchType, body), err
}
