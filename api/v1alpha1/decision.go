package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Identity is a person, as the OIDC provider describes them, or the API server for a decision from the command line.
type Identity struct {
	// Issuer is the provider's URL, or kubernetes for the API server. With the subject, it identifies the person.
	Issuer string `json:"issuer"`
	// Subject is the provider's stable id for the person.
	Subject string `json:"subject"`
	// Username is the person's Kubernetes user name.
	Username string `json:"username"`
	// Email is the person's address, if the provider gave one.
	Email string `json:"email,omitempty"`
	// Groups are the person's Kubernetes groups.
	Groups []string `json:"groups,omitempty"`
}

// Is reports whether both identities are the same person.
func (i Identity) Is(other Identity) bool {
	return i.Issuer == other.Issuer && i.Subject == other.Subject
}

// Channel is where a decision is made or a notification is sent.
type Channel string

// The channels.
const (
	ChannelSlack  Channel = "Slack"
	ChannelGitHub Channel = "GitHub"
	ChannelWeb    Channel = "Web"
	ChannelCLI    Channel = "CLI"
)

// Action is what a person decides on.
type Action string

// The actions. The first three concern a Proposal. Keep and all later ones but Delete concern a patch. Revert also undoes
// a whole Proposal, and Delete one object that it created.
const (
	ActionApply                Action = "Apply"
	ActionKeep                 Action = "Keep"
	ActionApproveAsPullRequest Action = "ApproveAsPullRequest"
	ActionPullRequest          Action = "PullRequest"
	ActionIgnoreRule           Action = "IgnoreRule"
	ActionRevert               Action = "Revert"
	ActionExtendHold           Action = "ExtendHold"
	ActionReapply              Action = "Reapply"
	ActionPause                Action = "Pause"
	ActionEndRule              Action = "EndRule"
	ActionDelete               Action = "Delete"
)

// Verdict is a person's answer.
type Verdict string

// The verdicts.
const (
	VerdictApprove Verdict = "Approve"
	VerdictReject  Verdict = "Reject"
	// VerdictWithdraw takes back an approval before quorum. It is never stored.
	VerdictWithdraw Verdict = "Withdraw"
)

// Decision is one person's counted answer.
type Decision struct {
	// Who decided.
	Who Identity `json:"who"`
	// Verdict is Approve or Reject.
	Verdict Verdict `json:"verdict"`
	// Action is Apply, Keep or ApproveAsPullRequest on a Proposal; Keep, PullRequest, IgnoreRule, ExtendHold, Reapply, Pause, EndRule or Revert on a patch; Revert or Delete on a created object.
	Action Action `json:"action"`
	// Channel is Slack, GitHub, Web or CLI.
	Channel Channel `json:"channel"`
	// Source is the channel's own id for the decision, such as a GitHub review's.
	Source string `json:"source,omitempty"`
	// Time is when the decision was counted.
	Time metav1.Time `json:"time"`
	// Digest names what the person saw.
	Digest string `json:"digest"`
	// Proof is the digest that a vote to keep a Proposal was given for.
	Proof string `json:"proof,omitempty"`
	// Reason is the person's own text.
	Reason string `json:"reason,omitempty"`
	// BreakGlass marks an approval that needs no quorum and no open window.
	BreakGlass bool `json:"breakGlass,omitempty"`
	// RevertAfter is how long a break-glass change lasts.
	RevertAfter Duration `json:"revertAfter,omitempty"`
}

// Grant is the signed permission to make one exact change.
type Grant struct {
	// Action is Apply, Keep if the change is also held and proposed to Git, or ApproveAsPullRequest if the live object must not be written.
	Action Action `json:"action"`
	// Digest names what the approvers saw.
	Digest string `json:"digest"`
	// Generation is the generation of the spec that is granted.
	Generation int64 `json:"generation"`
	// Proposal is the Proposal that was approved. It is absent for a trusted author.
	Proposal *ProposalRef `json:"proposal,omitempty"`
	// PartOf is the independent Proposal that it belongs to, whose changes share their pull requests. Only a patch's grant has it.
	PartOf *ProposalRef `json:"partOf,omitempty"`
	// Proposer asked for the change.
	Proposer Proposer `json:"proposer"`
	// Approvers are the people who made up the quorum.
	Approvers []Identity `json:"approvers,omitempty"`
	// ApprovedBy names the approvers, the trusted author or the approving policies, in one line.
	ApprovedBy string `json:"approvedBy"`
	// Trusted marks a grant given to a trusted author without a review. It has no fields and no deadline.
	Trusted bool `json:"trusted,omitempty"`
	// AutoApprovedBy names the policies whose autoApprove gave the grant. No person has approved it.
	AutoApprovedBy []string `json:"autoApprovedBy,omitempty"`
	// Routes say which policies selected a patch's target by its labels. Their approvers can undo it, whatever becomes of the labels.
	Routes []Route `json:"routes,omitempty"`
	// Fields are the values that the approvers saw.
	Fields []FieldChange `json:"fields,omitempty"`
	// Predicted marks fields whose new values come from the patch alone, as no dry run was possible.
	Predicted bool `json:"predicted,omitempty"`
	// PinnedUID is the UID of the object that the approvers of a one-time change saw.
	PinnedUID types.UID `json:"pinnedUID,omitempty"`
	// Supersedes lists the older patches from which this one takes fields over.
	Supersedes []PatchRef `json:"supersedes,omitempty"`
	// Kept lists the changes that are kept. A patch's grant has its own alone.
	Kept []KeptChange `json:"kept,omitempty"`
	// BreakGlass marks a grant whose first apply ignores windows.
	BreakGlass bool `json:"breakGlass,omitempty"`
	// RevertAfter is how long a break-glass change lasts.
	RevertAfter Duration `json:"revertAfter,omitempty"`
	// IssuedAt is when the grant was signed. Claims are aged from it.
	IssuedAt metav1.MicroTime `json:"issuedAt"`
	// Deadline is the latest time for the first apply.
	Deadline *metav1.Time `json:"deadline,omitempty"`
	// Signature covers the fields above and the UID and spec of the object that holds the grant.
	Signature Signature `json:"signature"`
}

// Order is the signed outcome of a decision on a patch or a created object: a remedy to start, or an undo.
type Order struct {
	// Action is Keep, PullRequest, IgnoreRule, ExtendHold, Reapply, Pause, EndRule, Revert or Delete.
	Action Action `json:"action"`
	// Digest names what the approvers saw, and identifies the order.
	Digest string `json:"digest"`
	// Approvers are the people who made up the quorum.
	Approvers []Identity `json:"approvers"`
	// Reason is the text of the last approver who gave one.
	Reason string `json:"reason,omitempty"`
	// Cause is set if nobody chose this undo: the approvers allowed it with an all-or-nothing Proposal, which has failed in this way.
	Cause string `json:"cause,omitempty"`
	// Owner is the GitOps owner that the approvers saw.
	Owner *GitOpsOwner `json:"owner,omitempty"`
	// Confirmed lists the consequences that the approvers were shown and accepted. Those of a pull request end with their digest.
	Confirmed []string `json:"confirmed,omitempty"`
	// Time is when quorum was reached.
	Time metav1.Time `json:"time"`
	// Signature covers the fields above and the UID and generation of the patch or Proposal that holds the order.
	Signature Signature `json:"signature"`
}
