package slack_test

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/controllers/notify"
	"github.com/countersign/countersign/integrations/slack"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/test/cluster"
	standin "github.com/countersign/countersign/test/standins/slack"
)

const reviewURL = "https://countersign.example"

var (
	api  *cluster.Cluster
	gate *approvals.Gate
	site = slack.Site{Cluster: "prod-eu", ReviewURL: reviewURL}
)

func TestSlowSlack(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	RunSpecs(t, "Slack")
}

var _ = BeforeSuite(func(ctx context.Context) {
	ctrl.SetLogger(GinkgoLogr)
	var err error
	api, err = cluster.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(api.Stop)
	ring, err := keys.Load(ctx, api.Client, metav1.NamespaceDefault)
	Expect(err).NotTo(HaveOccurred())
	gate = &approvals.Gate{
		Client: api.Client, Cluster: site.Cluster, Grants: approvals.Grants{Keys: ring}, Audit: audit.NewLog(api.Client, ring, site.Cluster),
		Policies: approvals.Policies{Reader: api.Client, Protected: approvals.Protected{Namespace: metav1.NamespaceDefault}},
	}
})

// world is one spec's namespace, policy and Slack workspace. The gate is the real one; the specs
// play the proposal, patch and remedy controllers.
type world struct {
	ctx       context.Context
	namespace string
	slack     *standin.Server
	botToken  secretfile.File
	invites   *links.Invites
	// requestURL is where the latest replica takes interactions.
	requestURL string

	mu     sync.Mutex
	linked map[string]error // by account name: nil, or why the lookup fails
	log    strings.Builder
}

func newWorld() *world {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	DeferCleanup(cancel)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "agents-"}}
	Expect(api.Client.Create(ctx, namespace)).To(Succeed())
	w := &world{
		ctx: ctx, namespace: namespace.Name, botToken: secret(standin.BotToken),
		// The deadline is far off, so that a busy machine fails no spec.
		slack:   standin.New(standin.Config{Speed: 30, Deadline: time.Minute}),
		invites: &links.Invites{BaseURL: reviewURL, Sealer: links.NewSealer()},
		linked:  map[string]error{"approver1": nil, "approver2": nil, "outsider": nil},
	}
	DeferCleanup(func() {
		w.slack.Close()
		Expect(w.slack.Violations()).To(BeEmpty())
		Expect(w.logged()).NotTo(Or(ContainSubstring(standin.BotToken), ContainSubstring(standin.AppToken), ContainSubstring(standin.SigningSecret), ContainSubstring("/actions/")))
	})
	Expect(api.Client.Create(ctx, &v1alpha1.ApprovalPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: w.namespace},
		Spec: v1alpha1.ApprovalPolicySpec{
			Proposers:         []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: w.namespace, Name: "agent"}},
			Targets:           []v1alpha1.PolicyTarget{{Kind: "ConfigMap"}},
			Approvers:         []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
			RequiredApprovals: new(int32(2)),
		},
	})).To(Succeed())
	Expect(api.Client.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "limits"}, Data: map[string]string{"cpu": "100"},
	})).To(Succeed())
	return w
}

func secret(content string) secretfile.File {
	path := filepath.Join(GinkgoT().TempDir(), "secret")
	Expect(os.WriteFile(path, []byte(content+"\n"), 0o600)).To(Succeed())
	return secretfile.File(path)
}

// run runs start until the returned function is called or the spec ends.
func (w *world) run(start func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.ctx)
	ended := make(chan error)
	go func() { ended <- start(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); Expect(<-ended).To(Succeed()) })
	DeferCleanup(stop)
	return stop
}

// lead starts the notify controller with a Slack channel that remembers nothing.
func (w *world) lead() (stop func()) {
	return w.leadWith(&slack.Channel{Client: slack.NewClient(w.slack.URL, w.botToken), Site: site})
}

func (w *world) leadWith(channels ...notify.Channel) (stop func()) {
	mgr, err := ctrl.NewManager(api.Config, ctrl.Options{
		Scheme: api.Scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Logger: funcr.New(w.record, funcr.Options{}),
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{w.namespace: {}}},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(notify.Setup(mgr, channels...)).To(Succeed())
	return w.run(mgr.Start)
}

// replica starts something that takes clicks, over HTTP unless an option gives it an app token.
func (w *world) replica(options ...func(*slack.Interactions)) (stop func()) {
	in := &slack.Interactions{
		Client: slack.NewClient(w.slack.URL, w.botToken), Site: site, SigningSecret: secret(standin.SigningSecret),
		Gate: gate, Identities: w, Invites: w.invites, Reader: api.Client, Log: funcr.New(w.record, funcr.Options{}),
	}
	for _, option := range options {
		option(in)
	}
	if in.AppToken == "" {
		server := httptest.NewServer(in)
		DeferCleanup(server.Close)
		w.requestURL = server.URL + slack.InteractionsPath
		w.slack.SetInteractionsURL(w.requestURL)
	}
	return w.run(in.Start)
}

// Identity implements slack.Identities.
func (w *world) Identity(_ context.Context, account links.Account) (v1alpha1.Identity, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	err, linked := w.linked[account.Name]
	if !linked {
		err = links.ErrNotLinked
	}
	who := v1alpha1.Identity{Issuer: "https://idp.example", Subject: account.ID, Username: account.Name + "@example.com"}
	if account.Name != "outsider" {
		who.Groups = []string{"sre"}
	}
	return who, err
}

func (w *world) link(user string, outcome error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.linked[user] = outcome
}

func (w *world) record(_, line string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log.WriteString(line + "\n")
	GinkgoWriter.Println(line)
}

func (w *world) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}
