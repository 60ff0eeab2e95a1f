package oidc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/outside"
	"github.com/countersign/countersign/internal/secretfile"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswer      = 1 << 20
)

var (
	// ErrIssuer means that the issuer URL answers, but not as that issuer.
	ErrIssuer = errors.New("this is not an OpenID Connect issuer")
	// ErrClient means that the provider does not accept the client id and secret.
	ErrClient = errors.New("the identity provider does not accept the client id and secret")
)

// Config describes the provider, and Countersign's client there.
type Config struct {
	IssuerURL    string
	ClientID     string
	ClientSecret secretfile.File
	// RedirectURL is the one that is registered for the client. Check sends it, as authentik refuses the client without it.
	RedirectURL string
	// Scopes are requested beside openid.
	Scopes []string
	// Parameters are added to the authorization request, such as Google's access_type.
	Parameters map[string]string
	// MaxAge, if set, is how long before a sign-in the person must have authenticated at the provider.
	MaxAge time.Duration
	// ACRValues, if set, are the kinds of authentication that a sign-in may have used.
	ACRValues []string
	Mapping
}

// Provider is a client of an OpenID Connect provider. It discovers the provider at first use,
// so that an outage at start passes by itself.
type Provider struct {
	config     Config
	client     *http.Client
	discovered atomic.Pointer[discovery]
}

type discovery struct {
	*oidc.Provider
	endpoint oauth2.Endpoint
}

// New returns a client. It sends nothing yet.
func New(config Config) *Provider {
	return &Provider{config: config, client: &http.Client{Timeout: requestTimeout, Transport: outages{outside.Transport("oidc")}}}
}

// Check tries the settings. ErrIssuer and ErrClient mean a wrong one; any other error may be an outage.
func (p *Provider) Check(ctx context.Context) error {
	// The token endpoint authenticates the client before it looks at the code.
	client, _, err := p.oauth(ctx, p.config.RedirectURL)
	if err != nil {
		return err
	}
	_, err = client.Exchange(oidc.ClientContext(ctx, p.client), "countersign-checks-its-settings")
	if _, answered := errors.AsType[*oauth2.RetrieveError](err); err == nil || answered && !errors.Is(tokenError(err), ErrClient) {
		return nil
	}
	return tokenError(err)
}

// AuthURL returns the page where a browser signs in. The verifier is for PKCE.
func (p *Provider) AuthURL(ctx context.Context, state, nonce, verifier, redirectURL string) (string, error) {
	client, _, err := p.oauth(ctx, redirectURL)
	if err != nil {
		return "", err
	}
	var options []oauth2.AuthCodeOption
	for name, value := range p.config.Parameters {
		options = append(options, oauth2.SetAuthURLParam(name, value))
	}
	if p.config.MaxAge > 0 {
		options = append(options, oauth2.SetAuthURLParam("max_age", strconv.Itoa(int(p.config.MaxAge.Seconds()))))
	}
	if len(p.config.ACRValues) > 0 {
		options = append(options, oauth2.SetAuthURLParam("acr_values", strings.Join(p.config.ACRValues, " ")))
	}
	return client.AuthCodeURL(state, append(options, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier))...), nil
}

// Exchange redeems the code that a browser brought back. An *approvals.Refusal says why the person cannot be named.
func (p *Provider) Exchange(ctx context.Context, code, nonce, verifier, redirectURL string) (links.Login, error) {
	ctx = oidc.ClientContext(ctx, p.client)
	client, provider, err := p.oauth(ctx, redirectURL)
	if err != nil {
		return links.Login{}, err
	}
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return links.Login{}, tokenError(err)
	}
	found, err := p.verify(ctx, provider, token)
	if err != nil {
		return links.Login{}, err
	}
	if err := p.config.checkSignIn(found, nonce, time.Now()); err != nil {
		return links.Login{}, err
	}
	if err := p.complete(ctx, provider, token, found); err != nil {
		return links.Login{}, err
	}
	who, err := p.config.identity(p.config.IssuerURL, found)
	if err != nil {
		return links.Login{}, err
	}
	return links.Login{Identity: who, RefreshToken: token.RefreshToken}, nil
}

