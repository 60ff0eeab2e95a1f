package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

// inheritUndo runs at a generation's first apply. Where that replaced values which were approved only for a time,
// its undo must go back to what was there before them, or extending a temporary change would make it permanent.
func (p *pass) inheritUndo() {
	s := p.status
	if s.Temporary {
		s.Undo = patch.Inherit(s.Undo, s.EarlierUndo)
	}
	for _, other := range p.others {
		theirs := other.GetStatus()
		stands := theirs.State != v1alpha1.StateRetired || readyReason(theirs) == v1alpha1.ReasonSuperseded
		if theirs.Temporary && stands && theirs.Grant != nil && supersedes(p.object, other) {
			s.Undo = patch.Inherit(s.Undo, slices.Concat(theirs.Undo, theirs.EarlierUndo))
			s.UndoParents = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.UndoParents, theirs.UndoParents))))
		}
	}
}
