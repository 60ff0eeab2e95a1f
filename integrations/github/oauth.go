package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	gh "github.com/google/go-github/v60/github"
	"golang.org/x/oauth2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
)

// SignIn proves which GitHub account is at a browser, through OAuth. It asks for no scope and keeps no token.
type SignIn struct {
	host       host
	clientID   string
	secretFile secretfile.File
}

// SignIn returns the sign-in for a GitHub App or an OAuth app on the client's host.
func (c *Client) SignIn(clientID string, secretFile secretfile.File) *SignIn {
	return &SignIn{host: c.host, clientID: clientID, secretFile: secretFile}
}

// account is keyed by the numeric id, as a login can pass to someone else.
func (h host) account(u user) links.Account {
	return links.Account{Channel: v1alpha1.ChannelGitHub, Realm: h.web.Host, ID: strconv.FormatInt(u.ID, 10), Name: u.Login}
}

func (s *SignIn) config(secret, redirectURL string) *oauth2.Config {
	base := s.host.web.String() + "/login/oauth/"
	return &oauth2.Config{
		ClientID: s.clientID, ClientSecret: secret, RedirectURL: redirectURL,
		Endpoint: oauth2.Endpoint{AuthURL: base + "authorize", TokenURL: base + "access_token", AuthStyle: oauth2.AuthStyleInParams},
	}
}

// ProofURL implements links.Prover. A host has one sign-in for all its accounts.
func (s *SignIn) ProofURL(_ links.Account, state, nonce, verifier, redirectURL string) string {
	return s.AuthURL(state, nonce, verifier, redirectURL)
}

// AuthURL is where the browser signs in to GitHub. Plain OAuth has no nonce.
func (s *SignIn) AuthURL(state, _, verifier, redirectURL string) string {
	return s.config("", redirectURL).AuthCodeURL(state, oauth2.S256ChallengeOption(verifier))
}

// Account implements links.Prover.
func (s *SignIn) Account(ctx context.Context, code, _, verifier, redirectURL string) (links.Account, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret, err := s.secretFile.Read()
	if err != nil {
		return links.Account{}, fmt.Errorf("reading GitHub's client secret: %w", err)
	}
	token, err := s.config(secret, redirectURL).Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return links.Account{}, fmt.Errorf("completing the sign-in at GitHub: %w", err)
	}
	defer s.revoke(ctx, secret, token.AccessToken)

	found, _, err := s.host.client(&oauth2.Transport{Source: oauth2.StaticTokenSource(token)}).Users.Get(ctx, "")
	if err != nil {
		return links.Account{}, fmt.Errorf("asking GitHub who signed in: %w", explain(err))
	}
	who := user{ID: found.GetID(), Login: found.GetLogin(), Type: found.GetType()}
	if !who.person() {
		return links.Account{}, errors.New("only a person's GitHub account can be linked")
	}
	return s.host.account(who), nil
}

func (s *SignIn) revoke(ctx context.Context, secret, token string) {
	app := s.host.client(&gh.BasicAuthTransport{Username: s.clientID, Password: secret, Transport: http.DefaultTransport})
	if _, err := app.Authorizations.Revoke(ctx, s.clientID, token); err != nil {
		log.FromContext(ctx).Error(explain(err), "Could not revoke the token of a GitHub sign-in; it is discarded")
	}
}
