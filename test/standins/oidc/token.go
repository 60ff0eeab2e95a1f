package oidc

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

const (
	codeLifetime  = 10 * time.Minute
	tokenLifetime = time.Hour
)

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostForm.Get("client_id"), r.PostForm.Get("client_secret")
	}
	if id != ClientID || secret != ClientSecret {
		fail(w, http.StatusUnauthorized, "invalid_client")
		return
	}
	switch r.PostForm.Get("grant_type") {
	case "authorization_code":
		s.redeemCode(w, r)
	case "refresh_token":
		s.redeemRefreshToken(w, r.PostForm.Get("refresh_token"))
	default:
		fail(w, http.StatusBadRequest, "unsupported_grant_type")
	}
}

func (s *Server) redeemCode(w http.ResponseWriter, r *http.Request) {
	if back, err := url.Parse(r.PostForm.Get("redirect_uri")); s.behaviour.RedirectFirst && (err != nil || !s.registered(back)) {
		fail(w, http.StatusBadRequest, "invalid_client")
		return
	}
	g := s.codes[r.PostForm.Get("code")]
	delete(s.codes, r.PostForm.Get("code"))
	if g == nil || time.Since(g.signedIn) > codeLifetime || g.redirectURL != r.PostForm.Get("redirect_uri") ||
		g.challenge != oauth2.S256ChallengeFromVerifier(r.PostForm.Get("code_verifier")) {
		fail(w, http.StatusBadRequest, "invalid_grant")
		return
	}
	s.issue(w, g, g.nonce, true)
}

// redeemRefreshToken ends the whole sign-in when a spent token returns, as providers that rotate them do.
func (s *Server) redeemRefreshToken(w http.ResponseWriter, token string) {
	if s.behaviour.RefreshError != "" {
		fail(w, http.StatusBadRequest, s.behaviour.RefreshError)
		return
	}
	g := s.refresh[token]
	if g != nil && g.refreshToken != token {
		g.revoked = true
	}
	if g == nil || g.revoked {
		fail(w, http.StatusBadRequest, "invalid_grant")
		return
	}
	s.refreshes++
	s.issue(w, g, "", !s.behaviour.NoIDTokenOnRefresh)
}

func (s *Server) issue(w http.ResponseWriter, g *grant, nonce string, withIDToken bool) {
	accessToken := rand.Text()
	s.access[accessToken] = g
	answer := map[string]any{"access_token": accessToken, "token_type": "Bearer", "expires_in": tokenLifetime.Seconds()}
	if slices.Contains(g.scopes, "offline_access") && !s.behaviour.NoRefreshTokens {
		g.refreshToken = rand.Text()
		s.refresh[g.refreshToken] = g
		answer["refresh_token"] = g.refreshToken
	}
	if withIDToken {
		idToken, err := s.sign(s.idClaims(g, nonce, accessToken))
		if err != nil {
			fail(w, http.StatusInternalServerError, "server_error")
			return
		}
		answer["id_token"] = idToken
	}
	reply(w, http.StatusOK, answer)
}

func (s *Server) idClaims(g *grant, nonce, accessToken string) map[string]any {
	now, sum := time.Now(), sha256.Sum256([]byte(accessToken))
	claims := s.profile(g)
	maps.Copy(claims, map[string]any{
		"iss": s.URL, "aud": ClientID, "iat": now.Unix(), "exp": now.Add(tokenLifetime).Unix(), "auth_time": g.signedIn.Unix(),
		"at_hash": base64.RawURLEncoding.EncodeToString(sum[:len(sum)/2]),
	})
	if nonce != "" {
		claims["nonce"] = nonce
	}
	if s.behaviour.Expired {
		claims["exp"] = now.Add(-time.Minute).Unix()
	}
	if s.behaviour.WrongAudience {
		claims["aud"] = "another-client"
	}
	if s.behaviour.WrongNonce {
		claims["nonce"] = rand.Text()
	}
	if s.behaviour.Overage {
		claims["_claim_names"] = map[string]string{"groups": "src1"}
		claims["_claim_sources"] = map[string]any{"src1": map[string]string{"endpoint": s.URL + "/getMemberObjects"}}
	}
	return override(claims, s.behaviour.Claims)
}

// profile holds the claims that the grant's scopes release.
func (s *Server) profile(g *grant) map[string]any {
	claims := map[string]any{"sub": g.user}
	if slices.Contains(g.scopes, "profile") {
		claims["preferred_username"] = g.user
	}
	if slices.Contains(g.scopes, "email") {
		claims["email"], claims["email_verified"] = g.user+"@example.com", true
	}
	if slices.Contains(g.scopes, "groups") && len(s.groups[g.user]) > 0 && !s.behaviour.Overage {
		claims["groups"] = s.groups[g.user]
	}
	return claims
}

func override(claims, with map[string]any) map[string]any {
	maps.Copy(claims, with)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

func (s *Server) sign(claims map[string]any) (string, error) {
	key := s.key
	if s.behaviour.WrongKey {
		key.Key = newKey().Key
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

func (s *Server) userInfo(w http.ResponseWriter, r *http.Request) {
	g := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	if g == nil || g.revoked {
		fail(w, http.StatusUnauthorized, "invalid_token")
		return
	}
	reply(w, http.StatusOK, override(s.profile(g), s.behaviour.UserInfo))
}
