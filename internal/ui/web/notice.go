package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
)

// notice is an answer to a person. As an error it is one that needs no further explaining.
type notice struct {
	// Status is the page's HTTP status, 200 if zero.
	Status int `json:"status,omitempty"`
	// Tone is good, warn or bad.
	Tone string `json:"tone"`
	Text string `json:"text"`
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
	if unconfirmed, ok := errors.AsType[*approvals.Unconfirmed](err); ok {
		return fault(http.StatusServiceUnavailable, "%s", unconfirmed.Message)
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

// way is the one way on from a page that has only an answer.
type way struct {
	Detail string `json:"detail,omitempty"`
	Next   string `json:"next,omitempty"`
	Label  string `json:"label,omitempty"`
}

// fail answers a handler's error. What a reload would repeat, a form or a sign-in's return, is answered by a redirect.
func (s *Server) fail(v *visit, err error) {
	switch {
	case v.notice != nil:
		// The answer to a form stands whether or not its page can still be shown.
		if !errors.Is(err, errHidden) {
			logFailure(v, err)
		}
		err = v.notice
	case v.URL.Query().Has(echoParameter):
	case v.Method == http.MethodPost || v.answer.Way != way{}:
		v.answer.Notice = *noticeOf(v, err)
		if name := v.PathValue("name"); name != "" && validName(v.PathValue("namespace"), name) {
			v.answer.Way = way{Next: v.URL.EscapedPath(), Label: "Open the page again"}
		}
		if err = s.answerAt(v, answerPath, v.answer); err == nil {
			return
		}
	case errors.Is(err, errHidden) && v.who != nil:
		v.answer.Title, v.answer.Way.Detail = "Not found", outsiderHint(*v.who)
	}
	s.explain(v, err)
}

// outsiderHint gives someone who sees nothing what an administrator needs to know to change that.
func outsiderHint(who v1alpha1.Identity) string {
	groups := "in no group"
	if len(who.Groups) > 0 {
		groups = "in " + shorten(strings.Join(who.Groups, ", "), 300)
	}
	return fmt.Sprintf("You are signed in as %s, %s. A change is shown to its proposer and to the approvers that its policies name. "+
		"If you should be one, ask an administrator to add you or one of your groups to an ApprovalPolicy.", who.Username, groups)
}

// explain draws a page with a notice and one way on.
func (s *Server) explain(v *visit, err error) {
	v.notice, v.live = noticeOf(v, err), nil
	page, title := v.answer.Way, "Done"
	if v.notice.Tone != "good" {
		title = "That did not work"
	}
	if page.Next == "" {
		page.Next, page.Label = "/", "Go to the inbox"
	}
	if err := s.render(v, "message", cmp.Or(v.answer.Title, title), page); err != nil {
		logFailure(v, err)
		http.Error(v.w, v.notice.Text, http.StatusInternalServerError)
	}
}
