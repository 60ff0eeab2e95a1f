package oidc_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/integrations/oidc"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
	standin "github.com/countersign/countersign/test/standins/oidc"
)

// redirectURL is never requested: signIn stops at the provider's redirect.
const redirectURL = "https://countersign.example/auth/callback"

type claims = map[string]any

func start(t *testing.T) (*standin.Server, oidc.Config) {
	t.Helper()
	server := standin.New(redirectURL)
	t.Cleanup(server.Close)
	return server, oidc.Config{
		IssuerURL: server.URL, ClientID: standin.ClientID, ClientSecret: secret(t, standin.ClientSecret+"\n"), RedirectURL: redirectURL,
		Scopes:  []string{"profile", "email", "groups", "offline_access"},
		Mapping: oidc.Mapping{UsernameClaim: "preferred_username", UsernamePrefix: "-", GroupsClaim: "groups"},
	}
}

func secret(t *testing.T, content string) secretfile.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return secretfile.File(path)
}

func authorize(t *testing.T, provider *oidc.Provider, verifier string) (code string) {
	t.Helper()
	g := NewWithT(t)
	address, err := provider.AuthURL(t.Context(), "state", "nonce", verifier, redirectURL)
	g.Expect(err).NotTo(HaveOccurred())
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.PostForm(address, url.Values{"user": {"approver1"}})
	g.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	back, err := response.Location()
	g.Expect(err).NotTo(HaveOccurred())
	return back.Query().Get("code")
}

func signIn(t *testing.T, provider *oidc.Provider) (links.Login, error) {
	t.Helper()
	verifier := oauth2.GenerateVerifier()
	return provider.Exchange(t.Context(), authorize(t, provider, verifier), "nonce", verifier, redirectURL)
}

func TestSignInRefusesBadTokens(t *testing.T) {
	server, config := start(t)
	config.MaxAge, config.ACRValues = time.Hour, []string{"mfa"}
	provider := oidc.New(config)
	for name, test := range map[string]struct {
		behaviour standin.Behaviour
		want      string
	}{
		"expired":                   {standin.Behaviour{Expired: true}, "token is expired"},
		"wrong audience":            {standin.Behaviour{WrongAudience: true}, "expected audience"},
		"wrong nonce":               {standin.Behaviour{WrongNonce: true}, "(nonce)"},
		"no nonce":                  {standin.Behaviour{Claims: claims{"nonce": nil}}, "(nonce)"},
		"wrong key":                 {standin.Behaviour{WrongKey: true}, "failed to verify signature"},
		"wrong issuer":              {standin.Behaviour{Claims: claims{"iss": "https://other.example"}}, "different provider"},
		"no subject":                {standin.Behaviour{Claims: claims{"sub": ""}}, "no subject"},
		"another party":             {standin.Behaviour{Claims: claims{"azp": "other"}}, "(azp)"},
		"two audiences, no party":   {standin.Behaviour{Claims: claims{"aud": []string{standin.ClientID, "other"}}}, "(azp)"},
		"issued tomorrow":           {standin.Behaviour{Claims: claims{"iat": time.Now().Add(24 * time.Hour).Unix()}}, "(iat)"},
		"issued an hour ago":        {standin.Behaviour{Claims: claims{"iat": time.Now().Add(-time.Hour).Unix()}}, "(iat)"},
		"no time of issue":          {standin.Behaviour{Claims: claims{"iat": nil}}, "(iat)"},
		"another access token":      {standin.Behaviour{Claims: claims{"at_hash": "AAAA"}}, "(at_hash)"},
		"authenticated yesterday":   {standin.Behaviour{Claims: claims{"auth_time": time.Now().Add(-24 * time.Hour).Unix()}}, "(auth_time)"},
		"no time of authentication": {standin.Behaviour{Claims: claims{"auth_time": nil}}, "(auth_time)"},
		"weak authentication":       {standin.Behaviour{Claims: claims{"acr": "password"}}, "(acr)"},
		"UserInfo of someone else":  {standin.Behaviour{Claims: claims{"acr": "mfa", "groups": nil}, UserInfo: claims{"sub": "approver2"}}, "(sub)"},
	} {
		t.Run(name, func(t *testing.T) {
			server.Set(test.behaviour)
			_, err := signIn(t, provider)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(test.want)))
		})
	}
	server.Set(standin.Behaviour{Claims: claims{"acr": "mfa", "aud": []string{standin.ClientID, "other"}, "azp": standin.ClientID}})
	NewWithT(t).Expect(signIn(t, provider)).To(HaveField("Identity.Username", "approver1"))
}

func TestCodeNeedsItsVerifierAndWorksOnce(t *testing.T) {
	g := NewWithT(t)
	_, config := start(t)
	provider, verifier := oidc.New(config), oauth2.GenerateVerifier()
	exchange := func(code, verifier string) error {
		_, err := provider.Exchange(t.Context(), code, "nonce", verifier, redirectURL)
		return err
	}
	g.Expect(exchange(authorize(t, provider, verifier), oauth2.GenerateVerifier())).To(MatchError(ContainSubstring("invalid_grant")))
	code := authorize(t, provider, verifier)
	g.Expect(exchange(code, verifier)).To(Succeed())
	g.Expect(exchange(code, verifier)).To(MatchError(ContainSubstring("invalid_grant")))
}

