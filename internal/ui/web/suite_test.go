package web_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/integrations/oidc"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/internal/ui/web"
	"github.com/countersign/countersign/test/cluster"
	standin "github.com/countersign/countersign/test/standins/oidc"
)

const (
	home        = "countersign-system"
	clusterName = "prod-eu"
)

var (
	k8s    client.Client
	cached cache.Cache
	gate   *approvals.Gate
	// provider is the company's OIDC provider. accounts is a second one, which plays Slack's and GitHub's own sign-in.
	provider, accounts *standin.Server
	clientSecret       secretfile.File
	// relay turns a redirect into a form_post, as Slack may answer.
	relay *httptest.Server

	// site is the pages' address. It takes turns between two replicas, so no spec can lean on one's memory.
	site     string
	replicas [2]*web.Server
	now      *movableClock
)

func TestSlowWeb(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Review page and account links")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	ctx, cancel := context.WithCancel(context.Background())
	server := must(cluster.Start())
	DeferCleanup(server.Stop)
	DeferCleanup(cancel)
	k8s = server.Client
	for _, name := range []string{home, "agents", "shop"} {
		Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	}
	cached = must(cache.New(server.Config, cache.Options{Scheme: k8s.Scheme()}))
	go func() {
		defer GinkgoRecover()
		Expect(cached.Start(ctx)).To(Succeed())
	}()
	Expect(cached.WaitForCacheSync(ctx)).To(BeTrue())

	ring := must(keys.Load(ctx, k8s, home))
	gate = &approvals.Gate{
		Client: k8s, Policies: approvals.Policies{Reader: k8s, Protected: approvals.Protected{Namespace: home}},
		Grants: approvals.Grants{Keys: ring}, Audit: audit.NewLog(k8s, ring, clusterName), Cluster: clusterName, Auditors: &approvals.Auditors{auditors},
	}
	provider, accounts = standin.New(), standin.New()
	relay = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/auth/slack/callback"><input name="code" value="%s"><input name="state" value="%s"><button id="relay">Go on</button></form>`,
			site, html.EscapeString(r.FormValue("code")), html.EscapeString(r.FormValue("state")))
	}))
	DeferCleanup(provider.Close)
	DeferCleanup(accounts.Close)
	DeferCleanup(relay.Close)
	clientSecret = secretfile.File(filepath.Join(GinkgoT().TempDir(), "secret"))
	Expect(os.WriteFile(string(clientSecret), []byte(standin.ClientSecret), 0o600)).To(Succeed())
	createPolicies(ctx)
})

var _ = BeforeEach(func(ctx context.Context) {
	provider.Set(standin.Behaviour{})
	accounts.Set(standin.Behaviour{})
	provider.SetGroups("approver1", "sre")
	provider.SetGroups("oncall", "oncall")
	now = &movableClock{}
	Expect(k8s.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(home), client.HasLabels{"countersign.dev/identity"})).To(Succeed())

	front := httptest.NewUnstartedServer(nil)
	// To a browser, localhost is another site than the providers' 127.0.0.1.
	site = "http://" + strings.Replace(front.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	var handlers [len(replicas)]http.Handler
	for i := range replicas {
		replicas[i] = newReplica(ctx, site)
		handlers[i] = must(replicas[i].Handler())
	}
	var turn atomic.Int64
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handlers[turn.Add(1)%2].ServeHTTP(w, r) })
	front.Start()
	DeferCleanup(front.Close)
})

func newReplica(ctx context.Context, address string) *web.Server {
	sealer := must(links.LoadSealer(ctx, k8s, home))
	sealer.Clock = now
	signIn := clientOf(provider)
	return &web.Server{
		URL: must(url.Parse(address)), Gate: gate, Cache: cached, Provider: signIn,
		Links:   &links.Store{Client: k8s, Namespace: home, Audit: gate.Audit, Refresher: signIn, Clock: now},
		Invites: &links.Invites{BaseURL: address, Sealer: sealer},
		Provers: map[v1alpha1.Channel]links.Prover{
			v1alpha1.ChannelSlack:  prover{clientOf(accounts), v1alpha1.ChannelSlack},
			v1alpha1.ChannelGitHub: prover{clientOf(accounts), v1alpha1.ChannelGitHub},
		},
	}
}

func clientOf(server *standin.Server) *oidc.Provider {
	return oidc.New(oidc.Config{
		IssuerURL: server.URL, ClientID: standin.ClientID, ClientSecret: clientSecret, Scopes: []string{"profile", "email", "groups", "offline_access"},
		Mapping: oidc.Mapping{UsernameClaim: "preferred_username", UsernamePrefix: "-", GroupsClaim: "groups"},
	})
}

type prover struct {
	client  *oidc.Provider
	channel v1alpha1.Channel
}

func (p prover) via(redirectURL string) string {
	if p.channel == v1alpha1.ChannelSlack {
		return relay.URL
	}
	return redirectURL
}

func (p prover) ProofURL(_ links.Account, state, nonce, verifier, redirectURL string) string {
	defer GinkgoRecover()
	return must(p.client.AuthURL(context.Background(), state, nonce, verifier, p.via(redirectURL)))
}

func (p prover) Account(ctx context.Context, code, nonce, verifier, redirectURL string) (links.Account, error) {
	login, err := p.client.Exchange(ctx, code, nonce, verifier, p.via(redirectURL))
	return account(p.channel, login.Identity.Subject), err
}

// movableClock runs like the real one, and can be put forward.
type movableClock struct{ ahead atomic.Int64 }

func (c *movableClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *movableClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *movableClock) skip(d time.Duration)            { c.ahead.Add(int64(d)) }

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
