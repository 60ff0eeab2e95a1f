package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v60/github"

	"github.com/countersign/countersign/internal/forge"
)

// Signer returns what has GitHub make and sign commits, or nil for a token: GitHub signs only an App's.
func (c *Client) Signer() forge.Signer {
	if !c.app {
		return nil
	}
	return signer{c}
}

type signer struct{ client *Client }

// SignedCommit names no author, because only then does GitHub sign. It sets the time itself, so each commit has another id.
func (s signer) SignedCommit(ctx context.Context, repository string, content forge.Content) (string, error) {
	c := s.client
	if content.Pushed != "" {
		pushed, err := get[struct {
			Tree    gitObject   `json:"tree"`
			Parents []gitObject `json:"parents"`
		}](ctx, c, repository, "/git/commits/"+content.Pushed)
		if err != nil {
			return "", fmt.Errorf("reading commit %s of %s: %w", content.Pushed, repository, err)
		}
		if pushed.Tree.SHA == content.Tree && slices.Equal(pushed.Parents, []gitObject{{content.Parent}}) {
			return content.Pushed, nil
		}
	}
	entries := []*gh.TreeEntry{} // GitHub wants a list, not null.
	for _, file := range content.Files {
		// Without content, go-github sends the null that deletes a file.
		entry := &gh.TreeEntry{Path: &file.Path, Mode: new("100644"), Type: new("blob")}
		if file.Mode != "" {
			entry.Mode, entry.Content = &file.Mode, new(string(file.Text))
		}
		entries = append(entries, entry)
	}
	var tree, commit gitObject
	err := c.send(ctx, http.MethodPost, repository, "/git/trees", map[string]any{"base_tree": content.ParentTree, "tree": entries}, &tree)
	if err == nil && tree.SHA != content.Tree {
		return "", &forge.Failure{Lasting: true, Message: fmt.Sprintf(
			"GitHub stored tree %s in %s, and the proven one is %s. Check that the edited files are UTF-8.", tree.SHA, repository, content.Tree)}
	} else if err == nil {
		err = c.send(ctx, http.MethodPost, repository, "/git/commits", map[string]any{"message": content.Message, "tree": tree.SHA, "parents": []string{content.Parent}}, &commit)
	}
	if err != nil {
		return "", fmt.Errorf("committing to %s: %w", repository, err)
	}
	return commit.SHA, nil
}
