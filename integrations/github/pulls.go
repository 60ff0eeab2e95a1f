package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	gh "github.com/google/go-github/v60/github"
)

// MaxBody is the most characters that GitHub takes in a description or a comment.
const MaxBody = 65536

// PullRequestSpec describes a pull request from a branch that is already pushed.
type PullRequestSpec struct {
	// Repository is owner/name.
	Repository string
	// Base and Head are branches of that repository.
	Base, Head string
	// HeadSHA is the commit that was pushed to Head. If set, a pull request at any other commit is refused.
	HeadSHA     string
	Title, Body string
}

// PullRequest is a pull request as it stands.
type PullRequest struct {
	Number                int
	URL, HeadSHA, BaseSHA string
	// MergeSHA is the base's commit after the merge, whichever way it was merged. It is empty until then.
	MergeSHA string
	// MergedBy is the login of whoever merged it, if GitHub says.
	MergedBy     string
	Open, Merged bool
}

type user struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
	Type  string `json:"type"`
}

type pullEnd struct {
	Ref  string `json:"ref"`
	SHA  string `json:"sha"`
	Repo struct {
		ID int64 `json:"id"`
	} `json:"repo"`
}

// pull is the part of GitHub's pull request that is used here.
type pull struct {
	Number   int     `json:"number"`
	URL      string  `json:"html_url"`
	State    string  `json:"state"`
	Title    string  `json:"title"`
	Body     string  `json:"body"`
	User     user    `json:"user"`
	Head     pullEnd `json:"head"`
	Base     pullEnd `json:"base"`
	MergedAt string  `json:"merged_at"`
	MergeSHA string  `json:"merge_commit_sha"`
	MergedBy user    `json:"merged_by"`
}

func (p pull) open() bool { return p.State == "open" }

func (p pull) public() PullRequest {
	result := PullRequest{Number: p.Number, URL: p.URL, HeadSHA: p.Head.SHA, BaseSHA: p.Base.SHA, Open: p.open(), Merged: p.MergedAt != ""}
	if result.Merged { // Until then GitHub names a test merge there.
		result.MergeSHA, result.MergedBy = p.MergeSHA, p.MergedBy.Login
	}
	return result
}

// EnsurePullRequest opens the pull request unless the branch has one. An open one gets the title and
// body. A closed or merged one at HeadSHA is returned as it is, so that a retry never opens a second.
func (c *Client) EnsurePullRequest(ctx context.Context, spec PullRequestSpec) (PullRequest, error) {
	found, err := c.ensurePull(ctx, spec)
	return found.public(), err
}

func (c *Client) ensurePull(ctx context.Context, spec PullRequestSpec) (pull, error) {
	if length := utf8.RuneCountInString(spec.Body); length > MaxBody {
		return pull{}, fmt.Errorf("the description for %s in %s has %d characters, and GitHub takes %d", spec.Head, spec.Repository, length, MaxBody)
	}
	found, err := c.findPull(ctx, spec.Repository, spec.Head)
	if err != nil {
		return pull{}, err
	}
	matches := found != nil && found.Base.Ref == spec.Base && (spec.HeadSHA == "" || found.Head.SHA == spec.HeadSHA)
	switch {
	case matches && found.open() && (found.Title != spec.Title || found.Body != spec.Body):
		return c.editPull(ctx, spec.Repository, found.Number, &gh.IssueRequest{Title: &spec.Title, Body: &spec.Body})
	case matches:
		return *found, nil
	case found != nil && found.open():
		return pull{}, fmt.Errorf("pull request %s#%d offers commit %s to %s, where Countersign pushed %s for %s; if that lasts, close it",
			spec.Repository, found.Number, found.Head.SHA, found.Base.Ref, spec.HeadSHA, spec.Base)
	}
	var created pull
	request := gh.NewPullRequest{Title: &spec.Title, Body: &spec.Body, Base: &spec.Base, Head: &spec.Head}
	if err := c.send(ctx, http.MethodPost, spec.Repository, "/pulls", request, &created); err != nil {
		return pull{}, fmt.Errorf("opening a pull request for %s in %s: %w", spec.Head, spec.Repository, err)
	}
	return created, nil
}

// FindPullRequest returns the branch's open pull request, else its newest, else nil.
func (c *Client) FindPullRequest(ctx context.Context, repository, head string) (*PullRequest, error) {
	found, err := c.findPull(ctx, repository, head)
	if found == nil {
		return nil, err
	}
	return new(found.public()), nil
}

func (c *Client) findPull(ctx context.Context, repository, head string) (*pull, error) {
	owner, _, _ := strings.Cut(repository, "/")
	// GitHub ignores a head without an owner, and with one it still lists that owner's forks.
	pulls, err := list[pull](ctx, c, repository, "/pulls", url.Values{"state": {"all"}, "head": {owner + ":" + head}})
	if err != nil {
		return nil, fmt.Errorf("looking for the pull request of %s in %s: %w", head, repository, err)
	}
	var found *pull
	for _, p := range pulls {
		if p.Head.Ref == head && p.Head.Repo.ID == p.Base.Repo.ID && (found == nil || p.open() && !found.open()) {
			found = &p
		}
	}
	if found == nil || found.MergedAt == "" {
		return found, nil
	}
	// A list leaves out who merged.
	whole, err := c.pull(ctx, repository, found.Number)
	if err != nil {
		return nil, err
	}
	return &whole, nil
}

// PullRequest reads a pull request.
func (c *Client) PullRequest(ctx context.Context, repository string, number int) (PullRequest, error) {
	found, err := c.pull(ctx, repository, number)
	return found.public(), err
}

func (c *Client) pull(ctx context.Context, repository string, number int) (pull, error) {
	found, err := get[pull](ctx, c, repository, fmt.Sprintf("/pulls/%d", number))
	if err != nil {
		return pull{}, fmt.Errorf("reading pull request %s#%d: %w", repository, number, err)
	}
	return found, nil
}

// ClosePullRequest closes an open pull request with a comment, which may be empty. A retry does not repeat the comment.
func (c *Client) ClosePullRequest(ctx context.Context, repository string, number int, text string) error {
	found, err := c.pull(ctx, repository, number)
	if err != nil || !found.open() {
		return err
	}
	if text != "" {
		talk, err := c.conversation(ctx, repository, found)
		if err != nil {
			return err
		}
		if _, err := talk.say(ctx, text, text); err != nil {
			return err
		}
	}
	_, err = c.editPull(ctx, repository, number, &gh.IssueRequest{State: new("closed")})
	return err
}

func (c *Client) editPull(ctx context.Context, repository string, number int, change *gh.IssueRequest) (pull, error) {
	var edited pull
	if err := c.send(ctx, http.MethodPatch, repository, fmt.Sprintf("/pulls/%d", number), change, &edited); err != nil {
		return pull{}, fmt.Errorf("changing pull request %s#%d: %w", repository, number, err)
	}
	return edited, nil
}
