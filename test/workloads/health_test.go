package workloads

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const gate = "example.com/warm"

// newImage is a patch with a health check.
func newImage(image, timeout string) string {
	return fmt.Sprintf(`verify: {timeout: %s}, jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/image, selector: 'item.name == "app"', value: %q}]`, timeout, image)
}

// gatedImage brings Pods that are not ready until they are warmed.
var gatedImage = newImage("web:2", "1h") + `, patch: {spec: {template: {spec: {readinessGates: [{conditionType: ` + gate + `}]}}}}`

// warm lets the new Pods that exist now become ready.
func (s *scene) warm() {
	GinkgoHelper()
	for _, pod := range s.podList() {
		if len(pod.Spec.ReadinessGates) > 0 {
			open := client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":"True"}]}}`, gate))
			Expect(admin.Status().Patch(ctx, &pod, open)).To(Succeed())
		}
	}
}

var _ = Describe("A health check", func() {
	DescribeTable("passes only once the last new Pod is ready",
		func(kind string) {
			s := newScene()
			p := apply(s.propose(s.run(kind), gatedImage))
			Eventually(s.pods).Should(ContainElement("web:2"))
			s.warm()
			Eventually(s.pods).Should(ContainElements("web:2 ready", "web:2"))
			Consistently(said(p), "300ms").Should(HavePrefix("Verifying"))

			s.warm()
			Eventually(said(p)).Should(HavePrefix("InForce"))
			Eventually(s.pods).Should(ConsistOf("web:2 ready", "web:2 ready"))
		},
		Entry(nil, "Deployment"), Entry(nil, "StatefulSet"), Entry(nil, "DaemonSet"),
	)

	It("waits until someone has replaced the Pods of a StatefulSet that leaves that to them", func() {
		s := newScene()
		web := s.run("StatefulSet", "updateStrategy: {type: OnDelete}")
		p := apply(s.propose(web, newImage("web:2", "1h")))
		Eventually(field(web, "status", "observedGeneration")).Should(BeEquivalentTo(2))
		Consistently(said(p), "300ms").Should(HavePrefix("Verifying"))
		Expect(admin.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(s.name))).To(Succeed())
		Eventually(said(p)).Should(HavePrefix("InForce"))
		Expect(s.pods()).To(ConsistOf("web:2 ready", "web:2 ready"))
	})

	DescribeTable("undoes an image that crashes, and the old one serves again",
		func(kind string) {
			s := newScene()
			web := s.run(kind)
			// A Deployment's Pods have the hash of their ReplicaSet, and a DaemonSet's that of their revision.
			labels := s.podList()[0].Labels
			delete(labels, "pod-template-generation")
			p := apply(s.propose(web, newImage("web:broken", "2s")))
			Eventually(said(p)).Should(And(HavePrefix("Unhealthy"), ContainSubstring("not healthy within 2s"), ContainSubstring("Restored: /spec/template/spec/containers/[name=app]/image")))
			Eventually(field(web, "status", "observedGeneration")).Should(BeEquivalentTo(reread(web).GetGeneration()))
			Eventually(s.pods).Should(ConsistOf("web:1 ready", "web:1 ready"))
			for name, value := range labels {
				Expect(s.podList()).To(HaveEach(HaveField("Labels", HaveKeyWithValue(name, value))))
			}
			Eventually(card(p)).Should(ContainSubstring("Undone, as it was not healthy"))
		},
		Entry(nil, "Deployment"), Entry(nil, "DaemonSet"),
	)

	It("says that a StatefulSet keeps its broken Pod after the undo", func() {
		s := newScene()
		web := s.run("StatefulSet")
		p := apply(s.propose(web, newImage("web:broken", "1h")))
		Eventually(s.pods).Should(ConsistOf("web:1 ready", "web:broken"))
		click(p, "revert")
		Eventually(said(p)).Should(HavePrefix("Undone"))
		Eventually(field(web, "status", "observedGeneration")).Should(BeEquivalentTo(3))
		Consistently(s.pods, "500ms").Should(ConsistOf("web:1 ready", "web:broken"))
		Eventually(card(p)).Should(ContainSubstring("delete each Pod that stays unready"))

		pod := &corev1.Pod{}
		pod.Namespace, pod.Name = s.name, "web-1"
		Expect(admin.Delete(ctx, pod)).To(Succeed())
		Eventually(s.pods).Should(ConsistOf("web:1 ready", "web:1 ready"))
	})
})
