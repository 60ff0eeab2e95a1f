package github

import (
	"context"
	"fmt"
	"net/http"

	gh "github.com/google/go-github/v60/github"
)

type gitObject struct {
	SHA string `json:"sha"`
}

func (c *Client) defaultBranch(ctx context.Context, repository string) (string, error) {
	found, err := get[struct {
		Branch string `json:"default_branch"`
	}](ctx, c, repository, "")
	if err != nil {
		return "", fmt.Errorf("reading repository %s: %w", repository, err)
	}
	return found.Branch, nil
}

// BranchTip returns a branch's commit, or "" if there is no such branch.
func (c *Client) BranchTip(ctx context.Context, repository, branch string) (string, error) {
	ref, err := get[struct {
		Object gitObject `json:"object"`
	}](ctx, c, repository, "/git/ref/heads/"+escapePath(branch))
	switch {
	case hasStatus(err, http.StatusConflict):
		return "", fmt.Errorf("repository %s is empty, and a pull request needs a base: give it a first commit, such as a README", repository)
	case err != nil && !hasStatus(err, http.StatusNotFound):
		return "", fmt.Errorf("reading branch %s of %s: %w", branch, repository, err)
	case err != nil && c.TokenIsNew():
		// The 404 may be about the token, and then the repository gets one too.
		_, err = c.defaultBranch(ctx, repository)
		return "", err
	}
	return ref.Object.SHA, nil
}

// commitFile makes a commit on top of the default branch, and moves no branch. It names no author,
// because only then does GitHub sign an App's commit.
func (c *Client) commitFile(ctx context.Context, repository, path, content, message string) (string, error) {
	base, err := c.defaultBranch(ctx, repository)
	if err != nil {
		return "", err
	}
	tip, err := c.BranchTip(ctx, repository, base)
	if err != nil {
		return "", err
	}
	parent, err := get[struct {
		Tree gitObject `json:"tree"`
	}](ctx, c, repository, "/git/commits/"+tip)
	if err != nil {
		return "", fmt.Errorf("reading the tip of %s in %s: %w", base, repository, err)
	}
	var tree, commit gitObject
	entry := &gh.TreeEntry{Path: &path, Mode: new("100644"), Type: new("blob"), Content: &content}
	err = c.send(ctx, http.MethodPost, repository, "/git/trees", map[string]any{"base_tree": parent.Tree.SHA, "tree": []*gh.TreeEntry{entry}}, &tree)
	if err == nil {
		err = c.send(ctx, http.MethodPost, repository, "/git/commits", map[string]any{"message": message, "tree": tree.SHA, "parents": []string{tip}}, &commit)
	}
	if err != nil {
		return "", fmt.Errorf("committing %s to %s: %w", path, repository, err)
	}
	return commit.SHA, nil
}

// setBranch creates or overwrites one of Countersign's own branches.
func (c *Client) setBranch(ctx context.Context, repository, branch, sha string) error {
	tip, err := c.BranchTip(ctx, repository, branch)
	switch {
	case err != nil || tip == sha:
		return err
	case tip == "":
		err = c.send(ctx, http.MethodPost, repository, "/git/refs", map[string]any{"ref": "refs/heads/" + branch, "sha": sha}, nil)
	default:
		err = c.send(ctx, http.MethodPatch, repository, "/git/refs/heads/"+branch, map[string]any{"sha": sha, "force": true}, nil)
	}
	if err != nil {
		return fmt.Errorf("pushing branch %s to %s: %w", branch, repository, err)
	}
	return nil
}

// DeleteBranch accepts a branch that is gone, or that a ruleset keeps: GitHub answers 422 for both.
func (c *Client) DeleteBranch(ctx context.Context, repository, branch string) error {
	err := c.send(ctx, http.MethodDelete, repository, "/git/refs/heads/"+branch, nil, nil)
	if err != nil && !hasStatus(err, http.StatusUnprocessableEntity) {
		return fmt.Errorf("deleting branch %s of %s: %w", branch, repository, err)
	}
	return nil
}
