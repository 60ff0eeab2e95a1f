package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// Notification is one card or pull request that shows a Proposal.
type Notification struct {
	// Channel is Slack or GitHub.
	Channel Channel `json:"channel"`
	// Destination is the Slack channel or the GitHub repository.
	Destination string `json:"destination"`
	// ID is the message's timestamp or the pull request's number. It is empty while the first send is under way.
	ID string `json:"id,omitempty"`
	// URL leads to the message or pull request.
	URL string `json:"url,omitempty"`
	// Digest is the Proposal's digest as it was last shown.
	Digest string `json:"digest,omitempty"`
	// Content is a hash of what was last shown, so that nothing is sent twice.
	Content string `json:"content,omitempty"`
	// Commit is the commit that Countersign pushed for this digest. Reviews of any other do not count.
	Commit string `json:"commit,omitempty"`
	// Handled lists the events that were already announced or answered.
	Handled []string `json:"handled,omitempty"`
	// Sending names the message whose send was begun and may have succeeded. It is looked for before it is sent again.
	Sending string `json:"sending,omitempty"`
	// PullRequest says what a pull request has shown, and how far it has been read.
	PullRequest *PullRequestProgress `json:"pullRequest,omitempty"`
	// Error says why the last send failed.
	Error string `json:"error,omitempty"`
	// Seal is set in a member of a fleet. The hub goes only by notifications that it has sealed itself.
	Seal string `json:"seal,omitempty"`
}

// PullRequestProgress ties reviews and comments to what their authors were shown. It orders them by
// GitHub's ids, which only grow, and never by clocks.
type PullRequestProgress struct {
	// Branch holds the commit.
	Branch string `json:"branch,omitempty"`
	// CommitDigest is the digest that the commit was made for.
	CommitDigest string `json:"commitDigest,omitempty"`
	// Page is a hash of the title and description as GitHub stored them, by which an edit is noticed.
	Page string `json:"page,omitempty"`
	// Altered says why the pull request has shown something else than the current preview. Nothing counts while it is set.
	Altered string `json:"altered,omitempty"`
	// ReviewsAfter is the last review from before the current preview was shown.
	ReviewsAfter int64 `json:"reviewsAfter,omitempty"`
	// CommentsAfter is the last comment from before the current preview was shown.
	CommentsAfter int64 `json:"commentsAfter,omitempty"`
	// Keep is the offer to keep that the description makes.
	Keep *ShownKeep `json:"keep,omitempty"`
	// CommentsRead is the last comment that was dealt with.
	CommentsRead int64 `json:"commentsRead,omitempty"`
	// Status is a hash of the last commit status.
	Status string `json:"status,omitempty"`
	// Finished is true once the pull request is closed with the outcome.
	Finished bool `json:"finished,omitempty"`
	// Reports holds the latest comment about each patch.
	Reports []PatchReport `json:"reports,omitempty"`
}

// ShownKeep ties a vote to keep to the proof that its author was shown.
type ShownKeep struct {
	// Digest names the offer.
	Digest string `json:"digest"`
	// ReviewsAfter is the last review from before it was shown.
	ReviewsAfter int64 `json:"reviewsAfter,omitempty"`
	// CommentsAfter is the last comment from before it was shown.
	CommentsAfter int64 `json:"commentsAfter,omitempty"`
}

// PatchReport is a comment that says where a patch stands.
type PatchReport struct {
	// Patch is the patch's UID, or the Proposal's for the comment on undoing it.
	Patch types.UID `json:"patch"`
	// Comment is the comment's id.
	Comment int64 `json:"comment"`
	// News is a hash of what the comment reports.
	News string `json:"news"`
	// Offers are the commands that the comment lists.
	Offers []ShownOffer `json:"offers,omitempty"`
}

// ShownOffer is a remedy or an undo, as it was offered.
type ShownOffer struct {
	// Action is Keep, PullRequest, IgnoreRule, ExtendHold, Reapply, Pause, EndRule, Revert or Delete.
	Action Action `json:"action"`
	// Digest names what was offered.
	Digest string `json:"digest"`
	// Since is the comment that first made this offer. Only later comments can take it up.
	Since int64 `json:"since"`
}
