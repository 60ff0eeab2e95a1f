package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/test/standins/github"
)

func (c contest) source() v1alpha1.SourceRecord { return standing.SourceOf(reread(c.patch)).Record }

var _ = Describe("When Git moves on", func() {
	It("closes a pull request unchanged, and ends its Proposal", func() {
		m := newRepository().underArgo()
		basis, p := m.branches()["main"], m.propose(m.setting("size", "large"))
		click("approver1", p, "approve-as-pr")
		c := contest{p, patchOf(p)}
		c.await(v1alpha1.RemedyOpen)
		Expect(c.source()).To(And(HaveField("Revision", basis), HaveField("Values", ConsistOf(v1alpha1.GitValue{Path: "/data/size", Value: `"small"`}))))
		pushed := m.pulls()[0].HeadSHA

		m.move(settingsFile, m.manifest("huge"))
		const what = `/data/size is "huge" where it was "small"`
		Expect(awaitPhase(p, v1alpha1.PhaseFailed)).To(And(
			HaveField("Reason", v1alpha1.ReasonSourceChanged), HaveField("Message", And(ContainSubstring(what), ContainSubstring("propose it again")))))
		c.await(v1alpha1.RemedyClosed)
		Expect(m.pulls()).To(ConsistOf(And(
			HaveField("State", github.Closed), HaveField("HeadSHA", pushed), HaveField("Comments", ConsistOf(HaveField("Body", ContainSubstring("Git has changed")))))))
		Expect(c.offers()).To(BeEmpty())
		Expect(history(c.patch)).To(ContainElement("remedy SourceChanged"))
	})

	It("repairs nothing over a value that the owner has applied and not yet reported", func() {
		m := newRepository().underArgo()
		change := m.setting("size", "large")
		change.Drift = &v1alpha1.DriftPolicy{RetryInterval: "10ms"}
		c := m.apply(change)
		m.commit(settingsFile, m.manifest("huge"))
		Expect(admin.Patch(ctx, m.settings(), merge(`{"data":{"size":"huge"}}`), client.FieldOwner("argocd-controller"))).To(Succeed())
		awaitReason(c.patch, v1alpha1.ReasonSourceChanged)
		Expect(m.values()).To(HaveKeyWithValue("size", "huge"))
		Expect(history(c.patch)).NotTo(ContainElement(HavePrefix("repair")))
		Eventually(card(c.proposal)).Should(ContainSubstring("propose it again"))
	})

	It("takes a default that is spelled out for no change, and under an ignore rule only tells people", func() {
		m := newRepository()
		m.commit(workloadFile, m.workload("image: web:1.4"))
		c := m.underArgo().apply(m.replacing("imagePullPolicy", `"Always"`))
		declare := func(policy string) {
			GinkgoHelper()
			commit := m.commit(workloadFile, m.workload("image: web:1.4\nimagePullPolicy: "+policy))
			m.playArgo(m.owner, false)
			Eventually(c.source).Should(HaveField("Examined", commit))
		}
		m.commit(workloadFile, m.workload("image: web:1.4\nimagePullPolicy: IfNotPresent"))
		m.sync(m.owner)
		declare("'IfNotPresent'")
		Expect(c.source().Change).To(BeNil())

		c.choose(v1alpha1.ActionIgnoreRule)
		c.await(v1alpha1.RemedyOpen)
		m.playArgo(m.owner, false)
		c.await(v1alpha1.RemedyActive)
		declare("Never")
		Eventually(card(c.proposal)).Should(ContainSubstring(`imagePullPolicy is "Never" where it was "IfNotPresent"`))
		awaitReason(c.patch, v1alpha1.ReasonApplied)
		Expect(standing.Condition(c.patch.GetStatus().Conditions, v1alpha1.ConditionSourceChanged).Reason).To(Equal(v1alpha1.ReasonIgnored))
	})
})
