package patch_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

var (
	// allowance is for the next controller that starts, and meter is the running one's.
	allowance int64
	meter     *audit.Meter
)

var _ = Describe("A patch's share of the log", func() {
	It("holds its repairs once it is spent, but neither its undo nor another patch", func() {
		restartWith := func(bytes int64) {
			stop()
			allowance = bytes
			start()
		}
		restartWith(8 << 10)
		DeferCleanup(restartWith, int64(0))
		target := settings()
		p := applied(target, large+", drift: {retryInterval: 1ms, retryAmount: 0}")
		repairs := 0
		for ; ; repairs++ {
			if _, spent := meter.Spent(ctx, audit.FromPatch(p.Ref())); spent {
				break
			}
			Expect(repairs).To(BeNumerically("<", 8))
			overwrite(p, target)
		}
		change(target, "data: {size: tiny}")
		Expect(await(p, "Pending WindowClosed").Reason).To(ContainSubstring("used up its share of the audit log"))
		Expect(writes()).To(Equal(1 + repairs))
		Expect(slices.DeleteFunc(history(p), func(line string) bool { return line != "repair intent" })).To(HaveLen(repairs))

		applied(target, "patch: {data: {shape: round}}, drift: {retryInterval: 1ms}")
		change(target, "data: {shape: square}")
		Eventually(value(target, "/data/shape")).Should(Equal("round"))

		change(target, "data: {size: large}")
		setStatus(p, func(s *v1alpha1.PatchStatus) { s.UndoReason = "it is due" })
		Eventually(value(target, size)).Should(Equal("small"))
		Eventually(func() []string { return history(p) }).Should(ContainElements("undo intent", "undo outcome Reverted"))
	})

	It("counts an error that comes back with each cycle", func() {
		p := granted(settings(), `patch: {data: {"bad key": v}}`)
		for cycle := range int32(13) {
			Eventually(statusOf(p)).Should(And(HaveField("Cycle", cycle+1), HaveField("State", v1alpha1.StateError)))
			if cycle < 12 {
				annotate(p, v1alpha1.AnnotationApplyPatch, "true")
			}
		}
		Expect(meter.Flush(ctx)).To(Succeed())
		Expect(records(p)).To(HaveLen(12))
		Expect(records(p)[11].Repeats).To(And(HaveField("Result", v1alpha1.ReasonPreflightRejected), HaveField("Count", BeEquivalentTo(3))))
	})
})
