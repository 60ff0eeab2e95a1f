package forge

import "context"

// Git clones, proves and pushes.
type Git interface {
	// Run does a job. If that makes a commit, it is pushed only once mayPush has agreed.
	Run(ctx context.Context, job Job, mayPush func(Proof) (bool, error)) (Proof, error)
}

// Host is the one host on which pull requests are opened.
type Host interface {
	// Repository returns owner/name for a URL on that host.
	Repository(repoURL string) (string, bool)
	BranchTip(ctx context.Context, repository, branch string) (string, error)
	DeleteBranch(ctx context.Context, repository, branch string) error
	EnsurePullRequest(ctx context.Context, spec PullRequestSpec) (PullRequest, error)
	FindPullRequest(ctx context.Context, repository, head string) (*PullRequest, error)
	PullRequest(ctx context.Context, repository string, number int) (PullRequest, error)
	ClosePullRequest(ctx context.Context, repository string, number int, comment string) error
}
