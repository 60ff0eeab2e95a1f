package pullrequest

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/text/markdown"
)

var errNoHost = fault.Obstacle("Countersign has no credentials for GitHub, GitLab or Gitea.")

// Publisher carries drafts out. It keeps no state, and may be killed between any two requests.
type Publisher struct {
	// Git is nil where no Git host is configured, and Host where none takes pull requests.
	Git  forge.Git
	Host forge.Host
	// Readable, if set, knows Host's repositories and those that may only be read.
	Readable gitops.Host
	// Finder and Discovery tell what an owner is rendered with.
	Finder    gitops.Finder
	Discovery Discovery
}

// Reads returns the hosts that Git may look at, or nil.
func (p Publisher) Reads() gitops.Host {
	if p.Readable != nil {
		return p.Readable
	}
	return p.Host
}

// Sync opens a ledger's pull request, proves it again when its base has moved, and follows it to its end.
func (p Publisher) Sync(ctx context.Context, ledger Ledger, draw Drafter) (News, error) {
	news, err := p.keepProven(ctx, ledger, draw)
	if err == nil && (news.State == Merged || news.State == Closed) {
		err = p.deleteBranch(ctx, ledger.Pull())
	}
	return news, err
}

func (p Publisher) keepProven(ctx context.Context, ledger Ledger, draw Drafter) (News, error) {
	if pull := ledger.Pull(); pull != nil {
		current, err := p.lookUp(ctx, pull)
		if err != nil {
			return News{}, err
		}
		news, next := decideCourse(pull, current)
		if next == leaveAlone {
			return news, nil
		}
		if moved, err := p.BaseMoved(ctx, pull); err != nil || next == proveIfMoved && !moved {
			return news, err
		}
	}
	draft, err := draw(ctx)
	if err != nil {
		return News{}, err
	}
	return p.publish(ctx, ledger, draft)
}

// lookUp reads a pull request. After a crash between opening it and storing its number, the branch finds it.
func (p Publisher) lookUp(ctx context.Context, pull *v1.PullRequest) (*forge.PullRequest, error) {
	switch {
	case pull == nil || len(pull.Commits) == 0:
		return nil, nil
	case p.Host == nil:
		return nil, errNoHost
	case pull.Number != 0:
		current, err := p.Host.PullRequest(ctx, pull.Repository, pull.Number)
		return &current, err
	}
	current, err := p.Host.FindPullRequest(ctx, pull.Repository, pull.Branch)
	if current != nil {
		pull.Number, pull.URL = current.Number, current.URL
	}
	return current, err
}

// Untouched reports whether a pull request is open, and nobody else has pushed to it.
func (p Publisher) Untouched(ctx context.Context, pull *v1.PullRequest) (bool, error) {
	current, err := p.lookUp(ctx, pull)
	return err == nil && current != nil && newsOf(pull, *current).State == Open, err
}

// BaseMoved reports whether the base is at another commit than at the last proof.
func (p Publisher) BaseMoved(ctx context.Context, pull *v1.PullRequest) (bool, error) {
	if p.Host == nil {
		return false, errNoHost
	}
	tip, err := p.Host.BranchTip(ctx, pull.Repository, pull.Base)
	return tip != pull.ProvenAt || tip == "", err
}

// publish proves a draft against the tip of its base, and makes the branch and the pull request say so.
func (p Publisher) publish(ctx context.Context, ledger Ledger, draft *Draft) (News, error) {
	var head string
	var remarks Remarks
	proof, err := p.prove(ctx, draft, ledger.Pull(), func(proof forge.Proof) (push bool, err error) {
		if draft.Vet != nil {
			if remarks, err = draft.Vet(ctx, proof); err != nil {
				return false, err
			}
		}
		if ledger.Pull() == nil {
			ledger.Set(&v1.PullRequest{Repository: proof.Repository, Base: proof.Base, Branch: draft.Branch})
		}
		pull := ledger.Pull()
		head = pull.Head
		if push, err = decidePush(pull, proof); !push {
			return false, err
		}
		if proof.Sign != nil {
			if proof.Commit, err = proof.Sign(ctx); err != nil {
				return false, err
			}
		}
		if err := ledger.Record(ctx, proof); err != nil {
			return false, err
		}
		// The commit is stored first, so that after a crash it is known to be ours.
		head, pull.Commits = proof.Commit, remember(pull.Commits, proof)
		return true, ledger.Store(ctx)
	})
	if err != nil {
		return News{}, err
	}
	if len(proof.Files) == 0 {
		if merged, err := p.Withdraw(ctx, ledger.Pull(), "The base branch now declares this."); err != nil || merged.Commit != "" {
			return merged.News(), err
		}
		ledger.Set(&v1.PullRequest{Repository: proof.Repository, Base: proof.Base, Branch: draft.Branch, ProvenAt: proof.BaseSHA})
		return News{State: Needless}, nil
	}
	// Without a HeadSHA, a pull request that has just been closed is found and not opened again.
	pull := ledger.Pull()
	current, err := p.Host.EnsurePullRequest(ctx, forge.PullRequestSpec{
		Repository: pull.Repository, Base: pull.Base, Head: pull.Branch, Title: draft.Story.Title, Body: draft.Body(proof, remarks, head),
	})
	if err != nil {
		return News{}, err
	}
	pull.Number, pull.URL, pull.ProvenAt, pull.Head, pull.Edit = current.Number, current.URL, proof.BaseSHA, head, proof.Edit
	return newsOf(pull, current), nil
}

// Withdraw closes a pull request if there is an open one, and deletes its branch. If it has been merged, it returns that merge.
func (p Publisher) Withdraw(ctx context.Context, pull *v1.PullRequest, why string) (Merge, error) {
	current, err := p.lookUp(ctx, pull)
	if err == nil && current != nil && current.Open {
		if err = p.Host.ClosePullRequest(ctx, pull.Repository, pull.Number, "Countersign withdraws this pull request. "+markdown.Text(why)); err == nil {
			current, err = p.lookUp(ctx, pull)
		}
	}
	if err == nil {
		err = p.deleteBranch(ctx, pull)
	}
	if err != nil || current == nil {
		return Merge{}, err
	}
	return Merge{Commit: current.MergeSHA, By: current.MergedBy}, nil
}

// deleteBranch comes before the end of a pull request is stored, so that a crash leaves no branch behind.
// One with someone else's commit stays, and so does one that the host will not let us delete.
func (p Publisher) deleteBranch(ctx context.Context, pull *v1.PullRequest) error {
	if pull == nil || len(pull.Commits) == 0 {
		return nil
	}
	tip, err := p.Host.BranchTip(ctx, pull.Repository, pull.Branch)
	if err == nil && slices.Contains(pull.Commits, tip) {
		err = p.Host.DeleteBranch(ctx, pull.Repository, pull.Branch)
	}
	if fault.Lasting(err) {
		log.FromContext(ctx).Error(err, "leaving a branch behind")
		return nil
	}
	return err
}
