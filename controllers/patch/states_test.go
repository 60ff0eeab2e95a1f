package patch_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

var _ = Describe("The status table", func() {
	It("holds a patch without a grant, and reads nothing about its target", func() {
		target := settings()
		p := written(target, large)
		Expect(await(p, "Pending AwaitingApproval").Target).To(Equal("ConfigMap/it"))
		setStatus(p, func(status *v1alpha1.PatchStatus) {
			status.Request = &v1alpha1.ApprovalRequest{Generation: 1, Cycle: 1, Denial: "It was rejected."}
		})
		Expect(await(p, "Error NotApproved Failure").Reason).To(Equal("It was rejected."))
		Expect(wire.sent(func(request string) bool { return strings.Contains(request, namespace+"/configmaps") })).To(BeEmpty())
	})

	It("applies a granted patch, records it, and leaves the target when the patch is deleted", func() {
		target := settings()
		p := applied(target, "patch: {data: {size: large, colour: null}}")
		Expect(value(target, "/data")()).To(Equal(`{"size":"large"}`))
		Expect(p.GetStatus()).To(And(HaveField("AppliedGeneration", BeEquivalentTo(1)), HaveField("RetryCount", BeZero()),
			HaveField("LastAppliedTime", Not(BeNil())), HaveField("LastAttemptTime", Not(BeNil()))))
		Expect(drifted(p.GetStatus()).Status).To(Equal(metav1.ConditionFalse))
		Expect(history(p)).To(Equal([]string{"write intent", "write outcome Applied"}))
		Eventually(func(g Gomega) []eventsv1.Event {
			var events eventsv1.EventList
			g.Expect(admin.List(ctx, &events, client.InNamespace(namespace))).To(Succeed())
			return events.Items
		}).Should(ContainElement(HaveField("Reason", "Applied")))
		remove(p)
		Consistently(value(target, size)).Should(Equal("large"))
	})

	It("waits for a target, and patches each namesake without using a repair", func() {
		p := granted(draft("v1", "ConfigMap", ""), large)
		await(p, "Pending TargetNotFound")
		target := settings()
		await(p, "Applied Applied Success")
		remove(target)
		await(p, "NeedsUpdate TargetMissing Failure")
		target = settings()
		await(p, "Applied Applied Success")
		Expect(value(target, size)()).To(Equal("large"))

		stop()
		remove(target)
		target = settings()
		start()
		Eventually(value(target, size)).Should(Equal("large"))
		Expect(await(p, "Applied Applied Success").DriftRetryCount).To(BeZero())
	})

	It("waits for a policy's window and for the owner's", func() {
		target, policy := settings(), closeWindow()
		change(target, "metadata: {labels: {frozen: now}}")
		p := granted(target, large+quickRepair)
		Expect(await(p, "Pending WindowClosed").Reason).To(ContainSubstring(policy.Name))
		remove(policy)
		Eventually(statusOf(p)).Should(HaveField("Reason", ContainSubstring("sync window")))
		Expect(writes()).To(BeZero())
		change(target, "metadata: {labels: {frozen: null}}")
		await(p, "Applied Applied Success")

		By("holding a repair too")
		policy = closeWindow()
		change(target, "data: {size: tiny}")
		await(p, "Pending WindowClosed")
		Expect(writes()).To(Equal(1))
		remove(policy)
		Expect(await(p, "Applied Applied Success").DriftRetryCount).To(BeEquivalentTo(1))
	})

	It("lets an approval lapse, and stops repairs that the policies no longer allow", func() {
		target, policy := settings(), closeWindow()
		late := granted(target, large, saw(smallToLarge), func(g *v1alpha1.Grant) { g.Deadline = new(metav1.NewTime(time.Now().Add(time.Second))) })
		Expect(await(late, "Error NotApproved Failure").Reason).To(ContainSubstring("lapsed"))
		change(policy, "spec: {windows: null}")
		p := applied(target, large+quickRepair)
		change(policy, "spec: {trustedAuthors: null}")
		change(target, "data: {size: tiny}")
		Expect(await(p, "Error NotApproved Failure").Reason).To(ContainSubstring("not a trusted author"))
		Expect(writes()).To(Equal(1))
	})

	It("retries a failing write up to retryAmount, and starts over on request", func() {
		target := existing("v1", "ConfigMap", "metadata: {labels: {meddle: fail}}, data: {size: small}")
		patient := granted(target, "patch: {data: {colour: blue}}, retryAmount: 0, requeueInterval: 20ms")
		p := granted(target, large+", retryAmount: 2, requeueInterval: 20ms")
		Expect(await(p, "Error RetryLimitExceeded Failure")).To(And(HaveField("RetryCount", BeEquivalentTo(2)), HaveField("Reason", ContainSubstring("failed 3 times"))))
		Eventually(statusOf(patient)).Should(HaveField("RetryCount", BeNumerically(">", 4)))
		await(patient, "Pending Retrying")

		change(target, "metadata: {labels: {meddle: null}}")
		Expect(await(patient, "Applied Applied Success").RetryCount).To(BeZero())
		annotate(p, "unrelated", "edit")
		Consistently(statusOf(p)).Should(HaveField("State", v1alpha1.StateError))
		annotate(p, v1alpha1.AnnotationKubexApplyPatch, "true")
		Expect(await(p, "Applied Applied Success").RetryCount).To(BeZero())
		Expect(p.GetAnnotations()).To(Equal(map[string]string{"unrelated": "edit"}))
	})

	It("spends no retry on a failed read", func() {
		var failures atomic.Int32
		wire.divert(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasPrefix(request, "GET") && strings.Contains(request, namespace+"/configmaps/it") && failures.Add(1) <= 3 {
				return nil, errors.New("no route to the API server")
			}
			return send()
		})
		applied(settings(), large+", retryAmount: 1")
		Expect(failures.Load()).To(BeNumerically(">", 3))
	})

	DescribeTable("stops with the cause",
		func(apiVersion, kind, body, spec, reason, cause string) {
			target := draft(apiVersion, kind, body)
			if body != "" {
				create(target)
			}
			Expect(await(granted(target, spec), "Error "+reason+" Failure").Reason).To(ContainSubstring(cause))
		},
		Entry("no right to read", "v1", "Service", "", "patch: {spec: {type: NodePort}}", "TargetAccessDenied", `{apiGroups: [""], resources: [services], verbs: [get]}`),
		Entry("no right to write", "v1", "ServiceAccount", "secrets: []", "patch: {automountServiceAccountToken: false}", "TargetAccessDenied", "resources: [serviceaccounts], verbs: [patch]"),
		Entry("the wrong scope", "v1", "Node", "", "patch: {spec: {unschedulable: true}}", "UnsupportedTarget", "use a ClusterObjectPatch"),
		Entry("a refused dry run", "v1", "ConfigMap", "immutable: true", large, "PreflightRejected", "immutable"),
		Entry("a webhook's refusal, which is not RBAC's", "v1", "ConfigMap", "metadata: {labels: {meddle: refuse}}", large, "PreflightRejected", "not on my watch"),
		Entry("a refused write", "v1", "ConfigMap", "metadata: {labels: {meddle: refuse-live}}", large, "LivePatchRejected", "not on my watch"),
		Entry("an unknown field", "v1", "ConfigMap", "data: {}", "patch: {dta: {size: large}}", "PatchNotApplied", "/dta/size"),
		Entry("a write that is not kept", "v1", "ConfigMap", "metadata: {labels: {meddle: drop-live}}, data: {size: small}", large, "PatchNotApplied", "did not keep /data/size"),
	)

	It("never writes what was approved as a pull request, and retires for good when Git declares it", func() {
		p := granted(settings(), large, saw(smallToLarge), func(g *v1alpha1.Grant) { g.Action = v1alpha1.ActionApproveAsPullRequest })
		await(p, "Pending AwaitingPullRequest")
		setStatus(p, func(status *v1alpha1.PatchStatus) { status.GitOps = &v1alpha1.GitOpsStatus{HandedOverAt: "abc123"} })
		Expect(await(p, "Retired HandedOver Success").Reason).To(ContainSubstring("abc123"))
		annotate(p, v1alpha1.AnnotationApplyPatch, "true")
		Eventually(func() map[string]string { return reread(p).GetAnnotations() }).Should(BeEmpty())
		await(p, "Retired HandedOver Success")
		Expect(writes()).To(BeZero())
	})

	It("asks again after an edit, and then starts a new cycle", func() {
		target := settings()
		p := applied(target, large+quickRepair)
		change(target, "data: {size: tiny}")
		Eventually(statusOf(p)).Should(HaveField("DriftRetryCount", BeEquivalentTo(1)))
		await(p, "Applied Applied Success")
		change(p, "spec: {patch: {data: {size: huge}}}")
		Expect(await(p, "Pending AwaitingApproval")).To(And(HaveField("DriftRetryCount", BeZero()), HaveField("AppliedGeneration", BeEquivalentTo(1))))
		Expect(await(grant(p), "Applied Applied Success").Undo).To(ConsistOf(And(HaveField("Before", `"large"`), HaveField("After", `"huge"`))))
	})
})

