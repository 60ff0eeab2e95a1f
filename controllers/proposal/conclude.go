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
	// gone are the evictions among those done whose Pods went by themselves, by their index in the preview.
	gone []int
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
		t.done = len(p.Status.Preview)
		made, _ := t.sort(p)
		approvals.SetPhase(p, v1alpha1.PhaseApplied, v1alpha1.ReasonApplied, "Applied: "+list(made)+"."+t.notes(p))
	}
	return 0, end
}

// sort puts a Pod that went by itself on neither side.
func (t tally) sort(p *v1alpha1.Proposal) (made, unmade []v1alpha1.ChangePreview) {
	for i, change := range p.Status.Preview {
		switch {
		case slices.Contains(t.gone, i):
		case i < t.done || slices.Contains(t.handedOver, i):
			made = append(made, change)
		default:
			unmade = append(unmade, change)
		}
	}
	return made, unmade
}

// notes are the sentences about changes that came about in another way.
func (t tally) notes(p *v1alpha1.Proposal) string {
	notes := t.successions
	for _, i := range t.gone {
		notes += fmt.Sprintf(" %s was gone before an eviction was confirmed.", p.Status.Preview[i].Target)
	}
	return notes
}

// stop ends a Proposal that cannot go on. Only one that has changed nothing may start over.
func stop(p *v1alpha1.Proposal, t tally, refusal *approvals.Refusal) {
	made, unmade := t.sort(p)
	sequel := t.notes(p)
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
