package mcp

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
)

func TestAnAgentIsToldWhatAPullRequestWaitsFor(t *testing.T) {
	p := &v1alpha1.Proposal{Status: v1alpha1.ProposalStatus{
		Phase:      v1alpha1.PhaseApproved,
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionAwaitingConfirmation, Status: metav1.ConditionTrue, Message: "A node port goes."}},
	}}
	if got := describe(view.Of(p)); got.ToConfirm != "A node port goes." || !strings.Contains(got.Next, "until approvers confirm") {
		t.Errorf("got %+v", got)
	}
}
