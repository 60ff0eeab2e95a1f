package gitops_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli/why"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

// The command is tested here to share this suite's API server.
var _ = Describe("countersign why", func() {
	run := func(ctx context.Context, args ...string) (string, error) {
		dir := GinkgoT().TempDir()
		kubeconfig := filepath.Join(dir, "kubeconfig")
		Expect(os.WriteFile(kubeconfig, home.KubeConfig, 0o600)).To(Succeed())
		cmd := why.Command(func(config *rest.Config) (gitops.Finder, error) { return finderOn(direct(config)), nil })
		var out strings.Builder
		cmd.SetOut(&out)
		cmd.SetErr(io.Discard)
		cmd.SetArgs(append(args, "--kubeconfig", kubeconfig, "--cache-dir", dir, "-n", namespace))
		err := cmd.ExecuteContext(ctx)
		return out.String(), err
	}

	BeforeEach(func(ctx context.Context) {
		Expect(home.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(argoWeb()), client.FieldOwner("argocd-controller"))).To(Succeed())
		create(ctx, home, application())
	})

	It("prints the chain, the writers and the remedies", func(ctx context.Context) {
		create(ctx, home, application("/metadata/name", "root", "/status/resources", "[{group: argoproj.io, kind: Application, name: shop, namespace: "+namespace+"}]"))
		fields := change(read(ctx, argoWeb()), "/spec/replicas", "5")
		write(ctx, argoWeb(), fields)
		object := create(ctx, home, local("{apiVersion: countersign.dev/v1alpha1, kind: ObjectPatch, metadata: {name: scale}, spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, patch: {spec: {replicas: 5}}}}"))
		scale := &v1.ObjectPatch{}
		Expect(home.Client.Get(ctx, client.ObjectKeyFromObject(object), scale)).To(Succeed())
		scale.Status = v1.PatchStatus{State: v1.StateApplied, Undo: fields, GitOps: &v1.GitOpsStatus{Rules: []v1.IgnoreRule{
			{State: v1.RuleMissing, Paths: []string{"/spec/replicas"}, ApprovedBy: "approver1", Since: metav1.Now()},
		}}}
		Expect(home.Client.Status().Update(ctx, scale)).To(Succeed())

		text, err := run(ctx, "deploy/web")
		Expect(err).NotTo(HaveOccurred())
		GinkgoWriter.Print(text)
		for _, line := range []string{
			`Owner: +Argo CD Application \S+/shop`, `Managed by: +Argo CD Application \S+/root`, `Field: +/spec/replicas`, `Written by: +countersign`,
			`Ignore rule: +Missing over /spec/replicas, approved by approver1`,
			`Patched by: +ObjectPatch \S+/scale`, `Reverted: +Yes`, `PullRequest: +To branch main of https://git.example.com/org/apps.git`, `IgnoreRule: +A pull request .* ignorablePaths`,
		} {
			Expect(text).To(MatchRegexp(line))
		}
	})

	It("answers about any field, in JSON and YAML", func(ctx context.Context) {
		text, err := run(ctx, "deployments.apps", "web", "--field", standin.CPU, "--field", newLabel, "-o", "json")
		Expect(err).NotTo(HaveOccurred())
		var report why.Report
		Expect(json.Unmarshal([]byte(text), &report)).To(Succeed())
		Expect(report.Fields).To(HaveExactElements(
			And(HaveField("Reverts", BeEquivalentTo("True")), HaveField("Writers", ConsistOf("argocd-controller"))),
			HaveField("Reverts", BeEquivalentTo("False"))))
		Expect(run(ctx, "ns/"+namespace, "-o", "yaml")).To(ContainSubstring("message: No GitOps tool manages this object."))
		Expect(run(ctx, "deploy/web", "--field", "/a\x1b[2J")).NotTo(ContainSubstring("\x1b"))
		for _, odd := range []string{"/", "//", "/spec/replicas/0/x", containers + "/7/image", containers + "/[name=none]", containers + "/@/image", "/[a=b]/~"} {
			Expect(run(ctx, "deploy/web", "--field", odd)).To(ContainSubstring("Reverted:"), odd)
		}
	})

	It("names what is wrong with its arguments", func(ctx context.Context) {
		create(ctx, home, local("{apiVersion: v1, kind: Secret, metadata: {name: key}}"))
		for args, says := range map[string]string{
			"deploy": "KIND/NAME", "deploy/gone": "not found", "widget/web": "widget", "deploy/web deploy/web": "one KIND/NAME",
			"deploy/web -o wide": "--output", "deploy/web --field spec.replicas": "JSON pointer", "secret/key": "Secret",
		} {
			_, err := run(ctx, strings.Fields(args)...)
			Expect(err).To(MatchError(ContainSubstring(says)), args)
		}
	})
})
