package gitea

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/forge/rest"
)

// pageSize is what a server allows by default. One that allows less says so by its links to further pages.
const pageSize = 50

var service = rest.Service{Name: "Gitea", Header: "Authorization", Prefix: "token ", Rights: "the scopes write:repository and write:issue, and write access to the repository"}

// New returns the Gitea or Forgejo at a site. It makes no request.
func New(site forge.Site) rest.Host {
	return rest.Host{Site: site, API: api{url: site.URL.String(), http: rest.Client(site, service, clock.RealClock{})}}
}

type api struct {
	url  string
	http *http.Client
}

// at returns a client for one call, since the library keeps the context in the client, and a path's two parts.
func (a api) at(ctx context.Context, path string) (client *sdk.Client, owner, name string) {
	// Only the check of the server's version could fail, and Forgejo counts its versions otherwise.
	client, _ = sdk.NewClient(a.url, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(a.http), sdk.SetContext(ctx))
	owner, name, _ = strings.Cut(path, "/")
	return client, owner, name
}

func (api) Takes(path string) bool { return strings.Count(path, "/") == 1 }

// CheckToken searches, because reading the token's own account takes a further scope.
func (a api) CheckToken(ctx context.Context) error {
	client, _, _ := a.at(ctx, "")
	_, _, err := client.SearchRepos(sdk.SearchRepoOptions{ListOptions: sdk.ListOptions{PageSize: 1}})
	return rest.Cause(err)
}

func (a api) BranchTip(ctx context.Context, path, branch string) (string, error) {
	client, owner, name := a.at(ctx, path)
	found, _, err := client.GetRepoBranch(owner, name, branch)
	if err != nil {
		return "", err
	} else if found == nil || found.Commit == nil {
		return "", errors.New("the answer names no commit")
	}
	return found.Commit.ID, nil
}

func (a api) DeleteBranch(ctx context.Context, path, branch string) error {
	client, owner, name := a.at(ctx, path)
	_, _, err := client.DeleteRepoBranch(owner, name, branch)
	return err
}

// Find reads all open pull requests, as Gitea cannot list those of a branch. The ended ones have no bound, so of those it
// asks for one between the two branches or, without a base, reads the latest page.
func (a api) Find(ctx context.Context, path, head, base string) (*rest.Pull, error) {
	client, owner, name := a.at(ctx, path)
	options := sdk.ListPullRequestsOptions{State: sdk.StateOpen, ListOptions: sdk.ListOptions{Page: 1, PageSize: pageSize}}
	for options.Page != 0 {
		page, response, err := client.ListRepoPullRequests(owner, name, options)
		if found := from(head, page...); err != nil || found != nil {
			return found, err
		}
		options.Page = response.NextPage
	}
	if base == "" {
		options.Page, options.State, options.Sort = 1, sdk.StateClosed, "recentupdate"
		page, _, err := client.ListRepoPullRequests(owner, name, options)
		found := from(head, page...)
		if found != nil && found.Merged {
			// A list leaves out who merged.
			*found, err = a.Get(ctx, path, found.Number)
		}
		return found, err
	}
	between, _, err := client.GetPullRequestByBaseHead(owner, name, base, head)
	if rest.HasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	return from(head, between), err
}

// from returns the first pull request from a branch of the repository itself. Only its label outlasts the branch.
func from(head string, pulls ...*sdk.PullRequest) *rest.Pull {
	i := slices.IndexFunc(pulls, func(p *sdk.PullRequest) bool {
		return whole(p) && p.Head.Name == head && p.Head.RepoID == p.Base.RepoID
	})
	if i < 0 {
		return nil
	}
	return new(convert(pulls[i]))
}

func (a api) Get(ctx context.Context, path string, number int) (rest.Pull, error) {
	client, owner, name := a.at(ctx, path)
	return answer(client.GetPullRequest(owner, name, int64(number)))
}

func (a api) Open(ctx context.Context, path string, spec forge.PullRequestSpec) (rest.Pull, error) {
	client, owner, name := a.at(ctx, path)
	return answer(client.CreatePullRequest(owner, name, sdk.CreatePullRequestOption{Head: spec.Head, Base: spec.Base, Title: spec.Title, Body: spec.Body}))
}

func (a api) Describe(ctx context.Context, path string, number int, title, body string) (rest.Pull, error) {
	client, owner, name := a.at(ctx, path)
	return answer(client.EditPullRequest(owner, name, int64(number), sdk.EditPullRequestOption{Title: title, Body: &body}))
}

func (a api) Close(ctx context.Context, path string, number int) error {
	client, owner, name := a.at(ctx, path)
	_, _, err := client.EditPullRequest(owner, name, int64(number), sdk.EditPullRequestOption{State: new(sdk.StateClosed)})
	return err
}

// Comments gets all in one answer: Gitea does not page them.
func (a api) Comments(ctx context.Context, path string, number int) (texts []string, err error) {
	client, owner, name := a.at(ctx, path)
	comments, _, err := client.ListIssueComments(owner, name, int64(number), sdk.ListIssueCommentOptions{})
	for _, comment := range comments {
		texts = append(texts, comment.Body)
	}
	return texts, err
}

func (a api) Comment(ctx context.Context, path string, number int, text string) error {
	client, owner, name := a.at(ctx, path)
	_, _, err := client.CreateIssueComment(owner, name, int64(number), sdk.CreateIssueCommentOption{Body: text})
	return err
}

// whole is false where Gitea could not read the repository, and sends null.
func whole(p *sdk.PullRequest) bool { return p != nil && p.Head != nil && p.Base != nil }

func answer(p *sdk.PullRequest, _ *sdk.Response, err error) (rest.Pull, error) {
	if err != nil {
		return rest.Pull{}, err
	} else if !whole(p) {
		return rest.Pull{}, errors.New("the answer names no branches")
	}
	return convert(p), nil
}

func convert(p *sdk.PullRequest) rest.Pull {
	pull := rest.Pull{
		PullRequest: forge.PullRequest{Number: int(p.Index), URL: p.HTMLURL, HeadSHA: p.Head.Sha, BaseSHA: p.Base.Sha, Open: p.State == sdk.StateOpen, Merged: p.HasMerged},
		Base:        p.Base.Name, Title: p.Title, Body: p.Body,
	}
	if p.HasMerged && p.MergedCommitID != nil {
		pull.MergeSHA = *p.MergedCommitID
	}
	if p.HasMerged && p.MergedBy != nil {
		pull.MergedBy = p.MergedBy.UserName
	}
	return pull
}
