package slack

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const keyID = "standin"

// authorization is a sign-in whose code has not been exchanged yet.
type authorization struct {
	user    User
	request url.Values
}

// serveAuthorize is Sign in with Slack. Its form picks the account with the field user.
// Every browser has last used another workspace, where the app is not installed.
func (s *Server) serveAuthorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	scopes := strings.Fields(query.Get("scope"))
	foreign := func(scope string) bool { return !slices.Contains([]string{"openid", "email", "profile"}, scope) }
	back, err := url.Parse(query.Get("redirect_uri"))
	if err != nil || !back.IsAbs() || query.Get("client_id") != ClientID || query.Get("response_type") != "code" ||
		!slices.Contains(scopes, "openid") || slices.ContainsFunc(scopes, foreign) {
		http.Error(w, "invalid client_id, redirect_uri, response_type or scope", http.StatusBadRequest)
		return
	}
	if query.Get("team") != TeamID && !s.config.AnySignIn {
		http.Error(w, "invalid_team_for_non_distributed_app", http.StatusBadRequest)
		return
	}
	user, ok := FindUser(r.PostFormValue("user"))
	if !ok || user.TeamID != TeamID {
		render(w, "signin", object{"Action": r.URL.RequestURI(), "Users": people(), "Viewer": viewer(r)})
		return
	}
	code := rand.Text()
	s.mu.Lock()
	s.codes[code] = authorization{user: user, request: query}
	s.mu.Unlock()
	answer := back.Query()
	answer.Set("code", code)
	answer.Set("state", query.Get("state"))
	back.RawQuery = answer.Encode()
	http.Redirect(w, r, back.String(), http.StatusSeeOther)
}

func (s *Server) exchangeCode(args url.Values) object {
	granted, known := s.codes[args.Get("code")]
	delete(s.codes, args.Get("code"))
	switch {
	case args.Get("client_id") != ClientID:
		return failure("invalid_client_id")
	case args.Get("client_secret") != ClientSecret:
		return failure("bad_client_secret")
	case !known:
		return failure("invalid_code")
	case args.Get("redirect_uri") != granted.request.Get("redirect_uri"):
		return failure("bad_redirect_uri")
	case !s.config.AnySignIn && (granted.request.Has("code_challenge") || args.Has("code_verifier")):
		return failure("internal_error") // What Slack has been seen to say to PKCE beside a secret.
	}
	token, err := s.idToken(granted)
	if err != nil {
		return failure("internal_error")
	}
	return object{"ok": true, "access_token": "standin-user-token", "token_type": "Bearer", "id_token": token}
}

func (s *Server) idToken(granted authorization) (string, error) {
	key, err := s.key()
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: keyID}}, nil)
	if err != nil {
		return "", err
	}
	now := time.Now().Unix()
	claims := object{
		"iss": s.URL, "aud": ClientID, "sub": granted.user.ID, "iat": now, "auth_time": now, "exp": now + 300,
		"nonce":                     granted.request.Get("nonce"),
		"https://slack.com/user_id": granted.user.ID,
		"https://slack.com/team_id": granted.user.TeamID,
	}
	if strings.Contains(granted.request.Get("scope"), "profile") {
		claims["name"] = granted.user.Name
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

func (s *Server) serveKeys(w http.ResponseWriter, _ *http.Request) {
	key, err := s.key()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeJSON(w, http.StatusOK, object{"keys": []jose.JSONWebKey{{Key: key.Public(), KeyID: keyID, Algorithm: "RS256", Use: "sig"}}})
}
