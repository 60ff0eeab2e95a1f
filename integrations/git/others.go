package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/countersign/countersign/internal/forge"
)

// fetchOthers checks out the repositories that a chart may come from. One that is out of reach is left
// out: most edits do not need it, and the plan names it if this one does.
func (q *question) fetchOthers(ctx context.Context, dir string) error {
	q.Request.ChartDirs = map[string]string{}
	for _, source := range q.Others {
		files, err := q.fetch(ctx, dir, source)
		failure, judged := errors.AsType[*forge.Failure](err)
		switch {
		case err == nil:
			q.Request.ChartDirs[source.URL] = files
		case !denied(err) && (!judged || !failure.Refused):
			return fmt.Errorf("reading %s: %w", source.Repository, err)
		}
	}
	return nil
}

func (q *question) fetch(ctx context.Context, dir string, source forge.Source) (string, error) {
	origin := q.remote(source.Repository)
	known, err := origin.branches(ctx)
	if err != nil {
		return "", err
	}
	ref, named := known.names[source.Commit]
	if !named {
		branch := cmp.Or(source.Branch, known.head)
		if _, ok := known.tips[branch]; !ok {
			return "", refused("%s has no branch %q.", source.Repository, branch)
		}
		ref = plumbing.NewBranchReferenceName(branch)
	}
	cloned, err := origin.clone(ctx, dir, ref, source.Commit, 1)
	if err != nil {
		return "", err
	}
	return cloned.checkout(dir, q.Limits.Size)
}

func denied(err error) bool {
	return errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) || errors.Is(err, transport.ErrRepositoryNotFound)
}
