package web

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/countersign/countersign/internal/links"
)

const (
	sessionCookie = "countersign-session"
	// flowCookie is followed by the flow's state, so that sign-ins in two tabs do not disturb each other.
	flowCookie   = "countersign-flow-"
	flowLifetime = 15 * time.Minute
	// flowBudget bounds the cookies of abandoned flows, as proxies refuse a header line over 8 KiB.
	flowBudget = 3500
	// otherAnswers bounds the cookies of answers that were never fetched.
	otherAnswers = 1000
)

// The steps of a flow. A plain sign-in has only the first.
const (
	stepSignIn  = "sign-in"
	stepProof   = "proof"
	stepConfirm = "confirm"
)

// flow is a sign-in under way. It lives in a cookie, which is what binds all its steps to one browser.
type flow struct {
	Step     string `json:"step"`
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	// Next is the page that a plain sign-in returns to.
	Next   string        `json:"next,omitempty"`
	Invite *links.Invite `json:"invite,omitempty"`
	// Person has signed in for the invite.
	Person string `json:"person,omitempty"`
}

// at returns the flow at a step, with secrets of its own.
func (f flow) at(step string) flow {
	f.Step, f.State, f.Nonce, f.Verifier = step, rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	return f
}

// cookieName adds the prefix that keeps sibling domains from planting the cookie. Browsers allow it over HTTPS alone.
func (s *Server) cookieName(name string) string {
	if s.URL.Scheme == "https" {
		return "__Host-" + name
	}
	return name
}

// setCookie deletes the cookie if the lifetime is negative.
func (s *Server) setCookie(v *visit, name, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: s.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: s.URL.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

func (s *Server) clearCookie(v *visit, name string) { s.setCookie(v, name, "", -time.Second) }

func sealCookie[T any](s *Server, v *visit, name string, value T, lifetime time.Duration) error {
	text, err := links.Seal(s.Invites.Sealer, name, value, lifetime)
	if err == nil {
		s.setCookie(v, name, text, lifetime)
	}
	return err
}

func openCookie[T any](s *Server, v *visit, name string) (T, error) {
	cookie, err := v.Cookie(s.cookieName(name))
	if err != nil {
		return *new(T), err
	}
	return links.Open[T](s.Invites.Sealer, name, cookie.Value)
}

func (s *Server) sessionOf(v *visit) (links.Session, error) {
	session, err := openCookie[links.Session](s, v, sessionCookie)
	if err != nil {
		return links.Session{}, links.ErrNotLinked
	}
	return session, nil
}

func (s *Server) saveFlow(v *visit, f flow) error {
	return sealCookie(s, v, flowCookie+f.State, f, flowLifetime)
}

// flowAt returns the flow that the request's state names, if this browser has brought it to that step.
func (s *Server) flowAt(v *visit, step string) (flow, error) {
	f, err := openCookie[flow](s, v, flowCookie+v.Form.Get("state"))
	if err != nil || f.Step != step {
		return flow{}, fault(http.StatusBadRequest, "This sign-in has expired, was already used, or was started in another browser. Start again from the button or link that brought you here.")
	}
	return f, nil
}

func (s *Server) endFlow(v *visit, f flow) { s.clearCookie(v, flowCookie+f.State) }

// dropAnswers removes those that wait for other pages, if they would make a header line too long together with a new one.
func (s *Server) dropAnswers(v *visit, keep string) {
	size := 0
	for _, cookie := range slices.Backward(v.Cookies()) {
		if page, isAnswer := strings.CutPrefix(cookie.Name, s.cookieName(answerCookie)); isAnswer && answerCookie+page != keep {
			if size += len(cookie.Name) + len(cookie.Value); size > otherAnswers {
				s.clearCookie(v, answerCookie+page)
			}
		}
	}
}

// dropOldFlows keeps the newest flows that fit the budget. Browsers send the oldest cookie first.
func (s *Server) dropOldFlows(v *visit) {
	size := 0
	for _, cookie := range slices.Backward(v.Cookies()) {
		if state, isFlow := strings.CutPrefix(cookie.Name, s.cookieName(flowCookie)); isFlow {
			if size += len(cookie.Name) + len(cookie.Value); size > flowBudget {
				s.clearCookie(v, flowCookie+state)
			}
		}
	}
}
