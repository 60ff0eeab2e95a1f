package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v60/github"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/text/markdown"
)

// The ways in which a pull request comes to show something else than the current preview.
const (
	alteredPreview = "Preview"
	alteredHead    = "Head"
	alteredText    = "Text"
)

// errHeadLags means that the branch has moved and GitHub has not yet brought the pull request along.
var errHeadLags = errors.New("the pull request is behind its branch")

// publish gives the current preview a commit and a pull request. The commit is recorded before any branch leads to it.
func (v *visit) publish(ctx context.Context) error {
	if v.progress.CommitDigest != v.edition() {
		if err := v.commit(ctx); err != nil {
			return err
		}
	}
	if v.note.Digest == v.p.Digest {
		return nil
	}
	if err := v.client.setBranch(ctx, v.repository, v.progress.Branch, v.note.Commit); err != nil {
		return err
	}
	if v.note.ID != "" {
		// An open pull request follows its branch, and guard redraws it. One that someone closed cannot, and is replaced.
		if existing, err := v.client.pull(ctx, v.repository, v.number()); err != nil {
			return err
		} else if existing.open() {
			v.note.Digest, v.note.Sending = v.p.Digest, ""
			return v.save()
		}
	}
	base, err := v.client.defaultBranch(ctx, v.repository)
	if err != nil {
		return err
	}
	title, body := v.title(), v.description()
	// One that is not recorded yet may have been edited, or opened by someone else. Adopting it removes the evidence.
	if found, err := v.client.findPull(ctx, v.repository, v.progress.Branch); err != nil {
		return err
	} else if found != nil && v.progress.Altered == "" && hash(found.Title, found.Body) != hash(title, body) {
		v.progress.Altered = alteredText
		if err := v.save(); err != nil {
			return err
		}
	}
	opened, err := v.client.ensurePull(ctx, PullRequestSpec{
		Repository: v.repository, Base: base, Head: v.progress.Branch, HeadSHA: v.note.Commit, Title: title, Body: body,
	})
	if err != nil {
		return err
	}
	v.adopt(opened)
	v.note.Digest, v.note.Content = v.p.Digest, hash(title, body)
	if opened.open() {
		v.progress.Page = hash(opened.Title, opened.Body)
	}
	return v.save()
}

// edition names all that an approving review agrees to: the preview, and the way in which it is approved.
func (v *visit) edition() string {
	if action := v.plainApproval(); action != v1alpha1.ActionApply {
		return v.p.Digest + " " + string(action)
	}
	return v.p.Digest
}

func (v *visit) commit(ctx context.Context) error {
	content, err := v.file()
	if err != nil {
		return err
	}
	message := fmt.Sprintf("Record proposal %s\n\nCluster: %s\nDigest: %s\n", v.p.Ref.UID, v.channel.Cluster, v.p.Digest)
	sha, err := v.client.commitFile(ctx, v.repository, v.filePath(), content, message)
	if err != nil {
		return err
	}
	if v.note.Commit != "" {
		v.progress.Altered = alteredPreview
	}
	v.note.Commit, v.note.Digest, v.progress.CommitDigest = sha, "", v.edition()
	v.progress.Branch = cmp.Or(v.progress.Branch, fmt.Sprintf("countersign/%s/approval-%s", v.channel.Cluster, v.p.Ref.UID))
	v.note.Sending = v.progress.Branch
	return v.save()
}

// recover finds a pull request that was opened but not recorded, so that an outcome can close it.
func (v *visit) recover(ctx context.Context) error {
	if v.note.Commit == "" || !v.p.Over() {
		return nil
	}
	found, err := v.client.findPull(ctx, v.repository, v.progress.Branch)
	if err != nil {
		return err
	}
	if found != nil {
		v.adopt(*found)
		return nil
	}
	if err := v.client.DeleteBranch(ctx, v.repository, v.progress.Branch); err != nil {
		return err
	}
	v.progress.Finished, v.note.Sending = true, ""
	return nil
}

