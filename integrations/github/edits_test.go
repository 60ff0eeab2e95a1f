package github

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// graphQL gives one answer, and notes where it was asked.
type graphQL struct{ answer, asked string }

func (g *graphQL) RoundTrip(request *http.Request) (*http.Response, error) {
	g.asked = request.URL.String()
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(g.answer)), Request: request}, nil
}

func TestOnlyAClearAnswerClearsAComment(t *testing.T) {
	said := comment{Body: "/countersign revert", UpdatedAt: time.Unix(1, 0)}
	for address, endpoint := range map[string]string{DefaultURL: "https://api.github.com/graphql", "https://git.example": "https://git.example/api/graphql"} {
		for answer, want := range map[string]struct{ edited, waits bool }{
			`{"data":{"node":{"body":"/countersign revert","lastEditedAt":null}}}`:                   {},
			`{"data":{"node":{"body":"/countersign revert","lastEditedAt":"1970-01-01T00:00:01Z"}}}`: {edited: true},
			`{"data":{"node":{"body":"Thanks!","lastEditedAt":null}}}`:                               {edited: true},
			`{"data":{"node":{}}}`: {edited: true},
			`{"data":{"node":null},"errors":[{"type":"FORBIDDEN"}]}`: {edited: true},
			`{"data":{"node":null},"errors":[{"type":"NOT_FOUND"}]}`: {waits: true},
			`{"errors":[{"type":"RATE_LIMITED"}]}`:                   {waits: true},
		} {
			client, err := New(Config{URL: address, TokenFile: "unread"})
			if err != nil {
				t.Fatal(err)
			}
			service := &graphQL{answer: answer}
			client.rest = client.host.client(service)
			if edited, err := client.wasEdited(t.Context(), said); edited != want.edited || (err != nil) != want.waits || service.asked != endpoint {
				t.Errorf("%s from %s: got %t, %v; want %+v from %s", answer, service.asked, edited, err, want, endpoint)
			}
		}
	}
}
