package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Tool is a GitOps tool.
type Tool string

// The tools that Countersign recognises.
const (
	ToolArgoCD     Tool = "ArgoCD"
	ToolFlux       Tool = "Flux"
	ToolConfigSync Tool = "ConfigSync"
)

// GitOpsOwner is the object through which a GitOps tool manages a target.
type GitOpsOwner struct {
	// Tool is ArgoCD, Flux or ConfigSync.
	Tool Tool `json:"tool"`
	// Kind is Application, Kustomization, HelmRelease, RootSync or RepoSync.
	Kind string `json:"kind,omitempty"`
	// Namespace is the owner's namespace.
	Namespace string `json:"namespace,omitempty"`
	// Name is the owner's name.
	Name string `json:"name,omitempty"`
	// RepoURL is the owner's source, without credentials.
	RepoURL string `json:"repoURL,omitempty"`
	// Path is the folder in the source.
	Path string `json:"path,omitempty"`
	// Revision is the revision that the owner last reported.
	Revision string `json:"revision,omitempty"`
}

// Ownership says whether a GitOps tool will put a change back.
type Ownership struct {
	// Owner is absent if no tool manages the target, or if several claim it.
	Owner *GitOpsOwner `json:"owner,omitempty"`
	// Conflict is True if the owner will put a patched field back, False if not, and Unknown if that cannot be told.
	Conflict metav1.ConditionStatus `json:"conflict"`
	// Reason is the verdict's cause in one word.
	Reason string `json:"reason"`
	// Message is the verdict in a sentence or two.
	Message string `json:"message"`
	// Fields gives the verdict for each field.
	Fields []FieldVerdict `json:"fields,omitempty"`
	// Chain names the objects that manage the owner in turn, nearest first.
	Chain []string `json:"chain,omitempty"`
	// Windows describes the owner's sync windows.
	Windows []string `json:"windows,omitempty"`
	// AppliedRevision is the commit that the target was last applied from, where the owner reports one that it has not applied.
	AppliedRevision string `json:"appliedRevision,omitempty"`
}

// FieldVerdict says whether the owner will put one field back.
type FieldVerdict struct {
	// Path is the field.
	Path string `json:"path"`
	// Reverts is True, False or Unknown.
	Reverts metav1.ConditionStatus `json:"reverts"`
	// Message says when, or why not.
	Message string `json:"message"`
	// Adopted is true if the object shows that the owner applies the patch's value too.
	Adopted bool `json:"adopted,omitempty"`
	// Ignored is true if an ignore rule keeps Git's value out of the field.
	Ignored bool `json:"ignored,omitempty"`
}

// RemedyType is a way to end a GitOps conflict.
// +kubebuilder:validation:Enum=PullRequest;IgnoreRule;Hold
type RemedyType string

// The remedies. Hold is chosen with ActionKeep, and each other with the Action of the same name.
const (
	RemedyPullRequest RemedyType = "PullRequest"
	RemedyIgnoreRule  RemedyType = "IgnoreRule"
	RemedyHold        RemedyType = "Hold"
)

// RemedyState is where a remedy stands.
type RemedyState string

// The states of a remedy.
const (
	RemedyOpen   RemedyState = "Open"
	RemedyMerged RemedyState = "Merged"
	RemedyActive RemedyState = "Active"
	RemedyClosed RemedyState = "Closed"
	RemedyFailed RemedyState = "Failed"
	// RemedyAwaitingConfirmation is a pull request that is not opened until approvers confirm its consequences.
	RemedyAwaitingConfirmation RemedyState = "AwaitingConfirmation"
)

