package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
)

var _ = Describe("Approving as a pull request", func() {
	It("is not offered for a temporary change, or for a repository elsewhere, and the preview says why", func() {
		m := newRepository().underArgo()
		notOffered := func(why string) OmegaMatcher {
			return And(HaveField("Status.Review.Actions", Not(ContainElement(v1alpha1.ActionApproveAsPullRequest))),
				HaveField("Status.Preview", ConsistOf(HaveField("Warnings", ContainElement(ContainSubstring(why))))))
		}
		temporary := m.setting("size", "large")
		temporary.RevertAfter = "1h"
		Expect(m.propose(temporary)).To(notOffered("Git would keep it for good"))

		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"source":{"repoURL":"https://git.example.com/shop/config"}}}`))).To(Succeed())
		Eventually(func() *v1alpha1.Proposal { return m.propose(m.setting("size", "large")) }).Should(notOffered("not a repository on a GitHub, GitLab or Gitea host"))
	})

	opened := func(m *managed) contest {
		GinkgoHelper()
		p := m.propose(m.setting("size", "large"))
		click("approver1", p, "approve-as-pr")
		c := contest{p, patchOf(p)}
		c.await(v1alpha1.RemedyOpen)
		return c
	}

	runOut := func(m *managed, p *v1alpha1.Proposal) {
		GinkgoHelper()
		Eventually(func() error {
			reread(p).Status.Review.ExpiresAt = metav1.NewTime(time.Now().Add(-time.Hour))
			return controller.Status().Update(ctx, p)
		}).Should(Succeed())
		m.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.ExpiresAfter = "1h" }) // This brings the next look.
	}

	It("expires once its pull request is closed and its time has passed", func() {
		m := newRepository().underArgo()
		p := opened(m).proposal
		Expect(box.GitHub.ClosePull(m.repository, 1)).To(Succeed())
		m.hint()
		Eventually(func() string { return ready(reread(p).Status.Conditions).Message }).Should(ContainSubstring("is closed"))
		Expect(p.Status.Phase).To(Equal(v1alpha1.PhaseApproved))
		runOut(m, p)
		awaitPhase(p, v1alpha1.PhaseExpired)
	})

	It("waits for its last pull request, and then says which change was made", func() {
		m := newRepository().underArgo()
		p := m.propose(m.setting("size", "large"), m.addOwner("other", 1)[0])
		click("approver1", p, "approve-as-pr")
		Eventually(func() []v1alpha1.PatchRef { return reread(p).Status.Patches }).Should(HaveLen(2))
		numbers := make([]int, 2)
		for i, ref := range p.Status.Patches {
			c := contest{p, &v1alpha1.ObjectPatch{ObjectMeta: m.meta(ref.Name)}}
			numbers[i] = c.await(v1alpha1.RemedyOpen).PullRequest.Number
		}
		Expect(box.GitHub.ClosePull(m.repository, numbers[0])).To(Succeed())
		m.hint()
		runOut(m, p)
		Eventually(func() string { return ready(reread(p).Status.Conditions).Message }).Should(ContainSubstring(p.Status.Patches[1].Name))
		Expect(p.Status.Phase).To(Equal(v1alpha1.PhaseApproved))

		m.merge(numbers[1], github.Squash)
		m.sync(m.owner)
		awaitPhase(p, v1alpha1.PhaseFailed)
		Expect(ready(p.Status.Conditions).Message).To(MatchRegexp(`is closed.* Applied: patch ConfigMap.* Not applied: patch ConfigMap`))
	})

	It("is called off, and its pull request closed, when the Proposal is deleted", func() {
		m := newRepository().underArgo()
		c := opened(m)
		Expect(agent.Delete(ctx, c.proposal)).To(Succeed())
		awaitReason(c.patch, v1alpha1.ReasonNotApproved)
		Eventually(m.pulls).Should(ConsistOf(HaveField("State", BeEquivalentTo("closed"))))
	})
})
