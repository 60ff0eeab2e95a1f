package oidc

import (
	"crypto/rand"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// grant is one sign-in, which its code and all its tokens share.
type grant struct {
	user, nonce, challenge, redirectURL string
	scopes                              []string
	signedIn                            time.Time
	// refreshToken is the only one of the grant's refresh tokens that is not spent.
	refreshToken string
	revoked      bool
}

var signInPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in (OIDC stand-in)</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 24rem; margin: 4rem auto; padding: 0 1rem }
button { display: block; width: 100%; margin: .5rem 0; padding: .6rem; font: inherit; cursor: pointer }
</style>
<h1>Sign in</h1>
<p>This is a stand-in for your company's OpenID Connect provider. It asks for no password.</p>
<form method="post">{{range .}}<button name="user" value="{{.}}">{{.}}</button>{{end}}</form>
</html>`))

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	back, err := url.Parse(query.Get("redirect_uri"))
	if err != nil || query.Get("client_id") != ClientID || !s.registered(back) {
		http.Error(w, "The OIDC stand-in does not know this client_id or redirect_uri.", http.StatusBadRequest)
		return
	}
	answer := func(name, value string) {
		back.RawQuery = url.Values{name: {value}, "state": {query.Get("state")}}.Encode()
		http.Redirect(w, r, back.String(), http.StatusSeeOther)
	}
	scopes := strings.Fields(query.Get("scope"))
	user := r.PostForm.Get("user")
	_, known := s.groups[user]
	switch {
	case query.Get("response_type") != "code":
		answer("error", "unsupported_response_type")
	case !slices.Contains(scopes, "openid"):
		answer("error", "invalid_scope")
	case query.Get("code_challenge_method") != "S256" || query.Get("code_challenge") == "":
		answer("error", "invalid_request")
	case r.Method != http.MethodPost:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = signInPage.Execute(w, slices.Sorted(maps.Keys(s.groups)))
	case !known:
		answer("error", "access_denied")
	default:
		code := rand.Text()
		s.codes[code] = &grant{
			user: user, nonce: query.Get("nonce"), challenge: query.Get("code_challenge"),
			redirectURL: query.Get("redirect_uri"), scopes: scopes, signedIn: time.Now(),
		}
		answer("code", code)
	}
}

func (s *Server) registered(redirect *url.URL) bool {
	if len(s.redirects) > 0 {
		return slices.Contains(s.redirects, redirect.String())
	}
	return redirect.Hostname() == "127.0.0.1" || redirect.Hostname() == "localhost"
}
