package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	gh "github.com/google/go-github/v60/github"

	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/view"
)

var statusStates = map[view.Tone]string{view.ToneGood: "success", view.ToneWaiting: "pending", view.ToneAttention: "failure", view.ToneOver: "failure"}

// setStatus shows on a commit where the Proposal stands.
func (v *visit) setStatus(ctx context.Context, sha string) error {
	state, description := v.standing(sha)
	if v.progress.Status == hash(sha, state, description) {
		return nil
	}
	status := gh.RepoStatus{State: &state, Description: &description, Context: new("countersign/" + v.channel.Cluster), TargetURL: new(v.pageURL())}
	err := v.client.send(ctx, http.MethodPost, v.repository, "/statuses/"+sha, status, nil)
	// Once the pull request is closed, a refusal is not worth a request at every poll.
	if err != nil && (!v.progress.Finished || !permanent(err)) {
		return fmt.Errorf("setting the commit status of %s#%s: %w", v.repository, v.note.ID, err)
	}
	v.progress.Status = hash(sha, state, description)
	return nil
}

// followStatus keeps the status of a closed pull request true. It leaves out single repairs, as a commit takes only 1,000 statuses.
func (v *visit) followStatus(ctx context.Context) error {
	if v.p.Headline.State == headline.Repairing {
		return nil
	}
	return v.setStatus(ctx, v.note.Commit)
}

// standing uses only a headline's words and numbers, which keeps the description under GitHub's 140 characters.
func (v *visit) standing(sha string) (state, description string) {
	// A Proposal that was refused before its first preview has no review.
	review := cmp.Or(v.p.Review, &view.Review{Required: 1})
	count := fmt.Sprintf("%d of %d approvals", len(review.Approvers), review.Required)
	if v.p.AutoApproved() {
		count = "approved by policy, without a person"
	}
	switch {
	case sha != v.note.Commit:
		return "error", "Not the commit that Countersign pushed"
	case !v.p.Open():
		return statusStates[v.p.Headline.Tone], v.p.Headline.Words + "; " + count
	case review.Reached() || len(review.Policies) > 1:
		return "pending", count + "; each policy needs its own approvers"
	}
	return "pending", count
}
