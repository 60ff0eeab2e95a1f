package workloads

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

var (
	ctx          = context.Background()
	box          *sandbox.Sandbox
	admin, agent client.Client
)

func TestSlowWorkloads(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Workloads")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	write := []string{"get", "list", "watch", "patch"}
	box = must(sandbox.Start(ctx, sandbox.Options{
		Dir: GinkgoT().TempDir(), Program: must(sandbox.Build(ctx, GinkgoT().TempDir(), os.Getenv("COUNTERSIGN_TEST_RACE") != "")),
		Workloads: true,
		CRDs:      []*apiextensionsv1.CustomResourceDefinition{rolloutCRD()},
		Slack:     slack.Config{Speed: 100, Deadline: 30 * time.Second},
		// ReplicaSets are left for the spec on role aggregation.
		Targets: []rbacv1.PolicyRule{
			{APIGroups: []string{"apps"}, Resources: []string{"deployments", "statefulsets", "daemonsets"}, Verbs: write},
			{APIGroups: []string{"argoproj.io"}, Resources: []string{"rollouts"}, Verbs: write},
			{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: write},
			{APIGroups: []string{""}, Resources: []string{"pods/eviction"}, Verbs: []string{"create"}},
			{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: append(write, "create", "delete")},
		},
	}))
	DeferCleanup(box.Stop)
	config := must(clientcmd.BuildConfigFromFlags("", box.AgentKubeconfig))
	config.QPS = -1
	admin, agent = box.Cluster.Client, must(client.New(config, client.Options{Scheme: box.Cluster.Scheme}))
})

var _ = BeforeEach(func() {
	start := len(box.Log())
	DeferCleanup(func() {
		GinkgoWriter.Print(box.Log()[start:])
		Expect(box.Log()[start:]).NotTo(Or(ContainSubstring("panic"), ContainSubstring("DATA RACE")))
		Expect(box.Slack.Violations()).To(BeEmpty())
	})
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
