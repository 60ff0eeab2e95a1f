package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Mode says how a Proposal's changes depend on each other.
// +kubebuilder:validation:Enum=InOrder;AllOrNothing;Independent
type Mode string

// The modes.
const (
	ModeInOrder      Mode = "InOrder"
	ModeAllOrNothing Mode = "AllOrNothing"
	ModeIndependent  Mode = "Independent"
)

// LabelPartOf holds, on a part, the UID of the independent Proposal that it belongs to. It is for finding it.
const LabelPartOf = "countersign.dev/part-of"

// PartOf places a Proposal of one change in the independent Proposal that it was made from.
type PartOf struct {
	ProposalRef `json:",inline"`

	// Change counts from 1, in the preview's order.
	Change int32 `json:"change"`
	// Changes is how many there are.
	Changes int32 `json:"changes"`
}

// PartStatus follows the Proposal in which one change of an independent Proposal is decided and made.
type PartStatus struct {
	// Change counts from 1, in the preview's order.
	Change int32 `json:"change"`
	// Name is that Proposal's, in this one's namespace.
	Name string `json:"name"`
	// UID is empty until it has been made.
	UID types.UID `json:"uid,omitempty"`
	// Phase is its phase, or Withdrawn if it was deleted before it ended.
	Phase Phase `json:"phase"`
	// PreviewCount says how often its preview has been drawn.
	PreviewCount int32 `json:"previewCount,omitempty"`
	// Approvals says, while it waits for them, how many are given and needed.
	Approvals string `json:"approvals,omitempty"`
	// ApprovedBy names who approved it, or the policies that did.
	ApprovedBy string `json:"approvedBy,omitempty"`
	// ExpiresAt is set while it waits for approval.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// SlackChannels are those whose cards list the change.
	SlackChannels []string `json:"slackChannels,omitempty"`
}
