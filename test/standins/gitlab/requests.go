package gitlab

import (
	"fmt"
	"regexp"
	"strings"
)

// The states of a merge request.
const (
	Opened = "opened"
	Closed = "closed"
	Locked = "locked"
	Merged = "merged"
)

// quickAction knows no code blocks, which is the worst that a version of GitLab does.
var quickAction = regexp.MustCompile(`(?mi)^/(approve|close|merge)\b.*$`)

// MergeRequest is a merge request, in the API's form.
type MergeRequest struct {
	ID              int     `json:"id"`
	IID             int     `json:"iid"`
	State           string  `json:"state"`
	Title           string  `json:"title"`
	Description     string  `json:"description"`
	SourceBranch    string  `json:"source_branch"`
	TargetBranch    string  `json:"target_branch"`
	SourceProjectID int     `json:"source_project_id"`
	TargetProjectID int     `json:"target_project_id"`
	SHA             *string `json:"sha"`
	MergeCommitSHA  *string `json:"merge_commit_sha"`
	SquashCommitSHA *string `json:"squash_commit_sha"`
	WebURL          string  `json:"web_url"`
	MergeUser       *User   `json:"merge_user"`

	Notes []Note `json:"-"`
	// Commands are the quick actions that texts have run.
	Commands []string `json:"-"`
}

// User is an account, in the API's short form.
type User struct {
	ID       int    `json:"id"`
	Username string `json:"username"`
}

// Merger is the user name of whoever merges.
const Merger = "lab-maintainer"

// Note is a comment.
type Note struct {
	ID   int    `json:"id"`
	Body string `json:"body"`
}

// obey runs a text's quick actions, and returns what GitLab stores of it.
func (r *MergeRequest) obey(text string) string {
	text = strings.ReplaceAll(text, "\r", "")
	r.Commands = append(r.Commands, quickAction.FindAllString(text, -1)...)
	return strings.TrimRight(quickAction.ReplaceAllString(text, ""), " \t\n")
}

// add opens a merge request, which has no commit until the next request.
func (s *Server) add(p *project, sourceProject int, source, target string) *MergeRequest {
	iid := len(p.requests) + 1
	p.requests = append(p.requests, &MergeRequest{
		ID: s.nextID(), IID: iid, State: Opened, SourceBranch: source, TargetBranch: target, SourceProjectID: sourceProject, TargetProjectID: p.id,
		WebURL: fmt.Sprintf("%s/%s/-/merge_requests/%d", s.URL, p.path, iid),
	})
	return p.requests[iid-1]
}

// follow makes open merge requests follow their branches. Deleting a branch closes its merge request.
func (s *Server) follow(p *project) {
	for _, request := range p.requests {
		if request.State != Opened || request.SourceProjectID != p.id {
			continue
		}
		if tip := s.tip(p, request.SourceBranch); tip == "" {
			request.State = Closed
		} else {
			request.SHA = &tip
		}
	}
}

// OpenFromFork opens a merge request from a branch of another project.
func (s *Server) OpenFromFork(path, branch string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(s.projects[path], s.nextID(), branch, "main")
}

// With lets a test read or change a merge request, which must exist.
func (s *Server) With(path string, iid int, use func(*MergeRequest)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(s.projects[path])
	use(s.projects[path].requests[iid-1])
}

// Merge merges a branch that holds the tip of its target, and returns the target's new commit.
// With neither a squash nor a merge commit, it is a fast-forward.
func (s *Server) Merge(path string, iid int, squash, mergeCommit bool) (sha string, err error) {
	s.With(path, iid, func(r *MergeRequest) {
		p := s.projects[path]
		base := s.tip(p, r.TargetBranch)
		sha = *r.SHA
		_, err = s.run(p, "merge-base", "--is-ancestor", base, sha)
		if err == nil && squash {
			sha, err = s.run(p, "commit-tree", sha+"^{tree}", "-p", base, "-m", "Squash")
			r.SquashCommitSHA = new(sha)
		}
		if err == nil && mergeCommit {
			sha, err = s.run(p, "commit-tree", sha+"^{tree}", "-p", base, "-p", sha, "-m", "Merge")
			r.MergeCommitSHA = new(sha)
		}
		if err == nil {
			r.State, r.MergeUser = Merged, &User{ID: 1, Username: Merger}
			_, err = s.run(p, "update-ref", "refs/heads/"+r.TargetBranch, sha)
		}
	})
	return sha, err
}
