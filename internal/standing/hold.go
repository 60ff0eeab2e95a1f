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

// Extendable reports whether a patch's hold is near its end.
func Extendable(p v1alpha1.Patch) bool { return Holding(p) && p.GetStatus().Hold.Expiring }
