package git

import (
	"context"
	"strings"

	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/forge"
)

// GitHub makes a forge.Remote and a forge.Host of a GitHub client.
type GitHub struct {
	*github.Client
}

// Holds reports whether a name is owner/name. The repositories of all other hosts are named by their URLs.
func (GitHub) Holds(repository string) bool { return !strings.Contains(repository, "://") }

// Access returns a repository's address with the token.
func (g GitHub) Access(ctx context.Context, repository string) (forge.Access, error) {
	access, err := oneHost{g.Client}.Access(ctx, repository)
	access.New, access.Signer = g.TokenIsNew(), g.Signer()
	return access, err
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
