package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// State is where a patch stands.
type State string

// The states.
const (
	StatePending     State = "Pending"
	StateApplied     State = "Applied"
	StateNeedsUpdate State = "NeedsUpdate"
	StateError       State = "Error"
	StateRetired     State = "Retired"
)

// The outcomes of a patch.
const (
	OutcomeSuccess = "Success"
	OutcomeFailure = "Failure"
)

// The reasons of a patch's Ready condition.
const (
	ReasonAwaitingApproval        = "AwaitingApproval"
	ReasonAwaitingPullRequest     = "AwaitingPullRequest"
	ReasonNotApproved             = "NotApproved"
	ReasonWindowClosed            = "WindowClosed"
	ReasonPaused                  = "Paused"
	ReasonTargetNotFound          = "TargetNotFound"
	ReasonApplied                 = "Applied"
	ReasonRetrying                = "Retrying"
	ReasonRetryLimitExceeded      = "RetryLimitExceeded"
	ReasonTargetMissing           = "TargetMissing"
	ReasonDrifted                 = "Drifted"
	ReasonDriftRetryLimitExceeded = "DriftRetryLimitExceeded"
	ReasonTargetAlreadyClaimed    = "TargetAlreadyClaimed"
	ReasonTargetAccessDenied      = "TargetAccessDenied"
	ReasonUnsupportedTarget       = "UnsupportedTarget"
	ReasonSelfTargetNotAllowed    = "SelfTargetNotAllowed"
	ReasonInvalidPatch            = "InvalidPatch"
	ReasonPreflightRejected       = "PreflightRejected"
	ReasonLivePatchRejected       = "LivePatchRejected"
	ReasonPatchNotApplied         = "PatchNotApplied"
	ReasonUndoIncomplete          = "UndoIncomplete"
	ReasonTargetGone              = "TargetGone"
	ReasonDone                    = "Done"
	ReasonHandedOver              = "HandedOver"
	ReasonReverted                = "Reverted"
	ReasonSuperseded              = "Superseded"
)

