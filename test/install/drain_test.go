package install

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli/drain"
	"github.com/countersign/countersign/test/standins/gitops"
)

const (
	drained = "drained"

	leftPatch = `
apiVersion: countersign.dev/v1alpha1
kind: ObjectPatch
metadata: {name: raise, namespace: drained, finalizers: [countersign.dev/remedy, example.com/other]}
spec:
  targetRef: {apiVersion: v1, kind: ConfigMap, name: patched}
  patch: {data: {size: large}}
  revertAfter: 48h
  verify: {timeout: 5m}
status:
  state: Applied
  appliedGeneration: 1
  firstAppliedTime: "2030-01-01T00:00:00.000000Z"
  grant: {action: Apply, digest: d, generation: 1, proposer: {}, approvedBy: a, revertAfter: 2h, issuedAt: "2030-01-01T00:00:00.000000Z", signature: {keyID: k, value: v}}
  gitOps:
    remedy: {type: PullRequest, state: Open, order: d, url: "https://github.example.com/a/b/pull/7"}
    rules:
      - {owner: {tool: ArgoCD, kind: Application, namespace: argocd, name: shop}, paths: [/data/size], state: Active, order: d, approvedBy: a, since: "2030-01-01T00:00:00Z", record: r}`

	leftProposal = `
apiVersion: countersign.dev/v1alpha1
kind: Proposal
metadata: {name: waiting, namespace: drained, finalizers: [countersign.dev/withdraw-github]}
spec: {title: "Clear \e[2J the screen"}
status:
  phase: AwaitingApproval
  notifications: [{channel: GitHub, destination: a/b, id: "8", url: "https://github.example.com/a/b/pull/8"}]`
)

func runDrain(args ...string) (string, error) {
	var output bytes.Buffer
	cmd := drain.Command()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&output)
	cmd.SetArgs(append(args, "--kubeconfig", kubeconfig, "--namespace", drained))
	err := cmd.Execute()
	return output.String(), err
}

