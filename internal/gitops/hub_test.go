package gitops

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

// serveSettings answers as an API server that holds the ConfigMap argocd-cm, and lists nothing.
func serveSettings(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if filepath.Base(r.URL.Path) != "argocd-cm" {
		http.NotFound(w, r)
		return
	}
	fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ConfigMap","data":{"asked":%q}}`, r.RequestURI+" "+r.Header.Get("Authorization"))
}

func TestAHubsKubeconfigIsReadAtEachRequest(t *testing.T) {
	g, server, file := NewWithT(t), httptest.NewTLSServer(http.HandlerFunc(serveSettings)), filepath.Join(t.TempDir(), "kubeconfig")
	defer server.Close()
	hub, err := FromKubeconfig(file)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(hub.Reach(t.Context(), ConfigMaps)).To(MatchError(ContainSubstring("no such file")))
	g.Expect(os.WriteFile(file, nil, 0o600)).To(Succeed())
	g.Expect(hub.Reach(t.Context(), ConfigMaps)).To(MatchError(ContainSubstring("reading the hub's kubeconfig")))
	for prefix, token := range map[string]string{"": "first", "/k8s/clusters/c-1": "second"} {
		g.Expect(os.WriteFile(file, fmt.Appendf(nil, `{current-context: hub, contexts: [{name: hub, context: {cluster: hub, user: hub}}],
  clusters: [{name: hub, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: hub, user: {token: %s}}]}`, server.URL+prefix, token), 0o600)).To(Succeed())
		settings, err := hub.Get(t.Context(), ConfigMaps, "argocd", "argocd-cm")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(Read[string](settings, "/data/asked")).To(Equal(prefix + "/api/v1/namespaces/argocd/configmaps/argocd-cm Bearer " + token))
	}
}

func TestAHubThatHangsIsNotWaitedFor(t *testing.T) {
	var mended atomic.Bool
	g, server := NewWithT(t), httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() {
			<-r.Context().Done()
			return
		}
		serveSettings(w, r)
	}))
	defer server.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	direct, err := NewCluster(&rest.Config{Host: server.URL})
	g.Expect(err).NotTo(HaveOccurred())
	hub := NewCache(direct, Definitions)
	hub.Hub, hub.probeInterval, hub.pulse.patience = true, 10*time.Millisecond, 200*time.Millisecond
	go func() { _ = hub.Start(ctx) }()

	// Left to its own timeout, a request would end with another error.
	g.Expect(hub.Managing(ctx, Definitions, "key")).Error().To(MatchError(errSilent))
	g.Expect(hub.List(ctx, Definitions)).Error().To(MatchError(errSilent))
	g.Expect(hub.Get(ctx, ConfigMaps, "argocd", "argocd-cm")).Error().To(MatchError(errSilent))
	mended.Store(true)
	g.Eventually(hub.Get, time.Minute).WithArguments(ctx, ConfigMaps, "argocd", "argocd-cm").ShouldNot(BeNil())
}
