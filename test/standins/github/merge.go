package github

import (
	"fmt"
	"net/http"
	"os"
)

// MergeMethod is one of GitHub's ways to merge.
type MergeMethod string

// The merge methods. None leaves the head commit as the tip of the base.
const (
	Squash      MergeMethod = "squash"
	Rebase      MergeMethod = "rebase"
	MergeCommit MergeMethod = "merge"
)

// Merge merges a pull request, and returns the base's new commit. The branch stays.
func (s *Server) Merge(name string, number int, method MergeMethod) (sha string, err error) {
	err = s.withPull(name, number, func(repo *repository, pull *Pull) error {
		if pull.State != Open {
			return refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable: it is closed")
		}
		base := repo.branches[pull.Base]
		if err := s.merge(repo, pull, method); err != nil {
			return refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable: "+err.Error())
		}
		sha = repo.branches[pull.Base]
		pull.Merged, pull.MergeSHA, pull.BaseSHA, pull.mergedAt = true, sha, base, now()
		s.setState(pull, Closed)
		return nil
	})
	return sha, err
}

func (s *Server) merge(repo *repository, pull *Pull, method MergeMethod) error {
	message := fmt.Sprintf("%s (#%d)", pull.Title, pull.Number)
	steps, known := map[MergeMethod][][]string{
		Squash:      {{"merge", "--squash", pull.HeadSHA}, {"commit", "--allow-empty", "--message", message}},
		Rebase:      {{"cherry-pick", "-x", "HEAD.." + pull.HeadSHA}},
		MergeCommit: {{"merge", "--no-ff", "--message", message, pull.HeadSHA}},
	}[method]
	if !known {
		return fmt.Errorf("unknown merge method %q", method)
	}
	work, err := os.MkdirTemp(s.root, ".merge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if _, err := s.run(work, "", "clone", "--quiet", "--shared", "--branch", pull.Base, repo.dir, "."); err != nil {
		return err
	}
	for _, step := range append(steps, []string{"push", "--quiet", "origin", "HEAD"}) {
		if _, err := s.run(work, "", step...); err != nil {
			return err
		}
	}
	return s.refresh(repo)
}

// Merger is the login of whoever merges.
const Merger = "maintainer"
