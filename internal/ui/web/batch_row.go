package web

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/view"
)

// batchRow is one change of an independent Proposal.
type batchRow struct {
	view.Change
	Outcome v1alpha1.ChangeStatus
	// Part is nil if the change's own Proposal is gone, or was never made.
	Part  *proposalPage
	Notes []note
	who   v1alpha1.Identity
}

// note is a sentence that an approver must see beside a change's values.
type note struct {
	Text string
	Warn bool
}

// Decidable reports whether the visitor can decide on the change now.
func (r *batchRow) Decidable() bool {
	return r.Part != nil && (r.Part.Open() && r.Part.Access.Approve || len(r.Part.Choices()) > 0 || r.Part.CanBreakGlass())
}

// Choosable reports whether the row has a checkbox.
func (r *batchRow) Choosable() bool { return r.Decidable() || r.Undo() != nil }

// Voted reports whether the visitor's approval waits for others.
func (r *batchRow) Voted() bool { return r.Part != nil && r.Part.Open() && r.Part.ApprovedBy(r.who) }

// Undo is nil unless the visitor can undo the change's patch.
func (r *batchRow) Undo() *view.Offer {
	if r.Part == nil || !r.Part.Access.Approve || len(r.Part.Patches) == 0 || !r.Part.Patches[0].AsApproved {
		return nil
	}
	offers := r.Part.Patches[0].Offers
	if at := slices.IndexFunc(offers, func(offer view.Offer) bool { return offer.Action == v1alpha1.ActionRevert }); at >= 0 {
		return &offers[at]
	}
	return nil
}

func (r *batchRow) offers(choice string) bool {
	switch {
	case choice == string(v1alpha1.ActionRevert):
		return r.Undo() != nil
	case !r.Decidable():
		return false
	case choice == choiceReject:
		return r.Part.Open() && r.Part.Access.Approve
	case choice == choiceBreakGlass:
		return r.Part.CanBreakGlass()
	}
	return slices.Contains(r.Part.Choices(), v1alpha1.Action(choice))
}

// Diffs leave out a void preview.
func (r *batchRow) Diffs() []view.FieldDiff {
	if r.Part != nil && r.Part.Previewing() {
		return nil
	}
	return view.Diffs(r.Fields)
}

// notes are, while a change waits, all that its own page says of it beside its values, and afterwards why it stands as it does.
func (r *batchRow) notes() (notes []note) {
	add := func(warn bool, texts ...string) {
		for _, text := range texts {
			if n := (note{text, warn}); text != "" && !slices.Contains(notes, n) {
				notes = append(notes, n)
			}
		}
	}
	if r.Part == nil || !r.Part.Open() && !r.Decidable() {
		if tone := headline.Situation(r.Outcome.State).Tone(); tone != view.ToneGood {
			add(tone == view.ToneAttention, r.Outcome.Message)
		}
		if undo := r.Undo(); undo != nil && undo.Effect != "" {
			add(false, "If undone: "+undo.Effect)
		}
		return notes
	}
	if r.Part.AwaitsWindow {
		add(false, r.Outcome.Message, "Breaking glass replaces its approval, so it does not come back when the window opens.")
	}
	if r.Part.Review.GitOnly {
		add(true, "A policy allows a live write only by breaking glass.")
	}
	if r.Predicted {
		add(true, "No dry run was possible. The new values come from the request alone.")
	}
	add(true, r.Warnings...)
	if o := r.GitOps; o != nil && (o.Owner != nil || o.Conflict != metav1.ConditionFalse) {
		add(o.Conflict != metav1.ConditionFalse, o.Message)
		if len(o.Windows) > 0 {
			add(false, "Sync windows: "+strings.Join(o.Windows, "; "))
		}
	}
	if keep := r.Part.Keep; keep != nil {
		if keep.Pending != "" {
			add(false, "Approve and keep: "+keep.Pending)
		}
		for _, edit := range keep.Edits {
			add(edit.Refused, "If kept: "+edit.Summary)
			for _, consequence := range edit.Consequences {
				add(true, "Keeping accepts this consequence: "+consequence)
			}
		}
		if len(keep.Terms) > 0 {
			add(false, "If kept: "+strings.Join(keep.Terms, " "))
		}
	}
	add(false, strings.Join(r.Terms, " "))
	return notes
}
