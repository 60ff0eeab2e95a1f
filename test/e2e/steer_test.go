package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

var _ = Describe("Steering a patch", func() {
	It("pauses a held change and applies it again, from the card", func() {
		m := newRepository().underFlux()
		p := m.propose(m.setting("size", "large"))
		click("approver1", p, "approve-and-keep")
		c := contest{p, patchOf(p)}
		Expect(click("approver2", p, "pause")).To(HavePrefix("Counted"))
		awaitReason(c.patch, v1alpha1.ReasonPaused)
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))
		Eventually(func() string { return reread(p).Status.Headline }).Should(Equal("Put back by Flux, while paused"))
		Expect(administrator().run("resume", "-n", m.name, "objectpatch/"+c.patch.GetName())).To(exitWith(3, "Apply again"))

		Expect(click("approver1", p, "reapply")).To(HavePrefix("Counted"))
		awaitReason(c.patch, v1alpha1.ReasonApplied)
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "large"))
		Expect(history(c.patch)).To(ContainElements(ContainSubstring("Pause"), ContainSubstring("Reapply")))
	})

	It("ends an ignore rule, and offers another", func() {
		m := newRepository().underFlux()
		c := m.ignore("size")
		m.sync(m.owner)
		c.await(v1alpha1.RemedyActive)
		Expect(click("approver1", c.proposal, "end-rule")).To(HavePrefix("Counted"))
		c.await(v1alpha1.RemedyClosed)
		Expect(c.gitOps().Rules).To(BeEmpty())
		m.sync(m.owner)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))

		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyOpen)
		m.sync(m.owner)
		c.await(v1alpha1.RemedyActive)
		Eventually(m.values).Should(HaveKeyWithValue("size", "changed"))
	})
})