// GitOpsStatus is a patch's GitOps owner and remedy.
type GitOpsStatus struct {
	// Owner manages the target.
	Owner *GitOpsOwner `json:"owner,omitempty"`
	// OwnerName is the owner as tool/name.
	OwnerName string `json:"ownerName,omitempty"`
	// Fields says for each patched field whether the owner will put it back.
	Fields []FieldVerdict `json:"fields,omitempty"`
	// Offers are the remedies that approvers can choose now. The GitOpsConflict condition says why one is missing.
	Offers []RemedyType `json:"offers,omitempty"`
	// Quorum is the least number of votes for a hold or an ignore rule, while remedies are on offer.
	Quorum int32 `json:"quorum,omitempty"`
	// HoldFor is how long a hold would last, while Hold is among the offers.
	HoldFor Duration `json:"holdFor,omitempty"`
	// Confirm lists the consequences that approvers accept by choosing the last remedy again. Those of a pull request end with their digest.
	Confirm []string `json:"confirm,omitempty"`
	// Remedy is the remedy that was last chosen.
	Remedy *Remedy `json:"remedy,omitempty"`
	// HandedOverAt is the revision at which Git came to declare the change. The patch then retires.
	HandedOverAt string `json:"handedOverAt,omitempty"`
	// Preparing is a remedy that was chosen and has no outcome yet. Its message says what holds it up.
	Preparing *Remedy `json:"preparing,omitempty"`
	// Rules are the ignore rules that Countersign has added for this patch and not yet removed.
	Rules []IgnoreRule `json:"rules,omitempty"`
	// Contested is true once an owner has been seen to put a patched field back.
	Contested bool `json:"contested,omitempty"`
	// Adopted is true while the target shows that the owner applies each value that the patch sets.
	Adopted bool `json:"adopted,omitempty"`
	// Undeclared identifies the last state of the owner that was found not to declare the change.
	Undeclared string `json:"undeclared,omitempty"`
	// Watch says which commits are compared for a change to the patch's fields.
	Watch *SourceWatch `json:"watch,omitempty"`
	// Source holds Git's values of those fields at the approval, and any change to them since.
	Source *SourceRecord `json:"source,omitempty"`
}

// Remedy is one pull request or ignore rule.
type Remedy struct {
	// Type is PullRequest or IgnoreRule.
	Type RemedyType `json:"type"`
	// State is AwaitingConfirmation, Open, Merged, Active, Closed or Failed. Repairs rest while it is Open or Merged.
	// +optional
	State RemedyState `json:"state,omitempty"`
	// Order is the digest of the order, or of the grant, that asked for the remedy.
	Order string `json:"order"`
	// URL leads to the pull request.
	URL string `json:"url,omitempty"`
	// Message explains the state.
	Message string `json:"message,omitempty"`
	// Diff is the change to make by hand, where no edit could be proven.
	Diff string `json:"diff,omitempty"`
	// Owner is the GitOps owner that the remedy is for.
	Owner *GitOpsOwner `json:"owner,omitempty"`
	// PullRequest follows the remedy's branch and pull request.
	PullRequest *PullRequest `json:"pullRequest,omitempty"`
	// HeldUntil is the end of the last window or pause that held a live edit back. The time allowed for faults runs from it.
	HeldUntil *metav1.Time `json:"heldUntil,omitempty"`
	// Edit is set while a pull request with consequences awaits their confirmation, is open or is merged.
	Edit *GitEdit `json:"edit,omitempty"`
	// Ceded is a digest of the leaves that the patch had lost when the remedy was last drawn up, and that it leaves out.
	Ceded string `json:"ceded,omitempty"`
	// Batch is set if the pull request is shared with the Proposal's other changes. The commits in pullRequest are then those that hold this one.
	Batch *Batch `json:"batch,omitempty"`
	// Reverts is set if the pull request is an undo: it takes the change out of Git again.
	Reverts *MergedChange `json:"reverts,omitempty"`
}

// MergedChange is what an undo needs to know of the pull request that it reverts.
type MergedChange struct {
	// URL leads to that pull request.
	URL string `json:"url,omitempty"`
	// Target is the object that holds the change: the patch's target, or its successor.
	Target ObjectRef `json:"target"`
	// Consequences were confirmed for it. The undo may take these back, and bring no others.
	Consequences []Consequence `json:"consequences,omitempty"`
	// NoHold says why the old values cannot be held under this owner, if they cannot.
	NoHold string `json:"noHold,omitempty"`
	// ReachedAt is a revision that the owner has reported, and that declares the old values. It is looked for while they are held.
	ReachedAt string `json:"reachedAt,omitempty"`
}

