package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

var (
	bin string
	box *sandbox.Sandbox
	// controller has the server's own identity, which the webhook exempts.
	admin, agent, controller client.Client
	ring                     *keys.Ring
	// gate stands for a second replica, and for people whom the stand-ins do not know.
	gate *approvals.Gate
)

func TestSlowEndToEnd(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "End to end")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	bin = GinkgoT().TempDir()
	// The race detector makes the many starts of the program slow. CI asks for it.
	program, err := sandbox.Build(ctx, bin, os.Getenv("COUNTERSIGN_TEST_RACE") != "", "../../cmd/sandbox")
	Expect(err).NotTo(HaveOccurred())

	box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: GinkgoT().TempDir(), Program: program,
		Flags: []string{"--max-open-proposals=25"},
		Slack: slack.Config{Speed: 100, Deadline: 30 * time.Second},
		// Narrow rights over targets show that the shipped roles are enough for everything else.
		Targets: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"configmaps", "namespaces"}, Verbs: []string{"get", "list", "watch", "patch", "create"}},
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"delete"}},
			{APIGroups: []string{""}, Resources: []string{"services", "nodes"}, Verbs: []string{"get", "list", "watch", "patch"}},
			{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}},
			{APIGroups: []string{""}, Resources: []string{"pods/resize"}, Verbs: []string{"patch"}},
			{APIGroups: []string{""}, Resources: []string{"pods/eviction"}, Verbs: []string{"create"}},
			{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"get", "list", "watch", "patch"}},
		},
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
	admin, agent, controller = clientFor(box.Kubeconfig), clientFor(box.AgentKubeconfig), clientFor(box.Path("countersign.kubeconfig"))
	ring, err = keys.Load(ctx, controller, sandbox.Namespace)
	Expect(err).NotTo(HaveOccurred())
	gate = &approvals.Gate{
		Client: controller, Cluster: sandbox.ClusterName, Grants: approvals.Grants{Keys: ring},
		Audit: audit.NewLog(controller, ring, sandbox.ClusterName), Policies: approvals.Policies{Reader: controller},
	}
})

var _ = AfterSuite(func(ctx SpecContext) {
	if gate == nil {
		return
	}
	Expect(audit.Verify(ctx, admin, ring)).To(BeNumerically(">", 0))
	Expect(box.Slack.Violations()).To(BeEmpty())
	printed := box.Log()
	Expect(printed).NotTo(ContainSubstring("DATA RACE"))
	Expect(printed).NotTo(ContainSubstring("panic"))
	secrets, err := filepath.Glob(box.Path("*-*-*"))
	Expect(err).NotTo(HaveOccurred())
	for _, name := range append(secrets, box.Path("github-token")) {
		if secret, err := os.ReadFile(name); err == nil {
			Expect(printed).NotTo(ContainSubstring(string(secret[:len(secret)-1])), name)
		}
	}
})

var _ = BeforeEach(func() {
	start := len(box.Log())
	DeferCleanup(func() { GinkgoWriter.Print(box.Log()[start:]) })
})

func clientFor(kubeconfig string) client.Client {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	c, err := client.New(config, client.Options{Scheme: box.Cluster.Scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}
