package patch

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestWhatWakesAWaitingPatch(t *testing.T) {
	grant := &v1alpha1.Grant{}
	grant.Proposal = &v1alpha1.ProposalRef{Namespace: "agents", Name: "granting"}
	closed := []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonWindowClosed}}
	for name, c := range map[string]struct {
		status v1alpha1.PatchStatus
		want   []string
	}{
		"new":                  {v1alpha1.PatchStatus{}, []string{"agents/first"}},
		"granted by another":   {v1alpha1.PatchStatus{State: v1alpha1.StatePending, Grant: grant}, []string{"agents/granting"}},
		"outside every window": {v1alpha1.PatchStatus{State: v1alpha1.StatePending, Conditions: closed}, []string{onPolicies, "agents/first"}},
		"held":                 {v1alpha1.PatchStatus{State: v1alpha1.StateApplied, Hold: &v1alpha1.Hold{State: v1alpha1.HoldActive}}, []string{onPolicies}},
		"retired":              {v1alpha1.PatchStatus{State: v1alpha1.StateRetired, Grant: grant}, nil},
	} {
		object := &v1alpha1.ObjectPatch{Status: c.status}
		object.Generation, object.Annotations = 1, map[string]string{v1alpha1.AnnotationProposal: "agents/first"}
		if got := waitsOn(object); !slices.Equal(got, c.want) {
			t.Errorf("a patch that is %s waits on %q, want %q", name, got, c.want)
		}
	}
}
