package proposal

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/target"
)

// drawEviction does not refuse what a disruption budget blocks: the budget may well allow it by its turn.
func (v previewer) drawEviction(ctx context.Context, d *drawing, p *v1alpha1.Proposal, ref v1alpha1.ObjectRef) (v1alpha1.ChangePreview, error) {
	index, preview := len(d.preview), v1alpha1.ChangePreview{Verb: v1alpha1.VerbEvict, Target: ref}
	live, err := v.targets.Read(ctx, ref)
	if client.IgnoreNotFound(err) != nil {
		return preview, explain(ref, err)
	}
	if preview.PinnedUID, err = pin(p, index, ref, live); err != nil {
		return preview, err
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod); err != nil {
		return preview, fmt.Errorf("reading %s: %w", ref, err)
	}
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return preview, approvals.Refuse(v1alpha1.ReasonUnsupportedTarget, "%s is a static Pod, which an eviction does not stop. Change its manifest on the node.", ref)
	}
	preview.Warnings = evictionWarnings(&pod)
	switch err := evict(target.CollectWarnings(ctx, &preview.Warnings), v.targets.Client, preview, client.DryRunAll); {
	case apierrors.IsTooManyRequests(err):
		preview.Warnings = append(preview.Warnings, budgetWords(err)+" It is tried again until the approval lapses.")
	case err != nil:
		return preview, explain(ref, err)
	}
	d.effects[index] = approvals.Effect{Before: live.Object, After: live.Object}
	return preview, nil
}

// evictionWarnings say what becomes of a Pod's work and data.
func evictionWarnings(pod *corev1.Pod) (warnings []string) {
	place := "It is on no Node yet."
	if pod.Spec.NodeName != "" {
		place = "It runs on Node " + pod.Spec.NodeName + "."
	}
	switch owner := metav1.GetControllerOf(pod); {
	case owner == nil:
		warnings = append(warnings, place+" No controller owns it, so nothing replaces it.")
	case owner.Kind == "DaemonSet":
		warnings = append(warnings, fmt.Sprintf("%s DaemonSet %s starts it again on the same Node, cordoned or not.", place, owner.Name))
	default:
		warnings = append(warnings, fmt.Sprintf("%s Replacing it is up to %s %s.", place, owner.Kind, owner.Name))
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.EmptyDir != nil || volume.Ephemeral != nil }) {
		warnings = append(warnings, "The data in its emptyDir and ephemeral volumes is lost.")
	}
	if pod.DeletionTimestamp != nil {
		warnings = append(warnings, "It is already terminating.")
	}
	return warnings
}
