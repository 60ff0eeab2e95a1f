package health

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

func ofPod(pod *corev1.Pod) Verdict {
	if pod.Status.Phase == corev1.PodFailed {
		return waiting("the Pod has failed")
	}
	for _, c := range pod.Status.Conditions {
		if (c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress) && c.Status == corev1.ConditionTrue {
			return Verdict{Waiting, strings.TrimSpace("its resize is not done. " + c.Message)}
		}
	}
	return Verdict{State: Healthy}
}

func ofStatefulSet(set *appsv1.StatefulSet) Verdict {
	switch want := ptr.Deref(set.Spec.Replicas, 1); {
	case set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType && set.Status.UpdatedReplicas < want:
		return waiting("%d of %d Pods are updated, and with OnDelete the others wait to be deleted", set.Status.UpdatedReplicas, want)
	case set.Status.AvailableReplicas < want:
		return waiting("%d of %d Pods are available", set.Status.AvailableReplicas, want)
	}
	return Verdict{State: Healthy}
}

// AfterUndo says what is left to people once these fields of an object have their old values again, or nothing.
func AfterUndo(live *unstructured.Unstructured, paths []string) string {
	var set appsv1.StatefulSet
	if live.GroupVersionKind().GroupKind() != statefulSetKind || runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &set) != nil ||
		!slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, "/spec/template/") }) {
		return ""
	}
	switch {
	case set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType && set.Status.UpdatedReplicas > 0:
		return "This StatefulSet does not replace Pods by itself, so delete each Pod that has the undone values."
	case set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && set.Status.ReadyReplicas < ptr.Deref(set.Spec.Replicas, 1):
		return "This StatefulSet replaces no Pod until all are ready, so delete each Pod that stays unready."
	}
	return ""
}
