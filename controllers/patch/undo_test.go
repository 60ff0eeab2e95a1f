package patch_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

func orderRevert(p v1alpha1.Patch) {
	GinkgoHelper()
	order := &v1alpha1.Order{Action: v1alpha1.ActionRevert, Digest: "revert", Approvers: []v1alpha1.Identity{approver}, Time: metav1.Now()}
	Expect(grants.SignOrder(ctx, p, order)).To(Succeed())
	setStatus(p, func(status *v1alpha1.PatchStatus) { status.RevertOrder = order })
}

func revert(p v1alpha1.Patch) *v1alpha1.PatchStatus {
	GinkgoHelper()
	orderRevert(p)
	return await(p, "Retired Reverted")
}

func managers(object *unstructured.Unstructured, path string) []string {
	return target.OwnersOf(reread(object)).Managers(path)
}

func makeHealthy(web *unstructured.Unstructured, replicas int) {
	setHealth(web, fmt.Sprintf(`{"observedGeneration":%d,"replicas":%[2]d,"updatedReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d,"conditions":[
		{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}`, reread(web).GetGeneration(), replicas))
}

var _ = Describe("Undo", func() {
	It("restores what still holds our value, says what it left, and waits for no window or pause", func() {
		settings := settings()
		p := applied(settings, "patch: {metadata: {labels: {tier: gold}}, data: {size: large, colour: null, shape: round}}")
		change(settings, "data: {shape: square}")
		closeWindow()
		annotate(p, v1alpha1.AnnotationPauseUntil, "2999-01-01")
		Expect(revert(p).Reason).To(Equal("Undone because approver1 asked for it. Restored: /data/colour, /data/size, /metadata/labels/tier. " +
			"Left, as someone else has changed them since: /data/shape."))
		Expect(value(settings, "/data")()).To(Equal(`{"colour":"red","shape":"square","size":"small"}`))
		Expect(settings.GetLabels()).To(BeEmpty())
		Expect(managers(settings, size)).NotTo(ContainElement("countersign"))
		Expect(history(p)).To(ContainElements("undo intent", "undo outcome Reverted"))
	})

	It("takes no order that is not signed", func() {
		p := applied(settings(), large)
		setStatus(p, func(status *v1alpha1.PatchStatus) {
			status.RevertOrder = &v1alpha1.Order{Action: v1alpha1.ActionRevert, Approvers: []v1alpha1.Identity{approver}, Time: metav1.Now(), Signature: status.Grant.Signature}
		})
		annotate(p, v1alpha1.AnnotationPauseUntil, "2999-01-01")
		await(p, "Pending Paused")
		Expect(writes()).To(Equal(1))
	})

	It("takes back the defaults and parents that came with the change", func() {
		web := deployment()
		change(web, "spec: {strategy: {type: Recreate, rollingUpdate: null}}")
		before := value(web, "/spec")()
		revert(applied(web, "patch: {spec: {strategy: {type: RollingUpdate}, template: {spec: {os: {name: linux}}}}}"))
		Expect(value(web, "/spec")()).To(Equal(before))
	})

	It("comes after revertAfter, counted from the first apply, even once repairs have stopped", func() {
		settings := settings()
		p := applied(settings, "patch: {data: {size: large, colour: blue}}, revertAfter: 1h, drift: {retryInterval: 1ms, retryAmount: 1}")
		first := *p.GetStatus().FirstAppliedTime
		overwrite(p, settings)
		change(settings, "data: {size: tiny}")
		Expect(await(p, "Error DriftRetryLimitExceeded Failure").FirstAppliedTime).To(Equal(&first))
		due := time.Now().Add(300 * time.Millisecond)
		setStatus(p, func(status *v1alpha1.PatchStatus) {
			status.FirstAppliedTime = new(metav1.NewMicroTime(due.Add(-time.Hour)))
		})
		status := await(p, "Retired Reverted")
		Expect(status.Reason).To(ContainSubstring("its time is up"))
		Expect(status.LastAttemptTime.Time).To(BeTemporally(">=", due.Truncate(time.Microsecond)))
		Expect(value(settings, "/data")()).To(Equal(`{"colour":"red","size":"tiny"}`))
	})

	It("is tried until the API server takes it", func() {
		settings := settings()
		p := applied(settings, large+", requeueInterval: 50ms, retryAmount: 1")
		change(settings, "metadata: {labels: {meddle: refuse-live}}")
		orderRevert(p)
		Eventually(statusOf(p)).Should(HaveField("RetryCount", BeNumerically(">", 1)))
		Expect(await(p, "Error UndoIncomplete Failure").Reason).To(ContainSubstring("not on my watch"))
		change(settings, "metadata: {labels: null}")
		await(p, "Retired Reverted")
		Expect(value(settings, size)()).To(Equal("small"))
	})

	It("rolls back a target that is not healthy in time, and says why", func() {
		web := deployment()
		status := await(granted(web, "patch: {spec: {replicas: 2}}, verify: {timeout: 200ms}"), "Retired Reverted")
		Expect(status.Reason).To(MatchRegexp(`not healthy within 200ms \(InProgress: .*Replicas: 0/2`))
		Expect(value(web, "/spec/replicas")()).To(Equal("1"))
	})

	It("keeps a patch whose target became healthy, whatever happens to it later", func() {
		web := deployment()
		p := applied(web, "patch: {spec: {replicas: 2}}, verify: {timeout: 1h}")
		Expect(p.GetStatus().Verified).To(BeFalse())
		quiet()
		makeHealthy(web, 2)
		Eventually(statusOf(p)).Should(HaveField("Verified", true))
		setHealth(web, `{"readyReplicas":0,"availableReplicas":0}`)
		setStatus(p, func(status *v1alpha1.PatchStatus) {
			status.FirstAppliedTime = new(metav1.NewMicroTime(time.Now().Add(-2 * time.Hour)))
		})
		Consistently(statusOf(p)).Should(HaveField("State", v1alpha1.StateApplied))
	})
})

