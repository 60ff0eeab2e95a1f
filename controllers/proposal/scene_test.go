package proposal

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// previewed returns a Proposal that was made at noon and can be approved for an hour.
func previewed(phase v1alpha1.Phase, changes ...v1alpha1.ChangePreview) *v1alpha1.Proposal {
	return &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "grow", UID: "proposal", CreationTimestamp: metav1.NewTime(noon)},
		Status: v1alpha1.ProposalStatus{
			Phase: phase, Digest: "digest", Preview: changes, Review: &v1alpha1.Review{ExpiresAt: metav1.NewTime(noon.Add(time.Hour))},
		},
	}
}

func patching(name string, paths ...string) v1alpha1.ChangePreview {
	change := v1alpha1.ChangePreview{Verb: v1alpha1.VerbPatch, Target: v1alpha1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: name}}
	for _, path := range paths {
		change.Fields = append(change.Fields, v1alpha1.FieldChange{Path: path})
	}
	return change
}

// patchIn returns a patch as the patch controller leaves it.
func patchIn(state v1alpha1.State, reason string, edits ...func(*v1alpha1.ObjectPatch)) *v1alpha1.ObjectPatch {
	object := &v1alpha1.ObjectPatch{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "grow-0", UID: "patch", Generation: 1},
		Status: v1alpha1.PatchStatus{
			State: state, Reason: "Because.", ObservedGeneration: 1, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: reason}},
		},
	}
	for _, edit := range edits {
		edit(object)
	}
	return object
}

func edited(object *v1alpha1.ObjectPatch) { object.Generation++ }

func holding(condition metav1.Condition) func(*v1alpha1.ObjectPatch) {
	return func(object *v1alpha1.ObjectPatch) {
		condition.Status = metav1.ConditionTrue
		object.Status.Conditions = append(object.Status.Conditions, condition)
	}
}
