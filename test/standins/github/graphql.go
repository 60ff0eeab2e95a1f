package github

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
)

// commentQuery is the one form of query that the stand-in knows. It captures the fields.
var commentQuery = regexp.MustCompile(`^query\(\$id: ID!\) { node\(id: \$id\) { \.\.\. on IssueComment {([\w ]+)} } }$`)

// serveGraphQL answers 200 to all but bad credentials, as GitHub does.
func (s *Server) serveGraphQL(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.accepts(bearer(r)) {
		writeJSON(w, http.StatusUnauthorized, errBadCredentials)
		return
	}
	var in struct {
		Query     string
		Variables struct{ ID string }
	}
	err := json.NewDecoder(r.Body).Decode(&in)
	asked := commentQuery.FindStringSubmatch(in.Query)
	if err != nil || asked == nil {
		writeJSON(w, http.StatusOK, object{"errors": []object{{"message": "The stand-in does not know this query."}}})
		return
	}
	comment, found := s.commentNode(in.Variables.ID)
	if !found {
		writeJSON(w, http.StatusOK, object{"data": object{"node": nil}, "errors": []object{{"type": "NOT_FOUND", "message": "Could not resolve to a node."}}})
		return
	}
	node, fields := object{}, object{"body": comment.Body, "lastEditedAt": comment.editedAt}
	for name := range strings.FieldsSeq(asked[1]) {
		node[name] = fields[name]
	}
	writeJSON(w, http.StatusOK, object{"data": object{"node": node}})
}

func (s *Server) commentNode(id string) (Comment, bool) {
	for _, repo := range s.repositories {
		for _, pull := range repo.pulls {
			for _, comment := range pull.Comments {
				if comment.NodeID == id {
					return comment, true
				}
			}
		}
	}
	return Comment{}, false
}
