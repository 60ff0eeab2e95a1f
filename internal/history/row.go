// Package history folds the audit records about an object into one row for each change.
package history

import (
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Row is one change to one object. It says what the log says, and does not look at the cluster.
type Row struct {
	// Time is that of the change's first record.
	Time     time.Time              `json:"time"`
	Target   v1alpha1.ObjectRef     `json:"target"`
	Fields   []v1alpha1.FieldChange `json:"fields,omitempty"`
	Proposal *v1alpha1.ProposalRef  `json:"proposal,omitempty"`
	Patch    *v1alpha1.PatchRef     `json:"patch,omitempty"`
	// Creates is set for a new object.
	Creates  bool              `json:"creates,omitempty"`
	Proposer v1alpha1.Proposer `json:"proposer,omitzero"`
	// Approvers made up the quorum. Votes that reached none are left out.
	Approvers []Approver `json:"approvers,omitempty"`
	// Trusted is set for a trusted author's patch, which nobody reviews.
	Trusted bool `json:"trusted,omitempty"`
	// AutoApproved says which policies approved the change, if no person did.
	AutoApproved string        `json:"autoApproved,omitempty"`
	BreakGlass   bool          `json:"breakGlass,omitempty"`
	Title        string        `json:"title,omitempty"`
	Rationale    string        `json:"rationale,omitempty"`
	PullRequests []PullRequest `json:"pullRequests,omitempty"`
	End          End           `json:"end"`
}

// Approver is a person, and the reason that they gave.
type Approver struct {
	Name   string `json:"name"`
	Reason string `json:"reason,omitempty"`
}

// Purpose is what a pull request is for.
type Purpose string

// The purposes.
const (
	ForChange Purpose = "change"
	ForUndo   Purpose = "undo"
	ForRule   Purpose = "ignore rule"
)

// PullRequest is a pull request that Countersign opened.
type PullRequest struct {
	URL string `json:"url"`
	// For is empty if the records that would say are pruned.
	For Purpose `json:"for,omitempty"`
	// State is Open, Merged or Closed.
	State v1alpha1.RemedyState `json:"state"`
	// MergedBy is a login on the Git host. Records of older releases have none.
	MergedBy string `json:"mergedBy,omitempty"`
}

// NotRecorded stands for what the log does not hold.
const NotRecorded = "not recorded"

// Status says where the pull request stands, and who merged it.
func (p PullRequest) Status() string {
	switch {
	case p.State == v1alpha1.RemedyOpen:
		return "open"
	case p.State != v1alpha1.RemedyMerged:
		return "closed"
	case p.MergedBy == "":
		return "merged, by whom is " + NotRecorded
	}
	return "merged by " + p.MergedBy
}

// End is the last that the log says of a change.
type End struct {
	State State     `json:"state"`
	Time  time.Time `json:"time"`
	// Detail is the record's own account.
	Detail string `json:"detail,omitempty"`
}

// State is how a change ended, or how far it has come.
type State string

// The states, beside Rejected, Expired, Refused and Withdrawn, which are the Proposal's own.
const (
	NotYet         State = "Not applied yet"
	NotApplied     State = "Not applied"
	Failed         State = "Failed"
	Unknown        State = "Outcome not recorded"
	Created        State = "Created"
	Applied        State = "Applied"
	Done           State = "Done once"
	Evicted        State = "Evicted"
	PodGone        State = "Gone, eviction not confirmed"
	AppliedInPart  State = "Applied in part"
	Drifted        State = "Changed by someone else"
	GitMovedOn     State = "Stopped, as Git changed"
	AwaitingMerge  State = "Waiting for its merge"
	Merged         State = "Merged"
	HandedOver     State = "Handed over to Git"
	Superseded     State = "Superseded"
	Deleted        State = "Patch deleted"
	Undone         State = "Undone"
	NothingUndone  State = "Ended, nothing restored"
	UndoIncomplete State = "Undo incomplete"
	StillInGit     State = "Undone, but still in Git"
	UndoWaits      State = "In Git, undo not merged"
	UndoGivenUp    State = "Not undone in Git"
	UndoneInGit    State = "Undone in Git"
)

// Evicts reports whether the change is an eviction.
func (r Row) Evicts() bool { return r.Target.Subresource == v1alpha1.SubresourceEviction }

// ApproverNames returns the approvers' user names.
func (r Row) ApproverNames() []string {
	names := make([]string, len(r.Approvers))
	for i, approver := range r.Approvers {
		names[i] = approver.Name
	}
	return names
}
