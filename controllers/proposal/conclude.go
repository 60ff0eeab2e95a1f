package proposal

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

// tally is what a pass knows to be made of a Proposal's changes.
type tally struct {
	// done counts the changes in preview order.
	done int
	// handedOver holds the places of the changes that Git has taken over, which come in no order.
	handedOver []int
	// successions says which of them Git has made by replacing the target.
	successions string
}

// conclude moves an approved Proposal to where a pass has left it, and says when to look again.
// end is nil once every change is made. If it is neither a wait nor a refusal, the phase stays and it is returned.
func conclude(p *v1alpha1.Proposal, t tally, end error, now time.Time) (time.Duration, error) {
	if wait, ok := errors.AsType[*waiting](end); ok {
		approvals.SetPhase(p, v1alpha1.PhaseApproved, wait.reason, wait.message)
		if wait.until.IsZero() {
			return 0, nil
		}
		return until(wait.until, now), nil
	}
	if refusal, ok := errors.AsType[*approvals.Refusal](end); ok {
		stop(p, t, refusal)
		return 0, nil
	}
	if end == nil {
		approvals.SetPhase(p, v1alpha1.PhaseApplied, v1alpha1.ReasonApplied, "Applied: "+list(p.Status.Preview)+"."+t.successions)
	}
	return 0, end
}

// stop ends a Proposal that cannot go on. Only one that has changed nothing may start over.
func stop(p *v1alpha1.Proposal, t tally, refusal *approvals.Refusal) {
	var made, unmade []v1alpha1.ChangePreview
	for i, change := range p.Status.Preview {
		if i < t.done || slices.Contains(t.handedOver, i) {
			made = append(made, change)
		} else {
			unmade = append(unmade, change)
		}
	}
	sequel := t.successions
	if standing.AllOrNothing(p) && len(made) > 0 {
		sequel = undoFollows
	}
	switch {
	case len(made) == 0 && refusal.Reason == approvals.ReasonTargetChanged:
		approvals.Void(p, refusal.Message)
	case len(made) == 0 && refusal.Reason == approvals.ReasonExpired:
		approvals.SetPhase(p, v1alpha1.PhaseExpired, refusal.Reason, refusal.Message)
	case len(made) == 0 && refusal.Reason == v1alpha1.ReasonSuperseded:
		approvals.SetPhase(p, v1alpha1.PhaseSuperseded, refusal.Reason, refusal.Message)
	case refusal.Reason == reasonPatchGone:
		approvals.SetPhase(p, v1alpha1.PhaseFailed, refusal.Reason,
			fmt.Sprintf("%s Its change may have been made: the audit log tells. Seen to be applied: %s. Not seen to be applied: %s.%s", refusal.Message, list(made), list(unmade), sequel))
	default:
		approvals.SetPhase(p, v1alpha1.PhaseFailed, refusal.Reason,
			fmt.Sprintf("%s Applied: %s. Not applied: %s.%s", refusal.Message, list(made), list(unmade), sequel))
	}
}

func list(changes []v1alpha1.ChangePreview) string {
	if len(changes) == 0 {
		return "nothing"
	}
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = fmt.Sprintf("%s %s", change.Verb, change.Target)
	}
	return strings.Join(names, ", ")
}
