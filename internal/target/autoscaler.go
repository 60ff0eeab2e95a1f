package target

import (
	"context"
	"fmt"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

const replicas = "/spec/replicas"

// Autoscaled returns, for each of the fields that an autoscaler sets, who that is. It makes a
// request only for a count of replicas.
func (c Client) Autoscaled(ctx context.Context, live *unstructured.Unstructured, fields []v1alpha1.FieldChange) (map[string]string, error) {
	scaled := map[string]string{}
	owners := OwnersOf(live)
	for _, f := range fields {
		moved := false
		for _, e := range owners.owning(f.Path) {
			// People use the scale subresource too, through kubectl scale.
			moved = moved || e.Subresource == "scale" && e.Manager == "kube-controller-manager"
			if e.Subresource == "scale" && strings.HasPrefix(e.Manager, "keda") {
				scaled[f.Path] = "KEDA"
			}
		}
		if !fieldpath.Within(replicas, f.Path) && !moved || live.GetNamespace() == "" {
			continue
		}
		// An entry in managedFields outlasts its autoscaler, so it decides only without the right to list them.
		switch name, err := c.autoscalerOf(ctx, live); {
		case name != "":
			scaled[f.Path] = "HorizontalPodAutoscaler " + name
		case err != nil && !apierrors.IsForbidden(err):
			return nil, err
		case err != nil && moved:
			scaled[f.Path] = "a HorizontalPodAutoscaler"
		}
	}
	return scaled, nil
}

func (c Client) autoscalerOf(ctx context.Context, live *unstructured.Unstructured) (string, error) {
	var autoscalers autoscalingv2.HorizontalPodAutoscalerList
	if err := c.List(ctx, &autoscalers, client.InNamespace(live.GetNamespace())); err != nil {
		return "", fmt.Errorf("listing the HorizontalPodAutoscalers in %s: %w", live.GetNamespace(), err)
	}
	for _, autoscaler := range autoscalers.Items {
		ref := autoscaler.Spec.ScaleTargetRef
		if ref.Name == live.GetName() && schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == live.GroupVersionKind().GroupKind() {
			return autoscaler.Name, nil
		}
	}
	return "", nil
}
