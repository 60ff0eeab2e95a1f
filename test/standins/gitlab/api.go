package gitlab

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type object = map[string]any

// call is a request, with its parameters and what its path names.
type call struct {
	*http.Request
	answer  http.Header
	in      map[string]string
	project *project
	request *MergeRequest
}

// An endpoint runs under the server's lock. With a status of 400 or more, its result is the message.
type endpoint func(call) (status int, result any)

func (s *Server) api() *http.ServeMux {
	mux := http.NewServeMux()
	// A wildcard takes one segment, so paths and branches must come with their slashes escaped, as GitLab wants them.
	for pattern, serve := range map[string]endpoint{
		"GET /user": func(call) (int, any) { return http.StatusOK, object{"id": 1, "username": "bot"} },
		"GET /projects/{id}/repository/branches/{branch}":    s.getBranch,
		"DELETE /projects/{id}/repository/branches/{branch}": s.deleteBranch,
		"GET /projects/{id}/merge_requests":                  s.list,
		"POST /projects/{id}/merge_requests":                 s.create,
		"GET /projects/{id}/merge_requests/{iid}":            func(c call) (int, any) { return http.StatusOK, c.request },
		"PUT /projects/{id}/merge_requests/{iid}":            update,
		"GET /projects/{id}/merge_requests/{iid}/notes":      func(c call) (int, any) { return http.StatusOK, page(c, c.request.Notes) },
		"POST /projects/{id}/merge_requests/{iid}/notes":     s.createNote,
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v4", 1), func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			status, result := s.serve(call{Request: r, answer: w.Header()}, serve)
			if status >= http.StatusBadRequest {
				result = object{"message": result}
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(result)
		})
	}
	return mux
}

func (s *Server) serve(c call, serve endpoint) (int, any) {
	if c.Header.Get("Private-Token") != s.Token {
		return http.StatusUnauthorized, "401 Unauthorized"
	}
	if (c.Method == http.MethodPost || c.Method == http.MethodPut) && json.NewDecoder(c.Body).Decode(&c.in) != nil {
		return http.StatusBadRequest, "400 Bad request"
	}
	if id := c.PathValue("id"); id != "" {
		if c.project = s.projects[id]; c.project == nil {
			return http.StatusNotFound, "404 Project Not Found"
		}
		s.follow(c.project)
	}
	if text := c.PathValue("iid"); text != "" {
		iid, _ := strconv.Atoi(text)
		if iid < 1 || iid > len(c.project.requests) {
			return http.StatusNotFound, "404 Not found"
		}
		c.request = c.project.requests[iid-1]
	}
	return serve(c)
}

func (s *Server) getBranch(c call) (int, any) {
	if tip := s.tip(c.project, c.PathValue("branch")); tip != "" {
		return http.StatusOK, object{"name": c.PathValue("branch"), "commit": object{"id": tip}}
	}
	return http.StatusNotFound, "404 Branch Not Found"
}

func (s *Server) deleteBranch(c call) (int, any) {
	if status, message := s.getBranch(c); status != http.StatusOK {
		return status, message
	}
	if _, err := s.run(c.project, "update-ref", "-d", "refs/heads/"+c.PathValue("branch")); err != nil {
		return http.StatusInternalServerError, err.Error()
	}
	return http.StatusNoContent, nil
}

func (s *Server) list(c call) (int, any) {
	source, state := c.FormValue("source_branch"), cmp.Or(c.FormValue("state"), "all")
	return http.StatusOK, page(c, slices.DeleteFunc(slices.Clone(c.project.requests), func(r *MergeRequest) bool {
		return source != "" && r.SourceBranch != source || state != "all" && r.State != state
	}))
}

func (s *Server) create(c call) (int, any) {
	source, target := c.in["source_branch"], c.in["target_branch"]
	switch {
	case s.tip(c.project, source) == "":
		return http.StatusBadRequest, object{"source_branch": []string{"does not exist"}}
	case utf8.RuneCountInString(c.in["title"]) > 255:
		return http.StatusBadRequest, object{"title": []string{"is too long (maximum is 255 characters)"}}
	case slices.ContainsFunc(c.project.requests, func(r *MergeRequest) bool {
		return r.State == Opened && r.SourceProjectID == c.project.id && r.SourceBranch == source && r.TargetBranch == target
	}):
		return http.StatusConflict, []string{"Another open merge request already exists for this source branch"}
	}
	request := s.add(c.project, c.project.id, source, target)
	request.Title, request.Description = c.in["title"], request.obey(c.in["description"])
	return http.StatusCreated, request
}

func update(c call) (int, any) {
	c.request.Title = cmp.Or(c.in["title"], c.request.Title)
	if text, given := c.in["description"]; given {
		c.request.Description = c.request.obey(text)
	}
	if c.in["state_event"] == "close" && c.request.State == Opened {
		c.request.State = Closed
	}
	return http.StatusOK, c.request
}

func (s *Server) createNote(c call) (int, any) {
	note := Note{ID: s.nextID(), Body: c.request.obey(c.in["body"])}
	c.request.Notes = append(c.request.Notes, note)
	return http.StatusCreated, note
}

// page returns the requested page of a list, newest first.
func page[T any](c call, items []T) []T {
	size, _ := strconv.Atoi(c.FormValue("per_page"))
	number, _ := strconv.Atoi(c.FormValue("page"))
	size, number = min(cmp.Or(size, 20), 100), max(number, 1)
	if number*size < len(items) {
		c.answer.Set("X-Next-Page", strconv.Itoa(number+1))
	}
	items = append([]T{}, items...)
	slices.Reverse(items)
	return items[min((number-1)*size, len(items)):min(number*size, len(items))]
}
