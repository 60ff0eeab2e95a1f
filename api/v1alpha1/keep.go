package v1alpha1

// KeepOffer says what approving a Proposal with Keep would do.
type KeepOffer struct {
	// Changes are those that would be held and, unless they are temporary, proposed to Git. They count from 1, in the preview's order.
	Changes []int32 `json:"changes"`
	// HoldFor is how long a hold lasts unless it is extended.
	HoldFor Duration `json:"holdFor,omitempty"`
	// Digest names the preview together with the proof. A vote to keep counts only with it. It is empty until the proof is in.
	Digest string `json:"digest,omitempty"`
}

// Proof is what became of planning a Proposal's edits of Git before its approval.
type Proof struct {
	// Preview is the digest of the preview that it is for. It is void with that.
	Preview string `json:"preview"`
	// Edits has one entry for each GitOps owner.
	Edits []ProvenEdit `json:"edits,omitempty"`
	// HeldUp says why an edit is still missing.
	HeldUp string `json:"heldUp,omitempty"`
}

// ProvenEdit is the edit for one owner, or the reason why there is none. It holds none of a file's text, as a proposer can read it.
type ProvenEdit struct {
	// Owner is the GitOps owner, at the revision that it reported before the proof.
	Owner GitOpsOwner `json:"owner"`
	// Changes are those that the edit makes. They count from 1, in the preview's order.
	Changes []int32 `json:"changes"`
	// Commit is the commit against which it was proven.
	Commit string `json:"commit,omitempty"`
	// Git has the values that the changes replace there.
	Git []ChangeInGit `json:"git,omitempty"`
	// Files are the files that it changes. A long list is cut short, and ends by saying so. Without a refusal or an obstacle, none means that Git declares the changes already.
	Files []string `json:"files,omitempty"`
	// LeftOut has a line for each object that the Proposal creates for this owner and that the edit cannot add, with the reason.
	LeftOut []string `json:"leftOut,omitempty"`
	// Consequences are all that the owner renders differently besides the changes. A checksum's values are left out.
	Consequences []Consequence `json:"consequences,omitempty"`
	// Confirm says each consequence in one line.
	Confirm []string `json:"confirm,omitempty"`
	// Digest names the consequences. It is empty without any.
	Digest string `json:"digest,omitempty"`
	// Refusal says why there is no edit. The changes can be held all the same.
	Refusal string `json:"refusal,omitempty"`
	// Obstacle says why the changes cannot be held, such as that Git's values are not known.
	Obstacle string `json:"obstacle,omitempty"`
	// Policies is a digest of the proposer's policies, if the outcome depends on them.
	Policies string `json:"policies,omitempty"`
}

// ChangeInGit is what Git says of one change's fields.
type ChangeInGit struct {
	// Change counts from 1, in the preview's order.
	Change int32 `json:"change"`
	// Values are its fields as the owner renders them. A long one is kept as its digest.
	Values []GitValue `json:"values,omitempty"`
}
