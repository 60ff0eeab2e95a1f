//go:build interop

package interop

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/test/standins/github"
)

// tool is what the scenarios need to know of a GitOps tool.
type tool struct {
	// owner returns an owner that keeps a folder of the scene's repository applied.
	owner func(s *scene, name, folder string, pairs ...string) *unstructured.Unstructured
	// manager is the field manager of its writes.
	manager string
	// revision is the path at which an owner reports its commit, once it lists its objects.
	revision string
	// onCommitsOnly is a path and a value with which an owner leaves drift alone between commits.
	onCommitsOnly []string
}

// manage has the tool apply a folder.
func (t tool) manage(s *scene, folder string, pairs ...string) *scene {
	GinkgoHelper()
	s.owner = create(t.owner(s, s.name, folder, pairs...))
	t.awaitFirstSync(s)
	return s
}

const ownerFile = "owners/shop.yaml"

// manageFromGit has the tool apply the folder app through an owner that is itself in Git, and returns that owner's owner.
func (t tool) manageFromGit(s *scene) *unstructured.Unstructured {
	GinkgoHelper()
	s.owner = t.owner(s, s.name, "app")
	s.commit(files{ownerFile: asYAML(s.owner)})
	deleteLater(s.owner)
	root := create(t.owner(s, s.name+"-root", "owners"))
	t.awaitFirstSync(s)
	Eventually(field(root, t.revision)).Should(HaveSuffix(s.head()))
	return root
}

func (t tool) awaitFirstSync(s *scene) {
	GinkgoHelper()
	Eventually(field(s.owner, t.revision)).Should(HaveSuffix(s.head()), func() string { return asYAML(read(s.owner)) })
	Eventually(s.live(release)).Should(Equal("first"), func() string { return asYAML(read(s.owner)) })
}

var overlays = files{
	"app/kustomization.yaml":     "resources: [web.yaml]\n",
	"prod/kustomization.yaml":    "resources:\n  - ../app\n",
	"staging/kustomization.yaml": "namespace: staging\nresources:\n  - ../app\n",
}

