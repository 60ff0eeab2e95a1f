package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// remake replaces the scene's ConfigMap with a namesake that has the same values.
func (s *scene) remake() {
	GinkgoHelper()
	namesake := &corev1.ConfigMap{ObjectMeta: s.meta("settings"), Data: s.values()}
	Expect(admin.Delete(ctx, namesake)).To(Succeed())
	Expect(admin.Create(ctx, namesake)).To(Succeed())
}

var _ = Describe("A one-time change", func() {
	once := func(s *scene) v1alpha1.ProposedPatch {
		change := s.setting("size", "large")
		change.Once = true
		return change
	}

	It("is done once written, and can still be undone from its card", func() {
		s := newScene()
		p := s.propose(once(s))
		Eventually(card(p)).Should(ContainSubstring("does not write the change again"))
		approve(p)
		awaitReason(patchOf(p), v1alpha1.ReasonDone)
		Eventually(func() string { return reread(p).Status.Headline }).Should(Equal("Done"))
		Expect(p.Status.Conditions).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionInEffect)))
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))

		click("approver1", p, "revert")
		awaitReason(patchOf(p), v1alpha1.ReasonReverted)
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("never reaches a namesake, whether that comes before the approval or after it", func() {
		s := newScene(alwaysClosed)
		p := s.propose(once(s))
		s.remake()
		click("approver1", p, "approve")
		Expect(awaitPhase(p, v1alpha1.PhaseRefused).Reason).To(Equal(v1alpha1.ReasonTargetGone))

		p = s.propose(once(s))
		approve(p)
		awaitReason(patchOf(p), v1alpha1.ReasonWindowClosed)
		s.remake()
		s.openWindow()
		Expect(awaitPhase(p, v1alpha1.PhaseFailed).Reason).To(Equal(v1alpha1.ReasonTargetGone))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})
})
