package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"
)

// historyDepth is how far behind a branch's tip a commit is looked for.
const historyDepth = 200

// remote is a repository on the host.
type remote struct {
	url  string
	auth transport.AuthMethod
}

func (q *question) remote(repository string) remote {
	return remote{url: q.URLs[repository], auth: &githttp.BasicAuth{Username: "x-access-token", Password: q.Token}}
}

// branches are a repository's branches as it advertised them.
type branches struct {
	tips map[string]plumbing.Hash
	// head is the default branch.
	head string
	// names holds a branch or tag for each commit that has one.
	names map[string]plumbing.ReferenceName
}

func (r remote) branches(ctx context.Context) (branches, error) {
	lister := gogit.NewRemote(memory.NewStorage(), &config.RemoteConfig{Name: gogit.DefaultRemoteName, URLs: []string{r.url}})
	refs, err := lister.ListContext(ctx, &gogit.ListOptions{Auth: r.auth, PeelingOption: gogit.AppendPeeled})
	found := branches{tips: map[string]plumbing.Hash{}, names: map[string]plumbing.ReferenceName{}}
	for _, ref := range refs {
		if ref.Name().IsBranch() || ref.Name().IsTag() {
			found.names[ref.Hash().String()] = plumbing.ReferenceName(strings.TrimSuffix(ref.Name().String(), "^{}"))
		}
		if name, ok := strings.CutPrefix(ref.Name().String(), "refs/heads/"); ok {
			found.tips[name] = ref.Hash()
		} else if ref.Name() == plumbing.HEAD {
			found.head = strings.TrimPrefix(ref.Target().String(), "refs/heads/")
		}
	}
	return found, err
}

// clone is a bare copy of one branch, and the commit of it that is worked on.
type clone struct {
	remote
	repository *gogit.Repository
	base       *object.Commit
}

// clone copies a branch or tag into a new folder below dir. It is always a fresh copy, because go-git cannot
// reliably fetch into a shallow one. At is a commit of the branch, or empty for its tip.
func (r remote) clone(ctx context.Context, dir string, ref plumbing.ReferenceName, at string, depth int) (*clone, error) {
	dir, err := os.MkdirTemp(dir, "git")
	if err != nil {
		return nil, err
	}
	repository, err := gogit.PlainCloneContext(ctx, dir, true, &gogit.CloneOptions{
		URL: r.url, Auth: r.auth, ReferenceName: ref, SingleBranch: true, Depth: depth, Tags: gogit.NoTags,
	})
	if err != nil {
		return nil, err
	}
	if at == "" {
		head, err := repository.Head()
		if err != nil {
			return nil, err
		}
		at = head.Hash().String()
	}
	base, err := repository.CommitObject(plumbing.NewHash(at))
	switch missing := errors.Is(err, plumbing.ErrObjectNotFound); {
	case missing && depth < historyDepth:
		return r.clone(ctx, dir, ref, at, historyDepth)
	case missing:
		return nil, refused("Commit %s is not among the last %d of %s.", at, historyDepth, ref.Short())
	}
	return &clone{remote: r, repository: repository, base: base}, err
}

// push moves a branch to a commit, provided that it still holds lease. An empty lease asks for a new branch.
func (c *clone) push(ctx context.Context, branch, commit, lease string) error {
	name := plumbing.NewBranchReferenceName(branch)
	if err := c.repository.Storer.SetReference(plumbing.NewHashReference(name, plumbing.NewHash(commit))); err != nil {
		return err
	}
	options := &gogit.PushOptions{Auth: c.auth, RefSpecs: []config.RefSpec{config.RefSpec(name + ":" + name)}}
	if lease != "" {
		// go-git's ForceWithLease checks a tracking ref, which a clone of the base does not have.
		options.Force, options.RequireRemoteRefs = true, []config.RefSpec{config.RefSpec(lease + ":" + name.String())}
	}
	switch err := c.repository.PushContext(ctx, options); {
	case err == nil, errors.Is(err, gogit.NoErrAlreadyUpToDate):
		return nil
	case strings.Contains(err.Error(), "declined"), strings.Contains(err.Error(), "refusing"):
		return lasting("the host refused branch %s (%v); let Countersign push such branches, with unsigned commits", branch, err)
	default:
		return fmt.Errorf("pushing branch %s: %w", branch, err)
	}
}
