package v1alpha1

// The labels of a patch that a Proposal made. They are for finding it, and nothing is decided by them.
const (
	LabelProposal          = "countersign.dev/proposal"
	LabelProposalNamespace = "countersign.dev/proposal-namespace"
	LabelTargetKind        = "countersign.dev/target-kind"
	LabelTargetName        = "countersign.dev/target-name"
)

// AnnotationRetiredAt holds the RFC 3339 time at which a patch that a Proposal made was first seen retired. Its retention runs from then.
const AnnotationRetiredAt = "countersign.dev/retired-at"
