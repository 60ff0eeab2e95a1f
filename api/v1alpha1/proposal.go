package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Proposal asks people to approve changes to the cluster. Nothing changes until they do, or a policy's autoApprove does.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=countersign
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Title,type=string,JSONPath=`.spec.title`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Proposer,type=string,JSONPath=`.spec.proposer.username`,priority=1
// +kubebuilder:printcolumn:name=Approver,type=string,JSONPath=`.status.grant.approvedBy`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`,priority=1
// +kubebuilder:printcolumn:name=Now,type=string,JSONPath=`.status.headline`
type Proposal struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the request. It cannot be changed.
	Spec ProposalSpec `json:"spec"`
	// Status is written by Countersign alone.
	Status ProposalStatus `json:"status,omitempty"`
}

// Ref returns a reference to the Proposal.
func (p *Proposal) Ref() ProposalRef {
	return ProposalRef{Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// ProposalList is a list of Proposals.
// +kubebuilder:object:root=true
type ProposalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Proposal `json:"items"`
}

// ProposalSpec holds up to 100 changes, in at most 256 KiB.
type ProposalSpec struct {
	// Title says in one line what the change does.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1000
	Title string `json:"title"`
	// Rationale says why. Approvers see it as plain text.
	Rationale string `json:"rationale,omitempty"`
	// Mode is InOrder if left out: one decision, and a failure stops the later changes and leaves the earlier ones. AllOrNothing: one decision, and a failure or a failed health check undoes the rest; it takes only patches. Independent: each change is decided and made alone, which suits changes for several teams.
	Mode Mode `json:"mode,omitempty"`
	// Patches change existing objects, in order, after the objects are created.
	Patches []ProposedPatch `json:"patches,omitempty"`
	// Objects are whole manifests to create. An existing object is never overwritten.
	Objects []runtime.RawExtension `json:"objects,omitempty"`
	// Evictions evict Pods, in order, after the patches. They cannot be undone.
	Evictions []Eviction `json:"evictions,omitempty"`
	// Proposer is set at admission, whatever the client sent.
	// +optional
	Proposer Proposer `json:"proposer"`
	// SubmittedAt is set at admission. It orders Proposals that were created in the same second.
	SubmittedAt *metav1.MicroTime `json:"submittedAt,omitempty"`
	// ForPatch names the hand-written patch that this Proposal asks approval for. Only Countersign sets it.
	ForPatch *PatchRevision `json:"forPatch,omitempty"`
	// PartOf names the independent Proposal of which this is one change. Only Countersign sets it.
	PartOf *PartOf `json:"partOf,omitempty"`
}

// Size returns how many changes the spec has.
func (s *ProposalSpec) Size() int { return len(s.Objects) + len(s.Patches) + len(s.Evictions) }

// Asked returns the spec without what only Countersign sets.
func (s ProposalSpec) Asked() ProposalSpec {
	s.Proposer, s.SubmittedAt, s.ForPatch, s.PartOf = Proposer{}, nil, nil, nil
	return s
}

// OnlyPatches reports whether every change is a patch. No other can be undone without a vote.
func (s *ProposalSpec) OnlyPatches() bool { return s.Size() == len(s.Patches) }

// ProposedPatch becomes an ObjectPatch if it has a namespace, and a ClusterObjectPatch if not.
type ProposedPatch struct {
	PatchSpec `json:",inline"`

	// Namespace is the target's namespace. Leave it out for a cluster-scoped target.
	Namespace string `json:"namespace,omitempty"`
}

// Target returns the object that the patch changes.
func (p *ProposedPatch) Target() ObjectRef { return p.TargetRef.In(p.Namespace) }

// PatchRevision names one generation of a patch.
type PatchRevision struct {
	PatchRef `json:",inline"`

	// Generation is the patch's metadata.generation.
	Generation int64 `json:"generation"`
}

// Proposer is the Kubernetes user who asked for a change.
type Proposer struct {
	// Username is the user's name, as the API server authenticated it.
	Username string `json:"username,omitempty"`
	// UID is the user's id.
	UID string `json:"uid,omitempty"`
	// Groups are the user's groups.
	Groups []string `json:"groups,omitempty"`
	// Extra holds the authenticator's other attributes, which an authorizer may need.
	Extra map[string][]string `json:"extra,omitempty"`
}

// Phase is where a Proposal stands.
type Phase string

// The phases. All but the first three are final.
const (
	PhasePending          Phase = "Pending"
	PhaseAwaitingApproval Phase = "AwaitingApproval"
	PhaseApproved         Phase = "Approved"
	PhaseApplied          Phase = "Applied"
	PhaseFailed           Phase = "Failed"
	PhaseRejected         Phase = "Rejected"
	PhaseExpired          Phase = "Expired"
	PhaseRefused          Phase = "Refused"
	PhaseSuperseded       Phase = "Superseded"
	// Only an independent Proposal ends in these: some of its changes were applied, or each was withdrawn.
	PhasePartlyApplied Phase = "PartlyApplied"
	PhaseWithdrawn     Phase = "Withdrawn"
)

// Final reports whether the phase can no longer change.
func (p Phase) Final() bool {
	return p != "" && p != PhasePending && p != PhaseAwaitingApproval && p != PhaseApproved
}

// ProposalStatus is the preview, the decisions and the outcome.
type ProposalStatus struct {
	// Headline says in a few plain words where the Proposal stands now, which its phase does not once it is final. Each write of the status works it out anew.
	Headline string `json:"headline,omitempty"`
	// Phase is Pending, AwaitingApproval or Approved, and finally Applied, Failed, Rejected, Expired, Refused or Superseded. An independent Proposal can also end as PartlyApplied or Withdrawn.
	Phase Phase `json:"phase,omitempty"`
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Digest names the preview. A decision counts only for the current digest.
	Digest string `json:"digest,omitempty"`
	// PreviewCount goes up each time the preview is drawn again, which voids all decisions.
	PreviewCount int32 `json:"previewCount,omitempty"`
	// Preview describes each change: the objects first, then the patches, then the evictions.
	Preview []ChangePreview `json:"preview,omitempty"`
	// Review is what the covering policies ask for.
	Review *Review `json:"review,omitempty"`
	// Proof is the edit of Git that keeping the changes would ask for.
	Proof *Proof `json:"proof,omitempty"`
	// Decisions are the answers that count for the current digest.
	Decisions []Decision `json:"decisions,omitempty"`
	// Withdrawals counts the approvals that were taken back.
	Withdrawals int32 `json:"withdrawals,omitempty"`
	// Grant is signed at quorum.
	Grant *Grant `json:"grant,omitempty"`
	// Created lists the objects of spec.objects that were created.
	Created []ObjectRef `json:"created,omitempty"`
	// CreatedObjects holds the UID of each of them, and what has become of its undo.
	CreatedObjects []CreatedObject `json:"createdObjects,omitempty"`
	// Patches names each patch made from this Proposal, in the order of spec.patches.
	Patches []PatchRef `json:"patches,omitempty"`
	// Evictions has the state of each entry of spec.evictions that has had its turn. Gone is a Pod that went before an eviction was confirmed.
	Evictions []EvictionState `json:"evictions,omitempty"`
	// Changes says where each change that has been begun stands now, as a proposer may not read patches.
	Changes []ChangeStatus `json:"changes,omitempty"`
	// Parts has an entry for each change of an independent Proposal, whose preview and changes repeat theirs.
	Parts []PartStatus `json:"parts,omitempty"`
	// UndoRequest is set while the proposer asks for an undo.
	UndoRequest *UndoRequest `json:"undoRequest,omitempty"`
	// FinishedAt is when the phase became final. The Proposal is deleted seven days later.
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Notifications are the cards and pull requests that show this Proposal.
	Notifications []Notification `json:"notifications,omitempty"`
	// Conditions are Ready, Approved and Notified. InEffect appears, as False, while an applied patch has drifted or stopped, and once a change is undone or replaced. AwaitingConfirmation repeats its patches' condition.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Verb is a kind of change.
// +kubebuilder:validation:Enum=patch;create;evict;delete
type Verb string

// The verbs.
const (
	VerbPatch  Verb = "patch"
	VerbCreate Verb = "create"
	VerbEvict  Verb = "evict"
	// VerbDelete lets approvers undo a creation. No Proposal can ask for it.
	VerbDelete Verb = "delete"
)

// ChangePreview is the dry run of one change.
type ChangePreview struct {
	// Verb is patch, create or evict.
	Verb Verb `json:"verb"`
	// Target is the object that changes.
	Target ObjectRef `json:"target"`
	// Fields are the touched fields, before and after.
	Fields []FieldChange `json:"fields,omitempty"`
	// Predicted marks fields whose new values come from the spec alone, as no dry run was possible.
	Predicted bool `json:"predicted,omitempty"`
	// TargetMissing marks a target that does not exist yet.
	TargetMissing bool `json:"targetMissing,omitempty"`
	// PinnedUID is the UID of the object that a one-time change or an eviction is for. A namesake is not changed.
	PinnedUID types.UID `json:"pinnedUID,omitempty"`
	// GitOps says who else manages the target.
	GitOps *Ownership `json:"gitOps,omitempty"`
	// Supersedes lists the older patches that approval retires.
	Supersedes []PatchRef `json:"supersedes,omitempty"`
	// Routes say which policies selected the target by its labels, and whom they asked.
	Routes []Route `json:"routes,omitempty"`
	// Warnings are what an approver should know.
	Warnings []string `json:"warnings,omitempty"`
}

// Review is the sum of the policies that cover a Proposal. It is for display: each decision reads the policies again.
type Review struct {
	// Policies names the covering policies.
	Policies []string `json:"policies"`
	// RequiredApprovals is the highest quorum among them. Each policy's own quorum must be met.
	RequiredApprovals int32 `json:"requiredApprovals"`
	// ExpiresAt is when the Proposal expires without a decision.
	ExpiresAt metav1.Time `json:"expiresAt"`
	// Actions are the ways to approve: Keep, Apply and ApproveAsPullRequest, as far as each is on offer.
	Actions []Action `json:"actions"`
	// GitOnly is set where Apply is left out only because of a policy's gitOnly, so that breaking glass can still choose it.
	GitOnly bool `json:"gitOnly,omitempty"`
	// AutoApproved is set if the policies' autoApprove takes the place of people. In a dry run, it would as things stand.
	AutoApproved bool `json:"autoApproved,omitempty"`
	// NotAutoApproved says why a person must decide, although a covering policy has autoApprove.
	NotAutoApproved string `json:"notAutoApproved,omitempty"`
	// Keep is set where a GitOps owner would revert a change that can be held. It joins the actions once its proof is in.
	Keep *KeepOffer `json:"keep,omitempty"`
	// SlackChannels get a card.
	SlackChannels []string `json:"slackChannels,omitempty"`
	// GitHubRepositories get a pull request.
	GitHubRepositories []string `json:"githubRepositories,omitempty"`
	// URL is the Proposal's review page.
	URL string `json:"url,omitempty"`
}
