package admission

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// lostNulls warns of each null in a merge patch that client-side kubectl apply has dropped.
// Without it the patch would quietly not delete that field.
func lostNulls(object *loose) []string {
	var applied loose
	if json.Unmarshal([]byte(object.Metadata.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) != nil {
		return nil
	}
	lost := missingNulls("spec.patch", applied.Spec["patch"], object.Spec["patch"])
	lost = append(lost, missingNulls("spec.strategicMerge", applied.Spec["strategicMerge"], object.Spec["strategicMerge"])...)
	written, _ := applied.Spec["patches"].([]any)
	stored, _ := object.Spec["patches"].([]any)
	for i := range min(len(written), len(stored)) {
		lost = append(lost, missingNulls(fmt.Sprintf("spec.patches[%d]", i), written[i], stored[i])...)
	}
	for i, path := range lost {
		lost[i] = "kubectl apply dropped the null at " + path + ", so that field will not be deleted; use kubectl apply --server-side"
	}
	return lost
}

func missingNulls(path string, written, stored any) []string {
	have, _ := written.(map[string]any)
	kept, _ := stored.(map[string]any)
	var lost []string
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if _, present := kept[key]; have[key] == nil && !present {
			lost = append(lost, path+"."+key)
		}
		lost = append(lost, missingNulls(path+"."+key, have[key], kept[key])...)
	}
	return lost
}
