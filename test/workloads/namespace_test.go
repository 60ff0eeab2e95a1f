package workloads

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/syncer"
)

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func awaitGone(name string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		left := namespace(name)
		g.Expect(admin.Get(ctx, client.ObjectKeyFromObject(left), left)).To(MatchError(apierrors.IsNotFound, "IsNotFound"), "%v", left.Status.Conditions)
	}).Should(Succeed())
}

// underFlux has the stand-in for Flux apply a Deployment from a repository of the scene's own.
func (s *scene) underFlux() (web *unstructured.Unstructured, repository string) {
	GinkgoHelper()
	repository = "example/" + s.name
	manifest := fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %s}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "web:1"}]}}
`, s.name)
	Expect(box.GitHub.CreateRepository(repository, true)).To(Succeed())
	Expect(box.GitHub.Commit(repository, map[string]string{"app/web.yaml": manifest})).Error().NotTo(HaveOccurred())
	s.create(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: config}, spec: {interval: 1m, url: %q, ref: {branch: main}}}`, box.GitHub.CloneURL(repository))
	owner := s.create(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: app},
		spec: {interval: 10m, path: ./app, sourceRef: {kind: GitRepository, name: config}}}`)
	Expect(syncer.Syncer{Client: admin, GitHub: box.GitHub}.Sync(ctx, client.ObjectKeyFromObject(owner))).To(Succeed())
	return decode[unstructured.Unstructured]("%s", manifest), repository
}

// The namespace controller waits five seconds before it begins, so the namespaces are deleted together.
var _ = Describe("A deleted namespace", Ordered, ContinueOnFailure, func() {
	var (
		targets, stuck, proposer, kept                *scene
		verifying, waiting, applied, open, held, made *v1alpha1.Proposal
		spared, lingering                             *unstructured.Unstructured
		repository                                    string
	)

	BeforeAll(func() {
		targets, stuck, proposer, kept = newScene(), newScene(), newScene(), newScene()
		web := targets.run("Deployment")
		verifying, waiting = apply(targets.propose(web, newImage("web:broken", "1h"))), targets.propose(web, `patch: {spec: {replicas: 3}}`)

		lingering = stuck.run("Deployment")
		Expect(admin.Patch(ctx, lingering, merge(`metadata: {finalizers: [example.com/keep]}`))).To(Succeed())

		spared, proposer.home = proposer.run("Deployment"), proposer.name+"-home"
		Expect(admin.Create(ctx, namespace(proposer.home))).To(Succeed())
		applied, open = apply(proposer.propose(spared, `patch: {spec: {minReadySeconds: 1}}`)), proposer.propose(spared, `patch: {spec: {replicas: 3}}`)
		Eventually(card(open)).ShouldNot(BeEmpty())

		web, repository = kept.underFlux()
		kept.home = kept.name
		held = kept.propose(web, `patch: {spec: {replicas: 3}}`)
		click(held, "approve-and-keep")
		Eventually(func() []v1alpha1.ChangeStatus { return reread(held).Status.Changes }).
			Should(ConsistOf(And(HaveField("State", "Held"), HaveField("PullRequest", Not(BeEmpty())))))

		made = apply(submit(decode[v1alpha1.Proposal](`{metadata: {namespace: agents, generateName: p-}, spec: {title: Add a namespace,
			objects: [{apiVersion: v1, kind: Namespace, metadata: {name: %s-made}}]}}`, targets.name), v1alpha1.PhaseAwaitingApproval))
		click(made, "delete-1")
		for _, name := range []string{targets.name, stuck.name, proposer.home, kept.name} {
			Expect(admin.Delete(ctx, namespace(name))).To(Succeed())
		}
	})

	It("takes no change while it goes", func() {
		going := ContainElement(HaveField("Message", ContainSubstring("Namespace "+stuck.name+" is being deleted")))
		absent := lingering.DeepCopy()
		absent.SetName("other")
		// Admission learns of the deletion a moment later.
		Eventually(func() error {
			return admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: stuck.name, Name: "probe"}}, client.DryRunAll)
		}).ShouldNot(Succeed())
		Expect(submit(stuck.draft(absent, `patch: {spec: {replicas: 3}}`), v1alpha1.PhaseRefused).Status.Conditions).To(going)

		p := stuck.propose(lingering, `patch: {spec: {replicas: 3}}`)
		click(p, "approve")
		awaitPhase(p, v1alpha1.PhaseFailed)
		Expect(p.Status.Conditions).To(going)
		Expect(field(lingering, "spec", "replicas")()).To(BeEquivalentTo(2))
	})

	It("that holds targets goes, and no Proposal goes on promising anything of them", func() {
		awaitGone(targets.name)
		Eventually(said(verifying)).Should(And(HavePrefix("Untracked"), ContainSubstring("calls off")))
		Eventually(card(verifying)).Should(And(ContainSubstring("No longer watched"), ContainSubstring("calls off")))
		Expect(audit.About(ctx, admin, verifying.UID)).To(ContainElement(And(HaveField("Result", "Deleted"),
			HaveField("Actor.Username", HaveSuffix(":namespace-controller")), HaveField("Message", Not(ContainSubstring("stays"))))))

		Expect(click(waiting, "approve")).To(ContainSubstring("Nothing was counted or written"))
		awaitPhase(waiting, v1alpha1.PhaseRefused)
	})

	It("that holds Proposals goes, withdraws the open ones, and leaves what was applied", func() {
		awaitGone(proposer.home)
		Eventually(card(open)).Should(And(HavePrefix("Withdrawn"), Not(ContainSubstring("Reject"))))
		Eventually(card(applied)).Should(HavePrefix("Last seen"))
		Expect(field(spared, "spec")()).To(And(HaveKeyWithValue("replicas", BeEquivalentTo(2)), HaveKeyWithValue("minReadySeconds", BeEquivalentTo(1))))
	})

	It("that holds a kept change, with its Proposal and its owner, goes and closes the pull request", func() {
		awaitGone(kept.name)
		Expect(box.GitHub.Pull(repository, 1)).To(HaveField("State", github.Closed))
		Expect(audit.About(ctx, admin, held.UID)).To(ContainElement(And(HaveField("Type", audit.TypeHold), HaveField("Result", "Ended"))))
		Eventually(card(held)).Should(HavePrefix("Last seen"))
	})

	It("is called deleted by an undo once it is gone", func() {
		Eventually(said(made)).Should(Equal("Deleted: It has been deleted."))
		Expect(admin.Get(ctx, client.ObjectKey{Name: targets.name + "-made"}, &corev1.Namespace{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
})
