package github

import (
	"cmp"
	"net/http"
	"strings"
)

var errNoReference = refuse(http.StatusUnprocessableEntity, "Reference does not exist")

func refJSON(branch, sha string) object {
	return object{"ref": "refs/heads/" + branch, "object": object{"type": "commit", "sha": sha}}
}

func (s *Server) getRef(c *call) (any, error) {
	branch := c.PathValue("branch")
	switch {
	case len(c.repo.branches) == 0:
		return nil, refuse(http.StatusConflict, "Git Repository is empty.")
	case c.repo.branches[branch] == "":
		return nil, errNotFound
	}
	return refJSON(branch, c.repo.branches[branch]), nil
}

func (s *Server) createRef(c *call) (any, error) {
	var in struct{ Ref, SHA string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	branch := strings.TrimPrefix(in.Ref, "refs/heads/")
	if c.repo.branches[branch] != "" {
		return nil, refuse(http.StatusUnprocessableEntity, "Reference already exists")
	}
	return s.setRef(c.repo, branch, in.SHA)
}

func (s *Server) updateRef(c *call) (any, error) {
	var in struct {
		SHA   string
		Force bool
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	branch := c.PathValue("branch")
	if c.repo.branches[branch] == "" {
		return nil, errNoReference
	}
	if !in.Force {
		if _, err := s.run(c.repo.dir, "", "merge-base", "--is-ancestor", c.repo.branches[branch], in.SHA); err != nil {
			return nil, refuse(http.StatusUnprocessableEntity, "Update is not a fast forward")
		}
	}
	return s.setRef(c.repo, branch, in.SHA)
}

func (s *Server) setRef(repo *repository, branch, sha string) (any, error) {
	if err := s.write(repo, "", "update-ref", "refs/heads/"+branch, sha); err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "Reference update failed: "+err.Error())
	}
	return refJSON(branch, sha), nil
}

func (s *Server) deleteRef(c *call) (any, error) {
	branch := c.PathValue("branch")
	if c.repo.branches[branch] == "" {
		return nil, errNoReference
	}
	return nil, s.write(c.repo, "", "update-ref", "-d", "refs/heads/"+branch)
}

func (s *Server) getCommit(c *call) (any, error) {
	tree, err := s.object(c.repo, "", "rev-parse", "--verify", c.PathValue("sha")+"^{tree}")
	if err != nil {
		return nil, errNotFound
	}
	shas, err := s.object(c.repo, "", "rev-parse", c.PathValue("sha")+"^@")
	parents := []object{}
	for sha := range strings.FieldsSeq(shas) {
		parents = append(parents, object{"sha": sha})
	}
	return object{"sha": c.PathValue("sha"), "tree": object{"sha": tree}, "parents": parents}, err
}

// Verified reports whether GitHub would have signed a commit: an App made it through the API, and named no author or committer.
func (s *Server) Verified(sha string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.verified[sha]
}

func (s *Server) createCommit(c *call) (any, error) {
	var in struct {
		Message, Tree     string
		Parents           []string
		Author, Committer object
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	args := []string{"commit-tree", in.Tree}
	for _, parent := range in.Parents {
		args = append(args, "-p", parent)
	}
	sha, err := s.object(c.repo, in.Message, args...)
	if err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, err.Error())
	}
	s.verified[sha] = bearer(c.Request) != s.Token && in.Author == nil && in.Committer == nil
	return object{"sha": sha, "tree": object{"sha": in.Tree}}, nil
}

// createTree builds the tree in the bare repository's index, which the server's lock guards.
func (s *Server) createTree(c *call) (any, error) {
	var in struct {
		BaseTree string `json:"base_tree"`
		Tree     []struct {
			Path, Mode string
			Content    *string
		}
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if _, err := s.run(c.repo.dir, "", "read-tree", cmp.Or(in.BaseTree, "--empty")); err != nil {
		return nil, refuse(http.StatusUnprocessableEntity, "base_tree is not a valid tree oid")
	}
	for _, entry := range in.Tree {
		if entry.Content == nil {
			if _, err := s.run(c.repo.dir, "0 "+strings.Repeat("0", 40)+"\t"+entry.Path+"\n", "update-index", "--index-info"); err != nil {
				return nil, err
			}
			continue
		}
		blob, err := s.object(c.repo, *entry.Content, "hash-object", "-w", "--stdin")
		if err != nil {
			return nil, err
		}
		if _, err := s.run(c.repo.dir, "", "update-index", "--add", "--cacheinfo", entry.Mode, blob, entry.Path); err != nil {
			return nil, refuse(http.StatusUnprocessableEntity, "tree.path contains a malformed path component")
		}
	}
	sha, err := s.object(c.repo, "", "write-tree")
	return object{"sha": sha}, err
}
