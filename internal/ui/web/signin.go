package web

import (
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
)

// maxNext keeps the flow's cookie small. It has room for the longest Proposal's address.
const maxNext = 480

func (s *Server) startSignIn(v *visit, f flow) error {
	if len(f.Next) > maxNext {
		f.Next = v.URL.EscapedPath()[:min(maxNext, len(v.URL.EscapedPath()))]
	}
	f = f.at(stepSignIn)
	address, err := s.Provider.AuthURL(v.Context(), f.State, f.Nonce, f.Verifier, s.address(callbackPath))
	if err != nil {
		log.FromContext(v.Context()).Error(err, "Starting a sign-in failed")
		return fault(http.StatusServiceUnavailable, "The identity provider cannot be reached, or Countersign's settings for it are wrong, so you cannot sign in now. "+
			"Nothing was decided. Try again in a moment. If it lasts, ask an administrator to run countersign doctor.")
	}
	s.dropOldFlows(v)
	if err := s.saveFlow(v, f); err != nil {
		return err
	}
	return v.redirect(address)
}

// callback is where the OIDC provider returns the browser.
func (s *Server) callback(v *visit) error {
	f, code, err := s.returned(v, stepSignIn)
	if err != nil {
		return err
	}
	login, err := s.Provider.Exchange(v.Context(), code, f.Nonce, f.Verifier, s.address(callbackPath))
	if err != nil {
		return signInFailed(v, "Signing in", err)
	}
	if earlier, err := s.sessionOf(v); err == nil {
		// Its cookie is about to be overwritten, after which signing out could no longer reach it.
		if err := s.Links.SignOut(v.Context(), earlier); err != nil {
			return err
		}
	}
	session, err := s.Links.SignIn(v.Context(), login)
	if err != nil {
		return err
	}
	if err := sealCookie(s, v, sessionCookie, session, links.Lifetime); err != nil {
		return err
	}
	if f.Invite == nil {
		return v.redirect(s.address(f.Next))
	}
	f.Person = session.Person
	return s.startProof(v, f)
}

// returned takes the flow and the code that a sign-in has come back with. The flow's state is then spent.
func (s *Server) returned(v *visit, step string) (f flow, code string, err error) {
	if f, err = s.flowAt(v, step); err != nil {
		return flow{}, "", err
	}
	s.endFlow(v, f)
	v.answer.Way = s.retry(f)
	if refusal := v.Form.Get("error"); refusal != "" {
		return flow{}, "", fault(http.StatusForbidden, "The sign-in was cancelled or refused (%.60s), so nothing was linked or decided.", refusal)
	}
	return f, v.Form.Get("code"), nil
}

// retry leads from a sign-in that has failed to where it was going.
func (s *Server) retry(f flow) way {
	switch {
	case f.Invite == nil:
		return way{Next: s.address(f.Next), Label: "Sign in again"}
	case f.Invite.Decides():
		return way{Next: s.subjectPath(f.Invite.Request), Label: "Decide on the review page"}
	}
	return way{Next: "/", Label: "Go to the inbox"}
}

func signInFailed(v *visit, what string, err error) error {
	if _, refused := errors.AsType[*approvals.Refusal](err); refused {
		return err
	}
	log.FromContext(v.Context()).Error(err, what+" failed")
	return fault(http.StatusBadGateway, "%s failed: %.300s. Nothing was linked or decided. Try again from the button or link that brought you here.", what, err.Error())
}

func (s *Server) signOut(v *visit) error {
	if session, err := s.sessionOf(v); err == nil {
		if err := s.Links.SignOut(v.Context(), session); err != nil {
			return err
		}
	}
	s.clearCookie(v, sessionCookie)
	return s.answerAt(v, answerPath, answer{
		Notice: *done("You are signed out of Countersign. Your linked accounts stay linked."), Title: "Signed out", Way: way{Next: "/", Label: "Sign in again"},
	})
}
