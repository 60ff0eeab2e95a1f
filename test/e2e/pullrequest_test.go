package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/slack"
)

// openPull applies a larger size, and has its pull request opened.
func (m *managed) openPull() contest {
	GinkgoHelper()
	c := m.apply(m.setting("size", "large"))
	c.choose(v1alpha1.ActionPullRequest)
	c.await(v1alpha1.RemedyOpen)
	return c
}

var _ = Describe("A pull request", func() {
	DescribeTable("changes the value's bytes alone, and hands the field over once the owner has applied it",
		func(under func(*managed) *managed, tool v1alpha1.Tool, method github.MergeMethod) {
			m := under(newRepository())
			c := m.apply(m.setting("size", "large"))
			Expect(c.conflict()).To(HaveField("Status", metav1.ConditionTrue))
			Expect(c.gitOps().Owner).To(And(HaveField("Tool", tool), HaveField("Name", m.owner.GetName()), HaveField("Path", "app")))
			Expect(c.offers()).To(ConsistOf(v1alpha1.RemedyPullRequest, v1alpha1.RemedyIgnoreRule))
			base := box.GitHub.Branches(m.repository)["main"]

			c.press("pull-request")
			remedy := c.await(v1alpha1.RemedyOpen)
			Expect(c.offers()).To(BeEmpty())
			pull := m.pulls()[0]
			Expect(remedy.URL).To(Equal(pull.URL))
			Expect(pull.Head).To(HavePrefix("countersign/sandbox/configmap-settings-"))
			Expect(m.file(pull.Head, settingsFile)).To(Equal(m.manifest("large")))
			for _, fact := range []string{"size: small", "size: large", base, m.owner.GetName(), "Approved by: `approver1`", "agents:agent", key(c.proposal)} {
				Expect(pull.Body).To(ContainSubstring(fact))
			}
			Eventually(card(c.proposal)).Should(ContainSubstring(pull.URL))

			m.merge(1, method)
			c.await(v1alpha1.RemedyMerged)
			Expect(c.patch.GetStatus().State).To(Equal(v1alpha1.StateApplied), "the owner has not reported the merge")
			Expect(m.branches()).To(HaveLen(1))
			Eventually(func() map[string]string { return reread(c.patch).GetAnnotations() }).Should(HaveKey(v1alpha1.AnnotationGitHubHint))
			later := m.commit("README.md", "Hello\n")
			m.sync(m.owner)
			awaitReason(c.patch, v1alpha1.ReasonHandedOver)
			Expect(c.gitOps().HandedOverAt).To(Equal(later))
			Expect(reread(&corev1.ConfigMap{ObjectMeta: m.meta("settings")}).ManagedFields).NotTo(ContainElement(HaveField("Manager", v1alpha1.FieldManager)))
			Expect(history(c.patch)).To(ContainElements("remedy intent PullRequest", "remedy intent Push", "remedy outcome Open", "merge outcome Merged", "merge HandedOver"))
			Eventually(func() []string { return reread(c.patch).GetFinalizers() }).Should(BeEmpty())
		},
		Entry("Flux, squashed", (*managed).underFlux, v1alpha1.ToolFlux, github.Squash),
		Entry("Argo CD, rebased", (*managed).underArgo, v1alpha1.ToolArgoCD, github.Rebase),
	)

	It("is all that approving as a pull request leads to, and can be asked for again", func() {
		m := newRepository().underArgo()
		p := m.propose(m.setting("size", "large"))
		click("approver1", p, "approve-as-pr")
		c := contest{p, patchOf(p)}
		c.await(v1alpha1.RemedyOpen)
		Expect(box.GitHub.ClosePull(m.repository, 1)).To(Succeed())
		c.await(v1alpha1.RemedyClosed)
		Eventually(c.offers).Should(ConsistOf(v1alpha1.RemedyPullRequest))
		Expect(m.pulls()).To(HaveLen(1))
		Expect(m.branches()).To(HaveLen(1))

		c.choose(v1alpha1.ActionPullRequest)
		c.await(v1alpha1.RemedyOpen)
		merged := m.merge(2, github.MergeCommit)
		m.playArgo(m.owner, false)
		Eventually(func() string { return c.gitOps().Owner.Revision }).Should(Equal(merged))
		Eventually(func() string { return c.await(v1alpha1.RemedyMerged).PullRequest.ProvenAt }).Should(Equal(merged))
		Expect(c.gitOps().HandedOverAt).To(BeEmpty(), "the owner has compared the merge, and not applied it")
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))

		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(history(c.patch)).NotTo(ContainElement(HavePrefix("write")))
	})

	It("is proven again when the base moves, and pushed again only if the edit differs and the branch is still ours", func() {
		m := newRepository().underFlux()
		c := m.openPull()
		first := m.pulls()[0].HeadSHA
		provenAt := func() string { return c.await(v1alpha1.RemedyOpen).PullRequest.ProvenAt }

		unrelated := m.commit("README.md", "Hello\n") // Polling alone finds this one.
		Eventually(provenAt).Should(Equal(unrelated))
		Expect(m.pulls()).To(ConsistOf(And(HaveField("HeadSHA", first), HaveField("Body", ContainSubstring(unrelated)))))

		related := m.move(settingsFile, m.manifest("small")+"  shape: round\n")
		Eventually(provenAt).Should(Equal(related))
		branch := m.pulls()[0].Head
		Expect(m.file(branch, settingsFile)).To(Equal(m.manifest("large") + "  shape: round\n"))

		theirs, err := box.GitHub.CommitTo(m.repository, branch, map[string]string{"NOTES.md": "Mine\n"})
		Expect(err).NotTo(HaveOccurred())
		m.move(settingsFile, m.manifest("small")+"  shape: square\n")
		Eventually(func() string { return c.await(v1alpha1.RemedyOpen).Message }).Should(ContainSubstring("Someone else has pushed"))
		Expect(m.pulls()).To(HaveLen(1))
		Expect(box.GitHub.ClosePull(m.repository, 1)).To(Succeed())
		c.await(v1alpha1.RemedyClosed)
		Expect(m.branches()).To(HaveKeyWithValue(branch, theirs))
	})

	It("lets repairs rest while it is open, and go on once a merge has been taken back", func() {
		m := newRepository().underFlux()
		change := m.setting("size", "large")
		change.Drift = &v1alpha1.DriftPolicy{RetryInterval: "10ms"}
		c := m.apply(change)
		c.choose(v1alpha1.ActionPullRequest)
		c.await(v1alpha1.RemedyOpen)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonDrifted)
		m.merge(1, github.Squash)
		c.await(v1alpha1.RemedyMerged)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))

		m.move(settingsFile, m.manifest("small"))
		Expect(c.await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("does not declare"))
		Eventually(m.values).Should(HaveKeyWithValue("size", "large"))
		Eventually(c.offers).Should(ContainElement(v1alpha1.RemedyPullRequest))
	})

	It("does not wait for a merge that a force-push has wiped out", func() {
		m := newRepository().underFlux()
		c := m.openPull()
		base := m.branches()["main"]
		release := box.GitHub.Hang(m.repository + "/")
		DeferCleanup(release)
		m.merge(1, github.Squash)
		Expect(box.GitHub.Git(m.repository, "update-ref", "refs/heads/main", base)).Error().NotTo(HaveOccurred())
		release()
		Expect(c.await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("does not declare"))
	})

	It("does not wait for an owner that was deleted after the merge", func() {
		m := newRepository().underFlux()
		c := m.openPull()
		merged := m.merge(1, github.Squash)
		Eventually(func() string { return c.await(v1alpha1.RemedyMerged).PullRequest.ProvenAt }).Should(Equal(merged))
		Expect(admin.Delete(ctx, m.owner)).To(Succeed())
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring("is gone"))
	})

	It("is withdrawn when someone makes the change by hand, which hands the field over too", func() {
		m := newRepository().underFlux()
		c := m.openPull()
		m.move(settingsFile, m.manifest(`"large"`))
		Eventually(m.pull(1)).Should(And(HaveField("State", github.Closed), HaveField("Merged", false)))
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
	})

	It("is not needed for a hand-over, which a revision without the change never brings", func() {
		m := newRepository().underArgo()
		c := m.apply(m.setting("size", "large"))
		unrelated := m.commit("README.md", "Hello\n")
		m.playArgo(m.owner, false)
		Eventually(c.gitOps).Should(And(HaveField("Undeclared", unrelated), HaveField("HandedOverAt", BeEmpty())))
		m.commit(settingsFile, m.manifest("large"))
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		Expect(m.pulls()).To(BeEmpty())
	})

	It("is not needed for the hand-over of a stopped patch, whose owner reports the revision before it applies it", func() {
		m := newRepository().underArgo()
		change := m.setting("size", "")
		change.Patch, change.Drift = raw(`{"data":{"image":null}}`), &v1alpha1.DriftPolicy{RetryInterval: "10ms", RetryAmount: new(int32(1))}
		c := m.apply(change)
		m.sync(m.owner)
		Eventually(m.values).ShouldNot(HaveKey("image"))
		awaitReason(c.patch, v1alpha1.ReasonApplied)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonDriftRetryLimitExceeded)

		edit := m.commit(settingsFile, strings.TrimSuffix(m.manifest("small"), "  image: web\n"))
		m.playArgo(m.owner, false)
		Eventually(c.gitOps).Should(HaveField("Owner.Revision", edit))
		Consistently(c.gitOps, "300ms").Should(HaveField("HandedOverAt", BeEmpty()))
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
	})

	DescribeTable("is not needed for the hand-over of an added field that Git adopts, and can then delete", func(under func(*managed) *managed) {
		m := under(newRepository())
		c := m.apply(m.setting("shape", "round"))
		unrelated := m.commit(settingsFile, m.manifest("medium"))
		m.sync(m.owner)
		Eventually(c.gitOps).Should(HaveField("Owner.Revision", unrelated))
		Consistently(c.gitOps, "300ms").Should(HaveField("Undeclared", BeEmpty()), "without a trace on the object, no revision is cloned")

		m.commit(settingsFile, m.manifest("large")+"  shape: round\n")
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		m.commit(settingsFile, m.manifest("large"))
		m.sync(m.owner)
		Expect(m.values()).NotTo(HaveKey("shape"))
	}, Entry("Flux", (*managed).underFlux), Entry("Argo CD", (*managed).underArgo))

	It("leaves a temporary patch its undo, though Git had its value all along", func() {
		m := newRepository().underArgo()
		m.overwrite("size", "mended")
		change := m.setting("size", "small")
		change.RevertAfter = "1h"
		c := m.apply(change)
		m.sync(m.owner)
		Eventually(c.gitOps).Should(HaveField("Adopted", true))
		Consistently(c.gitOps, "1s").Should(HaveField("HandedOverAt", BeEmpty()))
		c.choose(v1alpha1.ActionRevert)
		awaitReason(c.patch, v1alpha1.ReasonReverted)
		Expect(m.values()).To(HaveKeyWithValue("size", "mended"))
	})

	It("is offered, or not, as the target's own marks change", func() {
		m := newRepository().underFlux()
		c := m.apply(m.setting("size", "large"))
		mark := func(kind, key, value, reason string, offers int) {
			GinkgoHelper()
			Expect(admin.Patch(ctx, m.settings(), merge(`{"metadata":{%q:{"kustomize.toolkit.fluxcd.io/%s":%s}}}`, kind, key, value))).To(Succeed())
			Eventually(c.conflict).Should(HaveField("Reason", reason))
			Expect(c.offers()).To(HaveLen(offers))
		}
		mark("annotations", "reconcile", `"disabled"`, "NoConflict", 0)
		mark("annotations", "reconcile", "null", "WillRevert", 2)
		mark("labels", "name", "null", "NotManaged", 0)
		mark("labels", "name", `"app"`, "WillRevert", 2)
	})

	DescribeTable("that was merged is said to need reverting if its patch ends before the sync", func(end func(*managed, contest), why string) {
		m := newRepository().underFlux()
		c := m.openPull()
		m.merge(1, github.Squash)
		c.await(v1alpha1.RemedyMerged)
		end(m, c)
		const advice = "Revert pull request 1"
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(And(ContainSubstring(why), ContainSubstring("Git still declares"), ContainSubstring(advice)))
		Expect(history(c.patch)).To(ContainElement("remedy outcome Failed"))
		Eventually(func() (string, error) {
			return kubectl("", "get", "events", "-n", m.name, "--field-selector=type=Warning")
		}).Should(ContainSubstring(advice))
		Eventually(func() []slack.Message {
			parent, _ := box.Slack.Card(key(c.proposal))
			return box.Slack.Thread(parent)
		}).Should(ContainElement(HaveField("Plain()", ContainSubstring(advice))))
	},
		Entry("superseded", func(m *managed, _ contest) { m.apply(m.setting("size", "huge")) }, "replaced"),
	)

	DescribeTable("is withdrawn when its patch no longer asks for it",
		func(end func(*managed, contest), why string) {
			m := newRepository().underFlux()
			c := m.openPull()
			end(m, c)
			Eventually(m.pull(1)).Should(And(HaveField("State", github.Closed), HaveField("Comments", ConsistOf(HaveField("Body", ContainSubstring(why))))))
			Eventually(m.branches).Should(HaveLen(1))
		},
		Entry("deleted", func(_ *managed, c contest) { c.delete() }, "was deleted"),
		Entry("edited", func(_ *managed, c contest) {
			Expect(admin.Patch(ctx, c.patch, merge(`{"spec":{"patch":{"data":{"size":"huge"}}}}`))).To(Succeed())
		}, "has changed"),
		Entry("being undone, even if that fails", func(m *managed, c contest) {
			Expect(admin.Patch(ctx, &corev1.ConfigMap{ObjectMeta: m.meta("settings")}, merge(`{"immutable":true}`))).To(Succeed())
			c.choose(v1alpha1.ActionRevert)
		}, "being undone"),
		Entry("no longer allowed, though the base has not moved", func(m *managed, _ contest) {
			m.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Remedies = []v1alpha1.RemedyType{} })
			m.hint()
		}, "do not list PullRequest"),
	)

	It("fails with the cause where GitHub refuses it, and is offered again", func() {
		m := newRepository().underFlux()
		c := m.apply(m.setting("size", "large"))
		box.GitHub.Fail("POST .*/"+m.repository+"/pulls", http.StatusForbidden, -1)
		c.choose(v1alpha1.ActionPullRequest)
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring("needs write access"))
		Expect(m.branches()).To(HaveLen(1))
		Eventually(c.offers).Should(ContainElement(v1alpha1.RemedyPullRequest))
	})

	It("is refused for an autoscaler's value, with the change that takes the field out of Git", func() {
		m := newRepository()
		m.commit("app/web.yaml", fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %s}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
`, m.name))
		c := m.underArgo().apply(v1alpha1.ProposedPatch{Namespace: m.name, PatchSpec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, Patch: raw(`{"spec":{"replicas":3}}`),
		}})
		m.create(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: load, namespace: %s},
			spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`, m.name))
		c.choose(v1alpha1.ActionPullRequest)
		Expect(c.await(v1alpha1.RemedyFailed)).To(And(
			HaveField("Message", ContainSubstring("HorizontalPodAutoscaler load sets /spec/replicas")), HaveField("Diff", ContainSubstring("-  replicas: 2"))))
		Expect(m.pulls()).To(BeEmpty())
	})

	It("is not offered for a change that is temporary or that Git leaves alone", func() {
		m := newRepository().underFlux()
		temporary := m.setting("size", "large")
		temporary.RevertAfter = "1h"
		c := m.apply(temporary)
		Expect(c.offers()).To(ConsistOf(v1alpha1.RemedyIgnoreRule))
		Expect(c.conflict().Message).To(ContainSubstring("for a limited time"))

		c = m.apply(m.setting("shape", "round"))
		Expect(c.conflict()).To(HaveField("Status", metav1.ConditionFalse))
		Expect(c.offers()).To(BeEmpty())
	})

	It("sends nothing to another host that an Application names", func() {
		var requests atomic.Int32
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		DeferCleanup(elsewhere.Close)
		m := newRepository().underArgo()
		c := m.openPull()
		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"source":{"repoURL":"%s/%s.git"}}}`, elsewhere.URL, m.repository))).To(Succeed())
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring("owner has changed"))
		Eventually(c.conflict).Should(HaveField("Message", ContainSubstring("is not a repository on a GitHub, GitLab or Gitea host")))
		Expect(c.offers()).To(ConsistOf(v1alpha1.RemedyIgnoreRule))
		Expect(requests.Load()).To(BeZero())
	})

	It("is not opened for an order that the gate did not sign", func() {
		m := newRepository().underFlux()
		other := m.openPull()
		c := m.apply(m.setting("colour", "blue"))
		Eventually(func() error {
			reread(c.patch).GetStatus().RemedyOrder = other.patch.GetStatus().RemedyOrder
			return controller.Status().Update(ctx, c.patch)
		}).Should(Succeed())
		// The controller has seen the copied order by the time that it has looked at a later revision.
		later := m.commit("README.md", "Hello\n")
		m.report(later)
		Eventually(c.gitOps).Should(And(HaveField("Undeclared", later), HaveField("Remedy", BeNil()), HaveField("Preparing", BeNil())))
		Expect(m.pulls()).To(HaveLen(1))
	})
})

var _ = Describe("Git edits are proven", func() {
	It("leaves a base alone that another overlay uses", func() {
		m := newRepository()
		overlay := "resources:\n  - ../../app\n"
		m.commit("app/kustomization.yaml", "resources: [settings.yaml]\n", "overlays/here/kustomization.yaml", overlay, "overlays/there/kustomization.yaml", overlay)
		m.owner = m.create(m.application("app", "overlays/here"))
		m.sync(m.owner)
		m.openPull()

		branch := m.pulls()[0].Head
		want := m.render("main", "overlays/here")
		want[0].Object["data"].(map[string]any)["size"] = "large"
		Expect(m.render(branch, "overlays/here")).To(Equal(want))
		Expect(m.render(branch, "overlays/there")).To(Equal(m.render("main", "overlays/there")))
	})

	It("closes its pull request once another cluster comes to use the file, and opens no other", func() {
		m := newRepository().underFlux()
		c := m.openPull()
		m.move("clusters/other/app.yaml", m.kustomization("app-elsewhere", "app"))
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring("app-elsewhere"))
		Expect(m.pulls()).To(ConsistOf(HaveField("State", github.Closed)))

		c.choose(v1alpha1.ActionPullRequest)
		Expect(c.await(v1alpha1.RemedyFailed).Diff).To(ContainSubstring("size: large"))
		Expect(m.pulls()).To(HaveLen(1))
		Expect(m.branches()).To(HaveLen(1))
		Eventually(card(c.proposal)).Should(ContainSubstring("To change by hand"))
	})

	It("refuses a value that a second field shares", func() {
		m := newRepository()
		m.commit(settingsFile, m.manifest("&size small")+"  spare: *size\n")
		c := m.underFlux().apply(m.setting("size", "large"))
		c.choose(v1alpha1.ActionPullRequest)
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring("anchor"))
		Expect(box.GitHub.Branches(m.repository)).To(HaveLen(1))
	})

	It("keeps a proposer's value as text, in the file and in the description", func() {
		m := newRepository().underFlux()
		value := "```\n@everyone fixes #1\n---\nkind: Secret"
		c := m.apply(m.setting("size", value))
		c.choose(v1alpha1.ActionPullRequest)
		c.await(v1alpha1.RemedyOpen)
		pull := m.pulls()[0]
		want := m.render("main", "app")
		want[0].Object["data"].(map[string]any)["size"] = value
		Expect(m.render(pull.Head, "app")).To(Equal(want))
		message, err := box.GitHub.Git(m.repository, "log", "-1", "--format=%B", pull.Head)
		Expect(err).NotTo(HaveOccurred())
		Expect(strings.TrimSpace(message)).To(Equal(fmt.Sprintf("%s\n\nCountersign-Patch: %s (%s)", pull.Title, c.patch.Ref(), c.patch.GetUID())))
		Expect(pull.Title).To(Equal("Change /data/size of ConfigMap " + m.name + "/settings on sandbox"))
		Expect(pull.Body).To(ContainSubstring("\n````diff\n"))
	})
})
