//go:build image

package image

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing/fstest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/slack"
)

// privateCharts are the values for a chart repository with an authority of its own, as docs/install.md has them.
const privateCharts = `
settings: {chart-host: [%q]}
env: [{name: SSL_CERT_DIR, value: /etc/private-ca}]
volumes: [{name: private-ca, hostPath: {path: %q}}]
volumeMounts: [{name: private-ca, mountPath: /etc/private-ca, readOnly: true}]
`

func serveChart(w http.ResponseWriter, r *http.Request) {
	defer GinkgoRecover()
	if r.URL.Path == "/index.yaml" {
		fmt.Fprint(w, "entries: {shop: [{version: 1.0.0, urls: [shop.tgz]}]}")
		return
	}
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	Expect(errors.Join(archive.AddFS(fstest.MapFS{
		"shop/Chart.yaml":              {Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}\n")},
		"shop/templates/settings.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: charted}, data: {size: {{ .Values.tier }} }}\n")},
	}), archive.Close(), compressed.Close())).To(Succeed())
}

var _ = Describe("The chart's Pod, run from the image", Ordered, func() {
	const shop = "shop"
	var (
		box          *sandbox.Sandbox
		server       *pod
		charts       *httptest.Server
		admin, agent client.Client
	)

	BeforeAll(func() {
		charts = httptest.NewTLSServer(http.HandlerFunc(serveChart))
		DeferCleanup(charts.Close)
		must(sandbox.Start(ctx, sandbox.Options{
			Dir: GinkgoT().TempDir(), Slack: slack.Config{Speed: 100, Deadline: 30 * time.Second},
			Targets: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "watch", "patch"}}},
			BeforeServer: func(starting *sandbox.Sandbox) error {
				box = starting
				DeferCleanup(box.Stop)
				return nil
			},
			Command: func(args []string) *exec.Cmd {
				server = install(box.Cluster, args, fmt.Sprintf(privateCharts, charts.Listener.Addr(), filepath.Dir(authorityOf(charts))))
				return server.command()
			},
		}))
		admin = box.Cluster.Client
		agent = must(client.New(must(clientcmd.BuildConfigFromFlags("", box.AgentKubeconfig)), client.Options{Scheme: admin.Scheme()}))
		Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: shop}})).To(Succeed())
		Expect(admin.Create(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: shop}, Spec: v1alpha1.ApprovalPolicySpec{
			Proposers: []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: sandbox.AgentNamespace, Name: sandbox.AgentName}},
			Targets:   []v1alpha1.PolicyTarget{{Kind: "ConfigMap", Namespaces: []string{shop}}},
			Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
			Slack:     &v1alpha1.SlackRoute{Channel: slack.Channel},
		}})).To(Succeed())
	})
	AfterEach(func() {
		GinkgoWriter.Print(box.Log())
		Expect(box.Log()).NotTo(MatchRegexp("read-only file system|permission denied|no such file|panic"))
	})

	// click tries again if the card was a moment behind.
	click := func(name, button string) {
		GinkgoHelper()
		Eventually(func() (string, error) {
			return box.Click(ctx, slack.Click{User: "approver1", Proposal: shop + "/" + name, Action: button})
		}).Should(ContainSubstring("Counted"))
	}

	// enlarge takes a change of a new ConfigMap from its Proposal to the target.
	enlarge := func(name string, annotations map[string]string) {
		GinkgoHelper()
		target := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: name, Annotations: annotations}, Data: map[string]string{"size": "small"}}
		Expect(admin.Create(ctx, target)).To(Succeed())
		proposal := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: name}, Spec: v1alpha1.ProposalSpec{
			Title: "Change the size", Patches: []v1alpha1.ProposedPatch{{Namespace: shop, PatchSpec: v1alpha1.PatchSpec{
				TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: name},
				Patch:     &runtime.RawExtension{Raw: []byte(`{"data":{"size":"large"}}`)},
			}}},
		}}
		Expect(agent.Create(ctx, proposal)).To(Succeed())
		read := func(object client.Object) (client.Object, error) {
			return object, admin.Get(ctx, client.ObjectKeyFromObject(object), object)
		}
		Eventually(read).WithArguments(proposal).Should(HaveField("Status.Phase", v1alpha1.PhaseAwaitingApproval))
		Expect(read(target)).To(HaveField("Data", HaveKeyWithValue("size", "small")))
		must(box.Click(ctx, slack.Click{User: "approver1", Proposal: shop + "/" + name, Action: "approve"}))
		Eventually(read).WithArguments(proposal).Should(HaveField("Status.Phase", v1alpha1.PhaseApplied))
		Expect(read(target)).To(HaveField("Data", HaveKeyWithValue("size", "large")))
	}

	It("is the published image, as its user and on its ports, and can write nowhere but in its volume", func() {
		container, process := server.Containers[0], fmt.Sprintf("/proc/%d", server.pid())
		Expect(container.Image).To(Equal(published.repository() + ":" + version))
		Expect(fmt.Sprint(*server.SecurityContext.RunAsUser, ":", *server.SecurityContext.RunAsGroup)).To(Equal(pulled.User))
		Expect(os.ReadFile(process + "/uid_map")).To(MatchRegexp(`^ *65532 `))
		var ports []string
		for _, port := range container.Ports {
			ports = append(ports, fmt.Sprint(port.ContainerPort, "/tcp"))
		}
		Expect(slices.Collect(maps.Keys(pulled.ExposedPorts))).To(ConsistOf(ports))
		Expect(container.Args).To(ContainElements(pulled.Cmd))
		for _, folder := range []string{"/", "/etc/", "/etc/countersign/", "/dev/shm/"} {
			Expect(os.WriteFile(process+"/root"+folder+"file", nil, 0o600)).To(MatchError(syscall.EROFS), folder)
		}
	})

	It("answers its probes and for its metrics", func() {
		container := server.Containers[0]
		for _, get := range []*corev1.HTTPGetAction{
			container.StartupProbe.HTTPGet, container.LivenessProbe.HTTPGet,
			{Path: "/metrics", Port: find[corev1.Service](server, "Service", "countersign").Spec.Ports[1].TargetPort},
		} {
			response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", server.port(get.Port), get.Path))
			Expect(err).NotTo(HaveOccurred())
			Expect(response.Body.Close()).To(Succeed())
			Expect(response.StatusCode).To(Equal(http.StatusOK), get.Path)
		}
	})

	It("changes a target once a person has approved", func() {
		enlarge("plain", nil)
	})

	It("opens a pull request, for which its child clones, downloads a chart and renders", func() {
		const repository = "example/shop"
		_, commit, err := box.GitHub.Commit(repository, map[string]string{"values.yaml": "tier: small\n"})
		Expect(err).NotTo(HaveOccurred())
		Expect(admin.Create(ctx, gitops.Object(gitops.Application, "/spec/source", "",
			"/spec/sources", fmt.Sprintf(`[{repoURL: %q, chart: shop, targetRevision: 1.0.0, helm: {valueFiles: [$values/values.yaml]}}, {repoURL: %q, targetRevision: main, ref: values}]`,
				charts.URL, box.GitHub.CloneURL(repository)),
			"/status/sync", fmt.Sprintf(`{revisions: [1.0.0, %q]}`, commit),
			"/status/resources", `[{version: v1, kind: ConfigMap, namespace: shop, name: charted, status: Synced}]`,
		))).To(Succeed())
		enlarge("charted", map[string]string{"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/charted"})
		click("charted", "pull-request")
		Eventually(box.GitHub.Pulls).Should(HaveLen(1))
		Expect(box.GitHub.File(repository, must(box.GitHub.Pulls())[0].Head, "values.yaml")).To(Equal("tier: large\n"))
		Expect(filepath.Glob(server.volumes["tmp"]+"/countersign.65532.cache/*.entry")).To(HaveLen(2), "the commit and the chart")
	})

	It("gives up its Lease when it is told to end, though it is process 1", func() {
		holder := func() (string, error) {
			lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("")}}
			err := admin.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: "countersign"}, lease)
			return *lease.Spec.HolderIdentity, err
		}
		Expect(holder()).To(HavePrefix("countersign-0"))
		process := fmt.Sprintf("/proc/%d", server.pid())
		Expect(syscall.Kill(server.pid(), syscall.SIGTERM)).To(Succeed())
		Eventually(holder).Should(BeEmpty())
		Eventually(process).ShouldNot(BeAnExistingFile())
	})
})
