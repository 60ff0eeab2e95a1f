package web

import (
	"errors"
	"net/http"

	"github.com/countersign/countersign/internal/links"
)

func (s *Server) account(v *visit) error {
	linked, err := s.Links.Links(v.Context(), v.session)
	if err != nil {
		return err
	}
	return s.render(v, "account", "Your account", linked)
}

func (s *Server) unlink(v *visit) error {
	if err := s.identify(v, s.Links.LastKnown); err != nil {
		return err
	}
	answered := done("The account is unlinked. Its next decision asks you to sign in.")
	switch err := s.Links.Unlink(v.Context(), v.session, v.PostForm.Get("unlink")); {
	case errors.Is(err, links.ErrNotLinked):
		answered = fault(http.StatusNotFound, "That account is not linked to you.")
	case err != nil:
		return err
	}
	return s.answerAt(v, "/account", answer{Notice: *answered})
}
