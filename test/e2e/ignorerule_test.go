package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
)

const (
	argoRules   = "/spec/ignoreDifferences"
	argoOptions = "/spec/syncPolicy/syncOptions"
	respect     = `["RespectIgnoreDifferences=true"]`
)

func (m *managed) argoRule(key string) string {
	return fmt.Sprintf(`{"jsonPointers":["/data/%s"],"kind":"ConfigMap","name":"settings","namespace":%q}`, key, m.name)
}

// ignore applies a setting and has its rule written, or its pull request opened.
func (m *managed) ignore(key string) contest {
	GinkgoHelper()
	c := m.apply(m.setting(key, "changed"))
	c.choose(v1alpha1.ActionIgnoreRule)
	c.await(v1alpha1.RemedyOpen)
	return c
}

func (m *managed) listRules(flags ...string) string {
	GinkgoHelper()
	output, err := exec.Command(filepath.Join(bin, "countersign"), append([]string{"ignores", "--kubeconfig", box.Kubeconfig}, flags...)...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return string(output)
}

var _ = Describe("Ignore rules are narrow", func() {
	It("gives away one field of one object, starts a new cycle once Flux has it, and goes with the patch", func() {
		m := newRepository()
		twin := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-too, namespace: %s}, data: {size: small}}\n", m.name)
		m.commit("app/twin.yaml", twin)
		m.underFlux()
		change := m.setting("size", "large")
		change.Patch, change.Drift = raw(`{"data":{"size":"large","shape":"round"}}`), &v1alpha1.DriftPolicy{RetryInterval: "10ms", RetryAmount: new(int32(1))}
		c := m.apply(change)
		m.sync(m.owner)
		Eventually(m.values).Should(HaveKeyWithValue("size", "large"))
		awaitReason(c.patch, v1alpha1.ReasonApplied)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonDriftRetryLimitExceeded)

		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyOpen)
		Expect(field(m.owner, "/spec/ignore")).To(MatchJSON(fmt.Sprintf(`[{"paths":["/data/size"],"target":{"group":"^$","kind":"ConfigMap","name":"settings","namespace":%q}}]`, m.name)))
		Expect(c.patch.GetStatus().State).To(Equal(v1alpha1.StateError), "Flux has not seen the rule")
		m.sync(m.owner)
		c.await(v1alpha1.RemedyActive)
		awaitReason(c.patch, v1alpha1.ReasonApplied)
		Eventually(card(c.proposal)).Should(ContainSubstring("Git no longer controls /data/size"))
		Eventually(c.conflict).Should(HaveField("Status", metav1.ConditionFalse))
		Expect(m.listRules()).To(MatchRegexp(`Flux Kustomization %[1]s/app +ConfigMap %[1]s/settings +/data/size +Active +approver1 +\d+[sm]`, m.name))
		Expect(m.listRules("-n", m.name, "-o", "json")).To(And(ContainSubstring(`"reason": "`), ContainSubstring(string(c.patch.GetUID()))))

		Expect(m.propose(m.setting("size", "huge")).Status.Preview[0].Warnings).To(ContainElement(HavePrefix("The ignore rule of %s ends", c.patch.Ref())))

		other := &corev1.ConfigMap{ObjectMeta: m.meta("settings-too")}
		Expect(admin.Patch(ctx, other, merge(`{"data":{"size":"drifted"}}`))).To(Succeed())
		m.overwrite("colour", "drifted")
		m.sync(m.owner)
		Expect(m.values()).To(And(HaveKeyWithValue("size", "large"), HaveKeyWithValue("colour", "red")))
		Expect(reread(other).Data).To(HaveKeyWithValue("size", "small"))

		c.delete()
		Expect(field(m.owner, "/spec/ignore")).To(BeEmpty())
		Expect(m.listRules("-n", m.name)).To(Equal("No ignore rules.\n"))
		Expect(history(c.patch)).To(ContainElements("remedy intent IgnoreRule", "remedy outcome Active", "remedy intent RemoveRule", "remedy outcome RuleRemoved"))
	})

	It("hides an image only where the policy names it, and only with the policy's quorum", func() {
		m := newRepository(quorumOfTwo).underFlux()
		c := m.apply(m.setting("image", "other"))
		Expect(c.offers()).To(ConsistOf(v1alpha1.RemedyPullRequest))
		Expect(c.conflict().Message).To(ContainSubstring("ignorablePaths"))

		m.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.IgnorablePaths = []string{"/data/image"} })
		Expect(click("approver1", c.proposal, "ignore-rule")).To(ContainSubstring("needs 1 more"))
		Expect(reread(c.patch).GetStatus().RemedyOrder).To(BeNil())
		Expect(click("approver2", c.proposal, "ignore-rule")).To(HavePrefix("Counted"))
		c.await(v1alpha1.RemedyOpen)
		Expect(c.gitOps().Rules).To(ConsistOf(HaveField("ApprovedBy", "approver1, approver2")))
	})

	It("offers no rule that would misbehave, and says why", func() {
		m := newRepository().underFlux()
		change := m.setting("size", "")
		change.Patch = raw(`{"data":{"size":null}}`)
		c := m.apply(change)
		Expect(c.offers()).To(ConsistOf(v1alpha1.RemedyPullRequest))
		Expect(c.conflict().Message).To(ContainSubstring("brings a deleted field back"))
	})
})