func (v *visit) adopt(p pull) {
	v.note.ID, v.note.URL, v.note.Sending = strconv.Itoa(p.Number), p.URL, ""
}

// guard makes sure that the pull request shows Countersign's commit and text, and sets intact if it does.
func (v *visit) guard(ctx context.Context) error {
	pull := v.talk.pull
	if pull.Head.SHA != v.note.Commit {
		return v.foreignHead(ctx)
	}
	title, body := v.title(), v.description()
	page, wanted := hash(pull.Title, pull.Body), hash(title, body)
	if v.progress.Altered == "" && page != v.progress.Page && page != wanted {
		v.progress.Altered = alteredText
		if err := v.save(); err != nil { // Putting the text back removes the evidence.
			return err
		}
	}
	if v.progress.Altered != "" {
		if err := v.drawLine(ctx); err != nil {
			return err
		}
	}
	if page != wanted && (v.progress.Altered != "" || v.note.Content != wanted) {
		edited, err := v.client.editPull(ctx, v.repository, pull.Number, &gh.IssueRequest{Title: &title, Body: &body})
		if err != nil {
			return err
		}
		page = hash(edited.Title, edited.Body)
	}
	v.note.Content, v.progress.Page = wanted, page
	if err := v.noteKeep(ctx); err != nil {
		return err
	}
	v.progress.Altered, v.intact = "", true
	return v.save()
}

// drawLine rules out all that was written so far. A review's commit alone cannot tell: GitHub may
// move it to the new head after a force-push, and it says nothing about the description.
func (v *visit) drawLine(ctx context.Context) error {
	reviews, err := v.reviews(ctx)
	if err != nil {
		return err
	}
	for _, review := range reviews {
		v.progress.ReviewsAfter = max(v.progress.ReviewsAfter, review.ID)
	}
	for _, comment := range v.comments {
		v.progress.CommentsAfter = max(v.progress.CommentsAfter, comment.ID)
	}
	text := map[string]string{
		alteredPreview: "**The preview has changed.** Earlier reviews do not count for it. Please review it again.",
		alteredHead:    "**The branch is back at Countersign's commit.** Please review again.",
		alteredText:    "**Someone edited the title or description, and Countersign has put them back.** Reviews made in between do not count.",
	}[v.progress.Altered]
	if v.p.Over() {
		return nil
	}
	_, err = v.talk.say(ctx, fmt.Sprint(v.progress.Altered, v.note.Commit, v.progress.ReviewsAfter), text)
	return err
}

func (v *visit) foreignHead(ctx context.Context) error {
	pull := v.talk.pull
	tip, err := v.client.BranchTip(ctx, v.repository, v.progress.Branch)
	if err != nil {
		return err
	}
	if pull.open() && tip == v.note.Commit {
		return errHeadLags
	}
	v.progress.Altered = alteredHead
	if err := v.save(); err != nil || v.p.Over() {
		return err
	}
	_, err = v.talk.say(ctx, "head "+pull.Head.SHA, fmt.Sprintf(
		"**This branch is no longer at the commit that Countersign pushed, so no review here counts.** "+
			"Decide on [the review page](%s), or put the branch back and review again:\n\n%s",
		v.pageURL(), markdown.Fence("sh", fmt.Sprintf("git push --force origin %s:refs/heads/%s", v.note.Commit, v.progress.Branch))))
	return err
}

// finish closes the pull request with the outcome. GitHub keeps its diff after the branch is gone.
func (v *visit) finish(ctx context.Context) error {
	if _, err := v.talk.say(ctx, "outcome", strings.TrimSpace(v.outcomeText())); err != nil {
		return err
	}
	if v.talk.pull.open() {
		if _, err := v.client.editPull(ctx, v.repository, v.number(), &gh.IssueRequest{State: new("closed")}); err != nil {
			return err
		}
	}
	if err := v.client.DeleteBranch(ctx, v.repository, v.progress.Branch); err != nil {
		return err
	}
	v.progress.Finished, v.note.Handled, v.note.Sending = true, nil, ""
	return v.save()
}