// Successor returns the object with which the remedy's merge has replaced the target in Git, or nil.
func (r *Remedy) Successor() *ObjectRef {
	if r == nil || r.State != RemedyMerged || r.Edit == nil {
		return nil
	}
	return r.Edit.Successor
}

// PullRequest is a branch that Countersign pushes, and its pull request.
type PullRequest struct {
	// Repository is owner/name on GitHub, and the repository's URL on any other host.
	Repository string `json:"repository"`
	// Base is the branch that the owner follows.
	Base string `json:"base"`
	// Branch is Countersign's branch.
	Branch string `json:"branch"`
	// Commits are the latest commits that Countersign made for the branch. Each is stored before it is pushed, and no other is ever overwritten.
	Commits []string `json:"commits,omitempty"`
	// Number is the pull request's number, once it is open.
	Number int `json:"number,omitempty"`
	// URL leads to the pull request.
	URL string `json:"url,omitempty"`
	// ProvenAt is the commit of the base against which the edit was last proven.
	ProvenAt string `json:"provenAt,omitempty"`
	// Head is the commit that the branch held at that time.
	Head string `json:"head,omitempty"`
	// Edit is a digest of the edited files, before and after.
	Edit string `json:"edit,omitempty"`
}

// RuleState is where an ignore rule stands.
type RuleState string

// The states of an ignore rule.
const (
	// RuleRequested is a rule that is about to be written, or is in an open pull request.
	RuleRequested RuleState = "Requested"
	// RuleWritten is a rule that is on the owner or in Git, and has not been picked up.
	RuleWritten RuleState = "Written"
	RuleActive  RuleState = "Active"
	// RuleMissing is a rule that someone else took off the owner.
	RuleMissing  RuleState = "Missing"
	RuleRemoving RuleState = "Removing"
	// RuleLeft is a rule that Countersign could not remove.
	RuleLeft RuleState = "Left"
)

// IgnoreRule is an ignore rule that Countersign added to a GitOps owner.
type IgnoreRule struct {
	// Owner holds the rule.
	Owner GitOpsOwner `json:"owner"`
	// Paths are the target's fields that Git no longer controls.
	Paths []string `json:"paths"`
	// State is Requested, Written, Active, Missing, Removing or Left.
	State RuleState `json:"state"`
	// Message explains the state.
	Message string `json:"message,omitempty"`
	// Order is the digest of the order that asked for the rule.
	Order string `json:"order"`
	// ApprovedBy names the people who chose the rule.
	ApprovedBy string `json:"approvedBy"`
	// Reason is the text of the last approver who gave one.
	Reason string `json:"reason,omitempty"`
	// Since is when the rule was chosen.
	Since metav1.Time `json:"since"`
	// Record is what recognises the rule on its owner, as versioned JSON.
	Record string `json:"record"`
	// Removal is the pull request that removes the rule.
	Removal *PullRequest `json:"removal,omitempty"`
	// Inherited are the unmerged removals of deleted patches' rules on the same owner or ApplicationSet. This rule's removal takes their place.
	Inherited []InheritedRemoval `json:"inherited,omitempty"`
}

// InheritedRemoval is a pull request that removes the rule of a patch that is gone.
type InheritedRemoval struct {
	// Order is the digest of the order that asked for the rule.
	Order string `json:"order"`
	// Target is the object that the rule is about.
	Target ObjectRef `json:"target"`
	// Owner is set if the rule is on another child of the same ApplicationSet.
	Owner *GitOpsOwner `json:"owner,omitempty"`
	// Record is what recognises the rule on its owner.
	Record string `json:"record"`
	// PullRequest was open when the patch went.
	PullRequest PullRequest `json:"pullRequest"`
	// Taken is true once the heir's pull request removes the rule too.
	Taken bool `json:"taken,omitempty"`
}
