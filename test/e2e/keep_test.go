package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/test/standins/github"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

func awaitKeepOnGitHub(p *v1alpha1.Proposal) {
	GinkgoHelper()
	Eventually(func() []v1alpha1.Notification { return reread(p).Status.Notifications }).Should(
		ContainElement(And(HaveField("Channel", v1alpha1.ChannelGitHub), HaveField("PullRequest.Keep", Not(BeNil())))))
}

var _ = Describe("Approve and keep", func() {
	It("applies, holds, opens the pull request and hands over on a quorum's word, with the consequences that they saw", func() {
		m := newRepository(quorumOfTwo)
		reviews := m.reviewOnGitHub()
		m.commit(serviceFile, m.service("  type: NodePort\n  ports:\n    - port: 80\n      nodePort: 30082\n"))
		p := m.underFlux().propose(m.change("v1", "Service", "web", `{"spec":{"type":"ClusterIP"}}`))
		Eventually(func() []v1alpha1.Action { return reread(p).Status.Review.Actions }).Should(ContainElement(v1alpha1.ActionKeep), card(p))
		shown := containAll(serviceFile, "goes from 30082 to unset", "72h")
		Eventually(card(p)).Should(shown)
		Expect(administrator().run("show", "-n", m.name, p.Name)).To(toPrint("Approve and keep", serviceFile))
		Expect(m.branches()).To(HaveLen(1))

		unseen := approval(p, "approver1", "sre")
		unseen.Action = v1alpha1.ActionKeep
		Expect(gate.Decide(ctx, unseen)).Error().To(HaveField("Reason", approvals.ReasonStale))
		Expect(click("approver1", p, "approve-and-keep")).To(ContainSubstring("needs 1 more"))
		awaitKeepOnGitHub(p)
		Expect(reviews.pull()).To(HaveField("Body", ContainSubstring("30082 to unset")))
		Expect(box.ReviewWith(ctx, "approver2", string(reviews), 1, github.Approved, "LGTM, approve-and-keep")).To(Succeed())

		c := contest{p, patchOf(p)}
		Expect(c.await(v1alpha1.RemedyOpen).Message).To(ContainSubstring("confirmed by approver1, approver2"))
		service := kinds.Object(m.service("  ports: []\n"))
		m.sync(m.owner)
		Expect(field(service, "/spec/type")).To(Equal(`"ClusterIP"`))

		m.merge(1, github.Squash)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		Eventually(func() string { return field(service, "/metadata/labels") }).ShouldNot(ContainSubstring("held"))
		Expect(field(service, "/spec/type")).To(Equal(`"ClusterIP"`))
	})

	It("proves a Proposal's changes with its created objects, and keeps them all on one click", func() {
		m := newRepository()
		changes := m.addOwner("shop", 2)
		p := m.draft(append(changes, m.change("v1", "ConfigMap", "patched", `{"data":{"a":"c"}}`))...)
		for _, name := range []string{"extra", "patched"} {
			p.Spec.Objects = append(p.Spec.Objects, *raw(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":%q},"data":{"a":"b"}}`, m.name, name))
		}
		submit(p, v1alpha1.PhaseAwaitingApproval)
		Eventually(card(p)).Should(containAll("shop/all.yaml", "shop/configmap-extra.yaml", "not added to Git"))
		Expect(click("approver1", p, "approve-and-keep")).To(ContainSubstring("held"))
		all := m.contests(p)
		all[0].await(v1alpha1.RemedyOpen)
		branch := all[1].await(v1alpha1.RemedyOpen).PullRequest.Branch
		Expect(m.pulls()).To(HaveLen(1))
		Expect(m.file(branch, "shop/all.yaml")).NotTo(ContainSubstring("size: small"))
		Expect(m.file(branch, "shop/configmap-extra.yaml")).To(ContainSubstring("a: b"))
		m.sync(m.owner)
		for _, name := range []string{"shop0", "shop1"} {
			settings := kinds.Object(m.manifest("small"))
			settings.SetName(name)
			Expect(field(settings, "/data/size")).To(Equal(`"large"`))
		}
	})

	It("is offered for a second change of a held field, whose undo warns that Git has an older value", func() {
		m := newRepository().underFlux()
		first := m.propose(m.setting("size", "large"))
		click("approver1", first, "approve-and-keep")
		contest{first, patchOf(first)}.await(v1alpha1.RemedyOpen)
		second := m.propose(m.setting("size", "huge"))
		click("approver1", second, "approve-and-keep")
		c := contest{second, patchOf(second)}
		c.await(v1alpha1.RemedyOpen)
		Eventually(c.conflict).Should(HaveField("Status", BeEquivalentTo("True")))
		Eventually(m.pull(1)).Should(HaveField("State", github.Closed))
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "huge"))

		m.merge(2, github.Squash)
		m.hint()
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		Expect(c.undoInGit().Message).To(ContainSubstring(`Git gets back "small" for /data/size, while approvers saw "large"`))
		Expect(m.pull(3)()).To(HaveField("Body", containAll("Git gets back", "/proposals/"+key(second))))
		m.merge(3, github.Squash)
		m.hint()
		awaitReason(c.patch, v1alpha1.ReasonReverted)
	})

	It("holds a temporary change with no proof and no pull request, chosen on the page and by a comment", func() {
		m := newRepository(quorumOfTwo).underArgo()
		reviews, temporary := m.reviewOnGitHub(), m.setting("size", "large")
		temporary.RevertAfter = "1h"
		p := m.propose(temporary)
		Expect(p.Status.Review.Actions).To(HaveExactElements(v1alpha1.ActionKeep, v1alpha1.ActionApply))
		Expect(decideOnPage("approver2", p, "Keep", nil)).To(ContainSubstring("needs 1 more"))
		awaitKeepOnGitHub(p)
		box.OIDC.SetGroups("keeper", "sre")
		reviews.comment("keeper", "/countersign approve-and-keep")
		reviews.awaitComment("@keeper .*Sign in")
		pull, err := reviews.pull()
		Expect(err).NotTo(HaveOccurred())
		Expect(box.Browser().Follow(ctx, box.Invite(pull.Comments[len(pull.Comments)-1].Body), "keeper")).To(ContainSubstring("will be held"))
		awaitPhase(p, v1alpha1.PhaseApplied)
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "large"))
		Expect(p.Status.Proof).To(BeNil())
		Expect(m.pulls()).To(BeEmpty())
	})

	It("only applies on mixed votes, and can then be chosen for the patch", func() {
		m := newRepository(quorumOfTwo).underFlux()
		p := m.propose(m.setting("size", "large"))
		click("approver1", p, "approve-and-keep")
		Expect(click("approver2", p, "approve")).To(ContainSubstring("It is not kept"))
		c := contest{p, patchOf(p)}
		Eventually(c.gitOps).Should(HaveField("Offers", ContainElement(v1alpha1.RemedyHold)))
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))
		Expect(m.pulls()).To(BeEmpty())

		Expect(click("approver1", p, "keep")).To(ContainSubstring("needs 1 more"))
		Expect(click("approver2", p, "keep")).To(HavePrefix("Counted"))
		c.await(v1alpha1.RemedyOpen)
		Eventually(m.values).Should(HaveKeyWithValue("size", "large"))
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "large"))
	})
})
