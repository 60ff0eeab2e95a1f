package nodes

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Broken makes a container crash without end, if it is anywhere in the image's name.
const Broken = "broken"

func tend(ctx context.Context, c client.Client, pod *corev1.Pod) error {
	switch {
	case pod.Spec.NodeName == "":
		return nil
	case pod.DeletionTimestamp != nil:
		// A StatefulSet's next Pod has the same name.
		return c.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return nil
	}
	before := pod.Status.DeepCopy()
	if run(pod); equality.Semantic.DeepEqual(before, &pod.Status) {
		return nil
	}
	return c.Status().Update(ctx, pod)
}

// run gives a Pod the status that its images and readiness gates call for.
func run(pod *corev1.Pod) {
	status := &pod.Status
	status.Phase, status.ObservedGeneration, status.StartTime = corev1.PodRunning, pod.Generation, cmp.Or(status.StartTime, new(metav1.Now()))
	status.ContainerStatuses = nil
	running := true
	for _, container := range pod.Spec.Containers {
		works := !strings.Contains(container.Image, Broken)
		state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
		if !works {
			running, state = false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		}
		status.ContainerStatuses = append(status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: state, Ready: works, Started: &works})
	}
	gated := slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		})
	})
	setCondition(status, corev1.PodInitialized, true)
	setCondition(status, corev1.ContainersReady, running)
	setCondition(status, corev1.PodReady, running && !gated)
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	if i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}
