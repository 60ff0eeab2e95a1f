package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/countersign/countersign/test/sandbox"
)

func startSandbox(args ...string) (session *gexec.Session, dir string) {
	GinkgoHelper()
	dir = GinkgoT().TempDir()
	session, err := gexec.Start(exec.Command(filepath.Join(bin, "sandbox"), append(args, "--dir", dir)...), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Terminate().Wait(time.Minute) })
	return session, dir
}

var _ = Describe("The sandbox program", func() {
	It("walks through the demo by itself", func() {
		session, _ := startSandbox("--demo", "--auto")
		Eventually(session, 5*time.Minute).Should(gexec.Exit(0))
		Expect(string(session.Out.Contents())).To(ContainSubstring("Every step held."))
	})

	It("is driven through its control API, and stops its children on SIGTERM", func() {
		session, dir := startSandbox()
		var info sandbox.Info
		Eventually(func(g Gomega) {
			content, err := os.ReadFile(filepath.Join(dir, "sandbox.json"))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(json.Unmarshal(content, &info)).To(Succeed())
		}, 3*time.Minute).Should(Succeed())
		call := func(method, path, body string) string {
			GinkgoHelper()
			request, err := http.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
			Expect(err).NotTo(HaveOccurred())
			response, err := http.DefaultClient.Do(request)
			Expect(err).NotTo(HaveOccurred())
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			Expect(err).NotTo(HaveOccurred())
			Expect(response.StatusCode).To(Equal(http.StatusOK), string(answer))
			return string(answer)
		}
		post := func(path, body string) string { return call(http.MethodPost, info.Control+path, body) }
		pulls := func() string { return call(http.MethodGet, info.Control+"/github/pulls", "") }

		Expect(post("/github/repos", `{"name":"example/approvals","files":{"README.md":"Approvals\n"}}`)).To(ContainSubstring("cloneURL"))
		Expect(kubectl(`---
{apiVersion: countersign.dev/v1alpha1, kind: ApprovalPolicy, metadata: {name: labels}, spec: {
  proposers: [{kind: ServiceAccount, namespace: agents, name: agent}], targets: [{kind: Namespace}], approvers: [{kind: Group, name: sre}],
  requiredApprovals: 2, slack: {channel: `+info.SlackChannel+`}, github: {repository: example/approvals}}}`,
			"--kubeconfig", info.Kubeconfig, "create", "-f", "-")).To(ContainSubstring("created"))
		Expect(kubectl(`---
{apiVersion: countersign.dev/v1alpha1, kind: Proposal, metadata: {name: gold}, spec: {title: Gold,
  patches: [{targetRef: {apiVersion: v1, kind: Namespace, name: default}, patch: {metadata: {labels: {tier: gold}}}}]}}`,
			"--kubeconfig", info.AgentKubeconfig, "create", "-f", "-")).To(ContainSubstring("created"))
		Expect(post("/slack/click", `{"user":"approver1","proposal":"agents/gold","button":"approve"}`)).To(ContainSubstring("1 more"))
		Expect(call(http.MethodGet, info.Control+"/slack/messages", "")).To(ContainSubstring(`"blocks"`))
		Eventually(pulls).Should(ContainSubstring(`"state":"open"`))
		post("/server/restart", "")
		post("/github/review", `{"user":"approver2","repository":"example/approvals","number":1,"state":"approve"}`)
		Expect(kubectl("", "--kubeconfig", info.AgentKubeconfig, "wait", "--for=condition=Ready", "proposal/gold")).To(ContainSubstring("condition met"))
		Eventually(pulls).Should(ContainSubstring(`"state":"closed"`))
		Expect(call(http.MethodGet, info.Metrics, "")).To(ContainSubstring("countersign_proposals_waiting 0"))

		config, err := clientcmd.BuildConfigFromFlags("", info.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		Eventually(session.Signal(syscall.SIGTERM)).Should(gexec.Exit(0))
		for _, address := range []string{config.Host, info.URL, info.Control} {
			parsed, err := url.Parse(address)
			Expect(err).NotTo(HaveOccurred())
			Expect(net.Dial("tcp", parsed.Host)).Error().To(MatchError(syscall.ECONNREFUSED), address)
		}
	})
})
