package v1alpha1

// Batch ties a remedy to the one pull request of its Proposal and owner.
type Batch struct {
	// Proposal made the patches that share the pull request.
	Proposal ProposalRef `json:"proposal"`
	// Contents is a digest of the patches that the edit was last proven for.
	Contents string `json:"contents,omitempty"`
	// Objects counts the objects that the Proposal created and the pull request adds.
	Objects int32 `json:"objects,omitempty"`
	// Adds has the created objects that a merge may bring into Git. They count from 1, in the order of the Proposal's spec.objects.
	Adds []int32 `json:"adds,omitempty"`
	// LeftOut says which created objects it lacks, and why.
	LeftOut string `json:"leftOut,omitempty"`
}
