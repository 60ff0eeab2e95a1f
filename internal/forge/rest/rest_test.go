package rest

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/secretfile"
)

func TestTextGivesNoOrders(t *testing.T) {
	for text, want := range map[string]string{
		"/merge\n":                       "·/merge",
		"a\n```\n\r/Close\n  /approve":   "a\n```\n·/Close\n  ·/approve",
		"+ note: Fixes #1, closes: AB-2": "+ note: F·ixes #1, c·loses: AB-2",
		"fi\rx #1":                       "f·ix #1",
		"- `/spec/prefix` 1 closes it":   "- `/spec/prefix` 1 closes it",
	} {
		got := inert(text)
		if got != strings.ReplaceAll(want, "·", zeroWidthSpace) || inert(got) != got {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

// serve returns a way to make requests to a site that a handler answers.
func serve(t *testing.T, handler http.HandlerFunc) (func(method string) error, *clocktesting.FakeClock) {
	g := NewWithT(t)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	site, err := forge.ParseSite(server.URL)
	g.Expect(err).NotTo(HaveOccurred())
	site.Logins = secretfile.File(filepath.Join(t.TempDir(), "logins"))
	g.Expect(os.WriteFile(string(site.Logins), []byte(strings.Replace(server.URL, "//", "//bot:s3cr3t@", 1)), 0o600)).To(Succeed())
	clock := clocktesting.NewFakeClock(time.Now())
	client := Client(site, Service{Name: "Test", Header: "Token"}, clock)
	return func(method string) error {
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL+"/start", nil)
		g.Expect(err).NotTo(HaveOccurred())
		response, err := client.Do(request)
		if err != nil {
			return Cause(err)
		}
		return response.Body.Close()
	}, clock
}

func TestTheTokenStaysOnItsHostAndOutOfErrors(t *testing.T) {
	g := NewWithT(t)
	var strays atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer elsewhere.Close()
	send, _ := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) })
	g.Expect(send(http.MethodGet)).To(HaveField("Lasting", true))
	g.Expect(strays.Load()).To(BeZero())

	send, _ = serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("Token"), http.StatusForbidden)
	})
	g.Expect(send(http.MethodGet)).To(MatchError(HavePrefix("Test answered 403 [token];")))
}

func TestARedirectTurnsNoWriteIntoARead(t *testing.T) {
	g := NewWithT(t)
	send, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/start" {
			http.Redirect(w, r, "/renamed", http.StatusMovedPermanently)
		}
	})
	g.Expect(send(http.MethodGet)).To(Succeed())
	g.Expect(send(http.MethodPost)).To(MatchError(ContainSubstring("has moved")))
}

func TestNothingIsSentUntilARateLimitEnds(t *testing.T) {
	for header, wait := range map[string]time.Duration{"90": 90 * time.Second, "": time.Minute, "999999999": time.Hour} {
		g := NewWithT(t)
		var requests atomic.Int32
		send, clock := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				w.Header().Set("Retry-After", header)
				http.Error(w, "Retry later", http.StatusTooManyRequests)
			}
		})
		g.Expect(send(http.MethodGet)).To(HaveField("Permanent()", false))
		clock.Step(wait - time.Second)
		g.Expect(send(http.MethodGet)).To(MatchError(ContainSubstring("rate limit")))
		clock.Step(time.Second)
		g.Expect(send(http.MethodGet)).To(Succeed())
	}
}

// unclosable has an open pull request that takes comments, and fails to close it.
type unclosable struct {
	API
	comments []string
}

func (*unclosable) Get(context.Context, string, int) (Pull, error) {
	return Pull{PullRequest: forge.PullRequest{Open: true}}, nil
}

func (*unclosable) Close(context.Context, string, int) error { return errors.New("outage") }

func (u *unclosable) Comments(context.Context, string, int) ([]string, error) { return u.comments, nil }

func (u *unclosable) Comment(_ context.Context, _ string, _ int, text string) error {
	u.comments = append(u.comments, text)
	return nil
}

func TestARetriedCloseCommentsOnce(t *testing.T) {
	g, api := NewWithT(t), &unclosable{}
	for range 2 {
		g.Expect(Host{API: api}.ClosePullRequest(t.Context(), "a/b", 1, "It closes 1.\n")).To(MatchError("closing pull request 1 of a/b: outage"))
	}
	g.Expect(api.comments).To(HaveLen(1))
}
