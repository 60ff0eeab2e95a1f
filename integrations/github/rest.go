package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v60/github"
)

const pageSize = 100

// Error is a request that GitHub refused or failed.
type Error struct {
	// Status is the HTTP status.
	Status  int
	message string
	// early is set for a denial of a token that GitHub may not know everywhere yet.
	early bool
}

func (e *Error) Error() string {
	advice := map[int]string{
		http.StatusUnauthorized: "; check the token or the App's key",
		http.StatusForbidden:    "; Countersign needs write access to the repository's contents, pull requests and commit statuses",
		http.StatusNotFound:     "; check that the repository exists and that the App or token has access to it",
	}
	return fmt.Sprintf("GitHub answered %d %s%s", e.Status, e.message, advice[e.Status])
}

// Permanent reports whether the request will fail again until someone changes a setting.
func (e *Error) Permanent() bool { return e.Status < http.StatusInternalServerError && !e.early }

// escapePath escapes a branch name for a URL, and keeps its slashes.
func escapePath(name string) string { return (&url.URL{Path: name}).EscapedPath() }

func permanent(err error) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Permanent()
}

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Status == status
}

// explain turns go-github's errors into ours.
func explain(err error) error {
	if limited, ok := errors.AsType[*RateLimitError](err); ok {
		return limited
	}
	refused, ok := errors.AsType[*gh.ErrorResponse](err)
	if !ok {
		return err
	}
	status := refused.Response.StatusCode
	parts := []string{cmp.Or(refused.Message, http.StatusText(status))}
	for _, detail := range refused.Errors {
		parts = append(parts, cmp.Or(detail.Message, detail.Field+" is "+detail.Code))
	}
	return &Error{Status: status, message: strings.TrimSuffix(strings.Join(parts, ": "), ".")}
}

// judge is explain for a request with the client's own token.
func (c *Client) judge(err error) error {
	err = explain(err)
	if refused, ok := errors.AsType[*Error](err); ok {
		refused.early = c.TokenIsNew() && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, refused.Status)
	}
	return err
}

// request addresses a path below a repository. Callers decode the answers into small structs of their
// own, because go-github v60 cannot decode a repository that has a multi-select custom property.
func (c *Client) request(method, repository, path string, body any) (*http.Request, error) {
	if !repositoryName.MatchString(repository) {
		return nil, fmt.Errorf("%q is not a repository's owner/name", repository)
	}
	return c.rest.NewRequest(method, "repos/"+repository+path, body)
}

// send makes a write. The body and the answer may be nil.
func (c *Client) send(ctx context.Context, method, repository, path string, body, answer any) error {
	request, err := c.request(method, repository, path, body)
	if err != nil {
		return err
	}
	_, err = c.rest.Do(ctx, request, answer)
	return c.judge(err)
}

type remembered[T any] struct {
	etag  string
	value T
}

// get makes a conditional request, which costs no quota if nothing changed. Callers must not change the result.
func get[T any](ctx context.Context, c *Client, repository, path string) (value T, err error) {
	request, err := c.request(http.MethodGet, repository, path, nil)
	if err != nil {
		return value, err
	}
	entry, _ := c.answers.Get(repository + path)
	last, known := entry.(remembered[T])
	if known {
		request.Header.Set("If-None-Match", last.etag)
	}
	response, err := c.rest.Do(ctx, request, &value)
	if err = c.judge(err); known && hasStatus(err, http.StatusNotModified) {
		return last.value, nil
	} else if err != nil {
		return value, err
	}
	if etag := response.Header.Get("ETag"); etag != "" {
		c.answers.Add(repository+path, remembered[T]{etag: etag, value: value})
	}
	return value, nil
}

// list reads every page. It goes on after each full page rather than by the Link header, because a
// full last page keeps its ETag when a new item starts the next one.
func list[T any](ctx context.Context, c *Client, repository, path string, filter url.Values) ([]T, error) {
	query := url.Values{"per_page": {strconv.Itoa(pageSize)}}
	maps.Copy(query, filter)
	var all []T
	for page := 1; ; page++ {
		query.Set("page", strconv.Itoa(page))
		items, err := get[[]T](ctx, c, repository, path+"?"+query.Encode())
		if err != nil {
			return nil, err
		}
		if all = append(all, items...); len(items) < pageSize {
			return all, nil
		}
	}
}
