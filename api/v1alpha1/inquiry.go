package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Inquiry asks Countersign a question, or hands it a decision, as the user who creates it. The answer comes in its status,
// and a minute later the Inquiry is deleted.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=inquiries
type Inquiry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the question. It cannot be changed.
	Spec InquirySpec `json:"spec"`
	// Status is absent until Countersign has answered.
	Status *InquiryStatus `json:"status,omitempty"`
}

// InquiryList is a list of Inquiries.
// +kubebuilder:object:root=true
type InquiryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Inquiry `json:"items"`
}

// InquirySpec holds exactly one question.
type InquirySpec struct {
	// Asker is set at admission, whatever the client sent.
	// +optional
	Asker Proposer `json:"asker"`
	// Proposal asks what would become of this Proposal.
	Proposal *ProposalSpec `json:"proposal,omitempty"`
	// Owner asks which GitOps tool manages an object.
	Owner *OwnerQuestion `json:"owner,omitempty"`
	// Policies asks what the user may propose.
	Policies bool `json:"policies,omitempty"`
	// Checks asks the server to try its settings. The user must be allowed to list ApprovalPolicies.
	Checks bool `json:"checks,omitempty"`
	// Undo asks approvers to undo one of the user's own Proposals. It undoes nothing by itself.
	Undo *UndoQuestion `json:"undo,omitempty"`
	// Decision is the user's own, in a member of a fleet that runs with --fleet-local-decisions.
	Decision *LocalDecision `json:"decision,omitempty"`
}

// LocalAction is what an approver can decide without the hub.
// +kubebuilder:validation:Enum=Undo;BreakGlass
type LocalAction string

// The local actions.
const (
	LocalUndo       LocalAction = "Undo"
	LocalBreakGlass LocalAction = "BreakGlass"
)

// LocalDecision goes to the gate under the name and groups by which the API server knows the user.
type LocalDecision struct {
	// Action is Undo or BreakGlass.
	Action LocalAction `json:"action"`
	// Proposal is what to break glass on, or to undo as a whole. It needs its UID.
	Proposal *ProposalRef `json:"proposal,omitempty"`
	// Patch is what to undo, in place of a Proposal. It needs its UID.
	Patch *PatchRef `json:"patch,omitempty"`
	// Digest names what the user saw.
	Digest string `json:"digest"`
	// Reason is the user's own text. Breaking glass needs one.
	// +kubebuilder:validation:MaxLength=3000
	Reason string `json:"reason,omitempty"`
	// RevertAfter is how long a break-glass change lasts.
	RevertAfter Duration `json:"revertAfter,omitempty"`
}

// UndoQuestion names a finished Proposal in the Inquiry's namespace.
type UndoQuestion struct {
	// Proposal is its name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Proposal string `json:"proposal"`
	// Reason says why. Approvers see it as plain text.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1000
	Reason string `json:"reason"`
}

// OwnerQuestion names an object that the user may get, and may propose to patch.
type OwnerQuestion struct {
	// Target is the object.
	Target ObjectRef `json:"target"`
	// Paths are JSON pointers to up to 100 fields. The answer says whether the owner would put a change to each back.
	Paths []string `json:"paths,omitempty"`
}

// InquiryStatus is the answer to one question, or a refusal.
type InquiryStatus struct {
	// Refusal says why there is no other answer.
	Refusal *InquiryRefusal `json:"refusal,omitempty"`
	// Error says why there is no answer now. Asking again may give one.
	Error string `json:"error,omitempty"`
	// Preview is the dry run of the Proposal.
	Preview []ChangePreview `json:"preview,omitempty"`
	// Review is what the covering policies would ask for.
	Review *Review `json:"review,omitempty"`
	// Ownership is the verdict on the object.
	Ownership *Ownership `json:"ownership,omitempty"`
	// Policies are those that name the user as a proposer.
	Policies []Allowance `json:"policies,omitempty"`
	// Checks are the settings that were tried just now.
	Checks []Check `json:"checks,omitempty"`
	// Counted says what follows from a decision that the gate has stored.
	Counted string `json:"counted,omitempty"`
	// URL is where browsers reach the review pages.
	URL string `json:"url,omitempty"`
}

// InquiryRefusal is a definite no, as a Proposal's Ready condition would give it.
type InquiryRefusal struct {
	// Reason is the cause in one word.
	Reason string `json:"reason"`
	// Message says why, and what to do.
	Message string `json:"message"`
}

// Allowance is the part of an ApprovalPolicy that its proposers may see. It names no person and no channel.
type Allowance struct {
	// Policy is the ApprovalPolicy's name.
	Policy string `json:"policy"`
	// Targets are the objects and fields that may be changed.
	Targets []PolicyTarget `json:"targets,omitempty"`
	// Rules must hold for each change.
	Rules []PolicyRule `json:"rules,omitempty"`
	// AutoApprove says which changes need no person, if every policy that governs them agrees.
	AutoApprove *AutoApprove `json:"autoApprove,omitempty"`
	// GitOnly is set if changes can be approved only as pull requests, or by breaking glass.
	GitOnly bool `json:"gitOnly,omitempty"`
	// RequiredApprovals is how many people must agree.
	RequiredApprovals int32 `json:"requiredApprovals"`
	// ExpiresAfter is how long a Proposal waits for them.
	ExpiresAfter Duration `json:"expiresAfter,omitempty"`
	// Windows limit when targets are written.
	Windows []Window `json:"windows,omitempty"`
	// Closed says why the policy allows no write at this moment.
	Closed string `json:"closed,omitempty"`
	// Remedies are what approvers may do about a GitOps conflict.
	Remedies []RemedyType `json:"remedies,omitempty"`
}

// CheckResult is how a check ended.
type CheckResult string

// The results.
const (
	CheckOK      CheckResult = "OK"
	CheckWarning CheckResult = "Warning"
	CheckFailed  CheckResult = "Failed"
	// CheckOff is an optional part that is not set up.
	CheckOff CheckResult = "Off"
)

// Check is one part of an installation, tried.
type Check struct {
	// Area is what was checked, such as Slack.
	Area string `json:"area"`
	// Result is OK, Warning, Failed or Off.
	Result CheckResult `json:"result"`
	// Message says what was found.
	Message string `json:"message"`
	// Mend says what to do about it.
	Mend string `json:"mend,omitempty"`
}
