package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ApprovalPolicy says who may propose which changes, and who approves them. What no policy covers is refused.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=countersign
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Approvals,type=integer,JSONPath=`.spec.requiredApprovals`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ApprovalPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the rules.
	Spec ApprovalPolicySpec `json:"spec"`
	// Status says whether the rules can work.
	Status ApprovalPolicyStatus `json:"status,omitempty"`
}

// ApprovalPolicyList is a list of ApprovalPolicies.
// +kubebuilder:object:root=true
type ApprovalPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApprovalPolicy `json:"items"`
}

// ApprovalPolicySpec covers a field when its proposers and one of its targets match.
type ApprovalPolicySpec struct {
	// Proposers may propose under this policy. An empty list matches nobody.
	Proposers []Subject `json:"proposers,omitempty"`
	// Targets are the objects and fields that they may change.
	Targets []PolicyTarget `json:"targets,omitempty"`
	// Rules must all hold for each change that the policy governs, or it is refused. Breaking glass overrides none, and an undo is exempt.
	// +kubebuilder:validation:MaxItems=32
	Rules []PolicyRule `json:"rules,omitempty"`
	// Approvers are OIDC users or groups. An empty list matches nobody.
	Approvers []Subject `json:"approvers,omitempty"`
	// ApproversFrom is a CEL expression that gives a list of groups, which approve beside the approvers. It sees the target as it is before the change.
	ApproversFrom string `json:"approversFrom,omitempty"`
	// AutoApprove approves changes without a person, if every policy that governs them has one that holds.
	AutoApprove *AutoApprove `json:"autoApprove,omitempty"`
	// GitOnly allows no live write: a change is approved as a pull request, or by breaking glass.
	GitOnly bool `json:"gitOnly,omitempty"`
	// RequiredApprovals is how many different approvers must agree.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	RequiredApprovals *int32 `json:"requiredApprovals,omitempty"`
	// ExpiresAfter is how long a Proposal waits for a decision, and then how long an approval waits for its first apply.
	// +kubebuilder:default="24h"
	ExpiresAfter Duration `json:"expiresAfter,omitempty"`
	// Windows limit when targets are written. Decisions are taken at any time.
	Windows []Window `json:"windows,omitempty"`
	// Slack sends a card for each Proposal.
	Slack *SlackRoute `json:"slack,omitempty"`
	// GitHub opens a pull request to review for each Proposal.
	GitHub *GitHubRoute `json:"github,omitempty"`
	// Remedies are what approvers may do about a GitOps conflict. Left out, all are allowed; an empty list allows none.
	// +optional
	Remedies []RemedyType `json:"remedies,omitzero"`
	// IgnorablePaths names the sensitive paths (images, replicas, RBAC, routing, webhooks, security
	// contexts) for which an ignore rule may be offered. A hold needs it for RBAC, webhooks and security contexts. They match as a target's paths do.
	IgnorablePaths []string `json:"ignorablePaths,omitempty"`
	// TrustedAuthors are the proposers whose hand-written patches need no approval. A Proposal always needs it.
	TrustedAuthors []Subject `json:"trustedAuthors,omitempty"`
	// BreakGlass are the OIDC users or groups who may approve alone and outside windows, with a reason and a time to revert.
	BreakGlass []Subject `json:"breakGlass,omitempty"`
}

// PolicyRule is a condition on the values of a change.
type PolicyRule struct {
	// Expression is CEL over object, oldObject, namespaceObject and request, as in a ValidatingAdmissionPolicy. It must give true.
	// +kubebuilder:validation:MinLength=1
	Expression string `json:"expression"`
	// Message tells the proposer what the rule asks for. Left out, the expression does.
	// +kubebuilder:validation:MaxLength=1000
	Message string `json:"message,omitempty"`
}

