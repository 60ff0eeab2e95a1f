// Package bases downloads the remote bases and files that kustomizations name, on allowed hosts only.
package bases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/hosts"
	"github.com/countersign/countersign/internal/writeback/snapshot"
)

const (
	maxFileSize = 16 << 20
	defaultSize = 512 << 20
	// maxDownloads ends a chain of bases that never comes back to one of them.
	maxDownloads = 500
)

// Client downloads each base and file once, so all renders of a plan see the same content. It is safe for concurrent use.
type Client struct {
	access *hosts.Access

	mutex     sync.Mutex
	size      int64
	left      int64
	remotes   map[string]*snapshot.Remote
	snapshots []*snapshot.Snapshot
	done      map[source]download
}

// source is a repository at a ref, or a file.
type source struct{ repository, ref, file string }

type download struct {
	tree    *checkout.Tree
	content []byte
	err     error
}

// New returns a client for one plan. Close releases it.
func New(access *hosts.Access) *Client {
	size := cmp.Or(access.GitSize, defaultSize)
	return &Client{access: access, size: size, left: size, remotes: map[string]*snapshot.Remote{}, done: map[source]download{}}
}

// Close releases every repository that the client has returned.
func (c *Client) Close() {
	for _, s := range c.snapshots {
		_ = s.Close() // It was only read.
	}
}

// Repository returns all files of a base's repository.
func (c *Client) Repository(ctx context.Context, base Base) (*checkout.Tree, error) {
	d := c.once(source{repository: base.Repository, ref: base.Ref}, func() (d download) {
		d.tree, d.err = c.fetch(ctx, base)
		if status, ok := errors.AsType[*snapshot.StatusError](d.err); ok && !strings.HasPrefix(base.Repository, c.access.GitOrigin+"/") {
			d.err = fmt.Errorf("%w%s", d.err, c.access.Advice(status.URL, status.Code))
		}
		return d
	})
	return d.tree, d.err
}

// File returns a file's content.
func (c *Client) File(ctx context.Context, location *url.URL) ([]byte, error) {
	d := c.once(source{file: location.String()}, func() (d download) {
		d.content, d.err = c.access.Read(ctx, location, maxFileSize)
		if c.left -= int64(len(d.content)); c.left < 0 {
			return download{err: snapshot.ErrTooLarge}
		}
		return d
	})
	return d.content, d.err
}

func (c *Client) once(from source, get func() download) download {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if d, ok := c.done[from]; ok {
		return d
	}
	if len(c.done) >= maxDownloads {
		return download{err: fmt.Errorf("one plan takes at most %d remote bases and files", maxDownloads)}
	}
	d := get()
	if errors.Is(d.err, snapshot.ErrTooLarge) {
		d.err = fmt.Errorf("the remote bases and files are larger than %d MiB together", c.size>>20)
	} else if d.err != nil {
		d.err = c.access.Explain(d.err)
	}
	c.done[from] = d
	return d
}

func (c *Client) fetch(ctx context.Context, base Base) (*checkout.Tree, error) {
	remote := c.remotes[base.Repository]
	if remote == nil {
		remote = &snapshot.Remote{URL: base.Repository, Client: c.access.Git(), Cache: c.access.Cache, Group: c.access.Key("git "+base.Repository, "").Group}
		c.remotes[base.Repository] = remote
	}
	commit, err := c.commit(ctx, remote, base.Ref)
	if err != nil {
		return nil, err
	}
	fetched, err := remote.Fetch(ctx, commit, c.left)
	if err != nil {
		return nil, err
	}
	c.left, c.snapshots = c.left-fetched.Size, append(c.snapshots, fetched)
	return fetched.Files(c.size)
}

// commit finds what `git fetch` would take a ref for.
func (c *Client) commit(ctx context.Context, remote *snapshot.Remote, ref string) (plumbing.Hash, error) {
	if plumbing.IsHash(ref) {
		return plumbing.NewHash(ref), nil
	}
	refs, err := remote.Refs(ctx, c.size)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if ref = cmp.Or(ref, "HEAD"); ref == "HEAD" && refs.Head != nil {
		return *refs.Head, nil
	}
	for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
		if hash, found := refs.References[prefix+ref]; found {
			return cmp.Or(refs.Peeled[prefix+ref], hash), nil
		}
	}
	return plumbing.ZeroHash, fmt.Errorf("the repository has no branch or tag %q", ref)
}
