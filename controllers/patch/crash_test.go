package patch_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// crash cuts the controller off just before or just after its next write to a target, and stops it.
func crash(afterWrite bool, cause func()) {
	GinkgoHelper()
	var dead atomic.Bool
	wire.divert(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
		if !dead.Load() && !isWrite(request) {
			return send()
		}
		if !dead.Load() && afterWrite {
			if response, err := send(); err == nil {
				_ = response.Body.Close()
			}
		}
		dead.Store(true)
		return nil, errors.New("the process is gone")
	})
	cause()
	Eventually(dead.Load).Should(BeTrue())
	stop()
	wire.divert(nil)
}

var _ = Describe("After a crash", func() {
	DescribeTable("around the first write, the live value decides",
		func(afterWrite bool, meanwhile, row, final string) {
			target := settings()
			var p v1alpha1.Patch
			crash(afterWrite, func() { p = granted(target, large, saw(smallToLarge)) })
			Expect(statusOf(p)().Undo).To(ConsistOf(HaveField("Before", `"small"`)))
			change(target, "data: {%s}", meanwhile)
			start()
			Eventually(statusOf(p)).Should(HaveField("PendingWrite", BeEmpty()))
			await(p, row)
			Expect(value(target, size)()).To(Equal(final))
			if final == "large" {
				// The stopped controller's last record may get through once it is no longer cut off.
				Expect(slices.DeleteFunc(history(p), func(line string) bool { return line == "write outcome Retrying" })).To(Equal([]string{"write intent", "write outcome Applied"}))
			}
		},
		Entry("the new one: done", true, "colour: blue", "Applied Applied Success", "large"),
		Entry("the old one: again", false, "colour: blue", "Applied Applied Success", "large"),
		Entry("another: void", true, "size: medium", "Pending AwaitingApproval", "medium"),
	)

	It("a write made in time does not read as lapsed", func() {
		target := settings()
		var p v1alpha1.Patch
		crash(true, func() { p = granted(target, large, saw(smallToLarge)) })
		grant(p, saw(smallToLarge), func(g *v1alpha1.Grant) { g.Deadline = new(metav1.NewTime(time.Now().Add(-time.Minute))) })
		start()
		await(p, "Applied Applied Success")
	})

	It("a repair that was not sent is not lost, and one that may have been is not repeated past the limit", func() {
		target := settings()
		p := applied(target, large+", drift: {retryInterval: 1ms, retryAmount: 2}")
		crash(false, func() { change(target, "data: {size: tiny}") })
		start()
		Eventually(value(target, size)).Should(Equal("large"))
		Eventually(statusOf(p)).Should(And(HaveField("NextDriftRetryTime", BeNil()), HaveField("DriftRetryCount", BeEquivalentTo(1))))

		crash(true, func() { change(target, "data: {size: tiny}") })
		change(target, "data: {size: tiny}")
		start()
		await(p, "Error DriftRetryLimitExceeded Failure")
		Expect(value(target, size)()).To(Equal("tiny"))
	})
})

var _ = Describe("A lost answer", func() {
	It("does not call off a rollback whose target is then healthy", func() {
		web := deployment()
		var sent atomic.Int32
		wire.divert(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
			if isWrite(request) && sent.Add(1) == 2 {
				defer GinkgoRecover()
				defer makeHealthy(web.DeepCopy(), 1)
			}
			return send()
		})
		p := granted(web, "patch: {spec: {replicas: 2}}, verify: {timeout: 50ms}"+quickRepair)
		Expect(await(p, "Retired Reverted").Reason).To(And(ContainSubstring("not healthy"), ContainSubstring("Restored: /spec/replicas")))
		Expect(value(web, "/spec/replicas")()).To(Equal("1"))
	})

	It("to a repair uses that repair up", func() {
		target := settings()
		p := applied(target, large+", requeueInterval: 10ms, retryAmount: 0, drift: {retryInterval: 1ms, retryAmount: 2}")
		wire.divert(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
			response, err := send()
			if err != nil || !isWrite(request) {
				return response, err
			}
			return nil, errors.Join(response.Body.Close(), jsonPatch(target, `[{"op":"add","path":"/data/size","value":"tiny"}]`), errors.New("timed out"))
		})
		change(target.DeepCopy(), "data: {size: tiny}")
		await(p, "Error DriftRetryLimitExceeded Failure")
		Expect(writes()).To(Equal(3))
	})
})

var _ = It("A patch that changes after it was read does not write its target", func() {
	target := settings()
	p := written(target, large)
	await(p, "Pending AwaitingApproval")
	meanwhile := p.DeepCopyObject().(v1alpha1.Patch)
	wire.divert(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.Contains(request, "dryRun") {
			defer GinkgoRecover()
			annotate(meanwhile, v1alpha1.AnnotationPauseUntil, "2999-01-01")
		}
		return send()
	})
	await(grant(p), "Pending Paused")
	Expect(writes()).To(BeZero())
})
