package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const lastEditQuery = `query($id: ID!) { node(id: $id) { ... on IssueComment { body lastEditedAt } } }`

// wasEdited does not take a later update time for an edit, as GitHub gives some new comments one. Nor does it allow
// for a small difference, within which someone else could edit. Only GraphQL knows, and is asked once for each version.
func (c *Client) wasEdited(ctx context.Context, said comment) (bool, error) {
	if said.UpdatedAt.Equal(said.CreatedAt) {
		return false, nil
	}
	// As it stands, any other comment counts for nothing, and it may have been a vote before.
	if !strings.HasPrefix(said.Body, markerStart) && !addressing.MatchString(said.Body) {
		return true, nil
	}
	version := hash(said.NodeID, said.UpdatedAt.String(), said.Body)
	if edited, known := c.answers.Get(version); known {
		return edited.(bool), nil
	}
	edited, err := c.askEdited(ctx, said)
	if permanent(err) {
		return true, nil // Credentials that may not ask must not hold up the reviews.
	} else if err == nil {
		c.answers.Add(version, edited)
	}
	return edited, err
}

func (c *Client) askEdited(ctx context.Context, said comment) (bool, error) {
	// The endpoint is /graphql on an API's own host, and /api/graphql beside /api/v3.
	request, err := c.rest.NewRequest(http.MethodPost, "../graphql", map[string]any{"query": lastEditQuery, "variables": map[string]string{"id": said.NodeID}})
	if err != nil {
		return false, err
	}
	var answer struct {
		Data struct {
			Node *struct {
				Body         string
				LastEditedAt *time.Time
			}
		}
		Errors []struct{ Type, Message string }
	}
	if _, err := c.rest.Do(ctx, request, &answer); err != nil {
		return false, c.judge(err)
	}
	if node := answer.Data.Node; node != nil && len(answer.Errors) == 0 {
		// The answer may come from a replica that has not seen the edit.
		return node.LastEditedAt != nil || node.Body != said.Body, nil
	}
	for _, failure := range answer.Errors {
		if failure.Type == "FORBIDDEN" || failure.Type == "INSUFFICIENT_SCOPES" {
			return false, &Error{Status: http.StatusForbidden, message: failure.Message, early: c.TokenIsNew()}
		}
	}
	return false, fmt.Errorf("GitHub's GraphQL API gave no comment: %.300v", answer.Errors)
}
