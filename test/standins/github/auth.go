package github

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err) // Only an unsupported size fails.
	}
	return key
})

// AppKey returns the App's private key in PEM, as GitHub hands it out.
func (s *Server) AppKey() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())})
}

// UserTokens counts the OAuth tokens that were issued and not revoked.
func (s *Server) UserTokens() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.userTokens)
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") && scheme != "token" {
		return ""
	}
	return token
}

func (s *Server) accepts(token string) bool {
	return token == s.Token || time.Now().Before(s.installations[token])
}

func (s *Server) createInstallationToken(c *call) (any, error) {
	var claims jwt.Claims
	signed, err := jwt.ParseSigned(bearer(c.Request), []jose.SignatureAlgorithm{jose.RS256})
	if err != nil || signed.Claims(&appKey().PublicKey, &claims) != nil {
		return nil, refuse(http.StatusUnauthorized, "A JSON web token could not be decoded")
	}
	if left := time.Until(claims.Expiry.Time()); claims.Issuer != strconv.Itoa(AppID) || left <= 0 || left > 10*time.Minute {
		return nil, errBadCredentials
	}
	if c.PathValue("id") != strconv.Itoa(InstallationID) {
		return nil, errNotFound
	}
	if body, _ := io.ReadAll(c.Body); len(body) > 0 && body[0] != '{' {
		return nil, refuse(http.StatusUnprocessableEntity, "Invalid request: the body is not an object.")
	}
	token := "ghs_" + strings.Repeat(rand.Text()+".", 19) + rand.Text()
	s.installations[token] = now().Add(time.Hour)
	return object{"token": token, "expires_at": s.installations[token]}, nil
}

// authorization is what an OAuth code stands for.
type authorization struct {
	user                   User
	redirectURI, challenge string
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	redirect, err := url.Parse(query.Get("redirect_uri"))
	if err != nil || !redirect.IsAbs() || query.Get("client_id") != s.ClientID {
		http.Error(w, "Unknown client_id or redirect_uri.", http.StatusNotFound)
		return
	}
	if query.Has("code_challenge") && query.Get("code_challenge_method") != "S256" {
		http.Error(w, "code_challenge_method must be S256.", http.StatusBadRequest)
		return
	}
	login := r.PostFormValue("user")
	if login == "" {
		render(w, "signin", r.URL.RequestURI())
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	code := rand.Text()
	s.codes[code] = authorization{user: s.user(login), redirectURI: query.Get("redirect_uri"), challenge: query.Get("code_challenge")}
	redirect.RawQuery = url.Values{"code": {code}, "state": {query.Get("state")}}.Encode()
	http.Redirect(w, r, redirect.String(), http.StatusFound)
}

// accessToken answers 200 even when it refuses, and with a form unless asked for JSON, as GitHub does.
func (s *Server) accessToken(w http.ResponseWriter, r *http.Request) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	granted, known := s.codes[r.PostFormValue("code")]
	delete(s.codes, r.PostFormValue("code"))
	verifier := sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
	answer := map[string]string{}
	switch {
	case id != s.ClientID || secret != s.ClientSecret:
		answer["error"] = "incorrect_client_credentials"
	case !known || granted.challenge != "" && granted.challenge != base64.RawURLEncoding.EncodeToString(verifier[:]):
		answer["error"] = "bad_verification_code"
	case r.PostFormValue("redirect_uri") != granted.redirectURI:
		answer["error"] = "redirect_uri_mismatch"
	default:
		answer["access_token"], answer["token_type"] = "ghu_"+rand.Text(), "bearer"
		s.userTokens[answer["access_token"]] = granted.user
	}
	if strings.Contains(r.Header.Get("Accept"), "json") {
		writeJSON(w, http.StatusOK, answer)
		return
	}
	form := url.Values{}
	for key, value := range answer {
		form.Set(key, value)
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	_, _ = w.Write([]byte(form.Encode()))
}

func (s *Server) getRateLimit(c *call) (any, error) {
	if !s.accepts(bearer(c.Request)) {
		return nil, errBadCredentials
	}
	return object{"resources": object{}}, nil
}

func (s *Server) getUser(c *call) (any, error) {
	user, known := s.userTokens[bearer(c.Request)]
	if !known {
		return nil, errBadCredentials
	}
	return user, nil
}

func (s *Server) revokeUserToken(c *call) (any, error) {
	var in struct {
		Token string `json:"access_token"`
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if id, secret, _ := c.BasicAuth(); id != s.ClientID || secret != s.ClientSecret || c.PathValue("client") != id {
		return nil, errNotFound
	}
	delete(s.userTokens, in.Token)
	return nil, nil
}
