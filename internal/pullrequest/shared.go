package pullrequest

import (
	"cmp"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/forge"
)

// A pull request for several changes has a copy of its state beside each, which lists only the commits that hold that change.
// Copies are stored one by one, so after a crash they may differ.

// Join makes one ledger entry of the copies for a branch, or nil of none. If they differ, it counts as not proven.
func Join(copies []*v1.PullRequest) *v1.PullRequest {
	if len(copies) == 0 {
		return nil
	}
	joined := copies[0].DeepCopy()
	for _, other := range copies[1:] {
		if other.ProvenAt != joined.ProvenAt || other.Head != joined.Head {
			joined.ProvenAt = ""
		}
		joined.Number, joined.URL = cmp.Or(joined.Number, other.Number), cmp.Or(joined.URL, other.URL)
		for _, commit := range other.Commits {
			if !slices.Contains(joined.Commits, commit) {
				joined.Commits = append(joined.Commits, commit)
			}
		}
	}
	return joined
}

// Share returns a change's next copy of a pull request, given its last one, which may be nil, and a commit that holds it.
func Share(pull, last *v1.PullRequest, holding string) *v1.PullRequest {
	next := pull.DeepCopy()
	next.Commits = slices.DeleteFunc(next.Commits, func(commit string) bool {
		return commit != holding && (last == nil || !slices.Contains(last.Commits, commit))
	})
	return next
}

// Lacks reports whether a pull request was merged at one of our commits that is known not to hold a change.
func (n News) Lacks(pull, own *v1.PullRequest) bool {
	return slices.Contains(pull.Commits, n.Head) && !slices.Contains(own.Commits, n.Head)
}

// About returns a proof with the target of one change, which must not be an added object, and the consequences that this brings.
func About(proof forge.Proof, change int) (about forge.Proof, brought []v1.Consequence) {
	for i, cause := range proof.Causes {
		if cause == change {
			brought = append(brought, proof.Consequences[i])
		}
	}
	proof.Original, proof.Target = proof.Originals[change], proof.Targets[change]
	return proof, brought
}
