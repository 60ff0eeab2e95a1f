package v1alpha1

import (
	"path"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Duration is a Go duration such as 90s, 5m or 24h. There is no unit for days.
// +kubebuilder:validation:MaxLength=32
type Duration string // Not parsed on decoding, so that a malformed value cannot break a whole list, and 5m is never rewritten as 5m0s.

// Or returns the duration, or fallback if it is unset. Admission refuses malformed values.
func (d Duration) Or(fallback time.Duration) time.Duration {
	parsed, err := time.ParseDuration(string(d))
	if err != nil {
		return fallback
	}
	return parsed
}

// ObjectRef names an object in the cluster.
type ObjectRef struct {
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	Name string `json:"name"`
	// Subresource is the subresource that is written, if any.
	Subresource string `json:"subresource,omitempty"`
}

// GroupVersionKind returns the type of the object.
func (r ObjectRef) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

// String returns "Kind name" or "Kind namespace/name".
func (r ObjectRef) String() string {
	return r.Kind + " " + path.Join(r.Namespace, r.Name)
}

// ProposalRef names a Proposal.
type ProposalRef struct {
	// Namespace is the Proposal's namespace.
	Namespace string `json:"namespace"`
	// Name is the Proposal's name.
	Name string `json:"name"`
	// UID tells the Proposal from a later one of the same name.
	UID types.UID `json:"uid,omitempty"`
}

// Key returns the Proposal's key for a client.
func (r ProposalRef) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// PatchRef names a ClusterObjectPatch or an ObjectPatch.
type PatchRef struct {
	// Kind is ClusterObjectPatch or ObjectPatch.
	Kind string `json:"kind"`
	// Namespace is empty for a ClusterObjectPatch.
	Namespace string `json:"namespace,omitempty"`
	// Name is the patch's name.
	Name string `json:"name"`
	// UID tells the patch from a later one of the same name.
	UID types.UID `json:"uid,omitempty"`
}

// Key returns the patch's key for a client.
func (r PatchRef) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// String returns "Kind name" or "Kind namespace/name".
func (r PatchRef) String() string {
	return r.Kind + " " + path.Join(r.Namespace, r.Name)
}

// FieldChange is one field of a target, before and after a change.
type FieldChange struct {
	// Path is a JSON pointer. Inside a list, a segment is [key=value] where a key identifies the
	// item, its index where none does, and @ where the item is not known yet.
	Path string `json:"path"`
	// Pinned is the path by which an undo finds the field again, where Path is not enough for that: each item is named by
	// all of the schema's keys or by its content. Only a record of a write has it.
	Pinned string `json:"pinned,omitempty"`
	// Precedes names the items that came after a list item that is removed, nearest first, so that an undo puts it back in its place.
	Precedes []string `json:"precedes,omitempty"`
	// Before is the old value as compact JSON with sorted keys. It is empty if the field was absent.
	Before string `json:"before,omitempty"`
	// After is the new value as the API server stores it, in the same form. It is empty if the field is removed.
	After string `json:"after,omitempty"`
	// SideEffect marks a field that the patch does not name, but that defaulting or a webhook changes with it.
	SideEffect bool `json:"sideEffect,omitempty"`
	// Managers lists the field managers that owned the old value.
	Managers []string `json:"managers,omitempty"`
	// Rivals lists the other field managers from which a repair has since taken the field back.
	Rivals []string `json:"rivals,omitempty"`
}

// Exact returns the path by which the field is found again.
func (f FieldChange) Exact() string {
	if f.Pinned != "" {
		return f.Pinned
	}
	return f.Path
}

// Signature is an Ed25519 signature.
type Signature struct {
	// KeyID names the key that signed.
	KeyID string `json:"keyID"`
	// Value is the signature in base64.
	Value string `json:"value"`
}

// Condition types.
const (
	ConditionReady          = "Ready"
	ConditionApproved       = "Approved"
	ConditionNotified       = "Notified"
	ConditionInEffect       = "InEffect"
	ConditionDrifted        = "Drifted"
	ConditionGitOpsConflict = "GitOpsConflict"
	// ConditionAwaitingConfirmation is on a patch and its Proposal only while a pull request waits for its consequences to be confirmed.
	ConditionAwaitingConfirmation = "AwaitingConfirmation"
	// ConditionSourceChanged is on a patch only once Git has another value for one of its fields than at the approval.
	ConditionSourceChanged = "SourceChanged"
)

// ReasonConsequences is the reason of the AwaitingConfirmation condition.
const ReasonConsequences = "Consequences"

// Annotations.
const (
	// AnnotationProposal marks a patch that was made from a Proposal, as namespace/name. Only the controller sets it.
	AnnotationProposal = "countersign.dev/proposal"
	// AnnotationCreatedBy holds the UID of the Proposal that created an object of spec.objects.
	AnnotationCreatedBy = "countersign.dev/created-by"
	// AnnotationAuthor holds the last editor of a hand-written patch's spec, as a Proposer in JSON. Admission sets it.
	AnnotationAuthor = "countersign.dev/author"
	// AnnotationApplyPatch, set to "true", starts a new cycle. The controller removes it.
	AnnotationApplyPatch = "countersign.dev/apply-patch"
	// AnnotationPauseUntil stops writes until an RFC 3339 time or a date.
	AnnotationPauseUntil = "countersign.dev/pause-until"
	// AnnotationGitHubHint changes on a Proposal or a patch when something has happened on its pull request. Its value means nothing.
	AnnotationGitHubHint = "countersign.dev/github-hint"
	// AnnotationKubexApplyPatch is accepted in place of AnnotationApplyPatch.
	AnnotationKubexApplyPatch = "automation.kubex.ai/apply-patch"
	// AnnotationKubexPauseUntil is accepted in place of AnnotationPauseUntil.
	AnnotationKubexPauseUntil = "rightsizing.kubex.ai/pause-until"
)

// LabelAggregate gives the controller the rights of each ClusterRole on which it is "true".
const LabelAggregate = "countersign.dev/aggregate-to-controller"