var _ = Describe("A reviewed grant", func() {
	It("is void if a new webhook changes the outcome", func() {
		p := granted(existing("v1", "ConfigMap", "metadata: {labels: {meddle: rewrite}}, data: {size: small}"), large, saw(smallToLarge))
		Eventually(statusOf(p)).Should(HaveField("VoidedDigest", p.GetStatus().Grant.Digest))
		await(p, "Pending AwaitingApproval")
		Expect(writes()).To(BeZero())
		Expect(history(p)).To(Equal([]string{"grant outcome Voided"}))
	})
})

var _ = Describe("A pause", func() {
	DescribeTable("stops writes until it is lifted",
		func(onPatch bool, pause, lift, cause string) {
			target := deployment()
			p := applied(target, "patch: {spec: {minReadySeconds: 5}}"+quickRepair)
			holder := map[bool]client.Object{true: p, false: target}[onPatch]
			change(holder, "%s", pause)
			Expect(await(p, "Pending Paused").Reason).To(ContainSubstring(cause))
			change(target, "spec: {minReadySeconds: 1}")
			Eventually(statusOf(p)).Should(WithTransform(drifted, HaveField("Status", metav1.ConditionTrue)))
			await(p, "Pending Paused")
			Expect(writes()).To(Equal(1))
			change(holder, "%s", lift)
			await(p, "Applied Applied Success")
			Expect(value(target, "/spec/minReadySeconds")()).To(Equal("5"))
		},
		Entry("a date on the patch", true, `metadata: {annotations: {countersign.dev/pause-until: "2999-01-01"}}`, "metadata: {annotations: null}", "2999-01-01T00:00:00Z"),
		Entry("Kubex's, on the target", false, `metadata: {annotations: {rightsizing.kubex.ai/pause-until: "2999-01-01T02:00:00+02:00"}}`,
			`metadata: {annotations: {rightsizing.kubex.ai/pause-until: "2001-01-01"}}`, "2999-01-01T00:00:00Z"),
		Entry("an unreadable one on the pod template", false, "spec: {template: {metadata: {annotations: {countersign.dev/pause-until: tomorrow}}}}",
			"spec: {template: {metadata: {annotations: null}}}", `"tomorrow" is neither`),
	)

	It("ends by itself", func() {
		target, until := settings(), time.Now().Add(500*time.Millisecond)
		annotate(target, v1alpha1.AnnotationPauseUntil, until.Format(time.RFC3339Nano))
		Expect(applied(target, large).GetStatus().LastAppliedTime.Time).To(BeTemporally(">=", until))
	})
})
