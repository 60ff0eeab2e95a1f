package rest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/text/clip"
)

// maxTitle leaves room for the note of a cut within the 255 bytes that both services keep.
const maxTitle = 230

// Pull is a pull request with what tells it from others.
type Pull struct {
	forge.PullRequest
	Base, Title, Body string
}

// API is one service's calls, through a Client. A path is a repository's below the site, without .git.
type API interface {
	// Takes reports whether a path can be that of a repository.
	Takes(path string) bool
	// CheckToken makes a request that needs the token and no repository.
	CheckToken(ctx context.Context) error
	BranchTip(ctx context.Context, path, branch string) (string, error)
	DeleteBranch(ctx context.Context, path, branch string) error
	// Find returns the open pull request from a branch of the repository itself, else an ended one, else nil. base may be empty.
	Find(ctx context.Context, path, head, base string) (*Pull, error)
	Get(ctx context.Context, path string, number int) (Pull, error)
	Open(ctx context.Context, path string, spec forge.PullRequestSpec) (Pull, error)
	Describe(ctx context.Context, path string, number int, title, body string) (Pull, error)
	Close(ctx context.Context, path string, number int) error
	// Comments returns the texts of the latest comments.
	Comments(ctx context.Context, path string, number int) ([]string, error)
	Comment(ctx context.Context, path string, number int, text string) error
}

// Host is a site that takes pull requests. It is a forge.Remote and a forge.Host.
type Host struct {
	forge.Site
	API API
}

// Repository names a repository by the address of its pages.
func (h Host) Repository(repoURL string) (string, bool) {
	name, ours := h.Site.Repository(repoURL)
	if name = strings.TrimSuffix(name, ".git"); !ours || !h.Holds(name) {
		return "", false
	}
	return name, true
}

// Holds reports whether a name is one that Repository gives.
func (h Host) Holds(repository string) bool {
	return h.Site.Holds(repository) && h.API.Takes(h.path(repository))
}

// Access returns the address for Git, with the token.
func (h Host) Access(ctx context.Context, repository string) (forge.Access, error) {
	return h.Site.Access(ctx, repository+".git")
}

func (h Host) path(repository string) string {
	return strings.TrimPrefix(repository, h.URL.String()+"/")
}

// BranchTip returns a branch's commit, or "" if there is no such branch.
func (h Host) BranchTip(ctx context.Context, repository, branch string) (string, error) {
	tip, err := h.API.BranchTip(ctx, h.path(repository), branch)
	if HasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	return tip, while(err, "reading branch %s of %s", branch, repository)
}

// DeleteBranch accepts a branch that is gone.
func (h Host) DeleteBranch(ctx context.Context, repository, branch string) error {
	err := h.API.DeleteBranch(ctx, h.path(repository), branch)
	if HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return while(err, "deleting branch %s of %s", branch, repository)
}

// EnsurePullRequest opens the pull request unless the branch has one. An open one gets the title and body.
// A closed or merged one is returned as it is, so that a retry never opens a second.
func (h Host) EnsurePullRequest(ctx context.Context, spec forge.PullRequestSpec) (forge.PullRequest, error) {
	path := h.path(spec.Repository)
	spec.Title, spec.Body = clip.Text(spec.Title, maxTitle), inert(spec.Body)
	found, err := h.API.Find(ctx, path, spec.Head, spec.Base)
	if err != nil {
		return forge.PullRequest{}, while(err, "looking for the pull request of %s in %s", spec.Head, spec.Repository)
	}
	matches := found != nil && found.Base == spec.Base && (spec.HeadSHA == "" || found.HeadSHA == spec.HeadSHA)
	switch {
	case matches && found.Open && (found.Title != spec.Title || found.Body != spec.Body):
		pull, err := h.API.Describe(ctx, path, found.Number, spec.Title, spec.Body)
		return pull.PullRequest, while(err, "changing pull request %d of %s", found.Number, spec.Repository)
	case matches:
		return found.PullRequest, nil
	case found != nil && found.Open:
		return forge.PullRequest{}, fmt.Errorf("pull request %d of %s offers commit %s to %s, which is not what Countersign pushed for %s; if that lasts, close it",
			found.Number, spec.Repository, found.HeadSHA, found.Base, spec.Base)
	}
	pull, err := h.API.Open(ctx, path, spec)
	return pull.PullRequest, while(err, "opening a pull request for %s in %s", spec.Head, spec.Repository)
}

// FindPullRequest returns the branch's open pull request, else one that has ended, else nil.
func (h Host) FindPullRequest(ctx context.Context, repository, head string) (*forge.PullRequest, error) {
	found, err := h.API.Find(ctx, h.path(repository), head, "")
	if err != nil || found == nil {
		return nil, while(err, "looking for the pull request of %s in %s", head, repository)
	}
	return &found.PullRequest, nil
}

// PullRequest reads a pull request.
func (h Host) PullRequest(ctx context.Context, repository string, number int) (forge.PullRequest, error) {
	pull, err := h.API.Get(ctx, h.path(repository), number)
	return pull.PullRequest, while(err, "reading pull request %d of %s", number, repository)
}

// ClosePullRequest closes an open pull request with a comment, which may be empty. A retry does not repeat the comment.
func (h Host) ClosePullRequest(ctx context.Context, repository string, number int, comment string) error {
	pull, err := h.PullRequest(ctx, repository, number)
	if err != nil || !pull.Open {
		return err
	}
	if err = h.sayOnce(ctx, h.path(repository), number, inert(comment)); err == nil {
		err = h.API.Close(ctx, h.path(repository), number)
	}
	return while(err, "closing pull request %d of %s", number, repository)
}

func (h Host) sayOnce(ctx context.Context, path string, number int, text string) error {
	if text == "" {
		return nil
	}
	said, err := h.API.Comments(ctx, path, number)
	if err != nil || slices.Contains(said, text) {
		return err
	}
	return h.API.Comment(ctx, path, number, text)
}

// while says what was being done, if there is an error.
func while(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), Cause(err))
}