// scenarios are what must hold under every tool.
func scenarios(t tool) {
	keeps(t, func(s *scene) { t.manage(s, "app") })

	It("reverts a declared field until a merged pull request hands it over", func() {
		s := t.manage(newScene(), "app")
		c := s.propose(setCPU, repairOnce)
		Expect(c.preview()).To(And(HaveField("Conflict", metav1.ConditionTrue), HaveField("Owner", HaveValue(And(
			HaveField("Name", s.name), HaveField("RepoURL", s.expand("REPOSITORY")), HaveField("Path", "app"), HaveField("Revision", s.head()))))))
		c.approve().awaitReady(v1.ReasonDriftRetryLimitExceeded)
		Expect(s.live(cpu)()).To(Equal("100m"))

		c.choose(v1.RemedyPullRequest)
		s.merge(github.Squash)
		Expect(s.file(webFile)).To(Equal(strings.Replace(s.expand(webManifest), "cpu: 100m", "cpu: 750m", 1)))
		c.awaitReady(v1.ReasonHandedOver)
		expectGitsAgain(s, cpu, "750m", raisedLine)
	})

	It("takes a field back after an undo, and over after a merge, though neither leaves it anything to apply", func() {
		s := t.manage(newScene(), "app", t.onCommitsOnly...)
		undone := s.propose(setTier).approve()
		undone.awaitReady(v1.ReasonApplied)
		undone.clickAs("approver1", "revert")
		undone.awaitReady(v1.ReasonReverted)
		expectGitsAgain(s, tier, "bronze", tierLine)

		c := s.propose(setCPU).approve()
		c.choose(v1.RemedyPullRequest)
		s.merge(github.Squash)
		c.awaitReady(v1.ReasonHandedOver)
		expectGitsAgain(s, cpu, "750m", raisedLine)
	})

	It("applies a change that was approved as a pull request", func() {
		s := t.manage(newScene(), "app")
		c := s.propose(setTier)
		c.clickAs("approver1", "approve-as-pr")
		c.awaitRemedy(v1.RemedyOpen)
		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal("bronze"))
		s.merge(github.Rebase)
		c.awaitReady(v1.ReasonHandedOver)
		Expect(s.live(tier)()).To(Equal("gold"))
		Expect(c.state().LastAppliedTime).To(BeNil())
	})

	It("renders a patch in its own overlay to the approved value", func() {
		s := t.manage(newScene(overlays), "prod")
		c := s.propose(setCPU).approve()
		c.choose(v1.RemedyPullRequest)
		s.merge(github.Squash)
		c.awaitReady(v1.ReasonHandedOver)
		Expect(s.file(webFile)).To(Equal(s.expand(webManifest)))
		s.unrelatedCommit()
		Expect([]string{s.live(cpu)(), s.live(proxyCPU)()}).To(Equal([]string{"750m", "10m"}))
	})

	It("puts back a deleted field, and leaves an added one", func() {
		s := t.manage(newScene(), "app")
		deletion, addition := s.propose(deleteTier), s.propose(`patch: {metadata: {labels: {added: here}}}`)
		Expect(deletion.preview().Conflict).To(Equal(metav1.ConditionTrue))
		Expect(addition.preview().Conflict).To(Equal(metav1.ConditionFalse))
		addition.approve().awaitReady(v1.ReasonApplied)
		deletion.approve().awaitReady(v1.ReasonDrifted)
		s.unrelatedCommit()
		Expect([]string{s.live(tier)(), s.live("/metadata/labels/added")()}).To(Equal([]string{"bronze", "here"}))
		addition.awaitConflict(metav1.ConditionFalse, "")
		addition.expectUndisturbed()
		Expect(addition.state().gitOps().Offers).NotTo(ContainElement(v1.RemedyIgnoreRule))

		By("having Git adopt the label and drop it, which server-side apply could not do while the patch co-owned it")
		s.unrelatedCommit(tierLine, tierLine+"    added: here\n")
		addition.awaitReady(v1.ReasonHandedOver)
		expectGitsAgain(s, "/metadata/labels/added", "here", "    added: here\n")
	})

	It("keeps a patch under an ignore rule through an unrelated commit, until the patch is deleted", func() {
		s := t.manage(newScene(), "app")
		spec := field(s.owner, "/spec")()
		c := s.propose(setTier, repairOnce).approve()
		c.awaitReady(v1.ReasonDriftRetryLimitExceeded)
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()

		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal("gold"))
		s.unrelatedCommit("tier: bronze", "tier: silver")
		Expect(s.live(tier)()).To(Equal("gold"), "Git no longer controls the field")
		c.expectUndisturbed()
		Expect(s.why("deploy/web", tier).Message).To(ContainSubstring("rule covers this field"))

		c.delete()
		c.awaitGone()
		Expect(field(s.owner, "/spec")()).To(Equal(spec))
		Eventually(s.live(tier)).Should(Equal("silver"))
	})

	It("keeps a rule to one field of a cluster-scoped custom resource", func() {
		const pool = "apiVersion: SCENE.example.com/v1\nkind: Pool\nmetadata: {name: SCENE}\nspec: {limits: {cpu: 100, memory: 1Gi}, zones: [north]}\n"
		s := newScene(files{"app/pool.yaml": pool})
		crd := create(s.object(poolCRD, "/spec/scope", "Cluster"))
		Eventually(field(crd, "/status/conditions/[type=Established]/status")).Should(Equal("True"))
		t.manage(s, "app")
		live := s.object(pool)
		Eventually(field(live, "/spec")).ShouldNot(BeEmpty())
		c := s.propose(`namespace: ""`, `targetRef: {apiVersion: SCENE.example.com/v1, kind: Pool, name: SCENE}`, `patch: {spec: {limits: {cpu: 200}}}`, repairOnce).approve()
		c.choose(v1.RemedyIgnoreRule)
		c.awaitRule()
		s.edit("app/pool.yaml", "1Gi", "2Gi", "north", "south")
		Eventually(field(live, "/spec")).Should(MatchJSON(`{"limits":{"cpu":200,"memory":"2Gi"},"zones":["south"]}`))
		c.delete()
		Eventually(field(live, "/spec/limits/cpu")).Should(Equal("100"))
	})

	It("loses a rule with the patch that a newer one supersedes, and takes the newer one's", func() {
		s := t.manage(newScene(), "app")
		spec := field(s.owner, "/spec")()
		older := s.propose(setTier, repairOnce).approve()
		older.choose(v1.RemedyIgnoreRule)
		older.awaitRule()
		newer := s.propose(`patch: {metadata: {labels: {example.com/tier: platinum}}}`, repairOnce).approve()
		older.awaitReady(v1.ReasonSuperseded)
		newer.awaitConflict(metav1.ConditionTrue, "")
		newer.choose(v1.RemedyIgnoreRule)
		newer.awaitRule()
		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal("platinum"))
		newer.delete()
		newer.awaitGone()
		Expect(field(s.owner, "/spec")()).To(Equal(spec))
	})

	It("takes a rule by pull request where the owner lives in Git, and loses it the same way", func() {
		s := newScene()
		root := t.manageFromGit(s)
		spec := field(s.owner, "/spec")()

		c := s.propose(setTier, repairOnce)
		Expect(c.preview().Chain).To(ConsistOf(HaveSuffix(gitops.RefOf(root).String())))
		c.approve().choose(v1.RemedyIgnoreRule)
		c.awaitRemedy(v1.RemedyOpen)
		Expect(field(s.owner, "/spec")()).To(Equal(spec))
		Expect(s.merge(github.Squash).Body).To(ContainSubstring("Git no longer controls"))
		c.awaitRule()
		s.unrelatedCommit()
		Expect(s.live(tier)()).To(Equal("gold"))
		c.expectUndisturbed()

		c.delete()
		s.merge(github.Squash)
		c.awaitGone()
		Expect(s.file(ownerFile)).To(Equal(asYAML(s.owner)))
		Eventually(field(s.owner, "/spec")).Should(Equal(spec))
		Eventually(s.live(tier)).Should(Equal("bronze"))
	})
}

// expectGitsAgain checks that a field that was handed over reads as declared, and goes when Git drops its line.
func expectGitsAgain(s *scene, path, value, line string) {
	GinkgoHelper()
	Expect(s.live(path)()).To(Equal(value))
	Expect(target.OwnersOf(read(s.web())).Managers(path)).NotTo(ContainElement(v1.FieldManager))
	Expect(s.why("deploy/web", path).Conflict).To(Equal(metav1.ConditionTrue))
	s.unrelatedCommit(line, "")
	Expect(s.live(path)()).To(BeEmpty())
}
