package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
)

// requested waits for the Proposal that asks about the patch as it now stands.
func requested(patch v1alpha1.Patch) *v1alpha1.Proposal {
	GinkgoHelper()
	Eventually(func() *v1alpha1.ApprovalRequest { return reread(patch).GetStatus().Request }).
		Should(And(Not(BeNil()), HaveField("Generation", patch.GetGeneration()), HaveField("Denial", BeEmpty())))
	ref := patch.GetStatus().Request.Proposal
	p := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
	awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
	return p
}

func trustAdmin(spec *v1alpha1.ApprovalPolicySpec) {
	spec.TrustedAuthors = []v1alpha1.Subject{{Kind: "User", Name: "admin"}}
}

var _ = Describe("A patch written by hand", func() {
	write := func(s *scene) *v1alpha1.ObjectPatch {
		GinkgoHelper()
		patch := &v1alpha1.ObjectPatch{ObjectMeta: s.meta("by-hand"), Spec: s.setting("size", "large").PatchSpec}
		Expect(admin.Create(ctx, patch)).To(Succeed())
		return patch
	}

	It("waits for approval, and so does each edit", func() {
		s := newScene()
		patch := write(s)
		first := requested(patch)
		Expect(first.Spec.Proposer.Username).To(Equal("admin"))
		Expect(patch.Status.State).To(Equal(v1alpha1.StatePending))

		Expect(admin.Patch(ctx, patch, merge(`{"spec":{"patch":{"data":{"size":"huge"}}}}`))).To(Succeed())
		awaitPhase(first, v1alpha1.PhaseSuperseded)
		approve(requested(patch))
		awaitReason(patch, v1alpha1.ReasonApplied)

		Expect(admin.Patch(ctx, patch, merge(`{"spec":{"patch":{"data":{"size":"vast"}}}}`))).To(Succeed())
		third := requested(patch)
		Expect(s.values()).To(HaveKeyWithValue("size", "huge"))
		click("approver1", third, "reject")
		awaitReason(patch, v1alpha1.ReasonNotApproved)
		Expect(patch.Status.Reason).To(ContainSubstring("not today"))
		Expect(s.patches()).To(HaveLen(1))
	})

	It("has its Proposal in Countersign's namespace if it is cluster-scoped", func() {
		s := newScene()
		patch := &v1alpha1.ClusterObjectPatch{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Namespace", Name: s.name}, Patch: raw(`{"metadata":{"labels":{"tier":"gold"}}}`),
		}}
		Expect(admin.Create(ctx, patch)).To(Succeed())
		p := requested(patch)
		Expect(p.Namespace).To(Equal(sandbox.Namespace))
		click("approver1", p, "approve")
		awaitReason(patch, v1alpha1.ReasonApplied)
	})

	It("asks again on request after it was refused", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Targets[0].Paths = []string{"/metadata"} })
		patch := write(s)
		awaitReason(patch, v1alpha1.ReasonNotApproved)
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Targets[0].Paths = nil })
		Expect(admin.Patch(ctx, patch, merge(`{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.AnnotationApplyPatch))).To(Succeed())
		approve(requested(patch))
		awaitReason(patch, v1alpha1.ReasonApplied)
	})

	It("is granted at once to a trusted author, but not to whoever edits it next", func() {
		s := newScene(trustAdmin)
		patch := write(s)
		awaitReason(patch, v1alpha1.ReasonApplied)
		Expect(patch.Status.Request).To(BeNil())
		Expect(history(patch)).To(ContainElement("grant Trusted"))

		editor := s.allow("system:serviceaccount:agents:agent")
		Expect(editor.Patch(ctx, patch, merge(`{"metadata":{"annotations":{%q:"{\"username\":\"admin\"}"}},"spec":{"patch":{"data":{"size":"huge"}}}}`, v1alpha1.AnnotationAuthor))).To(Succeed())
		Expect(requested(patch).Spec.Proposer.Username).To(Equal("system:serviceaccount:agents:agent"))
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))
	})

	It("does not let a trusted author's Proposal skip approval, but grants their edit of its patch", func() {
		s := newScene(trustAdmin)
		p := s.draft(s.setting("size", "large"))
		Expect(admin.Create(ctx, p)).To(Succeed())
		awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(admin.Patch(ctx, patchOf(p), merge(`{"spec":{"patch":{"data":{"size":"huge"}}}}`))).To(Succeed())
		Eventually(s.values).Should(HaveKeyWithValue("size", "huge"))
	})
})
