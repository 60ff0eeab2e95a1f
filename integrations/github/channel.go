package github

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/view"
)

// DefaultPollInterval keeps some 400 waiting Proposals within GitHub's secondary rate limit.
const DefaultPollInterval = 30 * time.Second

// Gate authorises and stores decisions.
type Gate interface {
	Decide(context.Context, approvals.Request) (approvals.Result, error)
}

// Identities says who is behind a GitHub account.
type Identities interface {
	Identity(context.Context, links.Account) (v1alpha1.Identity, error)
}

// Channel shows each Proposal as a pull request, and takes decisions from its reviews and comments.
type Channel struct {
	Client     *Client
	Gate       Gate
	Identities Identities
	Invites    *links.Invites
	// Cluster is this cluster's name, which must be fit for a branch name.
	Cluster string
	// PageURL is where browsers reach the review page, without a trailing slash.
	PageURL string
	// PollInterval is DefaultPollInterval if zero.
	PollInterval time.Duration

	feeds sync.Map // repository -> *feed
}

// Name returns GitHub.
func (*Channel) Name() v1alpha1.Channel { return v1alpha1.ChannelGitHub }

// Destinations returns the repositories that the Proposal's policies name.
func (*Channel) Destinations(p *v1alpha1.Proposal) []string {
	return p.Status.Review.GitHubRepositories
}

// Sync brings one pull request up to date, and counts what people have said on it.
func (c *Channel) Sync(ctx context.Context, p *v1alpha1.Proposal, patches []v1alpha1.Patch, last v1alpha1.Notification,
	save func(v1alpha1.Notification) error) (again time.Duration, err error) {
	v := &visit{
		channel: c, client: c.Client, repository: last.Destination, note: *last.DeepCopy(), store: save,
		p: view.Of(p, patches...), hint: p.Annotations[v1alpha1.AnnotationGitHubHint],
	}
	if v.note.PullRequest == nil {
		v.note.PullRequest = &v1alpha1.PullRequestProgress{}
	}
	v.progress, v.stored = v.note.PullRequest, *v.note.DeepCopy()

	err = v.run(ctx)
	if !v.saveFailed { // What was done before a failure is kept.
		err = cmp.Or(v.save(), err)
	}
	if limited, ok := errors.AsType[*RateLimitError](err); ok {
		return limited.RetryAfter(), err
	}
	if permanent(err) && v.p.Deleted {
		return 0, nil // A repository that is out of reach must not hold up a deletion.
	}
	switch {
	case errors.Is(err, errHeadLags):
		return min(c.interval(), 2*time.Second), nil
	case v.listens() && (err == nil || permanent(err)): // Asking again sooner would only spend quota.
		return c.interval(), err
	}
	return 0, err
}

func (c *Channel) interval() time.Duration { return cmp.Or(c.PollInterval, DefaultPollInterval) }

// visit is one Sync. Each of its steps can be repeated after a crash.
type visit struct {
	channel    *Channel
	client     *Client
	repository string
	p          *view.Proposal
	// hint changes when a webhook has announced something new.
	hint string

	note, stored v1alpha1.Notification
	progress     *v1alpha1.PullRequestProgress // of note
	store        func(v1alpha1.Notification) error
	saveFailed   bool

	talk *conversation
	// comments are those that were listed. talk also has those posted since, and someone else's may lie between.
	comments []comment
	// intact is true once the pull request is known to show the current preview.
	intact bool
}

func (v *visit) run(ctx context.Context) error {
	if v.progress.Finished {
		if v.note.ID == "" || v.p.Deleted {
			return nil
		}
		return cmp.Or(v.followUp(ctx), v.followStatus(ctx))
	}
	if v.showable() {
		if err := v.publish(ctx); err != nil {
			return err
		}
	}
	if v.note.ID == "" {
		if err := v.recover(ctx); err != nil || v.note.ID == "" {
			return err
		}
	}
	if err := v.read(ctx); err != nil {
		return err
	}
	if v.showable() {
		if err := v.guard(ctx); err != nil {
			return err
		}
	}
	// A missing permission for statuses is reported, but holds up no vote and no outcome.
	statusErr := v.setStatus(ctx, v.talk.pull.Head.SHA)
	if statusErr != nil && !permanent(statusErr) {
		return statusErr
	}
	switch {
	case v.p.Over():
		if err := v.answerLateRejections(ctx); err != nil {
			return err
		}
		if err := v.finish(ctx); err != nil {
			return err
		}
		return v.converse(ctx)
	case v.showable():
		return cmp.Or(v.takeDecisions(ctx), statusErr)
	}
	return statusErr
}

// followUp looks at a pull request that is closed with its outcome only if there is something to say or to read.
func (v *visit) followUp(ctx context.Context) error {
	hasNews := len(v.news()) > 0
	if !hasNews && !v.listens() {
		return nil
	}
	entry, _ := v.channel.feeds.LoadOrStore(v.repository, &feed{client: v.client, repository: v.repository})
	feed := entry.(*feed)
	unread, err := feed.claim(ctx, v.number(), v.progress.CommentsRead, v.hint, v.channel.interval()/2)
	if err != nil || !unread && !hasNews {
		return err
	}
	if err = v.read(ctx); err == nil {
		err = v.converse(ctx)
	}
	if err != nil {
		feed.release(v.number())
	}
	return err
}

func (v *visit) read(ctx context.Context) error {
	pull, err := v.client.pull(ctx, v.repository, v.number())
	if err != nil {
		return err
	}
	if v.talk, err = v.client.conversation(ctx, v.repository, pull); err != nil {
		return err
	}
	v.comments = v.talk.comments
	return nil
}

// converse answers commands before it reports news, so that each is judged by the offers that stood when it was written.
func (v *visit) converse(ctx context.Context) error {
	if v.p.Deleted {
		return nil
	}
	if err := v.answerCommands(ctx); err != nil {
		return err
	}
	return v.report(ctx)
}

func (v *visit) save() error {
	if equality.Semantic.DeepEqual(v.note, v.stored) {
		return nil
	}
	if err := v.store(*v.note.DeepCopy()); err != nil {
		v.saveFailed = true
		return err
	}
	v.stored = *v.note.DeepCopy()
	return nil
}

func (v *visit) number() int {
	number, _ := strconv.Atoi(v.note.ID)
	return number
}

// showable reports whether there is a preview to show. One that was approved elsewhere first still
// gets its pull request, as that is where later events and commands go.
func (v *visit) showable() bool {
	return v.p.Digest != "" && v.p.Review != nil && (v.p.Open() || v.p.Grant != nil && !v.p.Deleted)
}

// listens reports whether a review or a command could still do anything.
func (v *visit) listens() bool {
	if v.note.ID == "" || v.p.Deleted {
		return false
	}
	for _, patch := range v.p.Patches {
		if patch.AsApproved && (!patch.Retired() || len(patch.Offers) > 0) {
			return true
		}
	}
	return !v.p.Over() || v.p.Undo.Offered()
}
