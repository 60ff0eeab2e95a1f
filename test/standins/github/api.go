package github

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

type object = map[string]any

// refusal is an error as the API sends it.
type refusal struct {
	status  int
	Message string   `json:"message"`
	Errors  []object `json:"errors,omitempty"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, message string) error { return &refusal{status: status, Message: message} }

func invalid(resource, field, code, message string) error {
	detail := object{"resource": resource, "field": field, "code": code, "message": message}
	return &refusal{status: http.StatusUnprocessableEntity, Message: "Validation Failed", Errors: []object{detail}}
}

var (
	errNotFound       = refuse(http.StatusNotFound, "Not Found")
	errBadCredentials = refuse(http.StatusUnauthorized, "Bad credentials")
)

// call is an API request, with the repository and pull request that its path names.
type call struct {
	*http.Request

	answer http.Header
	repo   *repository
	pull   *Pull
}

// An endpoint runs under the server's lock.
type endpoint func(*call) (any, error)

func (s *Server) api() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]endpoint{
		"GET ":                               func(c *call) (any, error) { return s.repositoryJSON(c.repo.name), nil },
		"GET /git/ref/heads/{branch...}":     s.getRef,
		"POST /git/refs":                     s.createRef,
		"PATCH /git/refs/heads/{branch...}":  s.updateRef,
		"DELETE /git/refs/heads/{branch...}": s.deleteRef,
		"GET /git/commits/{sha}":             s.getCommit,
		"POST /git/commits":                  s.createCommit,
		"POST /git/trees":                    s.createTree,
		"POST /statuses/{sha}":               s.createStatus,
		"GET /pulls":                         s.listPulls,
		"POST /pulls":                        s.createPull,
		"GET /pulls/{number}":                func(c *call) (any, error) { return s.pullJSON(c.pull, true), nil },
		"PATCH /pulls/{number}":              s.editPull,
		"GET /pulls/{number}/reviews":        func(c *call) (any, error) { return page(s, c, c.pull.Reviews), nil },
		"GET /issues/{number}/comments":      func(c *call) (any, error) { return page(s, c, c.pull.Comments), nil },
		"POST /issues/{number}/comments":     s.createComment,
		"GET /issues/comments":               s.listRepositoryComments,
	} {
		mux.Handle(strings.Replace(pattern, " ", " /api/v3/repos/{owner}/{name}", 1), s.handle(s.inRepository(serve)))
	}
	mux.Handle("POST /api/v3/app/installations/{id}/access_tokens", s.handle(s.createInstallationToken))
	mux.Handle("GET /api/v3/rate_limit", s.handle(s.getRateLimit))
	mux.Handle("GET /api/v3/user", s.handle(s.getUser))
	mux.Handle("DELETE /api/v3/applications/{client}/token", s.handle(s.revokeUserToken))
	mux.Handle("/", s.handle(func(*call) (any, error) { return nil, errNotFound }))
	return mux
}

func (s *Server) inRepository(serve endpoint) endpoint {
	return func(c *call) (_ any, err error) {
		if !s.accepts(bearer(c.Request)) {
			return nil, errBadCredentials
		}
		if err := s.limit.check(c.answer); err != nil {
			return nil, err
		}
		if c.repo, err = s.repository(c.PathValue("owner") + "/" + c.PathValue("name")); err != nil {
			return nil, err
		}
		if text := c.PathValue("number"); text != "" {
			number, _ := strconv.Atoi(text)
			if number < 1 || number > len(c.repo.pulls) {
				return nil, errNotFound
			}
			c.pull = c.repo.pulls[number-1]
		}
		return serve(c)
	}
}

func (s *Server) handle(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		result, err := serve(&call{Request: r, answer: w.Header()})
		var refused *refusal
		switch {
		case errors.As(err, &refused):
			writeJSON(w, refused.status, refused)
		case err != nil:
			writeJSON(w, http.StatusInternalServerError, object{"message": err.Error()})
		case r.Method == http.MethodDelete:
			w.WriteHeader(http.StatusNoContent)
		case r.Method == http.MethodPost:
			writeJSON(w, http.StatusCreated, result)
		default:
			body, _ := json.Marshal(result)
			tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body))
			w.Header().Set("ETag", tag)
			if r.Method == http.MethodGet && r.Header.Get("If-None-Match") == tag {
				w.Header().Del("Link")
				w.WriteHeader(http.StatusNotModified)
				return
			}
			writeJSON(w, http.StatusOK, result)
		}
	}
}

func (c *call) decode(into any) error {
	if json.NewDecoder(c.Body).Decode(into) != nil {
		return refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

// page returns the requested page of a list, and links to the next.
func page[T any](s *Server, c *call, items []T) []T {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	if size < 1 {
		size = 30
	}
	number, _ := strconv.Atoi(query.Get("page"))
	size, number = min(size, 100), max(number, 1)
	start, end := min((number-1)*size, len(items)), min(number*size, len(items))
	if end < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		c.answer.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL, c.URL.Path, query.Encode()))
	}
	return append([]T{}, items[start:end]...)
}
