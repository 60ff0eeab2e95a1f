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
}

// FieldVerdict says whether the owner will put one field back.
type FieldVerdict struct {
	// Path is the field.
	Path string `json:"path"`
	// Reverts is True, False or Unknown.
	Reverts metav1.ConditionStatus `json:"reverts"`
	// Message says when, or why not.
	Message string `json:"message"`
}

// RemedyType is a way to end a GitOps conflict.
// +kubebuilder:validation:Enum=PullRequest;IgnoreRule
type RemedyType string

// The remedies. Each has the Action of the same name.
const (
	RemedyPullRequest RemedyType = "PullRequest"
	RemedyIgnoreRule  RemedyType = "IgnoreRule"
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
	// Confirm lists consequences of the ignore rule that approvers accept by choosing it again.
	Confirm []string `json:"confirm,omitempty"`
	// Remedy is the remedy that was last chosen.
	Remedy *Remedy `json:"remedy,omitempty"`
	// HandedOverAt is the revision at which Git came to declare the change. The patch then retires.
	HandedOverAt string `json:"handedOverAt,omitempty"`
}

// Remedy is one pull request or ignore rule.
type Remedy struct {
	// Type is PullRequest or IgnoreRule.
	Type RemedyType `json:"type"`
	// State is Open, Merged, Active, Closed or Failed. Repairs rest while it is Open or Merged.
	State RemedyState `json:"state"`
	// Order is the digest of the order, or of the grant, that asked for the remedy.
	Order string `json:"order"`
	// URL leads to the pull request.
	URL string `json:"url,omitempty"`
	// Message explains the state.
	Message string `json:"message,omitempty"`
}
