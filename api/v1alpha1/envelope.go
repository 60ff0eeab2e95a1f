package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Envelope is one signed message from a fleet's hub to a member, and the only thing that the hub may write there.
// It is named by the message's id, and nobody but the member deletes it, so a message is taken once.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster
type Envelope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the message. It cannot be changed.
	Spec EnvelopeSpec `json:"spec"`
	// Status is absent until the member has answered.
	Status *EnvelopeStatus `json:"status,omitempty"`
}

// EnvelopeList is a list of Envelopes.
// +kubebuilder:object:root=true
type EnvelopeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Envelope `json:"items"`
}

// EnvelopeSpec is a message as it was signed.
type EnvelopeSpec struct {
	// Message is JSON. It names the member, an id and an expiry, and holds a decision, the state of a Proposal's
	// notifications, a hint from GitHub or the hub's next key.
	// +kubebuilder:validation:MaxLength=524288
	Message string `json:"message"`
	// Signature is the hub's, over the whole message.
	Signature Signature `json:"signature"`
}

// EnvelopeStatus is what came of a message.
type EnvelopeStatus struct {
	// Done is true if the member has stored what the message asked for.
	Done bool `json:"done,omitempty"`
	// Refusal is the gate's definite no.
	Refusal *InquiryRefusal `json:"refusal,omitempty"`
	// Conflict is true if the Proposal has changed since the hub read it.
	Conflict bool `json:"conflict,omitempty"`
	// Message tells the person who decided what happens next, or says what went wrong.
	Message string `json:"message,omitempty"`
	// Quorum is true if the decision completed an approval.
	Quorum bool `json:"quorum,omitempty"`
	// Uncounted is how many of the chosen changes the decision does not count for.
	Uncounted int32 `json:"uncounted,omitempty"`
	// ResourceVersion is that of the Proposal whose notifications were stored.
	ResourceVersion string `json:"resourceVersion,omitempty"`
}
