package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ChangeStatus is where one of a Proposal's changes stands now.
type ChangeStatus struct {
	// Change counts from 1, in the preview's order.
	Change int32 `json:"change"`
	// State is the headline in one word, such as InForce, Held, OutOfRepairs, InGit, Unhealthy or Undone.
	State string `json:"state"`
	// Headline says it in a few plain words.
	Headline string `json:"headline"`
	// Message says why.
	Message string `json:"message,omitempty"`
	// PullRequest leads to the change's latest pull request.
	PullRequest string `json:"pullRequest,omitempty"`
	// Verifying is true while verify.timeout may still undo the change.
	Verifying bool `json:"verifying,omitempty"`
}

// UndoRequest is a proposer's wish to have its changes undone. It allows nothing: an approver has to choose the undo.
type UndoRequest struct {
	// Reason is the proposer's own text.
	Reason string `json:"reason"`
	// Time is when it asked.
	Time metav1.Time `json:"time"`
}

// LiveValue is what a target has in a field, in place of a patch's value.
type LiveValue struct {
	// Path is the field.
	Path string `json:"path"`
	// Value is compact JSON, cut short if it is long. It is empty if the field is absent.
	Value string `json:"value,omitempty"`
	// Managers are the field managers that own it.
	Managers []string `json:"managers,omitempty"`
}
