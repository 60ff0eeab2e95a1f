package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AuditSegment is one signed link of the audit log. It is named by its sequence number and never changes.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=countersign
// +kubebuilder:printcolumn:name=Sequence,type=integer,JSONPath=`.spec.sequence`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AuditSegment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the records and their place in the chain.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an audit segment cannot be changed"
	Spec AuditSegmentSpec `json:"spec"`
}

// AuditSegmentList is a list of AuditSegments.
// +kubebuilder:object:root=true
type AuditSegmentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AuditSegment `json:"items"`
}

// AuditSegmentSpec is a batch of records.
type AuditSegmentSpec struct {
	// Sequence is the segment's place in the log, from 1, without gaps.
	Sequence int64 `json:"sequence"`
	// Previous is the hash of the segment before.
	Previous string `json:"previous,omitempty"`
	// Records are JSON objects, kept as text so that their bytes never change.
	Records []string `json:"records"`
	// Hash covers the fields above.
	Hash string `json:"hash"`
	// Signature covers the hash.
	Signature Signature `json:"signature"`
	// LogBytes is about how much room the log has taken up to here, pruned segments included. It measures the backlog, and is not signed.
	LogBytes int64 `json:"logBytes,omitempty"`
}
