package decide

import (
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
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
	v1alpha1.ReasonDone:                v1alpha1.StateRetired,
	v1alpha1.ReasonHandedOver:          v1alpha1.StateRetired,
	v1alpha1.ReasonReverted:            v1alpha1.StateRetired,
	v1alpha1.ReasonSuperseded:          v1alpha1.StateRetired,
}

// Verdict is where a patch stands. The plan's status says the same, and storing it ends the pass.
type Verdict struct {
	isStep
	Reason, Message string
}

// because makes a verdict. Its message may quote a webhook, whose length nothing else bounds.
func because(reason, format string, args ...any) Verdict {
	return Verdict{Reason: reason, Message: fmt.Sprintf("%.4000s", fmt.Sprintf(format, args...))}
}

// unchanged is the verdict that a patch has already.
func unchanged(object v1alpha1.Patch) Verdict {
	return Verdict{Reason: standing.Reason(object), Message: object.GetStatus().Reason}
}

func (v Verdict) state() v1alpha1.State {
	if state, known := states[v.Reason]; known {
		return state
	}
	return v1alpha1.StateError
}

func (v Verdict) conclude(l *look) {
	state, ready := v.state(), v.Reason == v1alpha1.ReasonApplied || v.Reason == v1alpha1.ReasonHandedOver || v.Reason == v1alpha1.ReasonDone
	l.status.State, l.status.Reason, l.status.Outcome = state, v.Message, ""
	if ready {
		l.status.Outcome = v1alpha1.OutcomeSuccess
	} else if state == v1alpha1.StateError || state == v1alpha1.StateNeedsUpdate {
		l.status.Outcome = v1alpha1.OutcomeFailure
	}
	if !standing.Drifted(l.status.Conditions) || v.Reason == v1alpha1.ReasonTargetMissing {
		l.status.Live = nil
	}
	l.setCondition(v1alpha1.ConditionReady, ready, v.Reason, v.Message)
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func spell(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }
