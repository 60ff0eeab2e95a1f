package patch_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
)

// overwrite waits for the repair of one drift.
func overwrite(p v1alpha1.Patch, target *unstructured.Unstructured) {
	GinkgoHelper()
	change(target, "data: {size: tiny}")
	Eventually(value(target, size)).Should(Equal("large"))
	Eventually(statusOf(p)).Should(HaveField("NextDriftRetryTime", BeNil()))
}

var _ = Describe("Drift", func() {
	It("is reported with its field manager and left, without spec.drift", func() {
		target := settings()
		p := applied(target, large)
		change(target, "data: {size: tiny}")
		Expect(drifted(await(p, "NeedsUpdate Drifted Failure"))).To(And(
			HaveField("Status", metav1.ConditionTrue), HaveField("Message", "Field manager intruder changed /data/size.")))
		Expect(records(p)[2].Fields).To(Equal([]v1alpha1.FieldChange{{Path: size, Before: `"tiny"`, After: `"large"`, Managers: []string{"intruder"}}}))
		change(target, "data: {size: large}")
		Expect(drifted(await(p, "Applied Applied Success")).Status).To(Equal(metav1.ConditionFalse))
		Expect(writes()).To(Equal(1))
	})

	It("is repaired three times at doubling intervals, across a restart, and the fourth is the error", func() {
		target := settings()
		p := applied(target, large+", drift: {retryInterval: 50ms}")
		for n, wait := range []time.Duration{50, 100, 200} {
			began := time.Now()
			overwrite(p, target)
			Expect(p.GetStatus().DriftRetryCount).To(BeEquivalentTo(n + 1))
			Expect(p.GetStatus().LastAppliedTime.Sub(began)).To(BeNumerically(">=", wait*time.Millisecond))
		}
		stop()
		start()
		change(target, "data: {size: tiny}")
		status := await(p, "Error DriftRetryLimitExceeded Failure")
		Expect(status.DriftRetryCount).To(BeEquivalentTo(3))
		Expect(drifted(status).Status).To(Equal(metav1.ConditionTrue))
		Expect(writes()).To(Equal(4))
		Expect(history(p)[2:]).To(Equal([]string{
			"drift Drifted", "repair intent", "repair outcome Applied", "drift Drifted", "repair intent", "repair outcome Applied",
			"drift Drifted", "repair intent", "repair outcome Applied", "drift Drifted", "repair outcome DriftRetryLimitExceeded",
		}))

		annotate(p, v1alpha1.AnnotationApplyPatch, "true")
		Expect(await(p, "Applied Applied Success").DriftRetryCount).To(BeZero())
		Expect(value(target, size)()).To(Equal("large"))
	})

	It("keeps its deadline across a restart, and sends nothing if someone restored the value", func() {
		target := settings()
		p := applied(target, large+", drift: {}")
		change(target, "data: {size: tiny}")
		due := *await(p, "NeedsUpdate Drifted Failure").NextDriftRetryTime
		Expect(due.Time).To(BeTemporally("~", time.Now().Add(5*time.Minute), time.Minute))
		stop()
		change(target, "data: {size: large}")
		start()
		Expect(await(p, "Applied Applied Success")).To(And(HaveField("NextDriftRetryTime", Equal(&due)), HaveField("DriftRetryCount", BeEquivalentTo(1))))
		setStatus(p, func(status *v1alpha1.PatchStatus) { status.NextDriftRetryTime = new(metav1.NowMicro()) })
		Eventually(statusOf(p)).Should(And(HaveField("NextDriftRetryTime", BeNil()), HaveField("DriftRetryCount", BeEquivalentTo(1))))
		Expect(writes()).To(Equal(1))
	})

	It("includes a value that a webhook has since pinned", func() {
		target := settings()
		p := applied(target, large+quickRepair)
		change(target, "metadata: {labels: {meddle: drop}}")
		Expect(drifted(await(p, "Error PatchNotApplied Failure")).Status).To(BeEquivalentTo("True"))
	})

	It("leaves replicas to an autoscaler, and repairs the rest", func() {
		target := deployment()
		existing("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: it}}")
		p := applied(target, "patch: {spec: {replicas: 3, minReadySeconds: 5}}"+quickRepair)
		change(target, "spec: {replicas: 7}")
		Expect(await(p, "NeedsUpdate Drifted Failure")).To(And(HaveField("Reason", ContainSubstring("HorizontalPodAutoscaler it")), HaveField("DriftRetryCount", BeZero())))
		change(target, "spec: {minReadySeconds: 1}")
		Eventually(value(target, "/spec/minReadySeconds")).Should(Equal("5"))
		Expect(value(target, "/spec/replicas")()).To(Equal("7"))
		Expect(await(p, "NeedsUpdate Drifted Failure").DriftRetryCount).To(BeEquivalentTo(1))
	})

	DescribeTable("is not seen in what the API server makes of a value",
		func(made func() *unstructured.Unstructured, spec, path, stored string) {
			target := made()
			p := applied(target, spec+quickRepair)
			Expect(value(target, path)()).To(Equal(stored))
			// The pause shows that the controller has compared the object since it changed.
			annotate(target, v1alpha1.AnnotationPauseUntil, "2999-01-01")
			status := await(p, "Pending Paused")
			Expect(drifted(status).Status).To(Equal(metav1.ConditionFalse))
			Expect(status.DriftRetryCount).To(BeZero())
			Expect(writes()).To(Equal(1))
		},
		Entry("a canonical quantity", deployment, `jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: 'item.name == "app"', value: 0.5}]`,
			"/spec/template/spec/containers/0/resources/requests/cpu", "500m"),
		Entry("defaults in a replaced list", deployment, "patch: {spec: {template: {spec: {containers: [{name: app, image: other, ports: [{containerPort: 80}]}]}}}}",
			"/spec/template/spec/containers/0/ports/0/protocol", "TCP"),
		Entry("a mutating webhook", func() *unstructured.Unstructured {
			return existing("v1", "ConfigMap", "metadata: {labels: {meddle: rewrite}}, data: {size: small}")
		}, large, size, "LARGE"),
		Entry("a large integer", deployment, "patch: {spec: {template: {spec: {terminationGracePeriodSeconds: 9007199254740993}}}}",
			"/spec/template/spec/terminationGracePeriodSeconds", "9007199254740993"),
	)
})
