package web

import (
	"errors"
	"fmt"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
)

// notice is an answer to a person. As an error it is one that needs no further explaining.
type notice struct {
	// Status is the page's HTTP status, 200 if zero.
	Status int
	// Tone is good, warn or bad.
	Tone string
	Text string
}

func (n *notice) Error() string { return n.Text }

func done(text string) *notice { return &notice{Tone: "good", Text: text} }

func fault(status int, format string, args ...any) *notice {
	return &notice{Status: status, Tone: "bad", Text: fmt.Sprintf(format, args...)}
}

// errHidden is the same for what does not exist and what may not be seen, so that names cannot be probed.
var errHidden = fault(http.StatusNotFound, "This does not exist, or no policy that covers it lets you see it.")

// noticeOf logs an error that is not meant for people, and gives them advice in its place.
func noticeOf(v *visit, err error) *notice {
	if known, ok := errors.AsType[*notice](err); ok {
		return known
	}
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		return fault(http.StatusForbidden, "%s", refusal.Message)
	}
	if errors.Is(err, links.ErrNotLinked) {
		return fault(http.StatusUnauthorized, "Your session has ended, so nothing was done. Open the page again to sign in.")
	}
	logFailure(v, err)
	if v.Method == http.MethodPost {
		return fault(http.StatusServiceUnavailable, "Countersign could not reach the identity provider or the cluster, so nothing was counted. Try again in a moment.")
	}
	return fault(http.StatusServiceUnavailable, "Countersign could not reach the identity provider or the cluster. Try again in a moment.")
}

func logFailure(v *visit, err error) {
	if v.Context().Err() == nil {
		log.FromContext(v.Context()).Error(err, "A request to the review page failed", "method", v.Method, "path", v.URL.Path)
	}
}

// message is a page with a notice and one way on.
type message struct {
	Detail      string
	Next, Label string
	// Unsent is what the person had typed, so that they need not write it again.
	Unsent string
}

func (s *Server) explain(v *visit, err error) {
	v.notice = noticeOf(v, err)
	page, title := message{Next: "/", Label: "Go to the inbox"}, "Done"
	if v.notice.Tone != "good" {
		page.Unsent, title = reasonOf(v), "That did not work"
	}
	if v.Method == http.MethodPost && v.PathValue("name") != "" {
		page.Next, page.Label = v.URL.EscapedPath(), "Open the page again"
	}
	if err := s.render(v, "message", title, page); err != nil {
		logFailure(v, err)
		http.Error(v.w, v.notice.Text, http.StatusInternalServerError)
	}
}
