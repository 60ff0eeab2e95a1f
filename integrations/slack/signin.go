package slack

import (
	"context"
	"errors"
	"fmt"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
)

// SignIn is Sign in with Slack. It implements links.Prover.
type SignIn struct {
	client       *Client
	clientID     string
	clientSecret secretfile.File
	verifier     *oidc.IDTokenVerifier
}

// NewSignIn returns the sign-in of the app with the given OAuth client.
func NewSignIn(client *Client, clientID string, clientSecret secretfile.File) *SignIn {
	keys := oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), client.http), client.url+"/openid/connect/keys")
	return &SignIn{
		client: client, clientID: clientID, clientSecret: clientSecret,
		verifier: oidc.NewVerifier(client.url, keys, &oidc.Config{ClientID: clientID}),
	}
}

func (s *SignIn) config(redirectURL string) *oauth2.Config {
	return &oauth2.Config{
		ClientID: s.clientID, RedirectURL: redirectURL, Scopes: []string{oidc.ScopeOpenID, "profile"},
		Endpoint: oauth2.Endpoint{
			AuthURL: s.client.url + "/openid/connect/authorize", TokenURL: s.client.url + "/api/openid.connect.token",
			AuthStyle: oauth2.AuthStyleInParams,
		},
	}
}

// ProofURL names the account's workspace. Left to itself, Slack takes the one that the browser used last, and refuses any but the app's own.
// It leaves PKCE out, which Slack keeps for apps without a secret: the nonce ties the code to this sign-in.
func (s *SignIn) ProofURL(account links.Account, state, nonce, _, redirectURL string) string {
	options := []oauth2.AuthCodeOption{oidc.Nonce(nonce)}
	if account.Realm != "" {
		options = append(options, oauth2.SetAuthURLParam("team", account.Realm))
	}
	return s.config(redirectURL).AuthCodeURL(state, options...)
}

// AuthURL is ProofURL for an account that is not known.
func (s *SignIn) AuthURL(state, nonce, verifier, redirectURL string) string {
	return s.ProofURL(links.Account{}, state, nonce, verifier, redirectURL)
}

// Account redeems a code, and returns the account that signed in. Slack's access token is not kept.
func (s *SignIn) Account(ctx context.Context, code, nonce, _, redirectURL string) (links.Account, error) {
	config := s.config(redirectURL)
	var err error
	if config.ClientSecret, err = s.clientSecret.Read(); err != nil {
		return links.Account{}, fmt.Errorf("reading the Slack client secret: %w", err)
	}
	token, err := config.Exchange(oidc.ClientContext(ctx, s.client.http), code)
	if err != nil {
		return links.Account{}, fmt.Errorf("redeeming the code from Slack: %w", err)
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := s.verifier.Verify(ctx, raw)
	if err != nil {
		return links.Account{}, fmt.Errorf("checking Slack's ID token: %w", err)
	}
	var claims struct {
		Team string `json:"https://slack.com/team_id"`
		User string `json:"https://slack.com/user_id"`
		Name string `json:"name"`
	}
	switch err := id.Claims(&claims); {
	case err != nil:
		return links.Account{}, fmt.Errorf("reading Slack's ID token: %w", err)
	case nonce == "" || id.Nonce != nonce:
		return links.Account{}, errors.New("the ID token from Slack belongs to another sign-in")
	case claims.Team == "" || claims.User == "":
		return links.Account{}, errors.New("the ID token from Slack names no workspace or no user")
	}
	return links.Account{Channel: v1alpha1.ChannelSlack, Realm: claims.Team, ID: claims.User, Name: claims.Name}, nil
}
