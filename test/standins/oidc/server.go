// Package oidc is a stand-in for an OpenID Connect provider, and a browser that signs in to it.
package oidc

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/go-jose/go-jose/v4"
)

// The only client that the provider knows.
const (
	ClientID     = "countersign"
	ClientSecret = "stand-in-oidc-secret"
)

// Outage is a way for the whole provider to fail.
type Outage int

// The outages.
const (
	Up Outage = iota
	Failing
	RateLimited
	// Hanging answers no request until its client gives up, the provider closes or its behaviour is set anew.
	Hanging
	// Late carries a request out, and holds its answer back for as long as Hanging would.
	Late
	// Losing carries a request out, and answers as a proxy does that has lost the answer.
	Losing
)

// Behaviour holds the provider's switches. The zero value is a healthy provider that rotates refresh tokens.
type Behaviour struct {
	Outage Outage
	// KeysDown fails only the endpoint for the signing keys.
	KeysDown bool

	// Faults of the ID token.
	Expired, WrongAudience, WrongNonce, WrongKey bool
	// Overage replaces the groups with a pointer, as Entra ID does above 200 groups.
	Overage bool
	// Claims are set last in the ID token, and UserInfo in the UserInfo answer. A nil value removes the claim.
	Claims, UserInfo map[string]any

	// RedirectFirst looks at a code's redirect URL before the code, and blames the client, as authentik does.
	RedirectFirst bool
	// RefreshError is the answer to every refresh, such as Entra ID's interaction_required.
	RefreshError string

	NoRefreshTokens    bool
	NoIDTokenOnRefresh bool
}

// Server is a running provider, with the accounts approver1 and approver2 (group sre) and outsider.
// An account's name is its subject and its preferred_username.
type Server struct {
	// URL is the issuer.
	URL string

	http   *httptest.Server
	closed chan struct{}

	mu        sync.Mutex
	behaviour Behaviour
	// changed is closed when the behaviour is set.
	changed   chan struct{}
	redirects []string
	groups    map[string][]string
	key       jose.JSONWebKey
	codes     map[string]*grant
	access    map[string]*grant
	refresh   map[string]*grant
	refreshes int
}

// New starts a provider on a free loopback port. It accepts the given redirect URLs, or with none, any on 127.0.0.1 or localhost.
func New(redirectURLs ...string) *Server {
	s := &Server{
		closed:    make(chan struct{}),
		changed:   make(chan struct{}),
		redirects: redirectURLs,
		groups:    map[string][]string{"approver1": {"sre"}, "approver2": {"sre"}, "outsider": nil},
		key:       newKey(),
		codes:     map[string]*grant{},
		access:    map[string]*grant{},
		refresh:   map[string]*grant{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", s.discovery)
	mux.HandleFunc("GET /keys", s.keys)
	mux.HandleFunc("/authorize", s.authorize)
	mux.HandleFunc("POST /token", s.token)
	mux.HandleFunc("/userinfo", s.userInfo)
	s.http = httptest.NewUnstartedServer(s.serve(mux))
	s.URL = "http://" + s.http.Listener.Addr().String()
	s.http.Start()
	return s
}

// Close stops the provider.
func (s *Server) Close() {
	close(s.closed)
	s.http.Close()
}

// Set replaces the provider's behaviour.
func (s *Server) Set(b Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.behaviour, s.changed = b, make(chan struct{})
}

// SetGroups sets an account's groups, and creates the account if it is new.
func (s *Server) SetGroups(user string, groups ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups[user] = groups
}

// Revoke ends every sign-in of an account.
func (s *Server) Revoke(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.access {
		g.revoked = g.revoked || g.user == user
	}
}

// RotateKey signs with a new key from now on, and no longer publishes the old one.
func (s *Server) RotateKey() {
	key := newKey()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = key
}

// Refreshes counts the refresh tokens that were redeemed.
func (s *Server) Refreshes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refreshes
}

// serve plays the outage, if any. Otherwise the handlers run one at a time, under the lock.
func (s *Server) serve(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			fail(w, http.StatusBadRequest, "invalid_request")
			return
		}
		s.mu.Lock()
		outage, changed := s.behaviour.Outage, s.changed
		if outage == Up {
			defer s.mu.Unlock()
			next.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		if outage == Late || outage == Losing {
			next.ServeHTTP(answer, r)
		}
		s.mu.Unlock()
		switch outage {
		case RateLimited:
			w.Header().Set("Retry-After", "1")
			fail(w, http.StatusTooManyRequests, "slow_down")
			return
		case Hanging, Late:
			select {
			case <-r.Context().Done():
			case <-s.closed:
			case <-changed:
			}
			if outage == Late {
				maps.Copy(w.Header(), answer.Header())
				w.WriteHeader(answer.Code)
				_, _ = answer.Body.WriteTo(w)
				return
			}
		}
		fail(w, http.StatusServiceUnavailable, "temporarily_unavailable")
	})
}

func (s *Server) discovery(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, map[string]any{
		"issuer":                                s.URL,
		"authorization_endpoint":                s.URL + "/authorize",
		"token_endpoint":                        s.URL + "/token",
		"userinfo_endpoint":                     s.URL + "/userinfo",
		"jwks_uri":                              s.URL + "/keys",
		"response_types_supported":              []string{"code"},
		"subject_types_supported":               []string{"public"},
		"id_token_signing_alg_values_supported": []string{"RS256"},
		"code_challenge_methods_supported":      []string{"S256"},
		"scopes_supported":                      []string{"openid", "profile", "email", "groups", "offline_access"},
		"token_endpoint_auth_methods_supported": []string{"client_secret_basic", "client_secret_post"},
	})
}

func (s *Server) keys(w http.ResponseWriter, _ *http.Request) {
	if s.behaviour.KeysDown {
		fail(w, http.StatusServiceUnavailable, "temporarily_unavailable")
		return
	}
	reply(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{s.key.Public()}})
}

func newKey() jose.JSONWebKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err) // Only a broken random source fails here.
	}
	return jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func fail(w http.ResponseWriter, status int, code string) {
	reply(w, status, map[string]string{"error": code})
}
