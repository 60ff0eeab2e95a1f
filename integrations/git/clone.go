package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/snapshot"
)

// remote is a repository on the host, with its branches as it advertised them.
type remote struct {
	*snapshot.Remote
	limit int64
	tips  map[string]plumbing.Hash
	// head is the default branch.
	head string
}

// remote asks the host at each job, so the cache gives out nothing that the token may no longer read.
func (q *question) remote(ctx context.Context, repository string) (*remote, error) {
	url, client := q.Access[repository].URL, &http.Client{Transport: fence(q.Access[repository])}
	r := &remote{Remote: &snapshot.Remote{URL: url, Client: client, Cache: q.Cache, Group: url}, limit: q.Limits.Size, tips: map[string]plumbing.Hash{}}
	advertised, err := r.Refs(ctx, r.limit)
	if err != nil {
		return nil, err
	}
	refs, err := advertised.AllReferences()
	for name, ref := range refs {
		if branch, ok := strings.CutPrefix(name.String(), "refs/heads/"); ok {
			r.tips[branch] = ref.Hash()
		} else if name == plumbing.HEAD {
			r.head = strings.TrimPrefix(ref.Target().String(), "refs/heads/")
		}
	}
	return r, err
}

// clone is the one commit of a repository that is worked on.
type clone struct {
	*remote
	base  *snapshot.Snapshot
	files *checkout.Tree
	// made holds the objects of a commit on top of base.
	made *memory.Storage
	// content describes that commit.
	content forge.Content
}

// clone fetches a commit or, if at is empty, the tip of a branch.
func (r *remote) clone(ctx context.Context, branch, at string) (*clone, error) {
	commit := r.tips[branch]
	if at != "" {
		commit = plumbing.NewHash(at)
	}
	c := &clone{remote: r, made: memory.NewStorage()}
	var err error
	if c.base, err = r.Fetch(ctx, commit, r.limit); err == nil {
		c.files, err = c.base.Files(r.limit)
	}
	switch {
	case errors.Is(err, snapshot.ErrNoCommit) && at != "":
		return nil, refused("The repository has no commit %s.", at)
	case errors.Is(err, snapshot.ErrMalformed):
		return nil, refused("Commit %s cannot be read: %v.", commit, err)
	}
	return c, err
}

// push moves a branch to a commit, provided that it still holds lease. An empty lease asks for a new branch.
func (c *clone) push(ctx context.Context, branch, commit, lease string) error {
	err := c.send(ctx, &packp.Command{Name: plumbing.NewBranchReferenceName(branch), Old: plumbing.NewHash(lease), New: plumbing.NewHash(commit)})
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "declined"), strings.Contains(err.Error(), "refusing"):
		return lasting("the host refused branch %s (%v); let Countersign push such branches, or meet its rule with --git-author-email or --git-signing-key-file", branch, err)
	default:
		return fmt.Errorf("pushing branch %s: %w", branch, err)
	}
}

// send gives the host the objects that were made. It has all others, and it checks the command's old value itself.
func (c *clone) send(ctx context.Context, command *packp.Command) error {
	endpoint, err := transport.NewEndpoint(c.URL)
	if err != nil {
		return err
	}
	session, err := githttp.NewClient(c.Client).NewReceivePackSession(endpoint, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	refs, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return err
	}
	switch now := refs.References[command.Name.String()]; now {
	case command.New:
		return nil
	case command.Old:
	default:
		return errors.New("it has moved since the edit was proven")
	}
	var pack bytes.Buffer
	if _, err := packfile.NewEncoder(&pack, c.made, false).Encode(slices.Collect(maps.Keys(c.made.Objects)), 0); err != nil {
		return err
	}
	request := packp.NewReferenceUpdateRequestFromCapabilities(refs.Capabilities)
	request.Commands, request.Packfile = []*packp.Command{command}, io.NopCloser(&pack)
	_, err = session.ReceivePack(ctx, request)
	return err
}
