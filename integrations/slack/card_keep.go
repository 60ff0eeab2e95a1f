package slack

import (
	"strings"

	"github.com/countersign/countersign/internal/view"
)

// keepRoom is for the offer to keep, which also gets the room that the changes have left.
const keepRoom = 900

// drawKeep says what "Approve and keep" does, beneath the changes. If that is cut, the card has no such button.
func drawKeep(p *view.Proposal, changes *sheet) *sheet {
	s, keep := &sheet{room: keepRoom + max(0, changes.room)}, p.Keep
	if keep == nil {
		return s
	}
	s.line(bold("Approve and keep: "), plain("%s", sentence(keep.Pending+strings.Join(keep.Terms, " "), changesRoom)))
	for _, edit := range keep.Edits {
		if edit.Refused {
			s.line(bold("⚠ "), plain("%s", edit.Summary))
		} else {
			s.line(plain("%s", edit.Summary))
		}
		if len(edit.Consequences) > 0 {
			s.line(bold("⚠ By keeping you accept:"))
		}
		for _, consequence := range edit.Consequences {
			s.line(plain("• %s", consequence))
		}
	}
	return s
}