var _ = Describe("The undo record", func() {
	It("outlasts an edit that keeps a value, and a namesake", func() {
		target := settings()
		p := applied(target, "patch: {data: {size: large, colour: blue}}")
		remove(target)
		await(p, "NeedsUpdate TargetMissing Failure")
		target = existing("v1", "ConfigMap", "data: {size: medium, colour: blue}")
		await(p, "Applied Applied Success")
		change(p, "spec: {revertAfter: 1ms}")
		await(p, "Pending AwaitingApproval")
		await(grant(p), "Retired Reverted")
		Expect(value(target, "/data")()).To(Equal(`{"colour":"red","size":"small"}`))
	})

	It("covers a write that was kept only in part", func() {
		target := existing("v1", "ConfigMap", "metadata: {labels: {meddle: drop-live}}, data: {size: small, colour: red}")
		p := granted(target, "patch: {data: {size: large, colour: blue}}")
		await(p, "Error PatchNotApplied Failure")
		Expect(value(target, "/data/colour")()).To(Equal("blue"))
		revert(p)
		Expect(value(target, "/data/colour")()).To(Equal("red"))
	})

	DescribeTable("reaches back past a temporary value, and the parents that it made",
		func(byEdit bool) {
			target := settings()
			p := applied(target, "patch: {data: {size: large}, metadata: {labels: {busy: large}}}, revertAfter: 1h")
			successor := "patch: {data: {size: huge}, metadata: {labels: {busy: huge}}}, revertAfter: 1ms"
			if byEdit {
				change(p, "spec: {%s}", successor)
				await(p, "Pending AwaitingApproval")
				grant(p)
			} else {
				p = granted(target, successor, replacing(p))
			}
			await(p, "Retired Reverted")
			Expect(value(target, size)()).To(Equal("small"))
			Expect(value(target, "/metadata/labels")()).To(BeEmpty())
		},
		Entry("replaced", false),
		Entry("edited", true),
	)
})
