package hosts

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

// These requests are judged, and never sent.
func TestWhichLoginARequestGets(t *testing.T) {
	g := NewWithT(t)
	access := New([]string{"*.charts.example", "*.charts.example:*", "127.0.0.1:*"}, Settings{
		Logins:    Logins{"a.charts.example": {"ci", "chart"}, "127.0.0.1:8000": {"ci", "local"}},
		GitOrigin: "https://git.example", GitLogin: Login{"app", "token"},
	})
	const refused = "(refused)"
	for url, want := range map[string]string{
		"https://a.charts.example/index.yaml":      "chart",
		"https://A.charts.example:443/index.yaml":  "chart",
		"https://a.charts.example:8443/index.yaml": "",
		"https://b.a.charts.example/index.yaml":    "",
		"http://a.charts.example/index.yaml":       "",
		"http://127.0.0.1:8000/index.yaml":         "local",
		"http://127.0.0.1:8001/index.yaml":         "",

		"https://git.example/org/app/info/refs?service=git-upload-pack":  "token",
		"https://git.example/org/app/info/refs?service=git-receive-pack": refused,
		"http://git.example/org/app/info/refs?service=git-upload-pack":   refused,
		"https://git.example/api/v3/user":                                refused,
	} {
		got := refused
		if request, err := (guard{access: access, login: true, git: true}).admit(httptest.NewRequest(http.MethodGet, url, nil)); err == nil {
			_, got, _ = request.BasicAuth()
		}
		g.Expect(got).To(Equal(want), url)
	}
	tokenRequest := httptest.NewRequest(http.MethodGet, "http://tokens.charts.example/token", nil)
	tokenRequest.SetBasicAuth("ci", "local")
	g.Expect(guard{access: access}.admit(tokenRequest)).Error().To(MatchError(ContainSubstring("over HTTP")))
}

func TestAnExplainedErrorHoldsNoSecret(t *testing.T) {
	g := NewWithT(t)
	access := New(nil, Settings{Logins: Logins{"charts.example": {"ci", "open-sesame"}}})
	access.sent.Store("issued-token", true)
	err := access.Explain(fmt.Errorf("%w: open-sesame issued-token", ErrUnavailable))
	g.Expect(err).To(MatchError("the host is unavailable: [hidden] [hidden]"))
	g.Expect(errors.Is(err, ErrUnavailable)).To(BeTrue())
}

func TestReadLogins(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "config.json")
	read := func(text string) (Logins, error) {
		g.Expect(os.WriteFile(file, []byte(text), 0o600)).To(Succeed())
		return ReadLogins(file)
	}
	g.Expect(read(`{"credsStore": "desktop", "auths": {
		"https://index.docker.io/v1/": {"auth": "Y2k6YTpi"}, "Charts.example:8443": {"username": "ci", "password": "c"}, "helped.example": {}}}`)).
		To(Equal(Logins{"registry-1.docker.io": {"ci", "a:b"}, "charts.example:8443": {"ci", "c"}}))
	for text, reason := range map[string]string{
		`ci:open-sesame`: "not of the form", `{"charts.example": {"password": "open-sesame"}}`: "not of the form",
		`{"auths": {"charts.example": {"auth": "open-sesame!"}}}`:                                               "not of the form",
		`{"auths": {"*.example": {"password": "open-sesame"}}}`:                                                 "without a wildcard",
		`{"auths": {"charts.example/a": {"password": "open-sesame"}, "charts.example/b": {"password": "two"}}}`: "two logins for charts.example",
	} {
		g.Expect(read(text)).Error().To(MatchError(And(ContainSubstring(reason), Not(ContainSubstring("sesame")))), text)
	}
}
