package headline

import (
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// ofFailedWhole says how far the undo of a failed all-or-nothing Proposal has come.
func ofFailedWhole(p *v1.Proposal, changes []v1.ChangeStatus) Line {
	unsettled := func(c v1.ChangeStatus) bool {
		return remains(c) || slices.Contains([]Situation{Undoing, Applying, Retrying, TargetGone, SourceChanged, UndoAwaitingMerge}, Situation(c.State))
	}
	switch {
	case slices.ContainsFunc(changes, Stays):
		return NotAllUndone.Line()
	case standing.OwesUndo(p) || slices.ContainsFunc(changes, unsettled):
		return Line{Undoing, "Failed, being undone"}
	}
	return ofFailed(p, changes)
}

// Stays reports whether an undo has left a change in place, or cannot reach it.
func Stays(c v1.ChangeStatus) bool {
	return slices.Contains([]Situation{UndoIncomplete, StillInGit, InGit, Untracked, Edited, Replaced}, Situation(c.State))
}

// OfParts sums up changes of an independent Proposal, of which there is at least one.
func OfParts(changes []v1.ChangeStatus) Line {
	count := func(holds func(v1.ChangeStatus) bool) (n int) {
		for _, c := range changes {
			if holds(c) {
				n++
			}
		}
		return n
	}
	share := func(line Line, n int) Line {
		if n < len(changes) {
			line.Words += fmt.Sprintf(" (%d of %d changes)", n, len(changes))
		}
		return line
	}
	toned := func(tone Tone) func(v1.ChangeStatus) bool {
		return func(c v1.ChangeStatus) bool { return Situation(c.State).Tone() == tone }
	}
	open := func(c v1.ChangeStatus) bool { return Situation(c.State) == AwaitingApproval }
	uniform := func(v1.ChangeStatus) bool {
		return count(func(c v1.ChangeStatus) bool { return c.Headline == changes[0].Headline }) == len(changes)
	}
	for _, leads := range []func(v1.ChangeStatus) bool{toned(Attention), open, toned(Waiting), uniform} {
		if at := slices.IndexFunc(changes, leads); at >= 0 {
			lead := changes[at]
			return share(Line{Situation(lead.State), lead.Headline}, count(func(c v1.ChangeStatus) bool { return c.Headline == lead.Headline }))
		}
	}
	switch good := count(toned(Good)); good {
	case len(changes):
		if count(oneTime) == good {
			return Done.Line()
		}
		return InForce.Line()
	case 0:
		return NoneInForce.Line()
	default:
		return share(PartlyInForce.Line(), good)
	}
}