var _ = Describe("An ignore rule", func() {
	It("asks again before it wakes someone else's rule, and leaves that rule behind as it was", func() {
		m := newRepository().underArgo()
		theirs := `{"group":"apps","jsonPointers":["/spec/replicas"],"kind":"Deployment"}`
		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"ignoreDifferences":[%s]}}`, theirs))).To(Succeed())
		before := field(m.owner, "/spec")
		c := m.apply(m.setting("size", "large"))
		c.choose(v1alpha1.ActionIgnoreRule)
		Expect(c.await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("again to accept"))
		Eventually(card(c.proposal)).Should(ContainSubstring("apps/Deployment: /spec/replicas"))
		Expect(field(m.owner, "/spec")).To(Equal(before))

		c.press("ignore-rule")
		c.await(v1alpha1.RemedyOpen)
		Expect(field(m.owner, argoRules)).To(Equal("[" + theirs + "," + m.argoRule("size") + "]"))
		Expect(field(m.owner, argoOptions)).To(Equal(respect))
		m.playArgo(m.owner, false)
		c.await(v1alpha1.RemedyActive)

		c.choose(v1alpha1.ActionRevert)
		Eventually(func() string { return field(m.owner, "/spec") }).Should(Equal(before))
		Eventually(func() []string { return reread(c.patch).GetFinalizers() }).Should(BeEmpty())
		Expect(c.gitOps().Rules).To(BeEmpty())
	})

	It("shares an Application with another patch's, and the last to go takes the sync option along", func() {
		m := newRepository().underArgo()
		before := field(m.owner, "/spec")
		size, colour := m.ignore("size"), m.apply(m.setting("colour", "blue"))
		colour.choose(v1alpha1.ActionIgnoreRule)
		colour.await(v1alpha1.RemedyOpen)
		m.playArgo(m.owner, false)
		size.await(v1alpha1.RemedyActive)
		colour.await(v1alpha1.RemedyActive)

		size.delete()
		Expect(field(m.owner, argoRules)).To(Equal("[" + m.argoRule("colour") + "]"))
		Expect(field(m.owner, argoOptions)).To(Equal(respect))
		size = m.apply(m.setting("size", "huge"))
		Eventually(size.offers).Should(ContainElement(v1alpha1.RemedyIgnoreRule))
		size.choose(v1alpha1.ActionIgnoreRule)
		size.await(v1alpha1.RemedyOpen)

		Expect(admin.Delete(ctx, size.patch)).To(Succeed())
		colour.delete()
		size.awaitGone()
		Expect(field(m.owner, "/spec")).To(Equal(before))
	})

	It("is offered again when someone takes it off the owner, and still cleans up its sync option", func() {
		m := newRepository().underArgo()
		before := field(m.owner, "/spec")
		c := m.ignore("size")
		m.playArgo(m.owner, false)
		c.await(v1alpha1.RemedyActive)
		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"ignoreDifferences":null}}`))).To(Succeed())
		Expect(c.await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("no longer has the rule"))

		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyActive)
		Eventually(c.gitOps).Should(HaveField("Rules", ConsistOf(HaveField("State", v1alpha1.RuleActive))))
		c.delete()
		Expect(field(m.owner, "/spec")).To(Equal(before))
	})

	It("is offered again when someone takes only the sync option away, and is then not written twice", func() {
		m := newRepository().underArgo()
		before := field(m.owner, "/spec")
		c := m.ignore("size")
		m.playArgo(m.owner, false)
		c.await(v1alpha1.RemedyActive)
		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"syncPolicy":{"syncOptions":null}}}`))).To(Succeed())
		Expect(c.await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("no longer has RespectIgnoreDifferences=true"))

		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyActive)
		Expect(field(m.owner, argoRules)).To(Equal("[" + m.argoRule("size") + "]"))
		Expect(field(m.owner, argoOptions)).To(Equal(respect))

		// kubectl replace does this.
		Expect(admin.Patch(ctx, c.patch, merge(`{"metadata":{"finalizers":null}}`))).To(Succeed())
		Eventually(func() []string { return reread(c.patch).GetFinalizers() }).ShouldNot(BeEmpty())
		c.delete()
		Expect(field(m.owner, "/spec")).To(Equal(before))
	})

	It("stays through an edit of the value, and goes when the patch lets go of the field", func() {
		m := newRepository(trustAdmin).underFlux()
		c := m.ignore("size")
		m.sync(m.owner)
		c.await(v1alpha1.RemedyActive)
		Expect(admin.Patch(ctx, c.patch, merge(`{"spec":{"patch":{"data":{"size":"huge"}}}}`))).To(Succeed())
		Eventually(c.conflict).Should(And(HaveField("ObservedGeneration", int64(2)), HaveField("Message", ContainSubstring("rule covers"))))
		Expect(admin.Patch(ctx, c.patch, merge(`{"spec":{"patch":{"data":{"size":null,"colour":"blue"}}}}`))).To(Succeed())
		Eventually(func() string { return field(m.owner, "/spec/ignore") }).Should(BeEmpty())
	})

	It("changes only its own child of an ApplicationSet, and leaves the set even if that child goes while it is written", func() {
		m := newRepository()
		set := m.create(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: %s, namespace: argocd}, spec: {goTemplate: true,
			generators: [{list: {elements: [{folder: app}, {folder: other}]}}], template: {metadata: {name: "%[1]s-{{.folder}}"}}}}`, m.name))
		m.owner = m.create(m.application("app", "app"), "/metadata/ownerReferences",
			fmt.Sprintf("[{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: %s, uid: %s, controller: true}]", m.name, set.GetUID()))
		m.sync(m.owner)
		before := field(set, "/spec")
		c := m.ignore("size")
		Expect(field(set, "/spec/templatePatch")).To(ContainSubstring(`if eq $name \"%s\"`, m.owner.GetName()))
		Expect(field(m.owner, argoRules)).To(BeEmpty())

		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"ignoreDifferences":[%s],"syncPolicy":{"syncOptions":%s}}}`, m.argoRule("size"), respect))).To(Succeed())
		m.playArgo(m.owner, false)
		c.await(v1alpha1.RemedyActive)

		Expect(admin.Delete(ctx, m.owner)).To(Succeed())
		c.await(v1alpha1.RemedyClosed)
		Eventually(func() error { // This is what a kill between the edit and the status leaves.
			reread(c.patch).GetStatus().GitOps.Rules[0].State = v1alpha1.RuleRequested
			return controller.Status().Update(ctx, c.patch)
		}).Should(Succeed())
		c.delete()
		Expect(field(set, "/spec")).To(Equal(before))
	})

	It("is not written while a window or a pause forbids writes", func() {
		m := newRepository().underArgo()
		project := m.create(fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: %s, namespace: argocd}, spec: {}}", m.name))
		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"project":%q}}`, m.name))).To(Succeed())
		c := m.apply(m.setting("size", "large"))
		pause := func(until string) {
			Expect(admin.Patch(ctx, m.settings(), merge(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationPauseUntil, until))).To(Succeed())
		}
		expectHeld := func(why string) {
			GinkgoHelper()
			m.hint()
			Eventually(c.gitOps).Should(HaveField("Preparing", And(Not(BeNil()), HaveField("Message", MatchRegexp(why)))))
			Expect(field(m.owner, argoRules)).To(BeEmpty())
		}
		pause("2999-01-01")
		m.editPolicy(alwaysClosed)
		Expect(admin.Patch(ctx, project, merge(`{"spec":{"syncWindows":[{"kind":"deny","schedule":"0 * * * *","duration":"2h","applications":["*"]}]}}`))).To(Succeed())

		c.choose(v1alpha1.ActionIgnoreRule)
		expectHeld("Paused until 2999-01-01")
		pause("")
		expectHeld(`until \d{4}-.* ApprovalPolicy \S+ denies writes`)
		m.openWindow()
		expectHeld(`until \d{4}-.* sync window deny`)
		Expect(admin.Delete(ctx, project)).To(Succeed())
		c.await(v1alpha1.RemedyOpen)

		By("not keeping a rule for a deleted patch, which cannot wait")
		m.editPolicy(alwaysClosed)
		c.delete()
		Expect(field(m.owner, argoRules)).To(BeEmpty())
	})

	It("is offered for an added field once a repository that cannot be read declares another value, and still after a repair", func() {
		m := newRepository().underFlux()
		box.GitHub.Fail("GET .*/"+m.repository+".*/info/refs", http.StatusForbidden, -1)
		change := m.setting("shape", "round")
		change.Drift = &v1alpha1.DriftPolicy{RetryInterval: "10ms"}
		c := m.apply(change)
		m.commit(settingsFile, m.manifest("small")+"  shape: square\n")
		m.sync(m.owner)
		Eventually(m.values).Should(HaveKeyWithValue("shape", "round"))
		later := m.commit("README.md", "Hello\n")
		m.report(later)
		Eventually(c.gitOps).Should(And(HaveField("Owner.Revision", later), HaveField("Offers", HaveLen(2))))
		Expect(c.source()).To(And(HaveField("Unknown", Not(BeEmpty())), HaveField("Change", BeNil())))

		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyOpen)
		m.commit(settingsFile, m.manifest("medium")+"  shape: square\n")
		m.sync(m.owner)
		Expect(m.values()).To(And(HaveKeyWithValue("shape", "round"), HaveKeyWithValue("size", "medium")))
	})

	It("lets the patch go if its owner is gone", func() {
		m := newRepository().underFlux()
		c := m.ignore("size")
		Expect(admin.Delete(ctx, m.owner)).To(Succeed())
		c.await(v1alpha1.RemedyClosed)
		c.delete()
	})
})

