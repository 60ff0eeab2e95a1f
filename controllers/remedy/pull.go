package remedy

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/text/markdown"
	"github.com/countersign/countersign/internal/writeback"
)

// keptCommits bounds the commits in a status. The branch holds one of the last two unless pushes keep failing.
const keptCommits = 10

// draft is what a pull request should do.
type draft struct {
	// through is the owner whose source is edited.
	through *gitops.Found
	// request names the target and its fields. The owner and its surroundings are filled in for each place.
	request writeback.Request
	// exact is for fields that were worked out from the cluster's copy of the target.
	exact bool
	story story
	// order and time make the branch and the commit the same at each try.
	order string
	time  time.Time
	// intent is recorded before anything is pushed.
	intent []audit.Record
	// vet has the last word on a proof, and may add to the story and the intent. A draft without it takes no consequences.
	vet func(context.Context, forge.Proof) error
}

// drafter reads what a draft takes. It is called only when there is something to prove.
type drafter func(context.Context) (*draft, error)

type pullState int

const (
	pullOpen pullState = iota
	// pullAmended is open, with someone else's commit at its head.
	pullAmended
	pullMerged
	pullClosed
	// pullNeedless means that the base declares the edit without it.
	pullNeedless
)

// pullNews is where a pull request stands, and the commit that merged it.
type pullNews struct {
	state  pullState
	commit string
}

func newsOf(pull *v1.PullRequest, current forge.PullRequest) pullNews {
	switch {
	case current.Merged:
		return pullNews{pullMerged, current.MergeSHA}
	case !current.Open:
		return pullNews{state: pullClosed}
	case !slices.Contains(pull.Commits, current.HeadSHA):
		return pullNews{state: pullAmended}
	}
	return pullNews{state: pullOpen}
}

// publish opens the pull request that a status holds in slot, or follows it to its end.
func (p *pass) publish(ctx context.Context, slot **v1.PullRequest, draw drafter) (pullNews, error) {
	news, err := p.keepProven(ctx, slot, draw)
	if err == nil && (news.state == pullMerged || news.state == pullClosed) {
		err = p.deleteBranch(ctx, *slot)
	}
	return news, err
}

// keepProven proves a pull request at first, and again when its base has moved.
func (p *pass) keepProven(ctx context.Context, slot **v1.PullRequest, draw drafter) (pullNews, error) {
	current, err := p.lookUp(ctx, *slot)
	if err != nil {
		return pullNews{}, err
	}
	if pull := *slot; pull != nil {
		news, settled := pullNews{state: pullNeedless}, len(pull.Commits) == 0 && pull.ProvenAt != ""
		if current != nil {
			if news, settled = newsOf(pull, *current), current.HeadSHA == pull.Head; news.state != pullOpen {
				return news, nil
			}
		}
		if moved, err := p.baseMoved(ctx, pull); err != nil || settled && !moved {
			return news, err
		}
	}
	d, err := draw(ctx)
	if err != nil {
		return pullNews{}, err
	}
	return p.push(ctx, slot, d)
}

// lookUp reads a pull request. After a crash between opening it and storing its number, the branch finds it.
func (p *pass) lookUp(ctx context.Context, pull *v1.PullRequest) (*forge.PullRequest, error) {
	switch {
	case pull == nil || len(pull.Commits) == 0:
		return nil, nil
	case p.Forge == nil:
		return nil, errNoForge
	case pull.Number != 0:
		current, err := p.Forge.PullRequest(ctx, pull.Repository, pull.Number)
		return &current, err
	}
	current, err := p.Forge.FindPullRequest(ctx, pull.Repository, pull.Branch)
	if current != nil {
		pull.Number, pull.URL = current.Number, current.URL
	}
	return current, err
}

func (p *pass) baseMoved(ctx context.Context, pull *v1.PullRequest) (bool, error) {
	if p.Forge == nil {
		return false, errNoForge
	}
	tip, err := p.Forge.BranchTip(ctx, pull.Repository, pull.Base)
	return tip != pull.ProvenAt || tip == "", err
}

