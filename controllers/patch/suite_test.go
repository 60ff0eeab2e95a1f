package patch_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/controllers/patch"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/test/cluster"
)

var (
	ctx    = context.Background()
	api    *cluster.Cluster
	admin  client.Client
	ring   *keys.Ring
	grants approvals.Grants
	wire   = &tap{}
	// stop ends the running controller.
	stop func()
)

func TestSlowPatchController(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(10 * time.Millisecond)
	SetDefaultConsistentlyDuration(200 * time.Millisecond)
	ctrl.SetLogger(logr.Discard())
	RunSpecs(t, "Patch controller")
}

var _ = BeforeSuite(func() {
	var err error
	api, err = cluster.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(api.Stop)
	admin = api.Client
	rule := func(group, resources, verbs string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
	}
	name := metav1.ObjectMeta{Name: "countersign"}
	create(&corev1.Namespace{ObjectMeta: name},
		&rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			rule("countersign.dev", "*", "*"), rule("events.k8s.io", "events", "create patch"),
			rule("apiextensions.k8s.io", "customresourcedefinitions", "get list watch"), rule("autoscaling", "horizontalpodautoscalers", "list"),
			rule("", "configmaps pods pods/resize", "get list watch patch"), rule("apps", "deployments", "get list watch patch"),
			rule("scheduling.k8s.io", "priorityclasses", "get list watch patch"), rule("example.com", "*", "get list watch patch"),
			rule("", "limitranges", "get patch"), rule("", "resourcequotas", "get list patch"), rule("", "serviceaccounts", "get list watch"),
		}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name.Name}}},
		&v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1alpha1.ApprovalPolicySpec{
			Proposers: []v1alpha1.Subject{{Kind: "User", Name: "author"}}, TrustedAuthors: []v1alpha1.Subject{{Kind: "User", Name: "author"}},
			Approvers: []v1alpha1.Subject{{Kind: "User", Name: "approver1"}}, Targets: []v1alpha1.PolicyTarget{{Group: "*", Kind: "*"}},
		}})
	ring, err = keys.Load(ctx, admin, "countersign")
	Expect(err).NotTo(HaveOccurred())
	grants = approvals.Grants{Keys: ring}
	serveWebhook()
	start()
	DeferCleanup(func() { stop() })
})

// start runs a controller that remembers nothing of the one before.
func start() {
	GinkgoHelper()
	rest := api.As("countersign")
	rest.QPS = -1
	rest.Wrap(wire.wrap)
	mgr, err := ctrl.NewManager(rest, ctrl.Options{
		Scheme: api.Scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	Expect(err).NotTo(HaveOccurred())
	direct, err := client.New(rest, client.Options{Scheme: api.Scheme})
	Expect(err).NotTo(HaveOccurred())
	running, cancel := context.WithCancel(ctx)
	targets, err := target.NewWatcher(running, mgr)
	Expect(err).NotTo(HaveOccurred())
	r := &patch.Reconciler{
		Client: direct, Targets: targets, Grants: grants, Audit: audit.NewLog(direct, ring, "test"), Owners: syncWindow{}, Clock: clock.RealClock{},
		Policies: approvals.Policies{Reader: direct, Protected: approvals.Protected{Namespace: "countersign"}},
	}
	r.Audit.Meter.Allowance, meter = allowance, r.Audit.Meter
	Expect(target.IndexPatches(running, mgr.GetFieldIndexer())).To(Succeed())
	Expect(r.Setup(running, mgr)).To(Succeed())
	ended := make(chan error)
	go func() { ended <- mgr.Start(running) }()
	stop = func() {
		cancel()
		Expect(<-ended).To(Succeed())
	}
}

// syncWindow is an owner that denies writes to a target while it has the label "frozen".
type syncWindow struct{}

func (syncWindow) Hold(_ context.Context, live *unstructured.Unstructured, now time.Time) (time.Time, string, error) {
	if live.GetLabels()["frozen"] != "" {
		return now.Add(time.Hour), "A sync window denies writes.", nil
	}
	return time.Time{}, "", nil
}

// tap sits between the controller and the API server.
type tap struct {
	mu sync.Mutex
	// requests holds "METHOD path?query" for each request, and watches the paths that are being watched.
	requests, watches []string
	intercept         func(request string, send func() (*http.Response, error)) (*http.Response, error)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (t *tap) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.URL.Query().Get("watch") == "true" {
			return t.watch(next, r)
		}
		request := r.Method + " " + r.URL.RequestURI()
		t.mu.Lock()
		t.requests = append(t.requests, request)
		intercept := t.intercept
		t.mu.Unlock()
		if intercept == nil {
			return next.RoundTrip(r)
		}
		return intercept(request, func() (*http.Response, error) { return next.RoundTrip(r) })
	})
}

func (t *tap) watch(next http.RoundTripper, r *http.Request) (*http.Response, error) {
	response, err := next.RoundTrip(r)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	entry := r.URL.Path + " " + r.Header.Get("Accept")
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watches = append(t.watches, entry)
	response.Body = onClose{response.Body, sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		i := slices.Index(t.watches, entry)
		t.watches = slices.Delete(t.watches, i, i+1)
	})}
	return response, nil
}

type onClose struct {
	io.ReadCloser
	closed func()
}

func (c onClose) Close() error {
	c.closed()
	return c.ReadCloser.Close()
}

// divert passes every request through a function until the spec ends, or until it is called with nil.
func (t *tap) divert(intercept func(request string, send func() (*http.Response, error)) (*http.Response, error)) {
	set := func(to func(string, func() (*http.Response, error)) (*http.Response, error)) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.intercept = to
	}
	set(intercept)
	DeferCleanup(func() { set(nil) })
}

func (t *tap) matching(list *[]string, keep func(string) bool) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(*list), func(entry string) bool { return !keep(entry) })
}

func (t *tap) sent(keep func(string) bool) []string { return t.matching(&t.requests, keep) }

func (t *tap) watching(resource string) func() []string {
	return func() []string {
		return t.matching(&t.watches, func(entry string) bool { return strings.Contains(entry, "/"+resource+" ") })
	}
}