func TestAuthURLCarriesTheSettings(t *testing.T) {
	g := NewWithT(t)
	_, config := start(t)
	config.Scopes, config.Parameters = []string{"email", "openid"}, map[string]string{"access_type": "offline"}
	config.MaxAge, config.ACRValues = time.Hour, []string{"mfa", "key"}
	address, err := oidc.New(config).AuthURL(t.Context(), "state", "nonce", oauth2.GenerateVerifier(), redirectURL)
	g.Expect(err).NotTo(HaveOccurred())
	_, query, _ := strings.Cut(address, "?")
	g.Expect(strings.Split(query, "&")).To(ContainElements("scope=openid+email", "access_type=offline", "max_age=3600", "acr_values=mfa+key"))
}

func TestMapping(t *testing.T) {
	server, config := start(t)
	plain, byEmail := config.Mapping, oidc.Mapping{UsernameClaim: "email"}
	for name, test := range map[string]struct {
		mapping          oidc.Mapping
		claims, userInfo claims
		// want is the user name and the groups, or the reason for a refusal.
		want string
	}{
		"the default prefix is the issuer": {mapping: oidc.Mapping{UsernameClaim: "sub"}, want: server.URL + "#approver1"},
		"email has no default prefix":      {mapping: byEmail, want: "approver1@example.com"},
		"email takes a set prefix":         {mapping: oidc.Mapping{UsernameClaim: "email", UsernamePrefix: "o:"}, want: "o:approver1@example.com"},
		"prefixes":                         {mapping: oidc.Mapping{UsernameClaim: "sub", UsernamePrefix: "u:", GroupsClaim: "groups", GroupsPrefix: "g:"}, want: "u:approver1 g:sre"},
		"groups as a list":                 {mapping: plain, claims: claims{"groups": []string{"a", "/b/c"}}, want: "approver1 a /b/c"},
		"groups as a string":               {mapping: plain, claims: claims{"groups": "a"}, want: "approver1 a"},
		"an empty list is no groups":       {mapping: plain, claims: claims{"groups": []string{}}, want: "approver1"},
		"groups from UserInfo":             {mapping: plain, claims: claims{"groups": nil}, want: "approver1 sre"},
		"the token outranks UserInfo":      {mapping: plain, claims: claims{"groups": nil}, userInfo: claims{"preferred_username": "other"}, want: "approver1 sre"},
		"another groups claim":             {mapping: oidc.Mapping{UsernameClaim: "email", GroupsClaim: "roles"}, claims: claims{"roles": []string{"r"}, "hasgroups": true}, want: "approver1@example.com r"},
		"email_verified absent":            {mapping: byEmail, claims: claims{"email_verified": nil}, want: "approver1@example.com"},
		"email_verified false":             {mapping: byEmail, claims: claims{"email_verified": false}, want: "EmailNotVerified"},
		"email_verified as a string":       {mapping: byEmail, claims: claims{"email_verified": "true"}, want: "EmailNotVerified"},
		"unverified email from UserInfo":   {mapping: byEmail, claims: claims{"email": nil}, userInfo: claims{"email_verified": false}, want: "EmailNotVerified"},
		"no such claim":                    {mapping: oidc.Mapping{UsernameClaim: "upn"}, want: "NoUsername"},
		"a name that is not text":          {mapping: plain, claims: claims{"preferred_username": 7}, want: "NoUsername"},
		"groups that are not text":         {mapping: plain, claims: claims{"groups": []int{1}}, want: "BadGroups"},
		"a system user":                    {mapping: plain, claims: claims{"preferred_username": "system:serviceaccount:agents:agent"}, want: "ReservedName"},
		"a system group":                   {mapping: plain, claims: claims{"groups": "system:masters"}, want: "ReservedName"},
		"a system group behind a prefix":   {mapping: oidc.Mapping{UsernameClaim: "email", GroupsClaim: "groups", GroupsPrefix: "g:"}, claims: claims{"groups": "system:masters"}, want: "approver1@example.com g:system:masters"},
		"overage by hasgroups":             {mapping: plain, claims: claims{"groups": nil, "hasgroups": true}, want: "GroupOverage"},
	} {
		t.Run(name, func(t *testing.T) {
			server.Set(standin.Behaviour{Claims: test.claims, UserInfo: test.userInfo})
			config.Mapping = test.mapping
			login, err := signIn(t, oidc.New(config))
			got := strings.Join(append([]string{login.Identity.Username}, login.Identity.Groups...), " ")
			if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
				got = refusal.Reason
			}
			NewWithT(t).Expect(got).To(Equal(test.want), "error: %v", err)
		})
	}
}

