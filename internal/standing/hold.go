package standing

import "github.com/countersign/countersign/api/v1alpha1"

// Holding reports whether a patch has a hold that has not been ended.
func Holding(p v1alpha1.Patch) bool {
	h := p.GetStatus().Hold
	return h != nil && (h.State == v1alpha1.HoldStarting || h.State == v1alpha1.HoldActive)
}

// Labelling reports whether a patch's target may carry the hold's label on its account.
func Labelling(p v1alpha1.Patch) bool {
	h := p.GetStatus().Hold
	return h != nil && h.State != v1alpha1.HoldEnded
}

// HoldIsForUndo reports whether a patch's hold, in whichever state, is on its old values: an undo after a merge asked for it.
func HoldIsForUndo(p v1alpha1.Patch) bool {
	h := p.GetStatus().Hold
	return h != nil && h.Order != nil && h.Order.Action == v1alpha1.ActionRevert
}

// UndoHeld reports whether a patch's old values are live ahead of Git.
func UndoHeld(p v1alpha1.Patch) bool {
	return HoldIsForUndo(p) && p.GetStatus().Hold.State == v1alpha1.HoldActive
}

// Extendable reports whether a patch's hold is near its end.
func Extendable(p v1alpha1.Patch) bool { return Holding(p) && p.GetStatus().Hold.Expiring }
