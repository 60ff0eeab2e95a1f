package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AuditPack holds a run of old AuditSegments, compressed. It is named by the first one's sequence
// number and never changes. Its labels are an index of what it holds.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=countersign
// +kubebuilder:printcolumn:name=First,type=integer,JSONPath=`.spec.first`
// +kubebuilder:printcolumn:name=Last,type=integer,JSONPath=`.spec.last`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AuditPack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the segments and their place in the chain.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an audit pack cannot be changed"
	Spec AuditPackSpec `json:"spec"`
}

// AuditPackList is a list of AuditPacks.
// +kubebuilder:object:root=true
type AuditPackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AuditPack `json:"items"`
}

// AuditPackSpec is a run of segments.
type AuditPackSpec struct {
	// First is the sequence number of the first segment.
	First int64 `json:"first"`
	// Last is the sequence number of the last segment.
	Last int64 `json:"last"`
	// Previous is the hash of the segment before the first.
	Previous string `json:"previous,omitempty"`
	// Latest is the latest time of a record here or in the segment that follows, in seconds since 1970.
	Latest int64 `json:"latest"`
	// Offset is about how much room the packs before this one have taken, pruned ones included.
	Offset int64 `json:"offset,omitempty"`
	// Data holds each segment's records and signature. Read it with `countersign audit export`.
	Data []byte `json:"data"`
	// Signature covers the fields above.
	Signature Signature `json:"signature"`
}
