package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Patch is a ClusterObjectPatch or an ObjectPatch.
// +kubebuilder:object:generate=false
type Patch interface {
	metav1.Object
	runtime.Object
	// GetSpec returns the spec in place.
	GetSpec() *PatchSpec
	// GetStatus returns the status in place.
	GetStatus() *PatchStatus
	// Ref returns a reference to the patch itself.
	Ref() PatchRef
	// Target returns the object that the patch changes.
	Target() ObjectRef
}

// NewPatch returns an empty ObjectPatch for a namespace, and an empty ClusterObjectPatch for none.
func NewPatch(namespace string) Patch {
	if namespace == "" {
		return &ClusterObjectPatch{}
	}
	return &ObjectPatch{}
}

// ClusterObjectPatch patches a cluster-scoped object once it is approved, and watches for drift.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=countersign
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.status.target`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Repairs,type=integer,JSONPath=`.status.driftRetryCount`
// +kubebuilder:printcolumn:name=Owner,type=string,JSONPath=`.status.gitOps.ownerName`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Approver,type=string,JSONPath=`.status.grant.approvedBy`,priority=1
// +kubebuilder:printcolumn:name=Remedy,type=string,JSONPath=`.status.gitOps.remedy.type`,priority=1
// +kubebuilder:printcolumn:name=Link,type=string,JSONPath=`.status.gitOps.remedy.url`,priority=1
// +kubebuilder:printcolumn:name=Now,type=string,JSONPath=`.status.headline`
type ClusterObjectPatch struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the change and how to keep it. Each edit needs approval again.
	Spec PatchSpec `json:"spec"`
	// Status is written by Countersign alone.
	Status PatchStatus `json:"status,omitempty"`
}

// GetSpec implements Patch.
func (p *ClusterObjectPatch) GetSpec() *PatchSpec { return &p.Spec }

// GetStatus implements Patch.
func (p *ClusterObjectPatch) GetStatus() *PatchStatus { return &p.Status }

// Target implements Patch.
func (p *ClusterObjectPatch) Target() ObjectRef { return p.Spec.TargetRef.In(p.Namespace) }

// Ref implements Patch.
func (p *ClusterObjectPatch) Ref() PatchRef {
	return PatchRef{Kind: KindClusterObjectPatch, Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// ClusterObjectPatchList is a list of ClusterObjectPatches.
// +kubebuilder:object:root=true
type ClusterObjectPatchList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterObjectPatch `json:"items"`
}

// ObjectPatch patches an object in its own namespace once it is approved, and watches for drift.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=countersign
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.status.target`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Repairs,type=integer,JSONPath=`.status.driftRetryCount`
// +kubebuilder:printcolumn:name=Owner,type=string,JSONPath=`.status.gitOps.ownerName`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Approver,type=string,JSONPath=`.status.grant.approvedBy`,priority=1
// +kubebuilder:printcolumn:name=Remedy,type=string,JSONPath=`.status.gitOps.remedy.type`,priority=1
// +kubebuilder:printcolumn:name=Link,type=string,JSONPath=`.status.gitOps.remedy.url`,priority=1
// +kubebuilder:printcolumn:name=Now,type=string,JSONPath=`.status.headline`
type ObjectPatch struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the change and how to keep it. Each edit needs approval again.
	Spec PatchSpec `json:"spec"`
	// Status is written by Countersign alone.
	Status PatchStatus `json:"status,omitempty"`
}

// GetSpec implements Patch.
func (p *ObjectPatch) GetSpec() *PatchSpec { return &p.Spec }

// GetStatus implements Patch.
func (p *ObjectPatch) GetStatus() *PatchStatus { return &p.Status }

// Target implements Patch.
func (p *ObjectPatch) Target() ObjectRef { return p.Spec.TargetRef.In(p.Namespace) }

