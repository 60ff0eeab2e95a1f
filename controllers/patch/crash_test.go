package patch_test

import (
	"errors"
	"net/http"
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
				Expect(history(p)).To(Equal([]string{"write intent", "write outcome Applied"}))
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
