package upgrade

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	ctx = context.Background()
	box *sandbox.Sandbox
	// server has the server's own identity, which the webhook exempts.
	admin, agent, server client.Client
	// released and current are the two programs, and exports is the folder of the scheduled audit export.
	released, current, exports string
	// upgraded is after all that the released server did, and before all that the current one does.
	upgraded time.Time
)

// story is work that begins under the released program, and returns what finishes it under the current one.
type story struct {
	name   string
	begin  func() func()
	finish func()
}

// All stories are under way at the one upgrade. The export begins first as it prunes the log, and the timer last as it runs out.
var stories = []*story{
	{name: "goes on exporting, and the old and new records verify as one log", begin: beginExport},
	{name: "lets a linked person decide without signing in again", begin: beginLink},
	{name: "completes a half-reached quorum with one more approval", begin: beginQuorum},
	{name: "counts a drift streak on to its limit", begin: beginStreak},
	{name: "follows the same pull request to its merge and hand-over", begin: beginPullRequest},
	{name: "knows an active ignore rule, and removes it with its patch", begin: beginIgnoreRule},
	{name: "undoes a temporary change when it is due", begin: beginTimer},
}

func TestSlowUpgrade(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Upgrade")
}

var _ = BeforeSuite(func() {
	By("building both programs")
	source := strings.TrimSpace(must(run("sh", "release.sh")))
	// As in test/e2e, so that the compiled dependencies are shared. Go leaves a program that is up to date as it is.
	race := os.Getenv("COUNTERSIGN_TEST_RACE") != ""
	released = must(sandbox.BuildFrom(ctx, source, filepath.Join(source, "bin"), race))
	current = must(sandbox.Build(ctx, GinkgoT().TempDir(), race))

	By("installing the release")
	exports = GinkgoT().TempDir()
	box = must(sandbox.Start(ctx, sandbox.Options{
		Dir: GinkgoT().TempDir(), Program: released, Manifests: os.DirFS(filepath.Join(source, "config")),
		Flags: []string{"--audit-export-url=" + exports, "--audit-export-schedule=@every 1s"},
		Slack: slack.Config{AnySignIn: true, Speed: 100, Deadline: 30 * time.Second},
		// With every right over targets, a right that the shipped roles lack would not show.
		Targets: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "watch", "patch"}}},
	}))
	DeferCleanup(box.Stop)
	defer printLog()
	admin, agent, server = box.Cluster.Client, clientFor(box.AgentKubeconfig), clientFor(box.Path("countersign.kubeconfig"))

	for _, s := range stories {
		By("beginning the work for: " + s.name)
		s.finish = s.begin()
	}
	By("upgrading")
	upgraded = must(box.Upgrade(ctx, current))
})

var _ = Describe("After an upgrade from the release, the server", func() {
	for _, s := range stories {
		It(s.name, func() {
			defer printLog()
			s.finish()
			Expect(box.Slack.Violations()).To(BeEmpty())
			Expect(box.Log()).NotTo(Or(ContainSubstring("DATA RACE"), ContainSubstring("panic")))
		})
	}
})

// printLog gives the end of the servers' log to Ginkgo, which shows it with a failure.
func printLog() {
	printed := box.Log()
	GinkgoWriter.Print(printed[max(0, len(printed)-20_000):])
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// run returns what a command prints on standard output.
func run(program string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaint)
	}
	return string(output), nil
}

func clientFor(kubeconfig string) client.Client {
	config := must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.QPS = -1
	return must(client.New(config, client.Options{Scheme: box.Cluster.Scheme}))
}
