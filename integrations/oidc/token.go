package oidc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	// clockSkew is what go-oidc allows for nbf.
	clockSkew = 5 * time.Minute
	// maxTokenAge refuses a token from a cache, whose groups would be old. It allows for skew and for backdating.
	maxTokenAge = 15 * time.Minute
)

// claims are an ID token's or UserInfo's.
type claims map[string]any

func (c claims) text(name string) string {
	value, _ := c[name].(string)
	return value
}

// time returns 1970 for a claim that is absent.
func (c claims) time(name string) time.Time {
	seconds, _ := c[name].(float64)
	return time.Unix(int64(seconds), 0)
}

func rawIDToken(token *oauth2.Token) string {
	raw, _ := token.Extra("id_token").(string)
	return raw
}

// verify has go-oidc check the ID token's signature, issuer, audience and expiry, and checks the rest.
func (p *Provider) verify(ctx context.Context, provider *discovery, token *oauth2.Token) (claims, error) {
	if rawIDToken(token) == "" {
		return nil, errors.New("the identity provider issued no ID token")
	}
	id, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, rawIDToken(token))
	if err != nil {
		return nil, fmt.Errorf("the ID token is not valid: %w", err)
	}
	var found claims
	if err := id.Claims(&found); err != nil {
		return nil, fmt.Errorf("reading the ID token: %w", err)
	}
	age := time.Since(id.IssuedAt)
	switch {
	case found.text("sub") == "":
		return nil, errors.New("the ID token has no subject")
	case (found["azp"] != nil || len(id.Audience) > 1) && found.text("azp") != p.config.ClientID:
		return nil, errors.New("the ID token was issued to another client (azp)")
	case age < -clockSkew || age > maxTokenAge:
		return nil, fmt.Errorf("the ID token was issued at %s (iat), which is not now: check the clocks", id.IssuedAt.UTC().Format(time.RFC3339))
	case id.AccessTokenHash != "" && id.VerifyAccessToken(token.AccessToken) != nil:
		return nil, errors.New("the access token does not belong to the ID token (at_hash)")
	}
	return found, nil
}

// checkSignIn holds the checks that a refreshed token is not bound to.
func (c *Config) checkSignIn(found claims, nonce string, now time.Time) error {
	switch {
	case nonce == "" || found.text("nonce") != nonce:
		return errors.New("the ID token belongs to another sign-in (nonce)")
	case c.MaxAge > 0 && now.Sub(found.time("auth_time")) > c.MaxAge+clockSkew:
		return fmt.Errorf("the ID token shows no authentication within the last %s (auth_time)", c.MaxAge)
	case len(c.ACRValues) > 0 && !slices.Contains(c.ACRValues, found.text("acr")):
		return fmt.Errorf("the authentication was of kind %q (acr), but must be one of %q", found.text("acr"), c.ACRValues)
	}
	return nil
}

// complete asks UserInfo for the name and groups where the ID token, if there is one, has left them out.
func (p *Provider) complete(ctx context.Context, provider *discovery, token *oauth2.Token, found claims) error {
	if rawIDToken(token) != "" && !p.config.lacks(found) || provider.UserInfoEndpoint() == "" {
		return nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if unreachable(err) {
		return fmt.Errorf("the identity provider does not answer: %w", err)
	}
	var more claims
	if err != nil || info.Claims(&more) != nil {
		// The error would hold the answer's body, which may quote the access token.
		return errors.New("the identity provider's UserInfo endpoint gave no usable answer")
	}
	if info.Subject != found.text("sub") {
		return errors.New("UserInfo describes someone other than the ID token does (sub)")
	}
	// An address and the word on whether it is verified must come from the same source.
	if _, said := more["email_verified"]; found[claimEmail] == nil {
		delete(found, "email_verified")
		if said {
			found["email_verified"] = info.EmailVerified // go-oidc also accepts a string here.
		}
	}
	delete(more, "email_verified")
	for name, value := range more {
		if found[name] == nil {
			found[name] = value
		}
	}
	return nil
}