// AutoApprove is a standing approval by whoever wrote the policy. Each of the policy's targets must list paths.
type AutoApprove struct {
	// When is an expression like a rule's, which must hold for each change. Left out, it always does.
	When string `json:"when,omitempty"`
	// MaxPerHour is how many changes the policy approves in any 60 minutes. Past that, a person decides.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	MaxPerHour int32 `json:"maxPerHour,omitempty"`
}

// Route is what a policy with selectors or routing made of a target, as it was before a change.
type Route struct {
	// Policy is the ApprovalPolicy's name.
	Policy string `json:"policy"`
	// Selected has the selectors that matched, as text.
	Selected []string `json:"selected,omitempty"`
	// Groups are what approversFrom gave.
	Groups []string `json:"groups,omitempty"`
	// From is a digest of that expression.
	From string `json:"from,omitempty"`
	// Channel is what channelFrom gave.
	Channel string `json:"channel,omitempty"`
}

// Subject is a user, a group or a service account, as in an RBAC binding.
type Subject struct {
	// Kind is User, Group or ServiceAccount.
	// +kubebuilder:validation:Enum=User;Group;ServiceAccount
	Kind string `json:"kind"`
	// APIGroup is accepted so that subjects can be copied from RBAC bindings. It has no effect.
	APIGroup string `json:"apiGroup,omitempty"`
	// Namespace is the service account's namespace.
	Namespace string `json:"namespace,omitempty"`
	// Name is the subject's name, with any OIDC prefix.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// PolicyTarget matches objects and their fields.
type PolicyTarget struct {
	// Group is the API group: empty for the core group, * for any.
	Group string `json:"group,omitempty"`
	// Kind is the object's kind, or * for any.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Names are patterns in which * stands for any text. Left out, all names match.
	// +kubebuilder:validation:MinItems=1
	Names []string `json:"names,omitempty"`
	// Namespaces are patterns like names. Left out, all namespaces and cluster-scoped objects match. With kind *, no pattern matches a cluster-scoped object.
	// +kubebuilder:validation:MinItems=1
	Namespaces []string `json:"namespaces,omitempty"`
	// NamespaceSelector matches the labels of the object's namespace, or a Namespace's own. It matches no other cluster-scoped object.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Selector matches the object's labels as they are before the change, and a new object's as they are proposed.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Paths are JSON pointers that match by segment prefix, * standing for one segment. Left out, all fields match.
	// +kubebuilder:validation:MinItems=1
	Paths []string `json:"paths,omitempty"`
	// Verbs are patch, create, evict and delete, which lets approvers undo a creation. Left out, only patch matches.
	// +kubebuilder:validation:MinItems=1
	Verbs []Verb `json:"verbs,omitempty"`
}

// Window kinds.
const (
	WindowAllow = "allow"
	WindowDeny  = "deny"
)

// Window is a recurring span of time.
type Window struct {
	// Kind is deny (no writes inside) or allow (writes only inside one of the policy's allow windows).
	// +kubebuilder:validation:Enum=allow;deny
	Kind string `json:"kind"`
	// Schedule is a five-field cron expression for the window's start.
	Schedule string `json:"schedule"`
	// Duration is the window's length, in elapsed time.
	Duration Duration `json:"duration"`
	// TimeZone is an IANA name such as Europe/Berlin. It defaults to UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// SlackRoute says where cards go. It needs a channel, channelFrom or both.
type SlackRoute struct {
	// Channel is the channel's id, such as C0123456.
	// +kubebuilder:validation:MinLength=1
	Channel string `json:"channel,omitempty"`
	// ChannelFrom is an expression like approversFrom that gives a channel's id, to use in place of channel. If it gives "", channel is used.
	ChannelFrom string `json:"channelFrom,omitempty"`
}

// GitHubRoute says where approval pull requests go.
type GitHubRoute struct {
	// Repository is owner/name.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$`
	Repository string `json:"repository"`
}

// ApprovalPolicyStatus explains a policy that cannot work.
type ApprovalPolicyStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
