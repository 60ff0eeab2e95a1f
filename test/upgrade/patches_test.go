package upgrade

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

func beginStreak() func() {
	s := newScene("streak", 1)
	s.apply(v1alpha1.PatchSpec{Drift: &v1alpha1.DriftPolicy{RetryInterval: "10ms", RetryAmount: new(int32(3))}})
	driftAndRepair := func(count int32) {
		GinkgoHelper()
		s.drift()
		Eventually(s.size).Should(Equal("large"))
		Eventually(s.reason).Should(Equal(v1alpha1.ReasonApplied))
		Expect(s.patch().Status.DriftRetryCount).To(Equal(count))
	}
	driftAndRepair(1)
	driftAndRepair(2)

	return func() {
		driftAndRepair(3)
		s.drift()
		Eventually(s.reason).Should(Equal(v1alpha1.ReasonDriftRetryLimitExceeded))
		Expect(s.size()).To(Equal("drifted"))
		repaired := HaveField("Result", "Applied")
		Eventually(s.events).WithArguments(audit.TypeRepair, audit.Outcome).
			Should(HaveExactElements(repaired, repaired, repaired, HaveField("Result", v1alpha1.ReasonDriftRetryLimitExceeded)))
	}
}

func beginTimer() func() {
	// This has to outlast applying the manifests and stopping the server, on a busy machine too.
	const lifetime = 25 * time.Second
	s := newScene("timer", 1)
	s.apply(v1alpha1.PatchSpec{RevertAfter: v1alpha1.Duration(lifetime.String())})
	applied := s.patch().Status.FirstAppliedTime
	due := applied.Add(lifetime)

	return func() {
		Expect(due).To(BeTemporally(">", upgraded), "the timer ran out under the release, and so shows nothing")
		Eventually(s.reason).Should(Equal(v1alpha1.ReasonReverted))
		Expect(s.size()).To(Equal("small"))
		Expect(s.patch().Status.FirstAppliedTime).To(Equal(applied), "the timer began again")
		Expect(s.events(audit.TypeUndo, audit.Intent)).To(ConsistOf(HaveField("Time", BeTemporally(">=", due))))
	}
}
