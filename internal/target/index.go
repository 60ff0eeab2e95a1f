package target

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

const indexName = "target"

// Key identifies a target whichever version or subresource it is reached through.
func Key(ref v1alpha1.ObjectRef) string {
	return ref.GroupVersionKind().GroupKind().String() + "/" + ref.Namespace + "/" + ref.Name
}

// IndexPatches lets Patches find both kinds of patch by target. Call it once for a cache.
func IndexPatches(ctx context.Context, indexer client.FieldIndexer) error {
	for _, kind := range []v1alpha1.Patch{&v1alpha1.ClusterObjectPatch{}, &v1alpha1.ObjectPatch{}} {
		err := indexer.IndexField(ctx, kind, indexName, func(p client.Object) []string {
			return []string{Key(p.(v1alpha1.Patch).Target())}
		})
		if err != nil {
			return fmt.Errorf("indexing each %s by target: %w", kind.Ref().Kind, err)
		}
	}
	return nil
}

// Patches returns every patch of a target, from a cache that IndexPatches has prepared.
func Patches(ctx context.Context, cache client.Reader, ref v1alpha1.ObjectRef) ([]v1alpha1.Patch, error) {
	var clustered v1alpha1.ClusterObjectPatchList
	var namespaced v1alpha1.ObjectPatchList
	var list client.ObjectList = &namespaced
	if ref.Namespace == "" {
		list = &clustered
	}
	if err := cache.List(ctx, list, client.MatchingFields{indexName: Key(ref)}); err != nil {
		return nil, fmt.Errorf("listing the patches of %s: %w", ref, err)
	}
	var patches []v1alpha1.Patch
	for i := range clustered.Items {
		patches = append(patches, &clustered.Items[i])
	}
	for i := range namespaced.Items {
		patches = append(patches, &namespaced.Items[i])
	}
	return patches, nil
}

// AllPatches lists the patches of both kinds.
func AllPatches(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]v1alpha1.Patch, error) {
	var clustered v1alpha1.ClusterObjectPatchList
	var namespaced v1alpha1.ObjectPatchList
	if err := errors.Join(reader.List(ctx, &clustered, options...), reader.List(ctx, &namespaced, options...)); err != nil {
		return nil, fmt.Errorf("listing patches: %w", err)
	}
	patches := make([]v1alpha1.Patch, 0, len(clustered.Items)+len(namespaced.Items))
	for i := range clustered.Items {
		patches = append(patches, &clustered.Items[i])
	}
	for i := range namespaced.Items {
		patches = append(patches, &namespaced.Items[i])
	}
	return patches, nil
}
