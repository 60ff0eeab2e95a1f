package workloads

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("An autoscaler's field", func() {
	It("is named in the preview, left to the autoscaler, and free again once that is gone", func() {
		s := newScene()
		web := s.run("Deployment")
		replicas := field(web, "spec", "replicas")
		autoscaler := s.create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
			spec: {minReplicas: 3, maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
		Eventually(replicas).Should(BeEquivalentTo(3))

		p := s.propose(web, `patch: {spec: {replicas: 6}}, drift: {retryInterval: 1ms}`)
		Expect(p.Status.Preview[0].Warnings).To(ConsistOf(ContainSubstring("HorizontalPodAutoscaler web")))
		apply(p)
		Eventually(said(p)).Should(Equal("Drifted: Field manager kube-controller-manager changed /spec/replicas. Countersign does not fight HorizontalPodAutoscaler web."))
		generation := reread(web).GetGeneration()
		Consistently(field(web, "metadata", "generation"), "500ms").Should(Equal(generation))
		Expect(replicas()).To(BeEquivalentTo(4))

		click(p, "revert")
		Eventually(said(p)).Should(And(ContainSubstring("Nothing was restored"), ContainSubstring("Left, as someone else has changed them since: /spec/replicas")))
		Expect(replicas()).To(BeEquivalentTo(4))

		Expect(admin.Delete(ctx, autoscaler)).To(Succeed())
		Expect(s.propose(web, `patch: {spec: {replicas: 5}}`).Status.Preview[0].Warnings).To(BeEmpty())
	})
})