// PatchStatus is where a patch stands, who approved it, and what its undo would restore.
type PatchStatus struct {
	// There are four writers, each with fields of its own: the proposal controller (request,
	// grant), the gate (decisions and orders), the remedy controller (gitOps and its conditions) and the
	// patch controller (the rest). All of them write against the resourceVersion that they read.

	// Headline says in a few plain words where the patch stands. Each write of the status works it out anew.
	Headline string `json:"headline,omitempty"`
	// State is Pending, Applied, NeedsUpdate, Error or Retired.
	State State `json:"state,omitempty"`
	// Outcome is Success when applied or handed over, Failure for NeedsUpdate and Error, and otherwise empty.
	Outcome string `json:"outcome,omitempty"`
	// Reason explains the state in a sentence.
	Reason string `json:"reason,omitempty"`
	// Target is the target as Kind/name.
	Target string `json:"target,omitempty"`
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// AppliedGeneration is the generation that was last applied.
	AppliedGeneration int64 `json:"appliedGeneration,omitempty"`
	// Cycle counts the cycles. One starts on creation, on a spec change and on the apply-patch annotation.
	Cycle int32 `json:"cycle,omitempty"`
	// RetryCount is the number of retries of the failing write.
	// +optional
	RetryCount int32 `json:"retryCount"`
	// DriftRetryCount is the number of repairs used in this streak.
	// +optional
	DriftRetryCount int32 `json:"driftRetryCount"`
	// NextDriftRetryTime is when the next repair is due.
	NextDriftRetryTime *metav1.MicroTime `json:"nextDriftRetryTime,omitempty"`
	// DriftFreeSince is when the target last came to hold the patch. The stabilization window runs from it.
	DriftFreeSince *metav1.MicroTime `json:"driftFreeSince,omitempty"`
	// LastAttemptTime is when a write was last tried.
	LastAttemptTime *metav1.MicroTime `json:"lastAttemptTime,omitempty"`
	// LastAppliedTime is when the patch was last applied.
	LastAppliedTime *metav1.MicroTime `json:"lastAppliedTime,omitempty"`
	// FirstAppliedTime is when this generation first took effect, in whole or in part. revertAfter and verify.timeout run from it.
	FirstAppliedTime *metav1.MicroTime `json:"firstAppliedTime,omitempty"`
	// Verified is true once the target was healthy within verify.timeout.
	Verified bool `json:"verified,omitempty"`
	// TargetUID is the UID of the object that was patched in this cycle. A namesake is patched anew.
	TargetUID types.UID `json:"targetUID,omitempty"`
	// PinnedUID is the UID of the only object that a one-time patch may write.
	PinnedUID types.UID `json:"pinnedUID,omitempty"`
	// PendingWrite is the target's resourceVersion while a write is under way, so that a crash cannot hide one.
	PendingWrite string `json:"pendingWrite,omitempty"`
	// RestartedBy is the order of the last ignore rule that started a new cycle.
	RestartedBy string `json:"restartedBy,omitempty"`
	// Undo holds the old and new value of each field that the patch still holds. It is stored before the first write.
	Undo []FieldChange `json:"undo,omitempty"`
	// Live has the first 20 fields that have drifted, as they were last seen. The target of a stopped patch is not read again.
	Live []LiveValue `json:"live,omitempty"`
	// Ceded lists the leaves that newer patches have taken over. The patch never writes them again.
	Ceded []string `json:"ceded,omitempty"`
	// Undone lists the fields that the undo is known to have written.
	Undone []string `json:"undone,omitempty"`
	// UndoneInPart lists the replaced lists that the undo has written without finding all their items. It does not write them again.
	UndoneInPart []string `json:"undoneInPart,omitempty"`
	// Owed keeps the approval of a change that has to be undone, so that an edit of the spec does not call that off.
	Owed *OwedUndo `json:"owed,omitempty"`
	// EarlierUndo is the undo record from before an edit or a void approval, kept for the fields that the next write leaves as they are.
	EarlierUndo []FieldChange `json:"earlierUndo,omitempty"`
	// Temporary is true if the values that were last applied were approved only for a time.
	Temporary bool `json:"temporary,omitempty"`
	// UndoReason says why the patch is being undone. Once it is set, the undo is owed whatever happens next.
	UndoReason string `json:"undoReason,omitempty"`
	// UndoParents are the objects that were made to hold new fields. An undo removes those that it leaves empty.
	UndoParents []string `json:"undoParents,omitempty"`
	// VoidedDigest is the digest of a grant that lapsed because the target changed before the first apply.
	VoidedDigest string `json:"voidedDigest,omitempty"`
	// Hold is the last hold that approvers chose with Keep.
	Hold *Hold `json:"hold,omitempty"`

	// Request follows the Proposal that asks approval for a hand-written patch.
	Request *ApprovalRequest `json:"request,omitempty"`
	// Grant is the signed permission to apply this spec.
	Grant *Grant `json:"grant,omitempty"`

	// Decisions are the votes for a remedy or an undo.
	Decisions []Decision `json:"decisions,omitempty"`
	// RemedyOrder is the remedy that approvers last chose.
	RemedyOrder *Order `json:"remedyOrder,omitempty"`
	// RevertOrder is an approver's request to undo the patch.
	RevertOrder *Order `json:"revertOrder,omitempty"`
	// ExtendOrder is an approver's last request to extend the hold.
	ExtendOrder *Order `json:"extendOrder,omitempty"`
	// SteerOrder is an approver's last request to pause the patch for a day, or to apply it again, which ends such a pause.
	SteerOrder *Order `json:"steerOrder,omitempty"`
	// EndRuleOrder is an approver's last request to remove the patch's ignore rules. It lists their orders as confirmed.
	EndRuleOrder *Order `json:"endRuleOrder,omitempty"`

	// GitOps says who else manages the target, and what can be done about it.
	GitOps *GitOpsStatus `json:"gitOps,omitempty"`

	// Conditions are Ready, Drifted and GitOpsConflict. AwaitingConfirmation appears while a pull request waits for its consequences to be confirmed, and SourceChanged once Git has moved on.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// OwedUndo is an undo that an edit of its patch does not cancel.
type OwedUndo struct {
	// Spec is the spec that was granted, as JSON.
	Spec string `json:"spec"`
	// Grant is the grant for that spec.
	Grant Grant `json:"grant"`
	// Due is when the change is undone.
	Due metav1.MicroTime `json:"due"`
	// Begun is true once the undo of an edited patch has sent a write.
	Begun bool `json:"begun,omitempty"`
}

// ApprovalRequest is the request for approval of one cycle of a hand-written patch.
type ApprovalRequest struct {
	// Proposal is the Proposal that asks.
	Proposal ProposalRef `json:"proposal"`
	// Generation is the patch's generation that it asks about.
	Generation int64 `json:"generation"`
	// Cycle is the patch's cycle that it asks about.
	Cycle int32 `json:"cycle"`
	// Denial says why the Proposal ended without approval. It is empty until then.
	Denial string `json:"denial,omitempty"`
}
