package web

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/internal/links"
)

const (
	// answerCookie is followed by a hash of the page's path, so that forms in two tabs do not disturb each other.
	answerCookie = "countersign-answer-"
	// answerPath shows an answer that belongs above no other page.
	answerPath = "/answer"
	// echoParameter marks a form that is only sent to be shown again.
	echoParameter = "answered"

	answerLifetime = 5 * time.Minute
	// answerBudget bounds the cookie, as proxies refuse a response whose header is over 4 KiB.
	answerBudget = 2600
	// maxAnswer bounds the bytes of an answer's text as JSON spells it, so that the text alone always fits the budget.
	maxAnswer = 900
)

// answer is what came of a form. A cookie carries it across the redirect, so that a reload sends nothing again.
type answer struct {
	Notice notice `json:"notice"`
	// About is the object that the form was for. The answer never stands above another of the same name.
	About types.UID `json:"about,omitempty"`
	// Typed is the form that was refused, to fill it in again.
	Typed url.Values `json:"typed,omitempty"`
	// Echo is set if the reason is too long for a cookie. The browser then brings it along.
	Echo string `json:"echo,omitempty"`
	// Title and Way are for an answer that stands alone.
	Title string `json:"title,omitempty"`
	Way   way    `json:"way,omitzero"`
}

func answerCookieOf(path string) string {
	sum := sha256.Sum256([]byte(path))
	return fmt.Sprintf("%s%x", answerCookie, sum[:6])
}

// answerAt sends the browser to the page that shows the answer.
func (s *Server) answerAt(v *visit, path string, a answer) error {
	name, address, status := answerCookieOf(path), path, http.StatusSeeOther
	if a.Notice.Tone != "good" {
		a.Typed = typedIn(v.PostForm)
	}
	a.Notice.Text = shorten(a.Notice.Text, maxAnswer)
	sealed, err := links.Seal(s.Invites.Sealer, name, a, answerLifetime)
	if err == nil && len(sealed) > answerBudget && a.Typed != nil {
		// The browser sends the form once more, to an address where it decides nothing, however often it is reloaded.
		a.Typed, a.Echo = nil, rand.Text()
		address, status = path+"?"+echoParameter+"="+a.Echo, http.StatusTemporaryRedirect
		sealed, err = links.Seal(s.Invites.Sealer, name, a, answerLifetime)
	}
	if err != nil {
		return err
	}
	s.dropAnswers(v, name)
	s.setCookie(v, name, sealed, answerLifetime)
	http.Redirect(v.w, v.Request, address, status)
	return nil
}

// typedIn returns what a person typed, and what tells which form that was.
func typedIn(form url.Values) url.Values {
	typed := url.Values{}
	for _, field := range []string{"action", "verdict", "digest", "breakGlass", "revertAfter", "reason", "choice"} {
		if form.Has(field) {
			typed.Set(field, form.Get(field))
		}
	}
	if form.Has("change") {
		typed.Set("change", shorten(strings.Join(form["change"], " "), maxAnswer))
	}
	return typed
}

// shorten cuts a text to a number of bytes in JSON.
func shorten(text string, budget int) string {
	for i, r := range text {
		size := len(string(r))
		if r < ' ' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029' {
			size = len(`\u0000`)
		}
		if budget -= size; budget < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// takeAnswer gives the visit the answer that waits at its page. That is shown once, unless it is all that the page has.
func (s *Server) takeAnswer(v *visit) {
	name := answerCookieOf(v.URL.Path)
	a, err := openCookie[answer](s, v, name)
	if err == nil && a.Echo == v.URL.Query().Get(echoParameter) {
		v.answer, v.notice = a, &a.Notice
		if v.URL.Path != answerPath {
			s.clearCookie(v, name)
		}
	}
	if v.Method == http.MethodPost {
		v.answer.Typed = typedIn(v.PostForm)
	}
}

// orEcho has a form that answerAt sent round again reach the page that shows it, and not the handler that acts on it.
func orEcho(act, show http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has(echoParameter) {
			show.ServeHTTP(w, r)
		} else {
			act.ServeHTTP(w, r)
		}
	})
}

func (s *Server) showAnswer(v *visit) error {
	if s.takeAnswer(v); v.notice == nil {
		return v.redirect("/")
	}
	_ = s.identify(v, s.Links.LastKnown) // Without a session the page lacks only its menu.
	s.explain(v, v.notice)
	return nil
}

// answersAnother reports whether the visit's answer is about an earlier object of this name.
func (v *visit) answersAnother(uid types.UID) bool {
	return v.answer.About != "" && v.answer.About != uid
}

func (s *Server) explainNamesake(v *visit) error {
	v.answer.Way = way{Detail: "Another has been made under the same name since.", Next: v.URL.EscapedPath(), Label: "Look at the new one"}
	s.explain(v, v.notice)
	return nil
}
