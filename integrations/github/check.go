package github

import (
	"context"
	"errors"
	"net/http"
)

// CheckCredentials makes a request that needs no permission and costs no quota.
func (c *Client) CheckCredentials(ctx context.Context) error {
	request, err := c.rest.NewRequest(http.MethodGet, "rate_limit", nil)
	if err != nil {
		return err
	}
	_, err = c.rest.Do(ctx, request, nil)
	// GitHub Enterprise Server answers 404 where rate limits are turned off, once it has accepted the token.
	if err = explain(err); hasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// CheckRepository reads what an approval pull request starts from. Only a write could show that writes are allowed.
func (c *Client) CheckRepository(ctx context.Context, repository string) error {
	var found struct {
		DefaultBranch string `json:"default_branch"`
		Archived      bool   `json:"archived"`
	}
	if err := c.send(ctx, http.MethodGet, repository, "", nil, &found); err != nil {
		return err
	}
	if found.Archived {
		return errors.New("the repository is archived")
	}
	if err := c.send(ctx, http.MethodGet, repository, "/git/ref/heads/"+escapePath(found.DefaultBranch), nil, nil); err != nil {
		return err
	}
	return c.send(ctx, http.MethodGet, repository, "/pulls?per_page=1", nil, nil)
}
