package v1alpha1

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
	// Error says why the last send failed.
	Error string `json:"error,omitempty"`
}
