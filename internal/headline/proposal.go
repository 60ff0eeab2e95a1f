package headline

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

var byPhase = map[v1.Phase]Situation{
	v1.PhaseAwaitingApproval: AwaitingApproval, v1.PhaseRejected: Rejected, v1.PhaseExpired: Expired, v1.PhaseRefused: Refused, v1.PhaseSuperseded: Replaced,
}

// OfProposal says where a Proposal stands, given where its changes do. If the words are those of one change, it returns that too.
func OfProposal(p *v1.Proposal, changes []v1.ChangeStatus) (Line, *v1.ChangeStatus) {
	phase, reason := p.Status.Phase, standing.Ready(p.Status.Conditions).Reason
	switch {
	case standing.Withdrawn(p):
		return Withdrawn.Line(), nil
	case len(p.Status.Parts) > 0:
		return OfParts(changes), nil
	case reason == string(PreviewFailing):
		return PreviewFailing.Line(), nil
	case !standing.Previewed(p):
		return Previewing.Line(), nil
	case standing.AllOrNothing(p) && phase == v1.PhaseFailed:
		return ofFailedWhole(p, changes), nil
	case byPhase[phase] != "":
		return byPhase[phase].Line(), nil
	case UndoAsked(p, changes):
		return UndoRequested.Line(), nil
	case phase == v1.PhaseFailed:
		return ofFailed(p, changes), nil
	}
	for _, tone := range []Tone{Attention, Waiting} {
		leads := func(c v1.ChangeStatus) bool {
			// A change's remedy is no news while later changes have yet to be written.
			return Situation(c.State).Tone() == tone && (phase != v1.PhaseApproved || Situation(c.State) != Remedying)
		}
		if at := slices.IndexFunc(changes, leads); at >= 0 {
			return ledBy(p, changes, at)
		}
	}
	switch {
	case phase == v1.PhaseApproved && reason == v1.ReasonWindowClosed:
		return AwaitingWindow.Line(), nil
	case phase == v1.PhaseApproved:
		return Applying.Line(), nil
	case len(changes) < len(p.Status.Created)+len(p.Status.Patches) && standing.Condition(p.Status.Conditions, v1.ConditionInEffect).Status == metav1.ConditionFalse:
		return Lapsed.Line(), nil
	}
	return atRest(p, changes)
}

func ofFailed(p *v1.Proposal, changes []v1.ChangeStatus) Line {
	switch {
	case Remains(changes) || slices.Contains(p.Status.Evictions, v1.EvictionDone):
		return FailedInPart.Line()
	case slices.ContainsFunc(changes, takenBack):
		return Line{Undone, "Failed, and undone"}
	}
	return Failed.Line()
}

// AwaitsWindow reports whether an approved Proposal waits for a window with none of its changes made.
func AwaitsWindow(p *v1.Proposal) bool {
	begun := slices.ContainsFunc(p.Status.Changes, func(c v1.ChangeStatus) bool { return Situation(c.State) != AwaitingWindow })
	return p.Status.Phase == v1.PhaseApproved && p.DeletionTimestamp == nil && standing.Ready(p.Status.Conditions).Reason == v1.ReasonWindowClosed && !begun
}

// UndoAsked reports whether the proposer has asked for an undo, and there is still something to undo.
func UndoAsked(p *v1.Proposal, changes []v1.ChangeStatus) bool {
	return p.Status.UndoRequest != nil && Remains(changes)
}

// Remains reports whether an undo could still take something back.
func Remains(changes []v1.ChangeStatus) bool { return slices.ContainsFunc(changes, remains) }

// remains reports whether a change was made, and no undo of it is under way or done.
func remains(c v1.ChangeStatus) bool {
	return slices.Contains([]Situation{
		InForce, Done, Created, Verifying, Contested, Remedying, Ignored, Held, HeldWithoutRemedy, HoldExpiring, InGit, AwaitingSync, AwaitingConfirmation,
		Drifted, Repairing, DriftedRemedying, OutOfRepairs, Paused, DriftedPaused, Stopped, StillInGit, DeletionRefused,
	}, Situation(c.State))
}

// oneTime reports whether a change has been made that nothing keeps in force.
func oneTime(c v1.ChangeStatus) bool {
	return slices.Contains([]Situation{Done, Evicted, PodGone}, Situation(c.State))
}

func takenBack(c v1.ChangeStatus) bool { return Situation(c.State).TakenBack() }

// ledBy takes the words of one change, and says how many share them unless all do.
func ledBy(p *v1.Proposal, changes []v1.ChangeStatus, at int) (Line, *v1.ChangeStatus) {
	lead, alike := &changes[at], 0
	for _, c := range changes {
		if c.Headline == lead.Headline {
			alike++
		}
	}
	line := Line{Situation(lead.State), lead.Headline}
	if all := p.Spec.Size(); alike < all && line.Situation != Applying {
		line.Words += fmt.Sprintf(" (%d of %d changes)", alike, all)
	}
	return line, lead
}

// atRest sums up changes of which none waits for anything.
func atRest(p *v1.Proposal, changes []v1.ChangeStatus) (Line, *v1.ChangeStatus) {
	all := func(holds func(v1.ChangeStatus) bool) bool {
		return !slices.ContainsFunc(changes, func(c v1.ChangeStatus) bool { return !holds(c) })
	}
	good := func(c v1.ChangeStatus) bool { return Situation(c.State).Tone() == Good }
	unhealthy := slices.IndexFunc(changes, func(c v1.ChangeStatus) bool { return Situation(c.State) == Unhealthy })
	switch {
	case len(changes) == 0:
		return InForce.Line(), nil
	case all(func(c v1.ChangeStatus) bool { return c.Headline == changes[0].Headline }):
		return Line{Situation(changes[0].State), changes[0].Headline}, &changes[0]
	case unhealthy >= 0:
		return ledBy(p, changes, unhealthy)
	case all(oneTime):
		return Done.Line(), nil
	case all(good):
		return InForce.Line(), nil
	case all(takenBack):
		return Undone.Line(), nil
	case !slices.ContainsFunc(changes, good):
		return Lapsed.Line(), nil
	case slices.ContainsFunc(changes, takenBack):
		return UndoneInPart.Line(), nil
	}
	return ReplacedInPart.Line(), nil
}