// Refresh implements links.Refresher.
func (p *Provider) Refresh(ctx context.Context, last links.Login) (links.Login, error) {
	if last.Identity.Issuer != p.config.IssuerURL {
		// The token must not go to a provider that did not issue it.
		return links.Login{}, fmt.Errorf("%w: it was made at %s", links.ErrRevoked, last.Identity.Issuer)
	}
	ctx = oidc.ClientContext(ctx, p.client)
	client, provider, err := p.oauth(ctx, "")
	if err != nil {
		return links.Login{}, err
	}
	// The answer holds the only token that works from now on, so it is awaited for as long as the caller's context allows.
	token, err := client.TokenSource(oidc.ClientContext(ctx, &http.Client{Transport: p.client.Transport}), &oauth2.Token{RefreshToken: last.RefreshToken}).Token()
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok && spent(answer) {
		return links.Login{}, links.ErrRevoked
	} else if err != nil {
		return links.Login{}, tokenError(err)
	}
	next := links.Login{RefreshToken: token.RefreshToken}
	found := claims{"sub": last.Identity.Subject}
	if rawIDToken(token) != "" {
		if found, err = p.verify(ctx, provider, token); err != nil {
			return next, err
		}
	} else if provider.UserInfoEndpoint() == "" {
		return next, fmt.Errorf("%w: a refresh brings no ID token, and there is no UserInfo endpoint", links.ErrRevoked)
	}
	if found.text("sub") != last.Identity.Subject {
		return next, fmt.Errorf("%w: the refreshed token is for someone else", links.ErrRevoked)
	}
	if err := p.complete(ctx, provider, token, found); err != nil {
		return next, err
	}
	next.Identity, err = p.config.identity(p.config.IssuerURL, found)
	return next, err
}

// spent reports whether the provider refuses the refresh token for good. The standard's word is invalid_grant; Dex says invalid_request.
// Entra ID has two more, for a person who must authenticate or consent again.
func spent(answer *oauth2.RetrieveError) bool {
	return slices.Contains([]string{"invalid_grant", "invalid_request", "interaction_required", "consent_required"}, answer.ErrorCode)
}

func (p *Provider) oauth(ctx context.Context, redirectURL string) (*oauth2.Config, *discovery, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	secret, err := p.config.ClientSecret.Read()
	if err != nil {
		return nil, nil, fmt.Errorf("reading the OIDC client secret: %w", err)
	}
	scopes := slices.DeleteFunc(slices.Clone(p.config.Scopes), func(scope string) bool { return scope == oidc.ScopeOpenID })
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: secret, Endpoint: provider.endpoint,
		RedirectURL: redirectURL, Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}, provider, nil
}

func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.IssuerURL)
	if unreachable(err) {
		return nil, fmt.Errorf("the identity provider does not answer: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %.300s", ErrIssuer, err.Error())
	}
	var document struct {
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	if err := provider.Claims(&document); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrIssuer, err)
	}
	// Left to guess the style, oauth2 sends a failed request a second time, which spends a rotating token twice.
	found := &discovery{Provider: provider, endpoint: provider.Endpoint()}
	found.endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if len(document.Methods) > 0 && !slices.Contains(document.Methods, "client_secret_basic") {
		found.endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	p.discovered.Store(found)
	return found, nil
}

// outages makes an answer that is overloaded, failing or cut short into a transport error. go-oidc reports
// those as text alone, which could not be told from a wrong issuer.
type outages struct{ http.RoundTripper }

func (o outages) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, errors.New(response.Status)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func unreachable(err error) bool {
	_, ok := errors.AsType[*url.Error](err)
	return ok
}

// tokenError leaves out the provider's description and body, which may quote a token.
func tokenError(err error) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok:
		return fmt.Errorf("the identity provider does not answer: %w", err)
	case answer.ErrorCode == "invalid_client" || answer.ErrorCode == "unauthorized_client":
		return ErrClient
	default:
		return fmt.Errorf("the identity provider issued no token: %s, error %.40q", answer.Response.Status, answer.ErrorCode)
	}
}
