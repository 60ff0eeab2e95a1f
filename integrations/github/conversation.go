package github

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v60/github"
)

type comment struct {
	ID        int64     `json:"id"`
	NodeID    string    `json:"node_id"`
	User      user      `json:"user"`
	Body      string    `json:"body"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// edited matters because anyone with write access can change a comment, which then keeps its author.
	edited bool
}

// conversation is the comments of a pull request that Countersign opened, oldest first.
type conversation struct {
	client     *Client
	repository string
	pull       pull
	comments   []comment
}

func (c *Client) conversation(ctx context.Context, repository string, p pull) (*conversation, error) {
	comments, err := list[comment](ctx, c, repository, fmt.Sprintf("/issues/%d/comments", p.Number), nil)
	if err != nil {
		return nil, fmt.Errorf("reading the comments of %s#%d: %w", repository, p.Number, err)
	}
	for i := range comments {
		if comments[i].edited, err = c.wasEdited(ctx, comments[i]); err != nil {
			return nil, fmt.Errorf("asking whether comment %d of %s#%d was edited: %w", comments[i].ID, repository, p.Number, err)
		}
	}
	return &conversation{client: c, repository: repository, pull: p, comments: comments}, nil
}

const markerStart = "<!-- countersign "

// marker is the hidden first line of a comment, by which a retry knows that it was posted.
func marker(key string) string { return markerStart + hash(key) + " -->\n" }

func hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}

// said returns the id of Countersign's unedited comment with this key, or 0.
func (t *conversation) said(key string) int64 {
	wanted := marker(key)
	for _, c := range slices.Backward(t.comments) {
		ours := c.User.ID != 0 && (c.User.ID == t.pull.User.ID || c.User.ID == t.client.self.Load())
		if ours && !c.edited && strings.HasPrefix(c.Body, wanted) {
			return c.ID
		}
	}
	return 0
}

// say posts a comment unless one with this key is there, and returns its id.
func (t *conversation) say(ctx context.Context, key, text string) (int64, error) {
	if id := t.said(key); id != 0 {
		return id, nil
	}
	var posted comment
	path := fmt.Sprintf("/issues/%d/comments", t.pull.Number)
	if err := t.client.send(ctx, http.MethodPost, t.repository, path, gh.IssueComment{Body: new(marker(key) + text)}, &posted); err != nil {
		return 0, fmt.Errorf("commenting on %s#%d: %w", t.repository, t.pull.Number, err)
	}
	t.client.self.Store(posted.User.ID)
	t.comments = append(t.comments, posted)
	return posted.ID, nil
}
