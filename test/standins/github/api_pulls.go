package github

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func (s *Server) repositoryJSON(name string) object {
	owner, short, _ := strings.Cut(name, "/")
	return object{
		"id": s.repositories[strings.ToLower(name)].id, "full_name": name, "name": short, "owner": object{"login": owner}, "default_branch": "main", "clone_url": s.CloneURL(name),
		// Organisations can define multi-select properties, which some clients fail to decode.
		"custom_properties": object{"teams": []string{"platform", "sre"}},
	}
}

// pullJSON is a pull request in the API's form. Only the whole form has "merged" and "merged_by"; lists leave them out.
func (s *Server) pullJSON(pull *Pull, whole bool) object {
	repo := s.repositoryJSON(pull.Repository)
	delete(repo, "custom_properties") // A pull request holds a shorter form.
	result := object{
		"number": pull.Number, "state": pull.State, "title": pull.Title, "body": pull.Body, "html_url": pull.URL, "user": s.user(self),
		"head":      object{"ref": pull.Head, "sha": pull.HeadSHA, "repo": repo},
		"base":      object{"ref": pull.Base, "sha": pull.BaseSHA, "repo": repo},
		"merged_at": nil,
		// Until the merge, this names a test merge that is on no branch.
		"merge_commit_sha": cmp.Or(pull.MergeSHA, strings.Repeat("7e57", 10)),
	}
	if pull.Merged {
		result["merged_at"] = pull.mergedAt
	}
	if whole {
		result["merged"], result["merged_by"] = pull.Merged, nil
		if pull.Merged {
			result["merged_by"] = s.user(Merger)
		}
	}
	return result
}

func (s *Server) listPulls(c *call) (any, error) {
	query := c.URL.Query()
	state, base := cmp.Or(query.Get("state"), Open), query.Get("base")
	owner, head, filtered := strings.Cut(query.Get("head"), ":") // GitHub ignores a head without an owner.
	var pulls []object
	for _, pull := range slices.Backward(c.repo.pulls) {
		if filtered && (pull.Head != head || !strings.EqualFold(owner, c.PathValue("owner"))) {
			continue
		}
		if (state == "all" || state == pull.State) && (base == "" || base == pull.Base) {
			pulls = append(pulls, s.pullJSON(pull, false))
		}
	}
	return page(s, c, pulls), nil
}

func (s *Server) createPull(c *call) (any, error) {
	var in struct{ Title, Body, Head, Base string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	owner := c.PathValue("owner")
	in.Head = strings.TrimPrefix(in.Head, owner+":")
	head, base := c.repo.branches[in.Head], c.repo.branches[in.Base]
	switch {
	case head == "":
		return nil, invalid("PullRequest", "head", "invalid", "")
	case base == "":
		return nil, invalid("PullRequest", "base", "invalid", "")
	case slices.ContainsFunc(c.repo.pulls, func(p *Pull) bool { return p.State == Open && p.Head == in.Head && p.Base == in.Base }):
		return nil, invalid("PullRequest", "", "custom", fmt.Sprintf("A pull request already exists for %s:%s.", owner, in.Head))
	}
	if _, err := s.run(c.repo.dir, "", "merge-base", "--is-ancestor", head, base); err == nil {
		return nil, invalid("PullRequest", "", "custom", fmt.Sprintf("No commits between %s and %s", in.Base, in.Head))
	}
	if err := checkText(in.Title, in.Body); err != nil {
		return nil, err
	}
	number := len(c.repo.pulls) + 1
	pull := &Pull{
		Repository: c.repo.name, Number: number, State: Open, Title: in.Title, Body: in.Body,
		Head: in.Head, Base: in.Base, HeadSHA: head, BaseSHA: base, URL: fmt.Sprintf("%s/%s/pull/%d", s.URL, c.repo.name, number),
	}
	c.repo.pulls = append(c.repo.pulls, pull)
	s.deliver("pull_request", "opened", pull, nil)
	return s.pullJSON(pull, true), nil
}

func (s *Server) editPull(c *call) (any, error) {
	in := struct{ Title, Body, State string }{c.pull.Title, c.pull.Body, c.pull.State}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if err := checkText(in.Title, in.Body); err != nil {
		return nil, err
	}
	reopens := in.State == Open && c.pull.State == Closed
	if in.State != Open && in.State != Closed || reopens && (c.pull.Merged || c.repo.branches[c.pull.Head] != c.pull.HeadSHA) {
		return nil, invalid("PullRequest", "state", "custom", "state cannot be changed.")
	}
	c.pull.Title, c.pull.Body = in.Title, in.Body
	s.setState(c.pull, in.State)
	return s.pullJSON(c.pull, true), nil
}

func checkText(title, body string) error {
	if title == "" {
		return invalid("Issue", "title", "missing_field", "")
	}
	return cmp.Or(checkLength("Issue", "title", title, 256), checkLength("Issue", "body", body, maxBody))
}

func (s *Server) createComment(c *call) (any, error) {
	var in struct{ Body string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	return s.comment(c.pull, s.actor, in.Body)
}

func (s *Server) listRepositoryComments(c *call) (any, error) {
	var comments []Comment
	for _, pull := range c.repo.pulls {
		comments = append(comments, pull.Comments...)
	}
	slices.SortFunc(comments, func(a, b Comment) int { return cmp.Compare(a.ID, b.ID) })
	if query := c.URL.Query(); query.Has("sort") && query.Get("direction") == "desc" { // GitHub ignores a direction without a sort.
		slices.Reverse(comments)
	}
	return page(s, c, comments), nil
}

func (s *Server) createStatus(c *call) (any, error) {
	var status Status
	if err := c.decode(&status); err != nil {
		return nil, err
	}
	sha := c.PathValue("sha")
	if _, err := s.object(c.repo, "", "rev-parse", "--verify", sha+"^{commit}"); err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "No commit found for SHA: "+sha)
	}
	if !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State) {
		return nil, invalid("Status", "state", "custom", "state is not included in the list")
	}
	if err := checkLength("Status", "description", status.Description, 140); err != nil {
		return nil, err
	}
	if len(c.repo.statuses[sha]) >= 1000 {
		return nil, invalid("Status", "", "custom", "This SHA and context has reached the maximum number of statuses.")
	}
	c.repo.statuses[sha] = append(c.repo.statuses[sha], status)
	return status, nil
}
