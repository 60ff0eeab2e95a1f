package tutorial

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/test/cluster"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
	"github.com/countersign/countersign/test/tools"
)

func TestSlowTutorial(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Tutorial")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// The flags of setup that add a channel. The files are in the reader's folder.
const (
	slackFlags  = " --slack-channel " + slack.Channel + " --slack-client-id 10.20 --slack-client-secret-file secret --slack-bot-token-file bot-token"
	githubFlags = " --github-repository example/approvals --github-app-id 1234567 --github-installation-id 87654321 --github-client-id Iv23example" +
		" --github-client-secret-file secret --github-private-key-file key.pem --github-webhook-secret-file secret"
	bothChannels = " --channels slack,github --slack-signing-secret-file secret" + slackFlags + githubFlags
)

var (
	program string
	reader  shell
)

var _ = BeforeSuite(func(ctx SpecContext) {
	Expect(tools.AddToPath()).To(Succeed())
	program = must(sandbox.Build(ctx, GinkgoT().TempDir(), false))
	home := GinkgoT().TempDir()
	reader = shell{dir: filepath.Join(home, "my work"), env: []string{
		"PATH=" + filepath.Dir(program) + ":" + must(cluster.Assets()) + ":" + os.Getenv("PATH"), "HOME=" + home, "KUBECONFIG=kubeconfig", "NO_COLOR=1",
	}}
	Expect(os.CopyFS(filepath.Join(reader.dir, "config/chart"), os.DirFS("../../config/chart"))).To(Succeed())
	for name, content := range map[string]string{
		"secret": oidc.ClientSecret, "bot-token": "xoxb-1", "app-token": "xapp-1",
		"key.pem": string(must(keyutil.MarshalPrivateKeyToPEM(must(rsa.GenerateKey(rand.Reader, 2048))))),
	} {
		Expect(os.WriteFile(filepath.Join(reader.dir, name), []byte(content), 0o600)).To(Succeed())
	}
})

var _ = It("The tutorial leads from an empty cluster to an approved change", func(ctx SpecContext) {
	slackServer, githubServer := slack.New(slack.Config{}), must(github.New())
	DeferCleanup(slackServer.Close)
	DeferCleanup(githubServer.Close)
	n := startCluster(ctx, "COUNTERSIGN_SLACK_URL="+slackServer.URL)
	ingress := httptest.NewTLSServer(n.ingress())
	DeferCleanup(ingress.Close)
	_, port, _ := net.SplitHostPort(ingress.Listener.Addr().String())
	host := "localhost:" + port

	By("registering a client")
	provider := oidc.New("https://" + host + "/auth/callback")
	DeferCleanup(provider.Close)
	page := readPage(map[string]string{
		"countersign.example.com": host, "registry.example.com/countersign:0.1.0": "localhost/countersign:test", "dex": "generic",
		"https://login.example.com": provider.URL, "my-client-id": oidc.ClientID, "group:sre": "group:sre", "staging": "first",
	})
	Expect(page.steps).To(HaveLen(5))
	Expect(page.sections[page.steps[0]]).To(ContainSubstring("`https://" + host + "/auth/callback`"))

	By("writing the files")
	setup := page.block(page.steps[1], "sh")
	advice := reader.run(setup, "Ingress class", "", "TLS Secret", "", "client secret", oidc.ClientSecret)
	Expect(reader.run("cat countersign-setup/policy.yaml")).To(quoted(page.block(page.steps[1], "yaml")))

	By("installing")
	install := page.block(page.steps[2], "sh")
	Expect(reader.run(install)).To(HaveSuffix(page.block(page.steps[2], "text") + "\n"))

	By("proposing")
	propose := page.block(page.steps[3], "sh")
	preview := reader.run(propose)
	Expect(preview).To(quoted(page.block(page.steps[3], "text")))
	address := regexp.MustCompile(`Review page: +(\S+)`).FindStringSubmatch(preview)[1]
	for _, line := range []string{install, propose, address} {
		Expect(advice).To(ContainSubstring("\n  "+line+"\n"), "setup prints the same steps")
	}
	greeting, approved := page.block("The result", "sh"), page.block("The result", "text")
	Expect(reader.run(greeting)).To(Equal("Hello"))

	By("approving")
	browser, transport := oidc.NewBrowser(), ingress.Client().Transport.(*http.Transport)
	// This is a name in the certificate that httptest serves.
	transport.TLSClientConfig.ServerName, browser.Client.Transport = "example.com", transport
	review := must(browser.SignIn(ctx, address, "approver1"))
	Expect(review.Form("Apply")).NotTo(BeNil(), review.Text())
	Expect(must(browser.Submit(ctx, review.Form("Apply"), nil)).Status).To(Equal(http.StatusOK))
	Eventually(reader.run).WithArguments(greeting).Should(Equal(approved))
	Eventually(reader.run).WithArguments(page.block("The result", "sh")).Should(And(ContainSubstring("approver1@example.com"), ContainSubstring("Change the greeting")))

	By("finding the rights narrow")
	for _, act := range []string{
		"patch configmap/countersign-hello -n countersign-tutorial --as system:serviceaccount:countersign-tutorial:agent",
		"patch configmap/other -n countersign-tutorial --as system:serviceaccount:countersign:countersign",
	} {
		Expect(reader.run("kubectl auth can-i " + act + " || true")).To(Equal("no\n"))
	}

	// Its check of the pages fails, as it does not trust the ingress's certificate.
	Expect(reader.run("countersign doctor || true")).To(MatchRegexp(`OK +Policies +1 in force`))

	By("running the script of another cluster")
	again := strings.Replace(setup, "--channels none", "--oidc-client-secret-file secret --ingress-class '' --tls-secret ''", 1)
	reader.run(strings.Replace(again, "--cluster-name first", "--cluster-name fir", 1) + " --channels none --dir other")
	refusal, err := reader.try("sh other/install.sh")
	Expect(err).To(HaveOccurred())
	Expect(refusal).To(HavePrefix("Nothing was changed"))

	By("adding Slack and GitHub")
	reader.run(again+bothChannels+" --github-url "+githubServer.URL, "Replace them?", "yes")
	reader.run(install)
	Expect(reader.run("kubectl get approvalpolicy first-policy --output 'jsonpath={.spec.slack.channel} {.status.conditions[0].reason}'")).To(Equal(slack.Channel + " Valid"))
	Expect(reader.run(greeting)).To(Equal(approved))

	By("cleaning up")
	reader.run(page.block("Clean up", "sh"))
	Expect(reader.run("kubectl get proposals,objectpatches,clusterobjectpatches,approvalpolicies --all-namespaces --output name")).To(BeEmpty())
	Expect(page.unused).To(BeZero(), "every block of the tutorial is run or compared")
})

// The server checks all of its settings before it reads its kubeconfig, and reaches nothing without one.
var _ = DescribeTable("The chart and the server take the values of setup", func(flags string) {
	root := GinkgoT().TempDir()
	reader.run("countersign setup --dir " + root + " --cluster-name c --image countersign:dev --oidc-issuer-url https://login.example.com" +
		" --oidc-client-id 123 --oidc-client-secret-file secret " + flags + " </dev/null")
	rendered := filepath.Join(root, "rendered.yaml")
	reader.run("helm template countersign config/chart --show-only templates/deployment.yaml --values " + root + "/values.yaml >" + rendered)
	deployment := &appsv1.Deployment{}
	object := must(ssautils.ReadObject(strings.NewReader(string(must(os.ReadFile(rendered))))))
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, deployment)).To(Succeed())
	args := must(mount(deployment.Spec.Template.Spec, root, func(_, key string) ([]byte, error) { return os.ReadFile(filepath.Join(root, "credentials", key)) }))
	output, _ := exec.Command(program, append(args, "--kubeconfig="+filepath.Join(root, "absent"))...).CombinedOutput()
	Expect(string(output)).To(HavePrefix("countersign: --kubeconfig: "))
},
	Entry("for Dex and a forwarded port", "--provider dex --approver group:sre --host http://localhost:8080"),
	Entry("for Entra, Slack and GitHub", "--provider entra --approver group:sre --host a.example.com --ingress-class nginx --tls-secret tls"+bothChannels),
	Entry("for Google and Socket Mode", "--provider google --approver user:a@example.com --host a.example.com --channels slack-socket --slack-app-token-file app-token"+slackFlags),
)

// startCluster gives the reader an admin's kubeconfig for a cluster that has nothing of Countersign. The server gets the environment.
func startCluster(ctx context.Context, env ...string) *node {
	GinkgoHelper()
	n := &node{program: program, dir: GinkgoT().TempDir(), env: env, ports: freePorts()}
	n.Cluster = must(cluster.StartFrom(os.DirFS(n.dir)))
	DeferCleanup(n.Stop)
	Expect(n.connect()).To(Succeed())
	DeferCleanup(must(n.RunWorkloads(ctx, n.dir)))
	admin := must(n.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, nil))
	Expect(os.WriteFile(filepath.Join(reader.dir, "kubeconfig"), must(admin.KubeConfig()), 0o600)).To(Succeed())

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var kubelet sync.WaitGroup
	kubelet.Go(func() { n.keepRunning(running) })
	DeferCleanup(func() {
		stop()
		kubelet.Wait()
	})
	return n
}
