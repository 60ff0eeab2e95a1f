package soak

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	// heat is how many races run at once.
	heat = 8
	// spread is the span over which a race's rivals start. It ends a little after the expiry.
	spread = 600 * time.Millisecond
)

var _ = It("lets at most one of an approval, a rejection, an expiry and a change of the target prevail", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 1))
	delay := func() time.Duration { return time.Duration(random.Int64N(int64(spread))) }
	leader()
	var racing sync.WaitGroup
	phases := make([]v1alpha1.Phase, max(heat, *proposals/5))
	for i := range phases {
		// On a busy machine the expiry wins every time, so half of the races are run without it.
		d := home.newDial(fmt.Sprintf("%s-race-%04d", []string{"brief", "one"}[i%2], i))
		approval, rejection, turn := delay(), delay(), delay()
		d.propose()
		racing.Go(func() {
			defer GinkgoRecover()
			start := approvals.Submitted(d.proposal()).Add(briefLife - spread*4/5)
			if i%2 == 1 {
				Eventually(d.Slack.Cards).WithArguments(d.key().String()).ShouldNot(BeEmpty())
				start = time.Now()
			}
			phases[i] = race(d, start.Add(approval), start.Add(rejection), start.Add(turn))
		})
		if i%heat == heat-1 {
			racing.Wait()
		}
	}
	racing.Wait()
	AddReportEntry("Outcomes", phases)
	home.verifiedLog()
})

// race has each rival act at its moment, and checks that the end agrees with what each was told.
func race(d dial, approval, rejection, turn time.Time) v1alpha1.Phase {
	var approved, rejected string
	var rivals sync.WaitGroup
	at := func(moment time.Time, act func()) {
		rivals.Go(func() {
			defer GinkgoRecover()
			time.Sleep(time.Until(moment))
			act()
		})
	}
	// A click that finds no button, or gets no answer, has been promised nothing.
	at(approval, func() { approved, _ = d.click("approver1", "approve") })
	at(rejection, func() { rejected, _ = d.click("approver2", "reject") })
	at(turn, d.turn)
	rivals.Wait()
	Eventually(func() bool {
		status := d.proposal().Status
		return status.FinishedAt != nil || status.Phase == v1alpha1.PhaseAwaitingApproval && status.PreviewCount > 1
	}).Should(BeTrue(), d.name)

	level, status := d.read(), d.proposal().Status
	story := fmt.Sprintf("%s is %s after %q and %q", d.name, status.Phase, approved, rejected)
	Expect(status.Phase).NotTo(BeElementOf(v1alpha1.PhaseFailed, v1alpha1.PhaseRefused), story)
	if strings.HasPrefix(rejected, "Rejected") {
		Expect(status.Phase).To(Equal(v1alpha1.PhaseRejected), story)
	}
	if acknowledges.MatchString(approved) && status.Phase == v1alpha1.PhaseRejected {
		Expect(status.PreviewCount).To(BeNumerically(">", 1), "%s, though only a new preview can reopen an approved Proposal", story)
	}
	if status.Phase != v1alpha1.PhaseApplied && status.Phase != v1alpha1.PhaseApproved {
		Expect(level).To(Equal(reading{Level: "odd", Turns: 1}), story)
		return status.Phase
	}
	Expect(status.Decisions).To(ConsistOf(HaveField("Verdict", v1alpha1.VerdictApprove)), story)
	Expect(status.Decisions[0].Time.Time).To(BeTemporally("<=", status.Review.ExpiresAt.Time), story)
	Eventually(d.read).Should(HaveField("Level", "high"), story)
	Expect(d.patch().Status.Undo).To(ConsistOf(HaveField("Before", status.Preview[0].Fields[0].Before)), "%s, and replaced a value that nobody saw", story)
	return status.Phase
}
