package web

import (
	"fmt"

	"github.com/countersign/countersign/api/v1alpha1"
)

// undoChoice is a form that undoes a whole Proposal, or deletes one object that it created.
type undoChoice struct {
	Action                    v1alpha1.Action
	ID, Digest, Label, Effect string
}

// UndoChoices are those that the visitor can take up.
func (p *proposalPage) UndoChoices() (choices []undoChoice) {
	if !p.mayChoose(v1alpha1.ActionRevert) {
		return nil
	}
	if p.Undo.Digest != "" {
		choices = append(choices, undoChoice{v1alpha1.ActionRevert, "Revert", p.Undo.Digest, "Undo all", p.Undo.Effect})
	}
	for _, object := range p.Undo.Objects() {
		if object.Digest != "" {
			choices = append(choices, undoChoice{v1alpha1.ActionDelete, fmt.Sprint("Delete-", object.Number), object.Digest, "Delete " + object.Target.String(), object.Effect})
		}
	}
	return choices
}

// offerUndo has the confirmation show the undo that its invite names.
func offerUndo(page *confirmation, subject *proposalPage) {
	page.Obstacle = obstacleStale
	for _, choice := range subject.UndoChoices() {
		if choice.Action == page.Request.Action && choice.Digest == page.Request.Digest {
			page.Obstacle, page.Proposal, page.Undo = "", subject, &choice
		}
	}
}
