package git

import (
	"context"

	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/forge"
)

// GitHub gives a GitHub client's pull requests as the forge package's values.
type GitHub struct {
	*github.Client
}

// EnsurePullRequest opens the pull request unless the branch has one.
func (g GitHub) EnsurePullRequest(ctx context.Context, spec forge.PullRequestSpec) (forge.PullRequest, error) {
	pull, err := g.Client.EnsurePullRequest(ctx, github.PullRequestSpec(spec))
	return forge.PullRequest(pull), err
}

// FindPullRequest returns the branch's pull request, or nil.
func (g GitHub) FindPullRequest(ctx context.Context, repository, head string) (*forge.PullRequest, error) {
	pull, err := g.Client.FindPullRequest(ctx, repository, head)
	return (*forge.PullRequest)(pull), err
}

// PullRequest reads a pull request.
func (g GitHub) PullRequest(ctx context.Context, repository string, number int) (forge.PullRequest, error) {
	pull, err := g.Client.PullRequest(ctx, repository, number)
	return forge.PullRequest(pull), err
}
