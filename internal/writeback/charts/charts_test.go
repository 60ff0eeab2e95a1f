package charts_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/writeback/cache"
	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/hosts"
)

const (
	archive = "the chart's archive"
	bearer  = "Bearer issued-token"
)

var (
	login    = hosts.Login{Username: "ci", Password: "open-sesame"}
	basic    = "Basic " + base64.StdEncoding.EncodeToString([]byte("ci:open-sesame"))
	manifest = fmt.Sprintf(`{"schemaVersion": 2, "layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": %q, "size": %d}]}`, digest(archive), len(archive))
	blobPath = "/v2/charts/web/blobs/" + digest(archive)
)

func digest(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

// host is a chart repository, a registry and a token service. It records what it gets.
type host struct {
	URL, name string
	// pages holds a text, or "-> " and where to redirect to, by path.
	pages map[string]string
	// A request without the header wants is answered with challenge.
	wants, challenge string

	mutex          sync.Mutex
	paths, headers []string
}

func newHost(t *testing.T) *host {
	h := &host{pages: map[string]string{
		"/web.tgz": archive, blobPath: archive, "/token": `{"token": "issued-token"}`, "/v2/charts/web/tags/list": `{"tags": ["1.2.3"]}`,
		"/v2/charts/web/manifests/1.2.3": manifest, "/v2/charts/web/manifests/latest": manifest, "/v2/charts/web/manifests/" + digest(manifest): manifest,
	}}
	h.pointTo("web.tgz")
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.URL, h.name = server.URL, server.Listener.Addr().String()
	return h
}

func (h *host) pointTo(url string) {
	h.pages["/index.yaml"] = fmt.Sprintf("entries: {web: [{version: 1.2.3, urls: [%q]}], api: [{version: 1.0.0, urls: [%[1]q]}]}", url)
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := r.Header.Get("Authorization")
	h.mutex.Lock()
	h.paths, h.headers = append(h.paths, r.URL.Path), append(h.headers, header)
	h.mutex.Unlock()
	page, found := h.pages[r.URL.Path]
	target, moved := strings.CutPrefix(page, "-> ")
	switch {
	case h.wants != "" && header != h.wants:
		w.Header().Set("WWW-Authenticate", h.challenge)
		_, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprintf(`{"errors": [{"code": "DENIED", "message": "not with %s %s"}]}`, header, password), http.StatusUnauthorized)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	case moved:
		http.Redirect(w, r, target, http.StatusTemporaryRedirect)
	default:
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		fmt.Fprint(w, page)
	}
}

// take returns the paths and the distinct Authorization headers since the last call.
func (h *host) take() (paths, headers []string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	paths, headers = h.paths, slices.Compact(slices.Sorted(slices.Values(h.headers)))
	h.paths, h.headers = nil, nil
	return paths, headers
}

func (h *host) asked() []string {
	paths, _ := h.take()
	return paths
}

func (h *host) saw() []string {
	_, headers := h.take()
	return headers
}

func (h *host) indexed(version string) charts.Ref {
	return charts.Ref{Repository: h.URL, Name: "web", Version: version}
}

func (h *host) registered(version string) charts.Ref {
	return charts.Ref{Repository: "oci://" + h.name + "/charts", Name: "web", Version: version}
}

func client(settings hosts.Settings, allowed ...*host) *charts.Client {
	var names []string
	for _, h := range allowed {
		names = append(names, h.name)
	}
	return charts.New(hosts.New(names, settings))
}

func loggedIn(h *host) hosts.Settings { return hosts.Settings{Logins: hosts.Logins{h.name: login}} }

func TestARepositorysLoginGoesToItAlone(t *testing.T) {
	g, private, other := NewWithT(t), newHost(t), newHost(t)
	private.wants = basic
	g.Expect(client(hosts.Settings{}, private).Get(t.Context(), private.indexed(""))).Error().To(MatchError(ContainSubstring("add a login for " + private.name)))
	g.Expect(client(loggedIn(private), private).Get(t.Context(), private.indexed(""))).To(BeEquivalentTo(archive))

	private.pages["/moved"], other.pages["/moved"] = "-> "+other.URL+"/moved", "-> /web.tgz"
	for _, url := range []string{other.URL + "/web.tgz", "moved", "oci://" + other.name + "/charts/web:1.2.3"} {
		private.pointTo(url)
		g.Expect(client(loggedIn(private), private, other).Get(t.Context(), private.indexed(""))).To(BeEquivalentTo(archive), url)
		g.Expect(other.saw()).To(Equal([]string{""}), url)
	}
}

