package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback/checkout"
)

// fetchOthers fetches the repositories that a chart may come from. One that is out of reach is left
// out: most edits do not need it, and the plan names it if this one does.
func (q *question) fetchOthers(ctx context.Context) error {
	q.Request.ChartTrees = map[string]*checkout.Tree{}
	for _, source := range q.Others {
		cloned, err := q.fetch(ctx, source)
		failure, judged := errors.AsType[*forge.Failure](err)
		switch {
		case err == nil:
			q.Request.ChartTrees[source.URL] = cloned.files
		case denied(err) && q.Access[source.Repository].New:
			return &forge.Failure{Message: fmt.Sprintf("reading %s: %v; the token is new, and the host may not know it yet", source.Repository, err)}
		case !denied(err) && (!judged || !failure.Refused):
			return fmt.Errorf("reading %s: %w", source.Repository, err)
		}
	}
	return nil
}

func (q *question) fetch(ctx context.Context, source forge.Source) (*clone, error) {
	origin, err := q.remote(ctx, source.Repository)
	if err != nil {
		return nil, err
	}
	branch := cmp.Or(source.Branch, origin.head)
	if _, ok := origin.tips[branch]; !ok && source.Commit == "" {
		return nil, refused("%s has no branch %q.", source.Repository, branch)
	}
	return origin.clone(ctx, branch, source.Commit)
}