var _ = Describe("An ignore rule for an owner that lives in Git", func() {
	const ownerFile = "root/app.yaml"

	It("comes and goes by pull request, with a comment that names its owner", func() {
		m := newRepository()
		root := m.underParent(m.kustomization)
		c := m.ignore("size")
		pull := m.pulls()[0]
		Expect(pull.Body).To(ContainSubstring("Git no longer controls /data/size"))
		Expect(m.file(pull.Head, ownerFile)).To(And(HavePrefix(m.kustomization("app", "app")), MatchRegexp(`# .*%s on sandbox, the owner of /data/size\. Approved by approver1\. Reason: \w`, c.patch.Ref())))
		Expect(field(m.owner, "/spec/ignore")).To(BeEmpty())

		m.merge(1, github.Squash)
		c.await(v1alpha1.RemedyMerged)
		m.sync(root, m.owner)
		c.await(v1alpha1.RemedyActive)
		Expect(m.values()).To(HaveKeyWithValue("size", "changed"))

		c.choose(v1alpha1.ActionRevert)
		Eventually(m.pull(2)).Should(HaveField("Title", HavePrefix("Stop ignoring /data/size")))
		m.merge(2, github.Squash)
		Expect(m.file("main", ownerFile)).To(Equal(m.kustomization("app", "app")))
		m.sync(root)
		Eventually(c.gitOps).Should(HaveField("Rules", BeEmpty()))
		Expect(m.pulls()).To(HaveLen(2))
	})

	It("waits for another patch's merged rule to be synced, and then keeps it", func() {
		m := newRepository()
		root := m.underParent(m.application)
		size, colour := m.ignore("size"), m.ignore("colour")
		m.merge(1, github.Squash)
		Eventually(func() string { return colour.await(v1alpha1.RemedyOpen).Message }).Should(ContainSubstring("must be synced first"))
		m.sync(root)
		m.playArgo(m.owner, false)
		size.await(v1alpha1.RemedyActive)
		Eventually(func() string { return colour.await(v1alpha1.RemedyOpen).Message }).Should(HavePrefix("Proven"))
		m.merge(2, github.Squash)
		m.sync(root)
		m.playArgo(m.owner, false)
		colour.await(v1alpha1.RemedyActive)
		Expect(field(m.owner, argoRules)).To(Equal("[" + m.argoRule("size") + "," + m.argoRule("colour") + "]"))

		size.delete()
		m.merge(3, github.Squash)
		m.sync(root)
		Expect(field(m.owner, argoRules)).To(Equal("[" + m.argoRule("colour") + "]"))
		Expect(field(m.owner, argoOptions)).To(Equal(respect))
		Expect(m.file("main", ownerFile)).To(MatchRegexp(`ignoreDifferences:\s+# .*%s.*\s+- `, colour.patch.GetName()))

		colour.delete()
		m.merge(4, github.Squash)
		Expect(m.file("main", ownerFile)).To(Equal(m.application("app", "app")))
	})

	DescribeTable("goes by one pull request with those of other deleted patches, and the sync option too", func(together bool) {
		m := newRepository()
		root := m.underParent(m.application)
		var patches []contest
		for i, key := range []string{"size", "colour"} {
			patches = append(patches, m.ignore(key))
			m.merge(i+1, github.Squash)
			m.sync(root)
			m.playArgo(m.owner, false)
			patches[i].await(v1alpha1.RemedyActive)
		}
		if together {
			Expect(admin.Delete(ctx, patches[1].patch)).To(Succeed())
		}
		patches[0].delete()
		Expect(client.IgnoreNotFound(admin.Delete(ctx, patches[1].patch))).To(Succeed())
		patches[1].awaitGone()

		open := slices.DeleteFunc(m.pulls(), func(pull github.Pull) bool { return pull.State != github.Open })
		Expect(open).To(ConsistOf(HaveField("Body", And(ContainSubstring("`/data/size`"), ContainSubstring("`/data/colour`")))))
		Expect(m.branches()).To(HaveLen(2))
		m.merge(open[0].Number, github.Squash)
		Expect(m.file("main", ownerFile)).To(Equal(m.application("app", "app")))
	}, Entry("one after the other", false), Entry("at once", true))

	It("lets repairs go on if its patch is edited between the merge and the sync, and is still followed", func() {
		m := newRepository(trustAdmin)
		root := m.underParent(m.kustomization)
		c := m.ignore("size")
		m.merge(1, github.Squash)
		c.await(v1alpha1.RemedyMerged)
		Expect(admin.Patch(ctx, c.patch, merge(`{"spec":{"patch":{"data":{"size":"huge"}}}}`))).To(Succeed())
		Expect(c.await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("has been merged"))
		Expect(c.gitOps().Rules).To(ConsistOf(HaveField("State", v1alpha1.RuleWritten)))
		m.sync(root, m.owner)
		c.await(v1alpha1.RemedyActive)
	})

	Context("and has left the cluster while Git holds it", func() {
		var m *managed
		var root *unstructured.Unstructured
		var c contest
		activate := func(manifest func(*managed, string, string) string) {
			m = newRepository()
			root = m.underParent(func(name, folder string) string { return manifest(m, name, folder) })
			c = m.ignore("size")
			m.merge(1, github.Squash)
			m.sync(root, m.owner)
			c.await(v1alpha1.RemedyActive)
		}
		deleteAndWait := func() {
			GinkgoHelper()
			c.await(v1alpha1.RemedyClosed)
			Expect(admin.Delete(ctx, c.patch)).To(Succeed())
			Eventually(c.gitOps).Should(HaveField("Rules", ConsistOf(HaveField("Message", ContainSubstring("synced first")))))
		}

		DescribeTable("is removed from Git once it is back", func(manifest func(*managed, string, string) string, strip string) {
			activate(manifest)
			Expect(admin.Patch(ctx, m.owner, merge(`{"spec":%s}`, strip))).To(Succeed())
			deleteAndWait()
			m.sync(root)
			c.awaitGone()
			m.merge(2, github.Squash)
			Expect(m.file("main", ownerFile)).To(Equal(manifest(m, "app", "app")))
		},
			Entry("Flux", (*managed).kustomization, `{"ignore":null}`),
			Entry("Argo CD, with the sync option left", (*managed).application, `{"ignoreDifferences":null}`),
			Entry("Argo CD, only the sync option", (*managed).application, `{"syncPolicy":{"syncOptions":null}}`),
		)

		It("is removed live from an owner that has lost its parent", func() {
			activate((*managed).kustomization)
			Expect(admin.Delete(ctx, root)).To(Succeed())
			Expect(admin.Patch(ctx, m.owner, merge(`{"metadata":{"labels":null}}`))).To(Succeed())
			c.delete()
			Expect(field(m.owner, "/spec/ignore")).To(BeEmpty())
		})

		DescribeTable("waits for a deleted owner to return", func(end func(), result string) {
			activate((*managed).kustomization)
			Expect(admin.Delete(ctx, m.owner)).To(Succeed())
			deleteAndWait()
			end()
			c.awaitGone()
			Expect(history(c.patch)).To(HaveEach(Or(Not(HavePrefix("remedy outcome Rule")), HaveSuffix(result))))
			Expect(history(c.patch)).To(ContainElement("remedy outcome " + result))
		},
			Entry("until Git drops it", func() {
				m.commit(ownerFile, m.kustomization("other", "other"))
				m.sync(root)
			}, "RuleRemoved"),
			Entry("and is left if its parent goes too", func() { Expect(admin.Delete(ctx, root)).To(Succeed()) }, "RuleLeft"),
			Entry("and is left if its parent shows no inventory", func() {
				Expect(admin.Status().Patch(ctx, root, merge(`{"status":{"inventory":null}}`))).To(Succeed())
			}, "RuleLeft"),
		)
	})

	It("is withdrawn when the policy no longer names its path", func() {
		m := newRepository(func(spec *v1alpha1.ApprovalPolicySpec) { spec.IgnorablePaths = []string{"/data/image"} })
		m.underParent(m.kustomization)
		c := m.ignore("image")
		m.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.IgnorablePaths = nil })
		m.hint()
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring("ignorablePaths"))
		Expect(m.pulls()).To(ConsistOf(HaveField("State", github.Closed)))
	})

	It("is missing when its merge is taken back before the sync", func() {
		m := newRepository()
		m.underParent(m.kustomization)
		c := m.ignore("size")
		m.merge(1, github.Squash)
		c.await(v1alpha1.RemedyMerged)
		m.move(ownerFile, m.kustomization("app", "app"))
		Expect(c.await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("does not declare"))
		c.delete()
		Expect(m.pulls()).To(HaveLen(1))
	})

	It("is forgotten when its pull request is closed, and listed as left when that of its removal is", func() {
		m := newRepository()
		root := m.underParent(m.kustomization)
		c := m.ignore("size")
		Expect(box.GitHub.ClosePull(m.repository, 1)).To(Succeed())
		c.await(v1alpha1.RemedyClosed)
		Eventually(c.gitOps).Should(HaveField("Rules", BeEmpty()))

		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyOpen)
		m.merge(2, github.Squash)
		m.sync(root, m.owner)
		c.await(v1alpha1.RemedyActive)
		c.choose(v1alpha1.ActionRevert)
		Eventually(func() error { return box.GitHub.ClosePull(m.repository, 3) }).Should(Succeed())
		Eventually(c.gitOps).Should(HaveField("Rules", ConsistOf(HaveField("State", v1alpha1.RuleLeft))))
		Expect(m.listRules("-n", m.name, "-o", "wide")).To(MatchRegexp("Left .* by hand"))
		Eventually(func() []string { return reread(c.patch).GetFinalizers() }).Should(BeEmpty())
	})
})
