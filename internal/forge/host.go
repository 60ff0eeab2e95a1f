package forge

import "context"

// Git clones, proves and pushes.
type Git interface {
	// Run does a job. If that makes a commit, it is pushed only once mayPush has agreed.
	Run(ctx context.Context, job Job, mayPush func(Proof) (bool, error)) (Proof, error)
}

// Host is where pull requests are opened: one host, or several as Hosts.Writable joins them.
type Host interface {
	// Repository returns the name of the repository at a URL, if pull requests can go there.
	Repository(repoURL string) (string, bool)
	BranchTip(ctx context.Context, repository, branch string) (string, error)
	DeleteBranch(ctx context.Context, repository, branch string) error
	EnsurePullRequest(ctx context.Context, spec PullRequestSpec) (PullRequest, error)
	FindPullRequest(ctx context.Context, repository, head string) (*PullRequest, error)
	PullRequest(ctx context.Context, repository string, number int) (PullRequest, error)
	ClosePullRequest(ctx context.Context, repository string, number int, comment string) error
}
