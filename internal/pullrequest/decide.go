package pullrequest

import (
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
)

// keptCommits bounds the commits in a ledger. The branch holds one of the last two unless pushes keep failing.
const keptCommits = 10

// State is where a pull request stands.
type State int

// The states of a pull request.
const (
	Open State = iota
	// Amended is open, with someone else's commit at its head.
	Amended
	Merged
	Closed
	// Needless means that the base declares the changes without it.
	Needless
)

// News is where a pull request stands.
type News struct {
	State State
	// Commit merged it, and Head is what it held then, if the host has said so.
	Commit, Head string
	// By is the host's login of whoever merged it.
	By string
}

// Merge is a merge that came before a withdrawal. It is zero if there was none.
type Merge struct{ Commit, By string }

// News returns the merge as news.
func (m Merge) News() News { return News{State: Merged, Commit: m.Commit, By: m.By} }

func newsOf(pull *v1.PullRequest, current forge.PullRequest) News {
	switch {
	case current.Merged:
		return News{Merged, current.MergeSHA, current.HeadSHA, current.MergedBy}
	case !current.Open:
		return News{State: Closed}
	case !slices.Contains(pull.Commits, current.HeadSHA):
		return News{State: Amended}
	}
	return News{State: Open}
}

// course is what a pull request needs next.
type course int

const (
	// leaveAlone is for one that a person has merged, closed or pushed to.
	leaveAlone course = iota
	// proveIfMoved is for one whose proof holds for as long as its base stays.
	proveIfMoved
	// proveAgain is for one whose last try did not finish.
	proveAgain
)

// decideCourse compares the ledger's pull request with the host's, which is nil if there is none.
// The news holds unless there is a new proof.
func decideCourse(pull *v1.PullRequest, current *forge.PullRequest) (News, course) {
	if current == nil {
		if len(pull.Commits) == 0 && pull.ProvenAt != "" {
			return News{State: Needless}, proveIfMoved
		}
		return News{}, proveAgain
	}
	switch news := newsOf(pull, *current); {
	case news.State != Open:
		return news, leaveAlone
	case current.HeadSHA == pull.Head:
		return news, proveIfMoved
	default:
		return news, proveAgain
	}
}

// decidePush reports whether the branch needs the proof's commit, and fails if that would replace someone else's.
func decidePush(pull *v1.PullRequest, proof forge.Proof) (bool, error) {
	if proof.BranchSHA != "" && !slices.Contains(pull.Commits, proof.BranchSHA) {
		return false, fault.Obstacle("Branch %s of %s holds a commit that is not Countersign's, and is left alone.", pull.Branch, pull.Repository)
	}
	// The same edit of the same files needs no push, which would dismiss reviews and run the checks again.
	return proof.Edit != pull.Edit || proof.BranchSHA != pull.Head, nil
}

// remember returns the commits that are known to be ours. The last are what the branch holds before and after the push.
func remember(commits []string, proof forge.Proof) []string {
	kept := slices.DeleteFunc(slices.Clone(commits), func(commit string) bool { return commit == proof.Commit || commit == proof.BranchSHA })
	kept = kept[max(0, len(kept)+2-keptCommits):]
	return slices.Compact(slices.DeleteFunc(append(kept, proof.BranchSHA, proof.Commit), func(commit string) bool { return commit == "" }))
}
