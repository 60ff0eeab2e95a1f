package standing

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Condition returns the condition of a type, or an empty one.
func Condition(conditions []metav1.Condition, kind string) metav1.Condition {
	if found := meta.FindStatusCondition(conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Ready returns the condition that says where a Proposal or a patch stands and why. It is empty before the first look.
func Ready(conditions []metav1.Condition) metav1.Condition {
	return Condition(conditions, v1alpha1.ConditionReady)
}

// Reason returns the reason of a patch's Ready condition, or "". After an edit it may still describe the earlier spec.
func Reason(p v1alpha1.Patch) string { return Ready(p.GetStatus().Conditions).Reason }

// CurrentReason is Reason, but "" until the status describes the spec as it stands.
func CurrentReason(p v1alpha1.Patch) string {
	if p.GetStatus().ObservedGeneration != p.GetGeneration() {
		return ""
	}
	return Reason(p)
}

// Conflict returns a patch's GitOpsConflict condition, or an empty one.
func Conflict(p v1alpha1.Patch) metav1.Condition {
	return Condition(p.GetStatus().Conditions, v1alpha1.ConditionGitOpsConflict)
}

// Drifted reports whether a patch's Drifted condition holds.
func Drifted(conditions []metav1.Condition) bool {
	return meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionDrifted)
}

// Confirmation returns the AwaitingConfirmation condition, or nil. Its message lists the consequences.
func Confirmation(conditions []metav1.Condition) *metav1.Condition {
	return meta.FindStatusCondition(conditions, v1alpha1.ConditionAwaitingConfirmation)
}

// AwaitsConfirmation reports whether a pull request, of a patch or of a Proposal's patches, waits for its consequences to be confirmed.
func AwaitsConfirmation(conditions []metav1.Condition) bool {
	return meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionAwaitingConfirmation)
}
