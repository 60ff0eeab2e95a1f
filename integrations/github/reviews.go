package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/text/markdown"
)

// The states of a review.
const (
	reviewApproved  = "APPROVED"
	reviewRejected  = "CHANGES_REQUESTED"
	reviewDismissed = "DISMISSED"
	reviewCommented = "COMMENTED"
)

// inviteRenewal is a little shorter than the life of a sign-in link in a comment.
const inviteRenewal = 6 * 24 * time.Hour

type review struct {
	ID          int64     `json:"id"`
	User        user      `json:"user"`
	State       string    `json:"state"`
	Body        string    `json:"body"`
	CommitID    string    `json:"commit_id"`
	SubmittedAt time.Time `json:"submitted_at"`
}

func (r review) source() string { return strconv.FormatInt(r.ID, 10) }

// person is false for a bot, and for a deleted account.
func (u user) person() bool {
	return u.ID != 0 && u.Type == "User" && !strings.HasSuffix(u.Login, "[bot]")
}

func (v *visit) reviews(ctx context.Context) ([]review, error) {
	reviews, err := list[review](ctx, v.client, v.repository, "/pulls/"+v.note.ID+"/reviews", nil)
	if err != nil {
		return nil, fmt.Errorf("reading the reviews of %s#%s: %w", v.repository, v.note.ID, err)
	}
	return reviews, nil
}

// latestVerdicts returns each person's last review that is neither a remark nor a draft, oldest first.
func latestVerdicts(reviews []review) []review {
	// A draft gets its id when it is begun, so ids are not in the order of submission.
	reviews = slices.Clone(reviews)
	slices.SortStableFunc(reviews, func(a, b review) int { return a.SubmittedAt.Compare(b.SubmittedAt) })
	var latest []review
	for _, r := range reviews {
		if r.User.person() && (r.State == reviewApproved || r.State == reviewRejected || r.State == reviewDismissed) {
			latest = append(slices.DeleteFunc(latest, func(earlier review) bool { return earlier.User.ID == r.User.ID }), r)
		}
	}
	return latest
}

// takeDecisions counts what is new. All that can stop a change goes first, so that a quorum never
// rests on a vote that was taken back, nor overtakes a rejection, within one poll.
func (v *visit) takeDecisions(ctx context.Context) error {
	reviews, err := v.reviews(ctx)
	if err != nil {
		return err
	}
	latest := latestVerdicts(reviews)
	v.note.Handled = slices.DeleteFunc(v.note.Handled, func(source string) bool {
		return !slices.ContainsFunc(latest, func(r review) bool { return r.source() == source })
	})
	if err := v.withdrawLapsed(ctx, reviews, latest); err != nil {
		return err
	}
	if ended, err := v.count(ctx, latest, reviewRejected); ended || err != nil {
		return err
	}
	commandErr := v.converse(ctx)
	_, err = v.count(ctx, latest, reviewApproved)
	return cmp.Or(commandErr, err, v.explainNoVote(ctx, reviews))
}