// Ref implements Patch.
func (p *ObjectPatch) Ref() PatchRef {
	return PatchRef{Kind: KindObjectPatch, Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// ObjectPatchList is a list of ObjectPatches.
// +kubebuilder:object:root=true
type ObjectPatchList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ObjectPatch `json:"items"`
}

// PatchSpec is a change to one object. It needs strategicMerge or patch, jsonPatch, or jsonPatch with one of those.
type PatchSpec struct {
	// TargetRef names the object to change. It cannot be changed.
	TargetRef TargetRef `json:"targetRef"`
	// StrategicMerge is a patch as for kubectl patch, and the form to use for most changes. Items of a list with keys, such as
	// containers and env, merge by their key, and {name: x, $patch: delete} removes one. null deletes a field. A list without
	// keys, such as tolerations or args, replaces the whole list: add to it with jsonPatch.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	StrategicMerge *runtime.RawExtension `json:"strategicMerge,omitempty"`
	// ListKeys says how the lists in strategicMerge merge, for a kind that is not one of Kubernetes' own.
	// Admission sets it from the cluster's schema, so that an approved patch keeps its meaning.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	ListKeys []ListKeys `json:"listKeys,omitempty"`
	// Patch is an RFC 7386 merge patch: null deletes a field, and a list replaces the whole list, even one of containers.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Patch *runtime.RawExtension `json:"patch,omitempty"`
	// JSONPatch has operations on single fields and list items. They run in order, after strategicMerge or patch.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	JSONPatch []SelectorOperation `json:"jsonPatch,omitempty"`
	// RetryAmount is how often a transiently failing write is tried again. 0 is unlimited.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	RetryAmount *int32 `json:"retryAmount,omitempty"`
	// RequeueInterval is the longest a change may go unseen where Countersign may not watch the target.
	// +kubebuilder:default="5m"
	RequeueInterval Duration `json:"requeueInterval,omitempty"`
	// Drift turns on repairs. Without it, drift is reported and left.
	Drift *DriftPolicy `json:"drift,omitempty"`
	// Verify undoes the patch if the target does not become healthy.
	Verify *Verify `json:"verify,omitempty"`
	// RevertAfter undoes the patch this long after it was first applied.
	RevertAfter Duration `json:"revertAfter,omitempty"`
	// Once writes the patch to one object, and never again or to a namesake, as for a restart or a cordon. The patch then retires
	// as Done, and can still be undone. It cannot be changed, and excludes drift.
	Once bool `json:"once,omitempty"`
}

// How a list merges, as x-kubernetes-list-type says it.
const (
	ListAtomic = "atomic"
	ListSet    = "set"
	ListMap    = "map"
)

// ListKeys is what a schema says of one list.
type ListKeys struct {
	// Path is the list's JSON pointer, with * for the items of the lists that it lies in.
	Path string `json:"path"`
	// Type is map (items merge by their keys), set (values are added) or atomic (the list is replaced).
	// +kubebuilder:validation:Enum=atomic;set;map
	Type string `json:"type"`
	// Keys are the members that together identify an item of a map.
	// +listType=atomic
	Keys []string `json:"keys,omitempty"`
}

// TargetRef names a patch's target.
type TargetRef struct {
	// APIVersion is the target's group and version, such as apps/v1.
	// +kubebuilder:validation:MinLength=1
	APIVersion string `json:"apiVersion"`
	// Kind is the target's kind.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name is the target's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Subresource is resize, to change a running Pod's resources.
	// +kubebuilder:validation:Enum=resize
	Subresource string `json:"subresource,omitempty"`
}

// In returns the target in a namespace, which is empty for a cluster-scoped one.
func (t TargetRef) In(namespace string) ObjectRef {
	return ObjectRef{APIVersion: t.APIVersion, Kind: t.Kind, Namespace: namespace, Name: t.Name, Subresource: t.Subresource}
}

// Selector operations and match policies.
const (
	OpAdd     = "add"
	OpReplace = "replace"
	OpRemove  = "remove"

	MatchExactlyOne = "ExactlyOne"
	MatchAll        = "All"
)

// SelectorOperation changes a field, or the list items that a path names or a CEL expression selects.
type SelectorOperation struct {
	// Op is add (sets a value, and makes missing parents), replace (sets one that exists) or remove.
	// +kubebuilder:validation:Enum=add;replace;remove
	Op string `json:"op"`
	// Path is a JSON pointer. A segment such as [name=app] names a list item, and one @ stands for the items that selector picks.
	// With add, a last segment of - appends the value to a list that lacks it: /spec/template/spec/tolerations/-.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path"`
	// Selector is a CEL expression over item, such as item.name == "app". It is given only if path has an @.
	// +kubebuilder:validation:MaxLength=1024
	Selector string `json:"selector,omitempty"`
	// MatchPolicy is ExactlyOne or All.
	// +kubebuilder:validation:Enum=ExactlyOne;All
	// +kubebuilder:default=ExactlyOne
	MatchPolicy string `json:"matchPolicy,omitempty"`
	// Value is the new value. It must not be null, and is left out for remove.
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
}

// DriftPolicy says how drift is repaired.
type DriftPolicy struct {
	// RetryInterval is the wait before the first repair, at most 24h. It doubles with each repair of a streak, up to 24h.
	// +kubebuilder:default="5m"
	RetryInterval Duration `json:"retryInterval,omitempty"`
	// RetryAmount is the number of repairs in a streak. 0 is unlimited.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	RetryAmount *int32 `json:"retryAmount,omitempty"`
	// StabilizationWindow is the time without drift that ends a streak.
	// +kubebuilder:default="15m"
	StabilizationWindow Duration `json:"stabilizationWindow,omitempty"`
}

// Verify is a health check after the first apply.
type Verify struct {
	// Timeout is how long the target has to finish its rollout and become healthy.
	Timeout Duration `json:"timeout,omitempty"`
}

// Enabled reports whether a health check is asked for. It may be called on nil.
func (v *Verify) Enabled() bool { return v != nil && v.Timeout != "" }
