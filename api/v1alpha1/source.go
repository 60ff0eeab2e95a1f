package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The reasons of the SourceChanged condition.
const (
	// ReasonSourceChanged is for a patch that has stopped. It is the reason of its Ready condition too.
	ReasonSourceChanged = "SourceChanged"
	// ReasonIgnored is for a patch that goes on, as an ignore rule covers each field that has changed in Git.
	ReasonIgnored = "Ignored"
)

// SourceWatch says which states of Git matter to a patch. It is worked out from the cluster alone.
type SourceWatch struct {
	// Grant is the digest of the grant that this is for.
	Grant string `json:"grant"`
	// Readable is true while the owner reads a branch that Countersign can clone.
	Readable bool `json:"readable,omitempty"`
	// Basis is the commit that the owner had applied when the approvers saw the live values.
	Basis string `json:"basis,omitempty"`
	// Revision is the commit that the owner reports now.
	Revision string `json:"revision,omitempty"`
	// Overwritten is a digest of the last values that the owner wrote, and that were neither the old ones nor the patch's.
	Overwritten string `json:"overwritten,omitempty"`
	// Since is when repairs began to wait for a look at Git.
	Since metav1.Time `json:"since"`
}

// SourceRecord is what Git was found to say of a patch's fields.
type SourceRecord struct {
	// Grant is the digest of the grant that this is for.
	Grant string `json:"grant"`
	// Revision is the commit at which the values were recorded: the basis or, if that does not render, the first that did.
	Revision string `json:"revision,omitempty"`
	// Values are the fields as the owner rendered them there. One whose value is not known is left out.
	Values []GitValue `json:"values,omitempty"`
	// Examined is the last reported commit that was looked at.
	Examined string `json:"examined,omitempty"`
	// Explained is the last digest of overwritten values for which the branch was looked at.
	Explained string `json:"explained,omitempty"`
	// Unknown says why the last look told nothing.
	Unknown string `json:"unknown,omitempty"`
	// Change is set if Git has come to hold values that are neither the recorded ones nor the patch's.
	Change *SourceChange `json:"change,omitempty"`
}

// GitValue is one field as its owner renders it. With neither a value nor a digest, Git does not declare the field.
type GitValue struct {
	// Path is the field.
	Path string `json:"path"`
	// Pinned is the field's path in the undo record, where that has one.
	Pinned string `json:"pinned,omitempty"`
	// Value is compact JSON with sorted keys.
	Value string `json:"value,omitempty"`
	// Digest stands for a value that is too long to keep.
	Digest string `json:"digest,omitempty"`
}

// SourceChange is a change in Git to a patch's fields that nobody approved with the patch.
type SourceChange struct {
	// Revision is the commit at which it was found.
	Revision string `json:"revision"`
	// Values are the changed fields at that commit.
	Values []GitValue `json:"values"`
	// Stopped is true once it has stopped the patch. That lasts until the patch is approved anew.
	Stopped bool `json:"stopped,omitempty"`
	// Message says what has changed, and what can be done.
	Message string `json:"message"`
}
