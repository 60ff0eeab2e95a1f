package patch_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestDefaultStreak(t *testing.T) {
	g, clock, policy := NewWithT(t), clocktesting.NewFakeClock(epoch), &v1alpha1.DriftPolicy{}
	var streak patch.Streak
	observe := func(drifted bool) (step patch.Step) {
		streak, step = streak.Observe(policy, drifted, clock.Now())
		return step
	}
	for _, wait := range []time.Duration{5 * time.Minute, 10 * time.Minute, 20 * time.Minute} {
		g.Expect(observe(true)).To(Equal(patch.Wait))
		g.Expect(streak.Next(policy)).To(Equal(clock.Now().Add(wait)))
		clock.Step(wait - 1)
		g.Expect(observe(true)).To(Equal(patch.Wait))
		clock.Step(1)
		g.Expect(observe(true)).To(Equal(patch.Repair))
		streak = streak.Ended(clock.Now())
	}
	clock.Step(15*time.Minute - 1)
	g.Expect(observe(true)).To(Equal(patch.GiveUp))
	clock.Step(1)
	g.Expect(observe(false)).To(Equal(patch.Wait))
	g.Expect(streak.Count).To(BeZero())
	g.Expect(streak.Next(policy)).To(BeZero())
}

func TestRepairWaitIsCapped(t *testing.T) {
	NewWithT(t).Expect(patch.RepairWait(&v1alpha1.DriftPolicy{RetryInterval: "1ns"}, 1<<31-1)).To(Equal(24 * time.Hour))
}

// restarted is the streak after a trip through a status.
func restarted(g Gomega, s patch.Streak) patch.Streak {
	stored := func(moment time.Time) time.Time {
		text, err := json.Marshal(metav1.NewMicroTime(moment))
		g.Expect(err).NotTo(HaveOccurred())
		var back metav1.MicroTime
		g.Expect(json.Unmarshal(text, &back)).To(Succeed())
		return back.UTC()
	}
	return patch.Streak{Count: s.Count, Due: stored(s.Due), CleanSince: stored(s.CleanSince)}
}

func TestStreakProperties(t *testing.T) {
	g := NewWithT(t)
	seen := map[patch.Step]int{}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(limit time.Duration) time.Duration { return time.Duration(1 + random.Int64N(int64(limit))) }
		interval, window, limit := upTo(time.Second), upTo(10*time.Second), random.Int32N(5)
		policy := &v1alpha1.DriftPolicy{RetryInterval: v1alpha1.Duration(interval.String()), StabilizationWindow: v1alpha1.Duration(window.String()), RetryAmount: &limit}
		clock := clocktesting.NewFakeClock(epoch)
		var steady, crashing patch.Streak
		// The model: repairs counts those since the last clean window, and lastDrift is when drift was last seen.
		var drifted bool
		var repairs int32
		var lastDrift, scheduledAt time.Time
		for range 100 {
			clock.Step(upTo(2 * time.Second))
			now := clock.Now()
			if random.IntN(3) == 0 {
				drifted = !drifted
			}
			if now.Sub(lastDrift) >= window-time.Microsecond && steady.Due.IsZero() {
				repairs = 0
			}
			if steady.Due.IsZero() {
				scheduledAt = now
			}
			var step, stepAfterCrash patch.Step
			steady, step = steady.Observe(policy, drifted, now)
			crashing, stepAfterCrash = restarted(g, crashing).Observe(policy, drifted, now)
			g.Expect(stepAfterCrash).To(Equal(step), "seed %d", seed)
			g.Expect(crashing).To(Equal(steady), "seed %d", seed)
			if seen[step]++; drifted {
				lastDrift = now
			}
			if step == patch.GiveUp {
				g.Expect(steady.Count).To(And(Equal(limit), BeNumerically(">", 0)), "seed %d", seed)
				break
			}
			if step == patch.Repair {
				repairs++
				g.Expect(drifted).To(BeTrue(), "seed %d", seed)
				g.Expect(limit == 0 || repairs <= limit).To(BeTrue(), "seed %d: repair %d of %d", seed, repairs, limit)
				g.Expect(now.Sub(scheduledAt)).To(BeNumerically(">=", interval<<(steady.Count-1)), "seed %d", seed)
				steady, crashing, drifted = steady.Ended(now), crashing.Ended(now), false
			}
		}
	}
	g.Expect(seen).To(HaveEach(BeNumerically(">", 20)))
	g.Expect(seen).To(HaveLen(3))
}
