package e2e

import (
	"cmp"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/test/standins/github"
)

// undoInGit chooses the undo, and waits for its pull request to open.
func (c contest) undoInGit() v1alpha1.Remedy {
	GinkgoHelper()
	c.choose(v1alpha1.ActionRevert)
	Eventually(c.gitOps).Should(HaveField("Remedy", And(HaveField("Order", reread(c.patch).GetStatus().RevertOrder.Digest), HaveField("State", v1alpha1.RemedyOpen))))
	return *c.gitOps().Remedy
}

func (c contest) hold() v1alpha1.Hold {
	return *cmp.Or(reread(c.patch).GetStatus().Hold, &v1alpha1.Hold{})
}

var _ = Describe("An undo after a merge", func() {
	It("reverts a change that was handed over, holds the old value meanwhile, and never reverts a value that Git has changed again", func() {
		m := newRepository().underFlux()
		c := m.openPull()
		changed := m.file(m.merge(1, github.Squash), settingsFile)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		Expect(c.undoInGit().Message).To(ContainSubstring("Git still declares the change"))
		Expect(approvals.Actions(c.patch)).To(BeEmpty())
		Eventually(c.hold).Should(HaveField("State", v1alpha1.HoldActive))
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))
		Eventually(card(c.proposal)).Should(ContainSubstring("The old values are live"))

		m.move(settingsFile, m.manifest("newer"))
		Eventually(c.gitOps).Should(HaveField("Remedy", And(HaveField("State", v1alpha1.RemedyFailed), HaveField("Message", ContainSubstring("Git has changed /data/size again")))))
		Expect(m.pull(2)()).To(HaveField("State", github.Closed))
		Eventually(c.hold).Should(HaveField("State", v1alpha1.HoldEnded))

		m.commit(settingsFile, changed)
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "large"))
		c.undoInGit()
		Eventually(m.values).Should(HaveKeyWithValue("size", "small"))
		Expect(m.file(m.merge(3, github.Squash), settingsFile)).To(Equal(m.manifest("small")))
		m.hint()
		Eventually(c.gitOps).Should(HaveField("Remedy.State", v1alpha1.RemedyMerged))
		Expect(c.hold()).To(HaveField("State", v1alpha1.HoldActive))
		m.sync(m.owner)
		Eventually(c.hold).Should(And(HaveField("State", v1alpha1.HoldEnded), HaveField("Message", ContainSubstring("Git declares the old values"))))
		Expect(history(c.patch)).To(ContainElements("remedy intent Revert", "undo outcome Reverted"))
		Expect(approvals.Actions(c.patch)).To(BeEmpty())
	})

	It("restores the live value and reverts Git, if the owner has not applied the merge", func() {
		m := newRepository().underFlux()
		c := m.openPull()
		m.merge(1, github.Squash)
		c.await(v1alpha1.RemedyMerged)
		branch := c.undoInGit().PullRequest.Branch
		Eventually(c.hold).Should(HaveField("State", v1alpha1.HoldActive))
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))
		Expect(m.file(branch, settingsFile)).To(Equal(m.manifest("small")))
		c.delete()
		Expect(m.pull(2)()).To(HaveField("State", github.Closed))
	})

	It("reverts the changes that shared a pull request with one, but for one that Git has changed again", func() {
		m := newRepository().underArgo()
		old := m.file("main", settingsFile)
		p := m.propose(m.setting("size", "large"), m.setting("colour", "blue"), m.setting("image", "api"))
		Eventually(card(p)).Should(ContainSubstring(settingsFile))
		click("approver1", p, "approve-and-keep")
		all := m.contests(p)
		for _, c := range all {
			c.await(v1alpha1.RemedyOpen)
		}
		changed := m.file(m.merge(1, github.Squash), settingsFile)
		m.hint()
		m.sync(m.owner)
		for _, c := range all {
			awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		}
		m.commit(settingsFile, strings.Replace(changed, "image: api", "image: newer", 1))

		for _, c := range all {
			c.choose(v1alpha1.ActionRevert)
		}
		Expect(all[2].await(v1alpha1.RemedyFailed).Message).To(containAll("not reverted", "Git has changed /data/image again"))
		for _, c := range all[:2] {
			Eventually(c.hold).Should(HaveField("Message", ContainSubstring("The old values are live")))
		}
		Expect(m.pulls()).To(HaveLen(2))
		Expect(m.pull(2)()).To(HaveField("Title", HavePrefix("Revert 2 changes")))
		Expect(m.file(m.merge(2, github.Squash), settingsFile)).To(Equal(regexp.MustCompile(`image: \w+`).ReplaceAllString(old, "image: newer")))
		m.hint()
		m.sync(m.owner)
		for _, c := range all[:2] {
			Eventually(c.hold).Should(HaveField("Message", ContainSubstring("Git declares the old values")))
		}
	})

	It("takes a hashed name back, and retires a patch that was approved as a pull request", func() {
		m := newRepository()
		generator := "namespace: " + m.name + "\nconfigMapGenerator:\n  - name: flags\n    literals:\n      - size=small\n"
		old := m.render(m.commit("app/kustomization.yaml", generator), "app")[0].GetName()
		c := m.approveAsPullRequest(m.underArgo().propose(m.change("v1", "ConfigMap", old, `{"data":{"size":"large"}}`)))[0]
		Expect(gate.Decide(ctx, c.asked("approver1", "sre"))).To(HaveField("Quorum", true))
		c.await(v1alpha1.RemedyOpen)
		m.merge(1, github.Squash)
		m.hint()
		c.await(v1alpha1.RemedyMerged)
		c.undoInGit()
		Expect(m.file(m.merge(2, github.Squash), "app/kustomization.yaml")).To(Equal(generator))
		m.hint()
		awaitReason(c.patch, v1alpha1.ReasonReverted)
		awaitPhase(c.proposal, v1alpha1.PhaseFailed)
	})
})