func TestRefresh(t *testing.T) {
	server, config := start(t)
	provider := oidc.New(config)
	removed := And(HaveField("Username", "approver1"), HaveField("Groups", BeEmpty()))
	passing := And(HaveOccurred(), Not(MatchError(links.ErrRevoked)))
	for name, test := range map[string]struct {
		behaviour standin.Behaviour
		// One of who and err is set.
		who, err OmegaMatcher
		rotated  bool
	}{
		"notices a removed group":       {who: removed, rotated: true},
		"falls back to UserInfo":        {behaviour: standin.Behaviour{NoIDTokenOnRefresh: true}, who: removed, rotated: true},
		"UserInfo of someone else":      {behaviour: standin.Behaviour{NoIDTokenOnRefresh: true, UserInfo: claims{"sub": "approver2"}}, err: passing, rotated: true},
		"a token for someone else":      {behaviour: standin.Behaviour{Claims: claims{"sub": "approver2"}}, err: MatchError(links.ErrRevoked), rotated: true},
		"an expired token":              {behaviour: standin.Behaviour{Expired: true}, err: passing, rotated: true},
		"overage":                       {behaviour: standin.Behaviour{Overage: true}, err: HaveField("Reason", "GroupOverage"), rotated: true},
		"Entra wants MFA again":         {behaviour: standin.Behaviour{RefreshError: "interaction_required"}, err: MatchError(links.ErrRevoked)},
		"Entra wants consent again":     {behaviour: standin.Behaviour{RefreshError: "consent_required"}, err: MatchError(links.ErrRevoked)},
		"an expired client secret":      {behaviour: standin.Behaviour{RefreshError: "invalid_client"}, err: passing},
		"an outage is no revocation":    {behaviour: standin.Behaviour{Outage: standin.Failing}, err: passing},
		"a rate limit is no revocation": {behaviour: standin.Behaviour{Outage: standin.RateLimited}, err: passing},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			server.Set(standin.Behaviour{})
			server.SetGroups("approver1", "sre")
			last, err := signIn(t, provider)
			g.Expect(err).NotTo(HaveOccurred())
			server.Set(test.behaviour)
			server.SetGroups("approver1")

			next, err := provider.Refresh(t.Context(), last)
			if test.err == nil {
				g.Expect(next.Identity, err).To(test.who)
			} else {
				g.Expect(err).To(test.err)
				g.Expect(err.Error()).NotTo(ContainSubstring(last.RefreshToken))
				g.Expect(next.Identity).To(BeZero())
			}
			g.Expect(next.RefreshToken != "" && next.RefreshToken != last.RefreshToken).To(Equal(test.rotated))
		})
	}
}

func TestRefreshAfterRotationAndRevocation(t *testing.T) {
	g := NewWithT(t)
	server, config := start(t)
	provider := oidc.New(config)
	login, err := signIn(t, provider)
	g.Expect(err).NotTo(HaveOccurred())

	server.RotateKey()
	login, err = provider.Refresh(t.Context(), login)
	g.Expect(login.Identity, err).To(Equal(v1alpha1.Identity{
		Issuer: server.URL, Subject: "approver1", Username: "approver1", Email: "approver1@example.com", Groups: []string{"sre"},
	}))

	foreign := login
	foreign.Identity.Issuer = "https://earlier.example"
	g.Expect(provider.Refresh(t.Context(), foreign)).Error().To(MatchError(links.ErrRevoked))
	g.Expect(server.Refreshes()).To(Equal(1), "a token goes only to its issuer")

	server.Revoke("approver1")
	_, err = provider.Refresh(t.Context(), login)
	g.Expect(err).To(MatchError(links.ErrRevoked))
}

func TestCheckTellsAWrongSettingFromAnOutage(t *testing.T) {
	g := NewWithT(t)
	server, config := start(t)
	with := func(change func(*oidc.Config)) error {
		changed := config
		change(&changed)
		return oidc.New(changed).Check(t.Context())
	}
	g.Expect(with(func(c *oidc.Config) { c.IssuerURL += "/" })).To(MatchError(oidc.ErrIssuer))
	g.Expect(with(func(c *oidc.Config) { c.IssuerURL += "/realms/typo" })).To(MatchError(oidc.ErrIssuer))
	g.Expect(with(func(c *oidc.Config) { c.ClientID = "typo" })).To(MatchError(oidc.ErrClient))
	g.Expect(with(func(c *oidc.Config) { c.ClientSecret = secret(t, "typo") })).To(MatchError(oidc.ErrClient))

	cutShort := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") }))
	defer cutShort.Close()
	g.Expect(with(func(c *oidc.Config) { c.IssuerURL = cutShort.URL })).To(MatchError(ContainSubstring("does not answer")))

	provider := oidc.New(config)
	for _, outage := range []standin.Outage{standin.Failing, standin.RateLimited, standin.Hanging} {
		server.Set(standin.Behaviour{Outage: outage})
		brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		g.Expect(provider.Check(brief)).To(And(MatchError(ContainSubstring("does not answer")), Not(MatchError(oidc.ErrIssuer))))
		cancel()
	}
	server.Set(standin.Behaviour{RedirectFirst: true})
	g.Expect(provider.Check(t.Context())).To(Succeed())
	g.Expect(with(func(c *oidc.Config) { c.RedirectURL = "" })).To(MatchError(oidc.ErrClient))
}