// push proves a draft against the tip of its base, and makes the branch and the pull request say so.
func (p *pass) push(ctx context.Context, slot **v1.PullRequest, d *draft) (pullNews, error) {
	var head string
	proof, err := p.prove(ctx, d, *slot, func(proof forge.Proof) (bool, error) {
		if d.vet != nil {
			if err := d.vet(ctx, proof); err != nil {
				return false, err
			}
		}
		if *slot == nil {
			*slot = &v1.PullRequest{Repository: proof.Repository, Base: proof.Base, Branch: p.branch(d)}
		}
		pull := *slot
		if proof.BranchSHA != "" && !slices.Contains(pull.Commits, proof.BranchSHA) {
			return false, obstacle("Branch %s of %s holds a commit that is not Countersign's, and is left alone.", pull.Branch, pull.Repository)
		}
		// The same edit of the same files needs no push, which would dismiss reviews and run the checks again.
		if head = pull.Head; proof.Edit == pull.Edit && proof.BranchSHA == head {
			return false, nil
		}
		head = proof.Commit
		return true, p.announcePush(ctx, d, pull, proof)
	})
	if err != nil {
		return pullNews{}, err
	}
	if len(proof.Files) == 0 {
		if merged, err := p.withdraw(ctx, *slot, "The base branch now declares this."); err != nil || merged != "" {
			return pullNews{pullMerged, merged}, err
		}
		*slot = &v1.PullRequest{Repository: proof.Repository, Base: proof.Base, Branch: p.branch(d), ProvenAt: proof.BaseSHA}
		return pullNews{state: pullNeedless}, nil
	}
	// Without a HeadSHA, a pull request that has just been closed is found and not opened again.
	pull := *slot
	current, err := p.Forge.EnsurePullRequest(ctx, forge.PullRequestSpec{
		Repository: pull.Repository, Base: pull.Base, Head: pull.Branch, Title: d.story.title, Body: d.story.body(d.through, proof, head),
	})
	if err != nil {
		return pullNews{}, err
	}
	pull.Number, pull.URL, pull.ProvenAt, pull.Head, pull.Edit = current.Number, current.URL, proof.BaseSHA, head, proof.Edit
	return newsOf(pull, current), nil
}

// announcePush records and stores a commit before it is pushed, so that after a crash it is known to be ours.
func (p *pass) announcePush(ctx context.Context, d *draft, pull *v1.PullRequest, proof forge.Proof) error {
	if err := p.Audit.Append(ctx, append(d.intent, p.pushRecord(d.order, pull, proof))...); err != nil {
		return err
	}
	kept := slices.DeleteFunc(slices.Clone(pull.Commits), func(commit string) bool { return commit == proof.Commit || commit == proof.BranchSHA })
	kept = kept[max(0, len(kept)+2-keptCommits):]
	pull.Commits = slices.Compact(slices.DeleteFunc(append(kept, proof.BranchSHA, proof.Commit), func(commit string) bool { return commit == "" }))
	return p.save(ctx)
}

// prove plans a draft at the place of its pull request, or else at the first that renders the target.
// Without mayPush it only looks.
func (p *pass) prove(ctx context.Context, d *draft, pull *v1.PullRequest, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	places, err := p.places(d.through)
	if err != nil {
		return forge.Proof{}, err
	}
	var refusal error
	for _, at := range places {
		if pull != nil && !at.holds(pull) {
			continue
		}
		job, err := p.job(ctx, d, at)
		if err != nil {
			return forge.Proof{}, err
		}
		if pull != nil {
			job.Base = pull.Base
		}
		if mayPush == nil || d.vet != nil {
			job.Request.Accepted = writeback.AnyConsequences
		}
		if mayPush != nil {
			job.Commit = &forge.Commit{Branch: p.branch(d), Message: d.story.commitMessage(), Time: d.time}
		}
		proof, err := p.Git.Run(ctx, job, mayPush)
		// An edit elsewhere would get round the refusal, unseen by the users that this repository declares.
		if !refused(err) || proof.Renders {
			return proof, err
		}
		refusal = cmp.Or(refusal, err)
	}
	return forge.Proof{}, cmp.Or(refusal, refuse("%s no longer reads the branch that the pull request is for.", gitops.Name(d.through.Owner)))
}

// withdraw closes a pull request if there is an open one, and deletes its branch. If it has been merged, it returns that commit.
func (p *pass) withdraw(ctx context.Context, pull *v1.PullRequest, why string) (merged string, err error) {
	current, err := p.lookUp(ctx, pull)
	if err == nil && current != nil && current.Open {
		if err = p.Forge.ClosePullRequest(ctx, pull.Repository, pull.Number, "Countersign withdraws this pull request. "+markdown.Text(why)); err == nil {
			current, err = p.lookUp(ctx, pull)
		}
	}
	if err == nil {
		err = p.deleteBranch(ctx, pull)
	}
	if err != nil || current == nil {
		return "", err
	}
	return current.MergeSHA, nil
}

// deleteBranch comes before the end of a pull request is stored, so that a crash leaves no branch behind.
// One with someone else's commit stays, and so does one that the host will not let us delete.
func (p *pass) deleteBranch(ctx context.Context, pull *v1.PullRequest) error {
	if pull == nil || len(pull.Commits) == 0 {
		return nil
	}
	tip, err := p.Forge.BranchTip(ctx, pull.Repository, pull.Branch)
	if err == nil && slices.Contains(pull.Commits, tip) {
		err = p.Forge.DeleteBranch(ctx, pull.Repository, pull.Branch)
	}
	if lasting(err) {
		log.FromContext(ctx).Error(err, "leaving a branch behind")
		return nil
	}
	return err
}
