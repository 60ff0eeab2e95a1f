package soak

import (
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

const asServer = "--as=system:serviceaccount:countersign:countersign"

func (w *world) kubectl(input string, args ...string) string {
	GinkgoHelper()
	cmd := exec.Command(filepath.Join(w.Cluster.BinaryAssetsDirectory, "kubectl"), append(args, "--kubeconfig", w.Kubeconfig, "--cache-dir", w.Path("cache"))...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return string(output)
}

func (w *world) applied(name string) dial {
	GinkgoHelper()
	d := w.newDial(name)
	d.propose()
	d.decide("approver1", "approve")
	d.await(v1alpha1.PhaseApplied)
	return d
}

var _ = It("signs nothing and makes no new key while the signing key is lost, and goes on once it is back", func() {
	kept, waiting := home.applied("one-before-the-loss"), home.newDial("one-during-the-loss")
	waiting.propose()
	waiting.await(v1alpha1.PhaseAwaitingApproval)
	backup := home.kubectl("", "get", "secret", keys.SecretName, "--namespace", sandbox.Namespace, "--output", "yaml")
	restore := func() { home.kubectl(backup, "create", "--filename", "-") }
	lost := func() error {
		return home.admin.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: keys.SecretName}, &corev1.Secret{})
	}
	DeferCleanup(func() {
		if lost() != nil {
			restore()
		}
	})
	home.kubectl("", "delete", "secret", keys.SecretName, "--namespace", sandbox.Namespace)
	before := len(home.Log())
	for _, r := range home.Replicas {
		r.Kill()
	}
	Expect(home.AwaitReplicas(ctx)).To(Succeed())
	Expect(home.Log()[before:]).To(ContainSubstring("the signing key is missing"))
	Expect(must(scrape(leader())).Sum("countersign_signing_key_missing")).To(Equal(1.0))

	kept.turn()
	waiting.clickUntil("approver1", "approve", "could not complete|Not counted")
	Expect(waiting.proposal().Status.Decisions).To(BeEmpty())
	Expect(waiting.read()).To(Equal(untouched))
	Expect(kept.read()).To(HaveField("Level", "odd"), "a grant that cannot be verified allows no repair")
	Expect(lost()).To(MatchError(apierrors.IsNotFound, "IsNotFound"))

	restore()
	waiting.decide("approver1", "approve")
	waiting.await(v1alpha1.PhaseApplied)
	Eventually(kept.read).Should(HaveField("Level", "high"))
	Eventually(func() (float64, error) {
		metrics, err := scrape(leader())
		return metrics.Sum("countersign_signing_key_missing"), err
	}).Should(BeZero())
	home.verifiedLog()
})

// One patch comes back as docs/operations.md describes, and one as a backup tool would bring it.
var _ = It("continues the log from a backup in a new cluster, where nothing applies until it is approved again", func() {
	byHand, byTool := home.applied("one-restored-by-hand"), home.applied("one-restored-by-a-tool")
	save := func(args ...string) string { return home.kubectl("", append(args, "--output", "yaml")...) }
	signingKeys, log, policies := save("get", "secret", keys.SecretName, "--namespace", sandbox.Namespace), save("get", "auditsegments,auditpacks"), save("get", "approvalpolicies")
	patch, proposal := save("get", "clusterobjectpatch", byHand.patch().Name), save("get", "proposal", byTool.name, "--namespace", sandbox.AgentNamespace)
	copied := byTool.patch()
	status := copied.Status

	// Acting as the server stands for restoring before the webhook exists.
	restoring := rbacv1.PolicyRule{APIGroups: []string{"countersign.dev"}, Resources: []string{"approvalpolicies"}, Verbs: []string{"create"}}
	fresh := start(sandbox.Options{Targets: []rbacv1.PolicyRule{restoring}}, func(w *world) {
		w.kubectl(signingKeys, "create", "--filename", "-")
		w.kubectl(log, "create", "--filename", "-", asServer)
		w.kubectl(policies, "create", "--filename", "-", asServer)
		byHand, byTool = w.newDial(byHand.name), w.newDial(byTool.name)
		// A backup tool can restore before the webhook exists, and with the status.
		w.kubectl(proposal, "create", "--filename", "-", asServer)
		server := must(client.New(w.Cluster.As(strings.TrimPrefix(asServer, "--as=")), client.Options{Scheme: w.Cluster.Scheme}))
		copied.ResourceVersion = ""
		Expect(server.Create(ctx, copied)).To(Succeed())
		copied.Status = status
		Expect(server.Status().Update(ctx, copied)).To(Succeed())
	})
	fresh.kubectl(patch, "create", "--filename", "-")

	Eventually(fresh.kubectl).WithArguments("", "get", "clusterobjectpatches", "--output", `jsonpath={..conditions[?(@.type=="Ready")].reason}`).
		WithPolling(time.Second).Should(Equal("AwaitingApproval AwaitingApproval"))
	byTool.await(v1alpha1.PhaseAwaitingApproval)
	Expect(byHand.read()).To(Equal(untouched))
	Expect(byTool.read()).To(Equal(untouched))

	var asking v1alpha1.ProposalList
	Eventually(func() ([]v1alpha1.Proposal, error) {
		err := fresh.admin.List(ctx, &asking, client.InNamespace(sandbox.Namespace))
		return asking.Items, err
	}).Should(ContainElement(HaveField("Spec.Patches", ConsistOf(HaveField("TargetRef.Name", byHand.name)))))
	for _, p := range asking.Items {
		if p.Spec.Patches[0].TargetRef.Name == byHand.name {
			Expect(fresh.Click(ctx, slack.Click{User: "approver1", Proposal: p.Ref().Key().String(), Action: "approve"})).To(MatchRegexp(counted))
		}
	}
	Eventually(byHand.read).Should(Equal(raised))
	Expect(byTool.read()).To(Equal(untouched))
	written := count(fresh.verifiedLog(), func(r audit.Record) bool {
		return r.Type == audit.TypeWrite && r.Stage == audit.Intent && r.Target.Name == byHand.name
	})
	Expect(written).To(Equal(2), "one chain holds the write in the old cluster and the one in the new")
})
