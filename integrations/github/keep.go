package github

import (
	"context"
	"regexp"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/text/markdown"
)

const (
	keepCommand = "approve-and-keep"
	// keepBudget is the most that a description shows of the offer to keep. It is never cut: a longer one is left to the review page.
	keepBudget = 16_000
)

var (
	quotedLine   = regexp.MustCompile(`(?m)^[ \t]*>.*$`)
	mentionsKeep = regexp.MustCompile(`(?i)approve[- ]and[- ]keep`)
	asksKeep     = regexp.MustCompile("(?im)(^|[,.;:!])[ \t`*]*(/countersign[ \t]+)?approve[- ]and[- ]keep[ \t\r`*]*($|[,.;:!])")
)

// keepSection says what keeping would do, and returns the digest of the offer if it makes one.
func (v *visit) keepSection() (section, digest string) {
	keep := v.p.Keep
	if keep == nil {
		return "", ""
	}
	var text document
	text.add("### Approve and keep")
	for _, line := range keep.Lines() {
		text.WriteString("- " + markdown.Text(strings.Join(strings.Fields(line), " ")) + "\n")
	}
	if text.Len() > keepBudget {
		return "### Approve and keep\n\nThere is more to it than fits here. Choose it on the review page.\n\n", ""
	}
	return text.String() + "\n", keep.Digest
}

// noteKeep comes once the description is up to date. What was written until then cannot have meant the offer that it makes.
func (v *visit) noteKeep(ctx context.Context) error {
	_, digest := v.keepSection()
	if shown := v.progress.Keep; shown != nil && shown.Digest == digest {
		return nil
	}
	if v.progress.Keep = nil; digest == "" {
		return nil
	}
	reviews, err := v.reviews(ctx)
	if err != nil {
		return err
	}
	talk, err := v.client.conversation(ctx, v.repository, v.talk.pull)
	if err != nil {
		return err
	}
	shown := &v1alpha1.ShownKeep{Digest: digest}
	for _, review := range reviews {
		shown.ReviewsAfter = max(shown.ReviewsAfter, review.ID)
	}
	for _, comment := range talk.comments {
		shown.CommentsAfter = max(shown.CommentsAfter, comment.ID)
	}
	v.progress.Keep = shown
	return nil
}

// keepDigest returns the offer that a review or a comment can have meant.
func (v *visit) keepDigest(writtenAfter func(*v1alpha1.ShownKeep) bool) (string, error) {
	if shown := v.progress.Keep; shown != nil && writtenAfter(shown) {
		return shown.Digest, nil
	}
	return "", approvals.Refuse(approvals.ReasonNotOffered, "Approve and keep was not on offer as it now stands when you wrote this. Read the description, and decide again.")
}

// keepIn reports whether a review asks to keep. One that only speaks of it is refused: either guess could be wrong.
func keepIn(body string) (bool, error) {
	body = quotedLine.ReplaceAllString(body, "")
	if asks := asksKeep.MatchString(body); asks || !mentionsKeep.MatchString(body) {
		return asks, nil
	}
	return false, approvals.Refuse(approvals.ReasonBadRequest, "It is not clear whether you want the change kept. Review again, with %s on a line of its own or without those words.", keepCommand)
}
