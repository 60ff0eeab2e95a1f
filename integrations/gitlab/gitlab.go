package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/forge/rest"
)

const pageSize = 100

var service = rest.Service{Name: "GitLab", Header: "Private-Token", Rights: "the scope api and the role Developer"}

// New returns the GitLab at a site. It makes no request.
func New(site forge.Site) (rest.Host, error) {
	// The library would repeat a write whose answer was lost. The token and the rate limit are the HTTP client's concern.
	client, err := gl.NewAuthSourceClient(gl.Unauthenticated{}, gl.WithoutRetries(), gl.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)),
		gl.WithBaseURL(site.URL.String()), gl.WithHTTPClient(rest.Client(site, service, clock.RealClock{})))
	return rest.Host{Site: site, API: api{client}}, err
}

type api struct{ client *gl.Client }

// Takes wants a project in a group, or in nested ones.
func (api) Takes(path string) bool { return strings.Contains(path, "/") }

func (a api) CheckToken(ctx context.Context) error {
	_, _, err := a.client.Users.CurrentUser(gl.WithContext(ctx))
	return rest.Cause(err)
}

func (a api) BranchTip(ctx context.Context, path, branch string) (string, error) {
	found, _, err := a.client.Branches.GetBranch(path, branch, gl.WithContext(ctx))
	if err != nil {
		return "", err
	} else if found.Commit == nil {
		return "", errors.New("GitLab named no commit")
	}
	return found.Commit.ID, nil
}

func (a api) DeleteBranch(ctx context.Context, path, branch string) error {
	_, err := a.client.Branches.DeleteBranch(path, branch, gl.WithContext(ctx))
	return err
}

// Find passes over the merge requests of forks, whose branches may have any name. GitLab lists the newest first.
func (a api) Find(ctx context.Context, path, head, _ string) (*rest.Pull, error) {
	var found *gl.BasicMergeRequest
	options := &gl.ListProjectMergeRequestsOptions{SourceBranch: &head, State: new("all"), ListOptions: gl.ListOptions{PerPage: pageSize, Page: 1}}
	for options.Page != 0 {
		page, response, err := a.client.MergeRequests.ListProjectMergeRequests(path, options, gl.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		for _, request := range page {
			if request.SourceBranch == head && request.SourceProjectID == request.TargetProjectID && (found == nil || ended(found) && !ended(request)) {
				found = request
			}
		}
		options.Page = response.NextPage
	}
	if found == nil {
		return nil, nil
	}
	pull, err := a.pull(ctx, path, found)
	return &pull, err
}

func (a api) Get(ctx context.Context, path string, number int) (rest.Pull, error) {
	request, _, err := a.client.MergeRequests.GetMergeRequest(path, int64(number), nil, gl.WithContext(ctx))
	if err != nil {
		return rest.Pull{}, err
	}
	return a.pull(ctx, path, &request.BasicMergeRequest)
}

func (a api) Open(ctx context.Context, path string, spec forge.PullRequestSpec) (rest.Pull, error) {
	options := &gl.CreateMergeRequestOptions{SourceBranch: &spec.Head, TargetBranch: &spec.Base, Title: &spec.Title, Description: &spec.Body}
	request, _, err := a.client.MergeRequests.CreateMergeRequest(path, options, gl.WithContext(ctx))
	if rest.HasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), `"source_branch":["does not exist"]`) {
		// GitLab learns of a push in the background, so this passes.
		return rest.Pull{}, errors.New("GitLab does not know the branch yet")
	} else if err != nil {
		return rest.Pull{}, err
	}
	return a.pull(ctx, path, &request.BasicMergeRequest)
}

func (a api) Describe(ctx context.Context, path string, number int, title, body string) (rest.Pull, error) {
	options := &gl.UpdateMergeRequestOptions{Title: &title, Description: &body}
	request, _, err := a.client.MergeRequests.UpdateMergeRequest(path, int64(number), options, gl.WithContext(ctx))
	if err != nil {
		return rest.Pull{}, err
	}
	return a.pull(ctx, path, &request.BasicMergeRequest)
}

func (a api) Close(ctx context.Context, path string, number int) error {
	_, _, err := a.client.MergeRequests.UpdateMergeRequest(path, int64(number), &gl.UpdateMergeRequestOptions{StateEvent: new("close")}, gl.WithContext(ctx))
	return err
}

// Comments reads one page, on which GitLab puts the newest.
func (a api) Comments(ctx context.Context, path string, number int) (texts []string, err error) {
	options := &gl.ListMergeRequestNotesOptions{ListOptions: gl.ListOptions{PerPage: pageSize}}
	notes, _, err := a.client.Notes.ListMergeRequestNotes(path, int64(number), options, gl.WithContext(ctx))
	for _, note := range notes {
		texts = append(texts, note.Body)
	}
	return texts, err
}

func (a api) Comment(ctx context.Context, path string, number int, text string) error {
	_, _, err := a.client.Notes.CreateMergeRequestNote(path, int64(number), &gl.CreateMergeRequestNoteOptions{Body: &text}, gl.WithContext(ctx))
	return err
}

func ended(request *gl.BasicMergeRequest) bool {
	return request.State == "closed" || request.State == "merged"
}

// pull says where a merge request stands.
func (a api) pull(ctx context.Context, path string, request *gl.BasicMergeRequest) (pull rest.Pull, err error) {
	pull = rest.Pull{
		PullRequest: forge.PullRequest{Number: int(request.IID), URL: request.WebURL, HeadSHA: request.SHA},
		Base:        request.TargetBranch, Title: request.Title, Body: request.Description,
	}
	switch request.State {
	case "opened":
		// A new one has no commit until GitLab has worked out its diff.
		if pull.Open = true; pull.HeadSHA == "" {
			pull.HeadSHA, err = a.BranchTip(ctx, path, request.SourceBranch)
		}
	case "merged":
		// A fast-forward makes no merge commit, and without a squash no commit at all.
		pull.Merged, pull.MergeSHA = true, cmp.Or(request.MergeCommitSHA, request.SquashCommitSHA, request.SHA)
		if request.MergeUser != nil {
			pull.MergedBy = request.MergeUser.Username
		}
	case "closed":
	default:
		// It is locked for the length of a merge, which may yet fail.
		err = fmt.Errorf("GitLab has it in the state %q for now", request.State)
	}
	return pull, err
}