func TestARegistrysLoginGoesToItOrItsTokenService(t *testing.T) {
	g, registry, tokens, storage := NewWithT(t), newHost(t), newHost(t), newHost(t)
	registry.pages[blobPath], storage.pages["/moved"] = "-> "+storage.URL+"/moved", "-> /web.tgz"
	get := func(allowed ...*host) ([]byte, error) {
		return client(loggedIn(registry), allowed...).Get(t.Context(), registry.registered("1.x"))
	}

	registry.wants, registry.challenge = basic, `Basic realm="charts"`
	g.Expect(client(hosts.Settings{}, registry).Get(t.Context(), registry.registered("1.x"))).Error().To(MatchError(ContainSubstring("add a login")))
	g.Expect(get(registry, storage)).To(BeEquivalentTo(archive))
	g.Expect(storage.saw()).To(Equal([]string{""}))

	registry.wants, registry.challenge, tokens.wants = bearer, `Bearer realm="`+tokens.URL+`/token",service="charts"`, basic
	g.Expect(get(registry, storage)).Error().To(MatchError(ContainSubstring(tokens.name + " is not an allowed chart host")))
	g.Expect(tokens.asked()).To(BeEmpty())
	g.Expect(get(registry, storage, tokens)).To(BeEquivalentTo(archive))
	g.Expect(tokens.saw()).To(Equal([]string{basic}))
	g.Expect(storage.saw()).To(Equal([]string{""}))

	// A host that the registry only redirects to cannot ask for the login, and the token service cannot pass it on.
	storage.wants, storage.challenge = bearer, `Bearer realm="`+storage.URL+`/token"`
	g.Expect(get(registry, storage, tokens)).Error().To(HaveOccurred())
	tokens.pages["/token"] = "-> " + storage.URL + "/token"
	g.Expect(get(registry, storage, tokens)).Error().To(HaveOccurred())
	g.Expect(storage.saw()).To(Equal([]string{""}))
}

func TestARefusedLoginStaysOutOfTheError(t *testing.T) {
	g, private := NewWithT(t), newHost(t)
	private.wants, private.challenge = "another", `Basic realm="charts"`
	for _, ref := range []charts.Ref{private.indexed(""), private.registered("1.2.3")} {
		_, err := client(loggedIn(private), private).Get(t.Context(), ref)
		g.Expect(err).To(MatchError(And(ContainSubstring("check its login"), Not(ContainSubstring(login.Password)), Not(ContainSubstring(basic[6:])))))
		g.Expect(err).NotTo(MatchError(charts.ErrUnavailable))
	}
}

func TestAnIndexThatPointsToARegistry(t *testing.T) {
	g, index, registry := NewWithT(t), newHost(t), newHost(t)
	for _, version := range []string{":1.2.3", "", "@" + digest(manifest), ":9.9.9@" + digest(manifest)} {
		index.pointTo("oci://" + registry.name + "/charts/web" + version)
		g.Expect(client(hosts.Settings{}, index, registry).Get(t.Context(), index.indexed("1.2.3"))).To(BeEquivalentTo(archive), version)
	}
	_, err := client(hosts.Settings{}, index).Get(t.Context(), index.indexed("1.2.3"))
	g.Expect(err).To(MatchError(ContainSubstring("--chart-host")))
	g.Expect(err).NotTo(MatchError(charts.ErrUnavailable))
}

func TestAnIndexIsReadOnceForAllItsCharts(t *testing.T) {
	g, h := NewWithT(t), newHost(t)
	c := client(hosts.Settings{}, h)
	g.Expect(c.Get(t.Context(), h.indexed("1.x"))).To(BeEquivalentTo(archive))
	g.Expect(c.Get(t.Context(), charts.Ref{Repository: h.URL + "/", Name: "api"})).To(BeEquivalentTo(archive))
	g.Expect(h.asked()).To(Equal([]string{"/index.yaml", "/web.tgz", "/web.tgz"}))
}

func TestOnlyWhatMayMoveIsAskedForAgain(t *testing.T) {
	g, h := NewWithT(t), newHost(t)
	for ref, again := range map[charts.Ref][]string{
		h.indexed("1.2.3"): nil, h.registered("1.2.3"): nil, h.registered(digest(manifest)): nil,
		h.indexed("1.x"): {"/index.yaml"}, h.registered("1.x"): {"/v2/charts/web/tags/list"}, h.registered("latest"): {"/v2/charts/web/manifests/latest", blobPath},
	} {
		settings := hosts.Settings{Cache: cache.Cache{Dir: t.TempDir(), Size: 1 << 20}}
		g.Expect(client(settings, h).Get(t.Context(), ref)).To(BeEquivalentTo(archive))
		h.take()
		g.Expect(client(settings, h).Get(t.Context(), ref)).To(BeEquivalentTo(archive))
		g.Expect(h.asked()).To(Equal(again), "%+v", ref)
	}
}

func TestTheCacheHoldsToTodaysHostsAndLogins(t *testing.T) {
	g, index, storage := NewWithT(t), newHost(t), newHost(t)
	index.pointTo(storage.URL + "/web.tgz")
	index.wants = basic
	settings, ref := loggedIn(index), index.indexed("1.2.3")
	settings.Cache = cache.Cache{Dir: t.TempDir(), Size: 1 << 20}
	g.Expect(client(settings, index, storage).Get(t.Context(), ref)).To(BeEquivalentTo(archive))
	g.Expect(client(settings, storage).Get(t.Context(), ref)).Error().To(MatchError(ContainSubstring(index.name + " is not an allowed")))
	g.Expect(client(settings, index).Get(t.Context(), ref)).Error().To(MatchError(ContainSubstring(storage.name + " is not an allowed")))
	settings.Logins = nil
	g.Expect(client(settings, index, storage).Get(t.Context(), ref)).Error().To(MatchError(ContainSubstring("401")))
}
