package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/links"
)

// openInvite signs in anew even if there is a session, so that the link gets its full lifetime.
func (s *Server) openInvite(v *visit) error {
	invite, err := s.Invites.Open(v.Form.Get(links.InviteParameter))
	if err != nil {
		return fault(http.StatusBadRequest, "This link has expired or is incomplete. Press the button or send the review again to get a new one.")
	}
	if _, err := s.prover(invite.Account.Channel); err != nil {
		return err
	}
	return s.startSignIn(v, flow{Invite: &invite})
}

func (s *Server) prover(channel v1alpha1.Channel) (links.Prover, error) {
	prover, ok := s.Provers[channel]
	if !ok {
		return nil, fault(http.StatusNotFound, "Signing in with %s is not set up here, so the account cannot be linked. Decide on the review page, or ask an administrator.", channel)
	}
	return prover, nil
}

func (s *Server) startProof(v *visit, f flow) error {
	channel := f.Invite.Account.Channel
	prover, err := s.prover(channel)
	if err != nil {
		return err
	}
	f = f.at(stepProof)
	if err := s.saveFlow(v, f); err != nil {
		return err
	}
	return v.redirect(prover.ProofURL(f.Invite.Account, f.State, f.Nonce, f.Verifier, s.address(proofPaths[channel])))
}

// formPost turns a provider's cross-site POST, which brings no SameSite cookie, into a GET, which does.
func formPost(v *visit) error {
	query := url.Values{"state": v.Form["state"], "code": v.Form["code"], "error": v.Form["error"]}
	return v.redirect(v.URL.Path + "?" + query.Encode())
}

// proved is where a channel's own sign-in returns the browser.
func (s *Server) proved(v *visit, channel v1alpha1.Channel) error {
	f, code, err := s.returned(v, stepProof)
	if err != nil {
		return err
	}
	if f.Invite.Account.Channel != channel {
		return fault(http.StatusBadRequest, "This link is not for a %s account.", channel)
	}
	prover, err := s.prover(channel)
	if err != nil {
		return err
	}
	account, err := prover.Account(v.Context(), code, f.Nonce, f.Verifier, s.address(proofPaths[channel]))
	if err != nil {
		return signInFailed(v, fmt.Sprintf("Signing in with %s", channel), err)
	}
	if !account.Is(f.Invite.Account) {
		return fault(http.StatusForbidden, "This link was made for another %s account, not for your %s. Nothing was linked or decided. "+
			"A link works only for the account that asked for it.", channel, account)
	}
	if account.Name != "" {
		f.Invite.Account = account
	}
	f = f.at(stepConfirm)
	if err := s.saveFlow(v, f); err != nil {
		return err
	}
	return v.redirect(confirmPath + "?state=" + f.State)
}

// confirming returns the flow in which this browser has proved both accounts.
func (s *Server) confirming(v *visit) (flow, error) {
	f, err := s.flowAt(v, stepConfirm)
	if err != nil {
		return flow{}, err
	}
	check := s.Links.Viewer
	if v.Method == http.MethodPost {
		check = s.Links.Decider
	}
	err = s.identify(v, check)
	if errors.Is(err, links.ErrNotLinked) || err == nil && v.session.Person != f.Person {
		return flow{}, fault(http.StatusUnauthorized, "The sign-in for this link has ended, so nothing was linked or decided. Start again from the button or link that brought you here.")
	}
	return f, err
}
