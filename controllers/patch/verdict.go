package patch

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// states is the status table: each reason of the Ready condition belongs to one state. The rest are errors.
var states = map[string]v1alpha1.State{
	v1alpha1.ReasonAwaitingApproval:    v1alpha1.StatePending,
	v1alpha1.ReasonAwaitingPullRequest: v1alpha1.StatePending,
	v1alpha1.ReasonWindowClosed:        v1alpha1.StatePending,
	v1alpha1.ReasonPaused:              v1alpha1.StatePending,
	v1alpha1.ReasonTargetNotFound:      v1alpha1.StatePending,
	v1alpha1.ReasonRetrying:            v1alpha1.StatePending,
	v1alpha1.ReasonApplied:             v1alpha1.StateApplied,
	v1alpha1.ReasonTargetMissing:       v1alpha1.StateNeedsUpdate,
	v1alpha1.ReasonDrifted:             v1alpha1.StateNeedsUpdate,
	v1alpha1.ReasonHandedOver:          v1alpha1.StateRetired,
	v1alpha1.ReasonReverted:            v1alpha1.StateRetired,
	v1alpha1.ReasonSuperseded:          v1alpha1.StateRetired,
}

// verdict is where a patch stands. A step returns it as an error, which ends the pass.
type verdict struct{ reason, message string }

func (v *verdict) Error() string { return v.message }

// because makes a verdict. Its message may quote a webhook, whose length nothing else bounds.
func because(reason, format string, args ...any) *verdict {
	return &verdict{reason: reason, message: fmt.Sprintf("%.4000s", fmt.Sprintf(format, args...))}
}

// unchanged is the verdict that the patch has already.
func (p *pass) unchanged() *verdict {
	return &verdict{reason: readyReason(p.status), message: p.status.Reason}
}

func (p *pass) conclude(v *verdict) {
	state, known := states[v.reason]
	if !known {
		state = v1alpha1.StateError
	}
	ready := v.reason == v1alpha1.ReasonApplied || v.reason == v1alpha1.ReasonHandedOver
	p.status.State, p.status.Reason, p.status.Outcome = state, v.message, ""
	if ready {
		p.status.Outcome = v1alpha1.OutcomeSuccess
	} else if state == v1alpha1.StateError || state == v1alpha1.StateNeedsUpdate {
		p.status.Outcome = v1alpha1.OutcomeFailure
	}
	p.setCondition(v1alpha1.ConditionReady, ready, v.reason, v.message)
}

func (p *pass) setCondition(kind string, holds bool, reason, message string) {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: p.object.GetGeneration()}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&p.status.Conditions, condition)
}

func readyReason(status *v1alpha1.PatchStatus) string {
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
