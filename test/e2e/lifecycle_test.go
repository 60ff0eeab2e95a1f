package e2e

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// install applies a manifest in the scene's namespace.
func (s *scene) install(manifest string) {
	GinkgoHelper()
	output, err := kubectl(manifest, "apply", "--server-side", "-n", s.name, "-f", "-")
	Expect(err).NotTo(HaveOccurred(), output)
}

const autoscaledWeb = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
`

var _ = Describe("A patch's life", func() {
	It("warns of an autoscaler, and tells Slack why an unhealthy target was rolled back", func() {
		s := newScene()
		s.install(autoscaledWeb)
		p := s.propose(v1alpha1.ProposedPatch{Namespace: s.name, PatchSpec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
			Patch:     raw(`{"spec":{"replicas":3}}`), Verify: &v1alpha1.Verify{Timeout: "100ms"},
		}})
		Eventually(card(p)).Should(ContainSubstring("HorizontalPodAutoscaler web"))
		approve(p)
		awaitReason(patchOf(p), v1alpha1.ReasonReverted)
		Eventually(card(p)).Should(ContainSubstring("was not healthy within 100ms"))
		Eventually(func() []metav1.Condition { return reread(p).Status.Conditions }).
			Should(ContainElement(And(HaveField("Type", v1alpha1.ConditionInEffect), HaveField("Reason", v1alpha1.ReasonReverted))))
		Expect(kubectl("", "get", "-n", s.name, "deployment/web", "-o", "jsonpath={.spec.replicas}")).To(Equal("1"))
	})

	It("takes a manifest written for Kubex, with its defaults and status checks", func() {
		s := newScene(trustAdmin)
		s.install(fmt.Sprintf(`
apiVersion: countersign.dev/v1alpha1
kind: ClusterObjectPatch
metadata: {name: %[1]s, annotations: {automation.kubex.ai/apply-patch: "true"}}
spec:
  targetRef: {apiVersion: v1, kind: Namespace, name: %[1]s}
  patch: {metadata: {labels: {tier: gold}}}
  drift: {}
`, s.name))
		name := "clusterobjectpatch/" + s.name
		Expect(kubectl("", "wait", name, "--for=jsonpath={.status.state}=Applied")).To(ContainSubstring("condition met"))
		Expect(kubectl("", "get", name, "-o", "jsonpath={.spec.retryAmount} {.spec.requeueInterval} {.spec.drift} "+
			"{.status.outcome} {.status.observedGeneration} {.status.appliedGeneration} {.status.retryCount} {.status.driftRetryCount}")).
			To(Equal(`3 5m {"retryAmount":3,"retryInterval":"5m","stabilizationWindow":"15m"} Success 1 1 0 0`))
	})

	It("resizes a Pod as the sample does, with no GitOps conflict", func() {
		s := newScene()
		sample, err := os.ReadFile("../../config/samples/pod-resize.yaml")
		Expect(err).NotTo(HaveOccurred())
		// A Pod takes the tracking labels of its template, and is not managed for that.
		s.install(`---
{apiVersion: v1, kind: Pod, metadata: {name: web-7d4b9c6f5-x2x9k, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}},
  spec: {containers: [{name: web, image: web, resources: {requests: {cpu: 100m}}}]}}`)
		s.install(strings.Replace(string(sample), "namespace: shop", "namespace: "+s.name, 1))
		patch := reread(&v1alpha1.ObjectPatch{ObjectMeta: s.meta("resize-web")})
		p := requested(patch)
		Expect(p.Status.Preview[0].GitOps.Conflict).To(Equal(metav1.ConditionFalse))
		approve(p)
		awaitReason(patch, v1alpha1.ReasonApplied)
		Expect(reread(&corev1.Pod{ObjectMeta: s.meta("web-7d4b9c6f5-x2x9k")}).Spec.Containers[0].Resources.Requests.Cpu().String()).To(Equal("500m"))
		Eventually(func() bool {
			return meta.IsStatusConditionFalse(reread(patch).Status.Conditions, v1alpha1.ConditionGitOpsConflict)
		}).Should(BeTrue())
	})

	It("ends as not approved when its approval was void and its Proposal is withdrawn", func() {
		s := newScene(alwaysClosed)
		p := s.propose(s.setting("size", "large"))
		approve(p)
		patch := patchOf(p)
		awaitReason(patch, v1alpha1.ReasonWindowClosed)
		s.overwrite("size", "medium")
		awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
		Expect(agent.Delete(ctx, p)).To(Succeed())
		awaitReason(patch, v1alpha1.ReasonNotApproved)
	})

	It("can ask again after a hand-written patch's approval has lapsed", func() {
		s := newScene(alwaysClosed)
		patch := &v1alpha1.ObjectPatch{ObjectMeta: s.meta("by-hand"), Spec: s.setting("size", "large").PatchSpec}
		Expect(admin.Create(ctx, patch)).To(Succeed())
		approve(requested(patch))
		awaitReason(patch, v1alpha1.ReasonWindowClosed)
		Eventually(func(g Gomega) {
			grant := reread(patch).Status.Grant
			grant.Deadline = new(metav1.Now())
			g.Expect(gate.Grants.Sign(ctx, patch, grant)).To(Succeed())
			g.Expect(controller.Status().Update(ctx, patch)).To(Succeed())
		}).Should(Succeed())
		awaitReason(patch, v1alpha1.ReasonNotApproved)
		Eventually(func() string { return reread(patch).Status.Request.Denial }).ShouldNot(BeEmpty())
		s.openWindow()
		Expect(admin.Patch(ctx, patch, merge(`{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.AnnotationApplyPatch))).To(Succeed())
		approve(requested(patch))
		awaitReason(patch, v1alpha1.ReasonApplied)
	})
})
