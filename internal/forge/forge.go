package forge

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

// Job asks for an edit of one branch to be planned and proven.
type Job struct {
	// Repository is named as its Remote names it.
	Repository string
	// Base is the branch to clone. Empty is the repository's default branch.
	Base string
	// At is a commit to look at in place of the tip of Base.
	At string
	// Request is what to plan. Its files, AllowedHosts and Downloads are filled in for it.
	Request writeback.Request
	// Others are the owner's other repositories on the allowed hosts, from which a chart may come. They are only read.
	Others []Source
	// Exact is for fields that were worked out from the cluster's copy of the target, and hold whole lists.
	// The job fails, for now, unless Git declares each field's old or new value: the edit would undo a commit that the cluster has not seen.
	Exact bool
	// RenderOnly asks for no edit, but for the changes' targets as the proof's Originals.
	RenderOnly bool
	// Commit describes the commit that holds the edit. Without it, the job only looks.
	Commit *Commit
}

// Source is a repository at the commit that an owner reports or, without one, at the tip of a branch.
type Source struct {
	// URL is the owner's name for Repository.
	URL, Repository string
	Branch, Commit  string
}

// Commit is all that goes into a commit besides its tree and parent, so that a retry makes the same one.
type Commit struct {
	Branch, Message string
	Time            time.Time
}

// Proof is what a Job found.
type Proof struct {
	// Repository, Base and BaseSHA are the repository, the branch and the commit that were rendered.
	Repository, Base, BaseSHA string
	// Renders is set, also with a refusal, if the repository is known to render the target.
	Renders bool
	// Files are the files that the edit changes. None means that Git declares the change already.
	Files []string
	// Edit is a digest of those files, before and after.
	Edit string
	// Diff is the edit as a unified diff.
	Diff string
	// Causes has, for each consequence, the index of the first change that brings it.
	Causes []int
	// Consequences are what the owner renders differently besides the change.
	Consequences []v1.Consequence
	// Original and Target are the request's target as the owner renders it before and after the edit.
	Original, Target *unstructured.Unstructured
	// Originals and Targets are the same for each of the request's changes.
	Originals, Targets []*unstructured.Unstructured
	// RenderedDiff is how the rendered objects change.
	RenderedDiff string
	// Checked names the other users of the files, which render as before.
	Checked []string
	// Commit holds the edit, on top of BaseSHA.
	Commit string
	// BranchSHA is what the job's branch held on the host, or empty if there was no such branch.
	BranchSHA string
	// Sign is set for mayPush where the host signs commits. It has the host make one with Commit's tree and parent,
	// and returns that. It is then pushed in Commit's place.
	Sign func(context.Context) (string, error) `json:"-"`
}

// Failure is why a Job ended without a Proof.
type Failure struct {
	// Message says what went wrong. It holds no credentials.
	Message string
	// Refused means that the repository was read and allows no proven edit.
	Refused bool
	// Diff is the change to make by hand, for a refusal.
	Diff string
	// Absent is set, for a refusal, if the target is not among what the owner renders.
	Absent bool
	// Change is the one of the request's changes that is refused, counted from 1, or 0.
	Change int
	// Lasting means that trying again is of no use until someone changes a setting.
	Lasting bool
}

func (f *Failure) Error() string { return f.Message }

// Permanent reports whether the same job would fail again.
func (f *Failure) Permanent() bool { return f.Refused || f.Lasting }

// PullRequestSpec describes a pull request from a branch that is already pushed.
type PullRequestSpec struct {
	Repository string
	Base, Head string
	// HeadSHA, if set, is the only commit at which an existing pull request is taken to be this one.
	HeadSHA     string
	Title, Body string
}

// PullRequest is a pull request as it stands.
type PullRequest struct {
	Number                int
	URL, HeadSHA, BaseSHA string
	// MergeSHA is the base's commit after the merge.
	MergeSHA string
	// MergedBy is the host's login of whoever merged it, if the host says.
	MergedBy     string
	Open, Merged bool
}
