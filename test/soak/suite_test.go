package soak

import (
	"context"
	"flag"
	"net/http"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

var (
	proposals = flag.Int("proposals", 16, "how many Proposals go through the storm")
	outages   = flag.Int("outages", 0, "how many outages a fleet goes through")
)

var (
	ctx     = context.Background()
	program string
	// home is the sandbox that the specs share.
	home *world
)

// world is one cluster of a sandbox, in which Dials can be changed.
type world struct {
	*sandbox.Sandbox
	site         *sandbox.Installation
	admin, agent client.Client
	// clickPatience is how long a person waits for an answer before clicking again.
	clickPatience time.Duration
	answers       answers
}

func TestSlowSoak(t *testing.T) {
	RegisterFailHandler(Fail)
	// The product's longest pause after an outage is half a minute, and outages come in runs.
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Faults")
}

var _ = BeforeSuite(func() {
	program = must(sandbox.Build(ctx, GinkgoT().TempDir(), true))
	home = start(sandbox.Options{Replicas: 2, Flags: []string{"--leader-lease-duration=4s"}}, nil)
	home.addPolicies()
	home.linkAccounts()
})

var _ = BeforeEach(func() {
	Expect(home.AwaitReplicas(ctx)).To(Succeed())
	followLog(home.Installation)
})

// followLog fails the spec if the server has printed a race or a panic by its end, and shows the log of one that fails.
func followLog(site *sandbox.Installation) {
	before := len(site.Log())
	DeferCleanup(func() {
		printed := site.Log()[before:]
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Printf("The log of %s:\n%s", site.Name, printed[max(0, len(printed)-20_000):])
		}
		Expect(printed).NotTo(Or(ContainSubstring("DATA RACE"), ContainSubstring("panic")))
	})
}

// start runs prepare, if there is one, before the first server.
func start(options sandbox.Options, prepare func(*world)) (w *world) {
	GinkgoHelper()
	options.Dir, options.Program, options.Slack = GinkgoT().TempDir(), program, slack.Config{Speed: 20, Deadline: 30 * time.Second}
	options.Targets = append(options.Targets, rbacv1.PolicyRule{APIGroups: []string{"example.com"}, Resources: []string{"dials"}, Verbs: []string{"get", "list", "watch", "patch"}})
	options.BeforeServer = func(s *sandbox.Sandbox) error {
		// From here on a failed assertion would leave the API server running.
		DeferCleanup(s.Stop)
		if w = enter(s, s.Installation); prepare != nil {
			prepare(w)
		}
		return nil
	}
	must(sandbox.Start(ctx, options))
	return w
}

func enter(s *sandbox.Sandbox, site *sandbox.Installation) *world {
	GinkgoHelper()
	config := must(clientcmd.BuildConfigFromFlags("", site.AgentKubeconfig))
	config.QPS, config.Timeout = -1, 30*time.Second
	w := &world{Sandbox: s, site: site, admin: site.Cluster.Client, clickPatience: 8 * time.Second}
	w.agent = must(client.New(config, client.Options{Scheme: site.Cluster.Scheme}))
	w.installDials()
	return w
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func scrape(r *sandbox.Replica) (sandbox.Scrape, error) {
	return sandbox.ReadMetrics(ctx, http.DefaultClient, "http://"+r.Metrics+"/metrics")
}

func leader() *sandbox.Replica {
	GinkgoHelper()
	var found *sandbox.Replica
	Eventually(func() *sandbox.Replica {
		for _, r := range home.Replicas {
			if metrics, err := scrape(r); err == nil && metrics.Sum("leader_election_master_status") == 1 {
				found = r
			}
		}
		return found
	}).ShouldNot(BeNil())
	return found
}
