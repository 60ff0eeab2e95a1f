package standing

import "github.com/countersign/countersign/api/v1alpha1"

// AllOrNothing reports whether a Proposal's failure undoes the changes that it has made.
func AllOrNothing(p *v1alpha1.Proposal) bool { return p.Spec.Mode == v1alpha1.ModeAllOrNothing }

// Independent reports whether a Proposal only gathers its parts, in which its changes are decided and made.
func Independent(p *v1alpha1.Proposal) bool { return p.Spec.Mode == v1alpha1.ModeIndependent }

// OwesUndo reports whether an all-or-nothing Proposal has failed, and has yet to order the undo of its changes.
func OwesUndo(p *v1alpha1.Proposal) bool {
	return AllOrNothing(p) && p.Status.Phase == v1alpha1.PhaseFailed && p.Status.FinishedAt == nil
}

// IsPartOf reports whether a Proposal was made for a change of an independent one.
func IsPartOf(part, whole *v1alpha1.Proposal) bool {
	return part.Spec.PartOf != nil && part.Spec.PartOf.UID == whole.UID
}
