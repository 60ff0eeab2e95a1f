package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// ReadServed returns the target in any version that the API server serves now, or nil if it is gone. A mapper
// remembers versions that are no longer served, and their "not found" says nothing about the object.
func (c Client) ReadServed(ctx context.Context, server discovery.DiscoveryInterface, ref v1alpha1.ObjectRef) (*unstructured.Unstructured, error) {
	kind := ref.GroupVersionKind().GroupKind()
	groups, err := server.ServerGroups()
	if err != nil {
		return nil, fmt.Errorf("looking for a served version of %s: %w", ref, err)
	}
	for _, group := range groups.Groups {
		for i := 0; group.Name == kind.Group && i < len(group.Versions); i++ {
			ref.APIVersion = group.Versions[i].GroupVersion
			resources, err := server.ServerResourcesForGroupVersion(ref.APIVersion)
			if err != nil {
				return nil, fmt.Errorf("looking for a served version of %s: %w", ref, err)
			}
			if !slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") }) {
				continue
			}
			live, err := c.Read(ctx, ref)
			if !Absent(err, ref) {
				return live, err
			}
			return nil, nil
		}
	}
	return nil, c.checkRemoved(ctx, kind)
}

// Absent tells "no such object" from "no such path", which discovery may not have caught up with.
func Absent(err error, ref v1alpha1.ObjectRef) bool {
	return apierrors.IsNotFound(err) && strings.Contains(err.Error(), fmt.Sprintf("%q not found", ref.Name))
}

// checkRemoved fails if a kind that is served in no version still has its CRD, and so its objects.
func (c Client) checkRemoved(ctx context.Context, kind schema.GroupKind) error {
	definition := schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	names := &metav1.PartialObjectMetadataList{}
	names.SetGroupVersionKind(definition.GroupVersion().WithKind(definition.Kind + "List"))
	if err := c.List(ctx, names); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("looking for the CRD of %s: %w", kind, err)
	}
	for _, item := range names.Items {
		if _, group, _ := strings.Cut(item.Name, "."); group != kind.Group {
			continue
		}
		crd := &unstructured.Unstructured{}
		crd.SetGroupVersionKind(definition)
		if err := c.Get(ctx, client.ObjectKey{Name: item.Name}, crd); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("looking for the CRD of %s: %w", kind, err)
		}
		if defined, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind"); defined == kind.Kind {
			return fmt.Errorf("%w: the CRD %s serves no version", ErrUnsupported, item.Name)
		}
	}
	return nil
}
