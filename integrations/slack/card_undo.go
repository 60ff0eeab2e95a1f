package slack

import (
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
)

const (
	// undoRoom comes out of changesRoom.
	undoRoom = 900
	// maxDeleteButtons is more than undoRoom has room to describe in most cases, and less than a block's 25.
	maxDeleteButtons = 10
)

// drawUndo shows the created objects and the undo of the whole. It has no buttons unless it names all that they would delete.
func (site Site) drawUndo(p *view.Proposal) (blocks []slack.Block, used int) {
	s, objects := &sheet{room: undoRoom}, p.Undo.Objects()
	var buttons []slack.BlockElement
	if p.Undo.Digest != "" {
		s.line(bold("Undo all: "), plain("%s", p.Undo.Effect))
		buttons = button(v1alpha1.ActionRevert, v1alpha1.VerdictApprove, subject{key: p.Ref.Key(), uid: p.Ref.UID, digest: p.Undo.Digest, effect: p.Undo.Effect})
	}
	for _, object := range objects {
		s.line(plain("%d. ", object.Number), code(object.Target.String()), plain(" %s", sentence(object.Standing, reasonRoom/2)))
		if object.Digest != "" {
			effect := fmt.Sprintf("%s: %s", sentence(object.Target.String(), 150), object.Effect)
			about := subject{key: p.Ref.Key(), uid: p.Ref.UID, digest: object.Digest, effect: effect, change: object.Number}
			buttons = append(buttons, button(v1alpha1.ActionDelete, v1alpha1.VerdictApprove, about)...)
		}
	}
	if s.cut || len(objects) > maxDeleteButtons {
		s.note(link("See all created objects, and undo, on the review page", site.page(p.Ref)))
		buttons = nil
	}
	return slices.Concat(s.block("undo"), actions("undo-actions", buttons)), undoRoom - s.room
}
