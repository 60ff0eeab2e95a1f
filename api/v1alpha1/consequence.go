package v1alpha1

// ConsequenceKind says what sort of thing an edit of Git brings with it.
type ConsequenceKind string

// The kinds of consequence.
const (
	// ConsequenceChecksum is an annotation or label that holds a digest of something that the edit changes.
	ConsequenceChecksum ConsequenceKind = "Checksum"
	// ConsequenceVersionLabel is a label that repeats the image's version.
	ConsequenceVersionLabel ConsequenceKind = "VersionLabel"
	// ConsequenceHashedName is a generated ConfigMap's new name, or a reference to it.
	ConsequenceHashedName ConsequenceKind = "HashedName"
	// ConsequenceAutomation is a field that image automation no longer reaches.
	ConsequenceAutomation ConsequenceKind = "Automation"
	// ConsequenceField is any other field that changes too.
	ConsequenceField ConsequenceKind = "Field"
)

// Consequence is a further change to the objects of a GitOps owner that comes with the edit for an approved change.
type Consequence struct {
	// Kind is Checksum, VersionLabel, HashedName, Automation or Field.
	Kind ConsequenceKind `json:"kind"`
	// Object is the object that changes, by the name that it has before the edit.
	Object ObjectRef `json:"object"`
	// Path is the field.
	Path string `json:"path"`
	// Before is the rendered value as JSON. It is empty if the field is absent.
	Before string `json:"before,omitempty"`
	// After is the rendered value after the edit, as JSON. It is empty if the field goes.
	After string `json:"after,omitempty"`
}

// NeedsPolicy reports whether a policy must cover the consequence as it would a change.
func (c Consequence) NeedsPolicy() bool {
	return c.Kind != ConsequenceChecksum && c.Kind != ConsequenceVersionLabel && c.Kind != ConsequenceHashedName
}

// GitEdit is a proven edit of Git that has consequences.
type GitEdit struct {
	// Consequences are all that the owner renders differently besides the change.
	Consequences []Consequence `json:"consequences"`
	// Files are the files that the edit changes. A long list is cut short, and ends by saying so.
	Files []string `json:"files,omitempty"`
	// Diff is the edit as a unified diff. A long one is cut short, and ends by saying so.
	Diff string `json:"diff,omitempty"`
	// Successor is the object that takes the target's place, where the edit changes a hash in its name.
	Successor *ObjectRef `json:"successor,omitempty"`
}
