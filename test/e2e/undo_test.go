package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/oidc"
)

var _ = Describe("An undo is never lost", func() {
	It("says on the card and in the inbox that it could not be made", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		click("approver1", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(admin.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, merge(`{"immutable":true}`))).To(Succeed())
		click("approver1", p, "revert")

		patch := patchOf(p)
		awaitReason(patch, v1alpha1.ReasonUndoIncomplete)
		DeferCleanup(func() { Expect(admin.Delete(ctx, patch)).To(Succeed()) })
		Eventually(card(p)).Should(And(ContainSubstring("UndoIncomplete"), ContainSubstring("immutable"), Not(ContainSubstring("Restored"))))
		Eventually(func(g Gomega) {
			inbox, err := oidc.NewBrowser().SignIn(ctx, box.URL+"/", "approver1")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(inbox.Text()).To(MatchRegexp(`(?s)Not undone, although that is due.*` + s.name + `/settings`))
		}).Should(Succeed())
	})
})