var _ = Describe("Draining", Ordered, func() {
	var export string
	configMap := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: drained, Name: name}}
	}
	managers := func(ctx context.Context, name string) (names []string) {
		live := configMap(name)
		Expect(home.Client.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
		Expect(live.Data).To(Equal(map[string]string{"size": "large", "colour": "red"}))
		for _, entry := range live.ManagedFields {
			names = append(names, entry.Manager)
		}
		return names
	}
	finalizers := func() string {
		return kubectl("get", "proposals,objectpatches", "--namespace", drained, "--output", "jsonpath={..finalizers[*]}", "--kubeconfig", kubeconfig, "--cache-dir", filepath.Dir(kubeconfig))
	}

	BeforeAll(func(ctx SpecContext) {
		export = filepath.Join(GinkgoT().TempDir(), "audit.jsonl")
		run("apply", "--server-side", "--filename", configDir+"crd")
		Eventually(func() error { return home.Client.DeleteAllOf(ctx, &v1alpha1.AuditSegment{}) }).Should(Succeed())
		Expect(home.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: drained}})).To(Succeed())
		log := audit.NewLog(home.Client, must(keys.Load(ctx, home.Client, drained)), "test")
		for _, name := range []string{"patched", "patch-deleted"} {
			target := configMap(name)
			target.Data = map[string]string{"size": "small", "colour": "red"}
			Expect(home.Client.Create(ctx, target, client.FieldOwner("git"))).To(Succeed())
			Expect(home.Client.Patch(ctx, target, client.RawPatch(types.MergePatchType, []byte(`{"data":{"size":"large"}}`)), client.FieldOwner(v1alpha1.FieldManager))).To(Succeed())
		}
		for _, target := range []v1alpha1.ObjectRef{
			{APIVersion: "v1", Kind: "ConfigMap", Namespace: drained, Name: "patch-deleted"},
			{APIVersion: "v1", Kind: "ConfigMap", Namespace: drained, Name: "target-deleted"},
			{APIVersion: "example.com/v1", Kind: "Gone", Name: "kind-deleted"},
		} {
			Expect(log.Append(ctx, audit.Record{ID: target.Name, Type: audit.TypeWrite, Target: &target})).To(Succeed())
		}
		for _, manifest := range []string{leftPatch, leftProposal} {
			object := gitops.Object(manifest)
			Eventually(func() error { return home.Client.Create(ctx, object) }).Should(Succeed())
			object.Object["status"] = gitops.Object(manifest).Object["status"]
			Expect(home.Client.Status().Update(ctx, object)).To(Succeed())
			DeferCleanup(func(ctx SpecContext) error {
				return home.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
			})
		}
	})

	It("lists what would remain, as text, and changes nothing in a dry run", func(ctx SpecContext) {
		Expect(runDrain("--dry-run", "--export", export)).To(Equal(`Field ownership to release: 2
  ConfigMap drained/patch-deleted
  ConfigMap drained/patched
Ignore rules that stay: 1
  Application argocd/shop  Active  ConfigMap drained/patched  /data/size
Pull requests that stay open: 2
  https://github.example.com/a/b/pull/8  asks for approval       Proposal drained/waiting
  https://github.example.com/a/b/pull/7  puts the change in Git  ObjectPatch drained/raise
Held changes that their owner will put back: 0
Timers that will not fire: 2
  2030-01-01T00:05:00Z  undo unless healthy  ConfigMap drained/patched  ObjectPatch drained/raise
  2030-01-01T02:00:00Z  undo                 ConfigMap drained/patched  ObjectPatch drained/raise
Proposals that will not finish: 1
  drained/waiting  AwaitingApproval  Clear \x1b[2J the screen
`))
		Expect(managers(ctx, "patched")).To(ContainElement(v1alpha1.FieldManager))
		Expect(export).NotTo(BeAnExistingFile())
	})

	It("overwrites no file, and then releases nothing", func(ctx SpecContext) {
		Expect(os.WriteFile(export+"-old", []byte("earlier"), 0o600)).To(Succeed())
		Expect(runDrain("--export", export+"-old")).Error().To(MatchError(And(ContainSubstring("nothing was released"), ContainSubstring("file exists"))))
		Expect(os.ReadFile(export + "-old")).To(BeEquivalentTo("earlier"))
		Expect(managers(ctx, "patched")).To(ContainElement(v1alpha1.FieldManager))
	})

	It("exports the log and releases every field, but leaves the finalizers to a server that is still installed", func(ctx SpecContext) {
		run("create", "--filename", configDir+"webhook")
		DeferCleanup(run, "delete", "--filename", configDir+"webhook")
		Expect(runDrain("--export", export)).To(ContainSubstring("still installed"))
		Expect(managers(ctx, "patched")).To(ConsistOf("git"))
		Expect(managers(ctx, "patch-deleted")).To(ConsistOf("git"))
		Expect(string(must(os.ReadFile(export)))).To(ContainSubstring("kind-deleted"))
		Expect(keys.ParsePEM(must(os.ReadFile(export + ".pem")))).To(Equal(must(keys.Open(home.Client, drained).Public(ctx))))
		Expect(strings.Fields(finalizers())).To(HaveLen(3))
	})

	It("removes its own finalizers after the uninstall", func() {
		var report drain.Report
		// The API server calls a webhook for a moment after its configuration has gone.
		Eventually(func() error {
			output, err := runDrain("--export", filepath.Join(GinkgoT().TempDir(), "again.jsonl"), "--output", "json")
			return errors.Join(err, json.Unmarshal([]byte(output), &report))
		}).Should(Succeed())
		Expect(report).To(And(HaveField("Installed", false), HaveField("Released", BeEmpty()), HaveField("Rules", HaveLen(1))))
		Expect(finalizers()).To(Equal("example.com/other"))
	})

	It("takes the hold's label off after the uninstall", func(ctx SpecContext) {
		held := configMap("patched")
		label := []byte(`{"metadata":{"labels":{"` + v1alpha1.LabelHeld + `":"true"}}}`)
		Expect(home.Client.Patch(ctx, held, client.RawPatch(types.MergePatchType, label), client.FieldOwner(v1alpha1.FieldManager))).To(Succeed())
		Expect(runDrain("--export", filepath.Join(GinkgoT().TempDir(), "held.jsonl"))).To(ContainSubstring("Field ownership released: 1"))
		held = configMap("patched")
		Expect(home.Client.Get(ctx, client.ObjectKeyFromObject(held), held)).To(Succeed())
		Expect(held.Labels).To(BeEmpty())
		Expect(managers(ctx, "patched")).To(ConsistOf("git"))
	})
})
