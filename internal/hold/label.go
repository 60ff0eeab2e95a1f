package hold

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Labelled reports whether an object's updates reach the webhook.
func Labelled(obj *unstructured.Unstructured) bool {
	_, labelled := obj.GetLabels()[v1alpha1.LabelHeld]
	return labelled
}

// WithLabel returns a copy of an object with the label on or off.
func WithLabel(obj map[string]any, on bool) map[string]any {
	changed, value := fieldpath.Clone(obj), ""
	if on {
		value = `"true"`
	}
	_ = fieldpath.Set(changed, v1alpha1.PathHeld, value) // A stored object has metadata.
	return changed
}
