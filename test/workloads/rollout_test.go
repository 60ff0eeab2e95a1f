package workloads

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// rolloutCRD has the status fields of Argo Rollouts that a health check reads. The specs play its controller.
func rolloutCRD() *apiextensionsv1.CustomResourceDefinition {
	return decode[apiextensionsv1.CustomResourceDefinition](`
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                observedGeneration: {type: string}
                phase: {type: string}
                message: {type: string}
                abort: {type: boolean}
                updatedReplicas: {type: integer}`)
}

var _ = Describe("The health check of an Argo Rollout", func() {
	var (
		s   *scene
		web *unstructured.Unstructured
	)
	report := func(status string) {
		GinkgoHelper()
		Expect(admin.Status().Patch(ctx, web, merge(`status: %s`, status))).To(Succeed())
	}
	BeforeEach(func() {
		s = newScene()
		web = s.create(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {replicas: 2, template: {spec: {containers: [{name: app, image: "web:1"}]}}}}`)
	})

	It("passes once the new generation is Healthy, although the old one was Degraded", func() {
		report(`{observedGeneration: "1", phase: Degraded, abort: true, updatedReplicas: 2}`)
		p := apply(s.propose(web, newImage("web:2", "1h")))
		Consistently(said(p), "300ms").Should(Or(BeEmpty(), HavePrefix("Verifying")))
		report(`{observedGeneration: "2", phase: Paused, abort: null}`)
		Consistently(said(p), "300ms").Should(HavePrefix("Verifying"))
		report(`{phase: Healthy}`)
		Eventually(said(p)).Should(HavePrefix("InForce"))
	})

	It("takes no failure under someone else's values for its own", func() {
		p := apply(s.propose(web, newImage("web:2", "1h")))
		Expect(admin.Patch(ctx, web, merge(`spec: {template: {spec: {containers: [{name: app, image: "web:3"}]}}}`))).To(Succeed())
		report(`{observedGeneration: "3", phase: Degraded, abort: true}`)
		Eventually(said(p)).Should(HavePrefix("Drifted"))
		Consistently(said(p), "300ms").Should(HavePrefix("Drifted"))
	})

	It("undoes the change as soon as the new generation is aborted, although the old one was Healthy", func() {
		report(`{observedGeneration: "1", phase: Healthy, updatedReplicas: 2}`)
		p := apply(s.propose(web, newImage("web:2", "1h")))
		Consistently(said(p), "300ms").Should(Or(BeEmpty(), HavePrefix("Verifying")))
		report(`{observedGeneration: "2", phase: Degraded, abort: true, message: "RolloutAborted: too many errors"}`)
		Eventually(said(p)).Should(And(HavePrefix("Unhealthy"), ContainSubstring("too many errors"), Not(ContainSubstring("within"))))
		Expect(field(web, "spec", "template", "spec", "containers")()).To(ConsistOf(HaveKeyWithValue("image", "web:1")))
	})
})
