package pullrequest

import (
	"context"

	"github.com/countersign/countersign/internal/forge"
)

// Render returns, as a proof's Original, a draft's target as its owner renders it at a commit or, without one, at the
// tip of the place's branch. It plans no edit.
func (p Publisher) Render(ctx context.Context, draft *Draft, at Place, commit string) (forge.Proof, error) {
	job, err := p.job(ctx, draft, at)
	if err != nil {
		return forge.Proof{}, err
	}
	job.At, job.RenderOnly = commit, true
	return p.Git.Run(ctx, job, nil)
}
