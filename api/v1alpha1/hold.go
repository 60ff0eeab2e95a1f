package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// LabelHeld is "true" on a target for as long as a patch holds one of its fields. It sends the target's updates to the hold's webhook.
	LabelHeld = "countersign.dev/held"
	// PathHeld is that label as a field.
	PathHeld = "/metadata/labels/countersign.dev~1held"
	// FinalizerHold keeps a patch until its hold's end is on record, and the label is off.
	FinalizerHold = "countersign.dev/hold"
)

// KeptChange is a change that its approvers chose to keep.
type KeptChange struct {
	// Change counts from 1, in the preview's order.
	Change int32 `json:"change"`
	// Owner is the GitOps owner that the approvers saw.
	Owner GitOpsOwner `json:"owner"`
	// Confirmed is the digest of the consequences that they accepted for that owner's edit, if it has any.
	Confirmed string `json:"confirmed,omitempty"`
	// Label is the label that the hold puts on the target.
	Label string `json:"label,omitempty"`
	// Git has the change's fields as the owner rendered them before the approval. For one that is left out, the value that the owner last wrote counts.
	Git []GitValue `json:"git,omitempty"`
}

// HoldState is where a hold stands.
type HoldState string

// The states of a hold.
const (
	// HoldStarting is a hold whose label is about to go on.
	HoldStarting HoldState = "Starting"
	HoldActive   HoldState = "Active"
	// HoldEnding is a hold that keeps nothing any more, and whose label is about to come off.
	HoldEnding HoldState = "Ending"
	HoldEnded  HoldState = "Ended"
)

// Hold keeps a patch's values while its GitOps owner tries to put Git's back.
type Hold struct {
	// State is Starting, Active, Ending or Ended.
	State HoldState `json:"state"`
	// Message explains the state.
	Message string `json:"message,omitempty"`
	// Digest is that of the grant, or of the order, that asked for the hold.
	Digest string `json:"digest"`
	// Order is the signed choice of Keep on a patch that was already applied, or of an undo after a merge. The latter holds the old values.
	Order *Order `json:"order,omitempty"`
	// Owner is the GitOps owner whose writes are held off.
	Owner GitOpsOwner `json:"owner"`
	// TargetUID is the object that is held.
	TargetUID types.UID `json:"targetUID,omitempty"`
	// TargetGeneration is the target's generation when it was last looked at.
	TargetGeneration int64 `json:"targetGeneration,omitempty"`
	// Fields are the held fields.
	Fields []HeldField `json:"fields,omitempty"`
	// Since is when the hold was stored.
	Since metav1.Time `json:"since"`
	// Until is when it ends unless it is extended. A temporary change has none, as its undo ends the hold.
	Until *metav1.Time `json:"until,omitempty"`
	// Expiring is true from the reminder on. An approver can then extend the hold.
	Expiring bool `json:"expiring,omitempty"`
	// ClosedBefore is the order of a pull request that was closed before the hold began, and so does not end it.
	ClosedBefore string `json:"closedBefore,omitempty"`
}

// HeldField is one field of a hold. Its value is that of the undo record.
type HeldField struct {
	// Path is the field.
	Path string `json:"path"`
	// Pinned is the field's path in the undo record, where that has one.
	Pinned string `json:"pinned,omitempty"`
	// Git has the values that count as Git's: as it is written there, and as the API server stores that. Each is JSON, a digest of long JSON, or empty for an absent field.
	Git []string `json:"git"`
	// Passed is true once the field has been given up to another write. The hold's repairs then leave it alone.
	Passed bool `json:"passed,omitempty"`
}
