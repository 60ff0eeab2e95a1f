package soak

import (
	"fmt"
	"sync/atomic"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func approved(name string, end reading, play func(dial)) story {
	return story{name: name, phase: v1alpha1.PhaseApplied, dial: end, deciders: []string{"approver1"}, patches: 1, play: play}
}

func approve(d dial) { d.decide("approver1", "approve") }

// The stories that are played around a fleet's outage.
var (
	repaired = approved("one-repaired", reading{Level: "high", Turns: 1, Writes: 2}, approve)
	timed    = approved("one-timed", reading{Level: "low", Writes: 2}, approve)
	// resumed follows a kill of the hub. One during a refresh leaves the person's sign-in locked for a while, in every
	// cluster, and that must be over before a first click can be held to count.
	resumed = approved("one-resumed", raised, approve)
	// unhindered is played from start to end in one cluster while another is cut off, and its first click must count.
	unhindered = approved("one-unhindered", raised, func(d dial) {
		Expect(d.click("approver1", "approve")).To(MatchRegexp(counted), d.String)
		d.expectDecision("approver1")
	})
	// doubtful gets one click while its cluster is cut off. If that is stored after all, it ends as arrivedLate.
	doubtful = story{name: "one-doubtful", phase: v1alpha1.PhaseAwaitingApproval, dial: untouched, play: func(d dial) {
		Eventually(func() []v1alpha1.Notification { return d.proposal().Status.Notifications }).Should(ContainElement(HaveField("ID", Not(BeEmpty()))), d.String)
	}}
	arrivedLate = approved(doubtful.name, raised, nil)
)

// undoAfter is long enough for the outage to begin first.
const undoAfter = "8s"

func (r role) clickOnce() {
	_, _ = r.d.click("approver1", "approve") // The answer, or the lack of one, is judged at the end.
}

func (p *station) hold() {
	p.held = role{approved("one-held", raised, func(d dial) {
		d.decide("approver1", "approve-and-keep")
		awaitRemedy(d)
	}), dial{p.world, "one-held"}}
	p.held.remedyPulls = 1
	p.underFlux("held", p.held.d)
	p.held.perform()
}

// vigil is what a member must do by itself during one outage.
type vigil struct {
	repaired, timed role
	held            *role
}

func (p *station) vigil(round int) vigil {
	v := vigil{repaired: p.add(repaired, round), timed: p.add(timed, round), held: &p.held}
	v.timed.revertAfter = undoAfter
	return v
}

func (v vigil) begin() {
	v.repaired.perform()
	// A turn between a write and the note of it would not be drift.
	Eventually(v.repaired.d.patch).Should(HaveField("Status.State", v1alpha1.StateApplied), v.repaired.d.String)
	v.timed.perform()
}

// keep runs while the hub cannot reach the member.
func (v vigil) keep(t *tally) {
	pending := v.timed.d.read() == raised

	v.held.d.turnAs("kustomize-controller", "low")
	v.held.dial.Turns++
	Expect(v.held.d.read()).To(Equal(v.held.dial), "%s must keep its level, with no repair", v.held.d)
	t.holds.Add(1)

	v.repaired.d.turn()
	Eventually(v.repaired.d.read).Should(Equal(v.repaired.dial), v.repaired.d.String)
	t.repairs.Add(1)

	Eventually(v.timed.d.read).Should(Equal(v.timed.dial), v.timed.d.String)
	if pending {
		t.undos.Add(1)
	}
}

// tally says how much a run has shown.
type tally struct {
	holds, repairs, undos, unhindered atomic.Int64
	probes, late                      int
}

func (t *tally) probed(d dial) {
	t.probes++
	t.late += len(d.proposal().Status.Decisions)
}

func (t *tally) String() string {
	return fmt.Sprintf("without the hub %d holds, %d repairs and %d timed undos; beside a member that was cut off %d clicks, and for it %d, of which %d arrived late",
		t.holds.Load(), t.repairs.Load(), t.undos.Load(), t.unhindered.Load(), t.probes, t.late)
}
