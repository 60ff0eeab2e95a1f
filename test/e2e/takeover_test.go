package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
)

var _ = Describe("Remedies of several patches on one object", func() {
	It("keeps a rule over a container's memory when its CPU is patched, and each rule ends alone", func() {
		m := newRepository()
		m.commit(workloadFile, m.workload("image: web\nresources: {requests: {cpu: 1}, limits: {memory: 1Gi}}"))
		m.underArgo()
		underRule := func(member, value string) contest {
			GinkgoHelper()
			c := m.apply(m.replacing(member, value))
			c.choose(v1alpha1.ActionIgnoreRule)
			c.await(v1alpha1.RemedyOpen)
			m.playArgo(m.owner, false)
			c.await(v1alpha1.RemedyActive)
			return c
		}
		memory, cpu := underRule("resources/limits/memory", `"3Gi"`), underRule("resources/requests/cpu", "2")
		awaitReason(memory.patch, v1alpha1.ReasonApplied)
		Expect(field(m.owner, argoRules)).To(containAll(".limits.memory", ".requests.cpu"))

		memory.delete()
		Expect(field(m.owner, argoRules)).To(And(ContainSubstring(".requests.cpu"), Not(ContainSubstring(".limits.memory"))))
		Expect(field(m.owner, argoOptions)).To(Equal(respect))
		awaitReason(cpu.patch, v1alpha1.ReasonApplied)
	})

	It("takes a lost field out of an open pull request, and hands the rest over", func() {
		m := newRepository().underArgo()
		both := m.setting("size", "")
		both.Patch = raw(`{"data":{"size":"large","colour":"blue"}}`)
		older := m.apply(both)
		older.choose(v1alpha1.ActionPullRequest)
		older.await(v1alpha1.RemedyOpen)
		branch := m.pulls()[0].Head
		Expect(m.file(branch, settingsFile)).To(ContainSubstring("colour: blue"))

		newer := m.apply(m.setting("colour", "green"))
		Eventually(func() string { return m.pulls()[0].Body }).ShouldNot(ContainSubstring("blue"))
		Expect(m.file(branch, settingsFile)).To(Equal(m.manifest("large")))
		m.merge(1, github.Squash)
		m.playArgo(m.owner, false)
		awaitReason(older.patch, v1alpha1.ReasonHandedOver)
		awaitReason(newer.patch, v1alpha1.ReasonApplied)
	})
})