// withdrawLapsed takes back the votes from this pull request that no longer stand.
func (v *visit) withdrawLapsed(ctx context.Context, reviews, latest []review) error {
	for _, vote := range v.p.Decisions {
		key := "withdrawal " + vote.Source
		if vote.Channel != v1alpha1.ChannelGitHub || vote.Verdict != v1alpha1.VerdictApprove || !v.lapsed(vote.Source, reviews, latest) || v.talk.said(key) != 0 {
			continue
		}
		request := v.request(vote.Source, vote.Action, v1alpha1.VerdictWithdraw, "")
		request.Who = vote.Who
		_, err := v.channel.Gate.Decide(ctx, request)
		if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
			_, err = v.talk.say(ctx, key, "The approval of "+markdown.Code(vote.Who.Username)+" stands. "+prose(refusal.Message))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) lapsed(source string, reviews, latest []review) bool {
	if at := slices.IndexFunc(reviews, func(r review) bool { return r.source() == source }); at >= 0 {
		return !v.intact || !slices.ContainsFunc(latest, func(r review) bool { return r.User.ID == reviews[at].User.ID && r.State == reviewApproved })
	}
	if strings.HasPrefix(source, v.note.URL+"#") {
		return !v.intact || !slices.ContainsFunc(v.comments, func(c comment) bool { return v.source(c) == source && !c.edited })
	}
	return false
}

// count decides on the unanswered reviews in one state, and reports whether one of them ended the voting.
func (v *visit) count(ctx context.Context, latest []review, state string) (ended bool, failure error) {
	for _, r := range latest {
		if !v.intact || r.State != state || slices.Contains(v.note.Handled, r.source()) {
			continue
		}
		ended, err := v.countReview(ctx, r)
		if ended {
			return true, failure
		}
		failure = cmp.Or(failure, err) // One person's sign-in trouble does not hold up the others.
	}
	return false, failure
}

func (v *visit) countReview(ctx context.Context, r review) (ended bool, err error) {
	request := v.request(r.source(), v1alpha1.ActionApply, v1alpha1.VerdictReject, r.Body)
	if r.State == reviewApproved {
		request.Verdict, request.MadeAt = v1alpha1.VerdictApprove, r.SubmittedAt
		request.Action, request.Digest, err = v.approval(r)
	}
	var result approvals.Result
	if r.ID <= v.progress.ReviewsAfter || r.CommitID != v.note.Commit {
		// The gate refuses a decision that names no digest, and records the attempt if the reviewer is linked.
		request.Digest = ""
		_, _ = v.decide(ctx, r.User, request)
		err = approvals.Refuse(approvals.ReasonStale, "It was not made on what this pull request shows now. Please review again.")
	} else if err == nil {
		result, err = v.decide(ctx, r.User, request)
	}
	refusal, refused := errors.AsType[*approvals.Refusal](err)
	switch {
	case errors.Is(err, links.ErrNotLinked):
		return false, v.inviteReviewer(ctx, r)
	case refused:
		if _, err := v.talk.say(ctx, "review "+r.source(), "@"+r.User.Login+" Your review was not counted. "+prose(refusal.Message)); err != nil {
			return false, err
		}
	case err != nil:
		return false, fmt.Errorf("counting review %d of %s#%s: %w", r.ID, v.repository, v.note.ID, err)
	}
	v.note.Handled = append(v.note.Handled, r.source())
	return !refused && (result.Quorum || r.State == reviewRejected), nil
}

// plainApproval is what an approving review means unless its author says otherwise.
func (v *visit) plainApproval() v1alpha1.Action {
	if review := v.p.Review; !review.Offers(v1alpha1.ActionApply) && review.Offers(v1alpha1.ActionApproveAsPullRequest) {
		return v1alpha1.ActionApproveAsPullRequest
	}
	return v1alpha1.ActionApply
}

// approval errs towards no live write: asking for a pull request in the review, or in a comment beside it, is enough.
// To keep, the review itself must say so.
func (v *visit) approval(r review) (action v1alpha1.Action, digest string, err error) {
	inComment := v.p.Review.Offers(v1alpha1.ActionApproveAsPullRequest) &&
		slices.ContainsFunc(v.comments, func(c comment) bool {
			command, _ := parseCommand(c.Body)
			return c.User.ID == r.User.ID && c.ID > v.progress.CommentsAfter && command.action == v1alpha1.ActionApproveAsPullRequest
		})
	if inComment || strings.Contains(strings.ToLower(r.Body), commandWords[v1alpha1.ActionApproveAsPullRequest]) {
		return v1alpha1.ActionApproveAsPullRequest, v.note.Digest, nil
	}
	if keep, err := keepIn(r.Body); !keep {
		return v.plainApproval(), v.note.Digest, err
	}
	digest, err = v.keepDigest(func(shown *v1alpha1.ShownKeep) bool { return r.ID > shown.ReviewsAfter })
	return v1alpha1.ActionKeep, digest, err
}

func (v *visit) request(source string, action v1alpha1.Action, verdict v1alpha1.Verdict, reason string) approvals.Request {
	return approvals.Request{
		Cluster: v.channel.Cluster, Channel: v1alpha1.ChannelGitHub, Source: source, Action: action, Verdict: verdict, Reason: reason,
		Proposal: new(v.p.Ref), Digest: v.note.Digest,
	}
}

func (v *visit) decide(ctx context.Context, author user, request approvals.Request) (result approvals.Result, err error) {
	if request.Who, err = v.channel.Identities.Identity(ctx, v.client.host.account(author)); err != nil {
		return result, err
	}
	return v.channel.Gate.Decide(ctx, request)
}

// inviteReviewer sends a link that carries no decision: by the time it is used, the review may be dismissed.
func (v *visit) inviteReviewer(ctx context.Context, r review) error {
	// A link can lapse, so someone who was invited for an earlier verdict or preview is told again.
	key := fmt.Sprint("invite ", r.State, v.note.Commit, r.User.ID, int64(max(0, r.SubmittedAt.Sub(v.p.CreatedAt))/inviteRenewal))
	if v.talk.said(key) != 0 {
		return nil
	}
	url, err := v.channel.Invites.URL(links.Invite{Account: v.client.host.account(r.User)})
	if err != nil {
		return err
	}
	_, err = v.talk.say(ctx, key, fmt.Sprintf(
		"@%s Your review counts once Countersign knows who you are. [Sign in and link your GitHub account](%s). The link works only for you.", r.User.Login, url))
	return err
}

// answerLateRejections tells those whose request for changes was still unread when the change went ahead.
func (v *visit) answerLateRejections(ctx context.Context) error {
	if v.p.Grant == nil {
		return nil
	}
	reviews, err := v.reviews(ctx)
	if err != nil {
		return err
	}
	for _, r := range latestVerdicts(reviews) {
		if r.State != reviewRejected || slices.Contains(v.note.Handled, r.source()) {
			continue
		}
		if _, err := v.talk.say(ctx, "review "+r.source(), "@"+r.User.Login+" Your review was not counted. This Proposal is already approved."); err != nil {
			return err
		}
	}
	return nil
}

// explainNoVote answers what people may mistake for a decision.
func (v *visit) explainNoVote(ctx context.Context, reviews []review) error {
	for _, r := range reviews {
		if _, addressed := parseCommand(r.Body); addressed && r.State == reviewCommented && r.User.person() {
			if _, err := v.talk.say(ctx, "review "+r.source(), "@"+r.User.Login+" Nothing was counted. Write a command as a plain comment, not as a review."); err != nil {
				return err
			}
		}
	}
	if v.talk.pull.open() || !v.p.Open() || len(v.note.Handled) > len(v.stored.Handled) {
		return nil
	}
	_, err := v.talk.say(ctx, "closed early", fmt.Sprintf(
		"**Merging or closing this pull request decides nothing.** The Proposal is still waiting: decide on [the review page](%s).", v.pageURL()))
	return err
}
