package patch

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/countersign/countersign/api/v1alpha1"
)

// MaxRepairWait is the longest wait before a repair.
const MaxRepairWait = 24 * time.Hour

// RepairWait returns how long the nth repair of a streak waits, counting from 1.
func RepairWait(policy *v1alpha1.DriftPolicy, n int32) time.Duration {
	return Doubled(policy.RetryInterval.Or(5*time.Minute), n, MaxRepairWait)
}

// Doubled returns the nth of a series of waits that starts at first and doubles up to a limit.
func Doubled(first time.Duration, n int32, limit time.Duration) time.Duration {
	for ; n > 1 && first > 0 && first < limit; n-- {
		first *= 2
	}
	return min(first, limit)
}

// Streak is the drift clock's whole state. It is stored in a patch's status, and so survives a restart.
type Streak struct {
	// Count is the number of repairs used, including the one that is scheduled.
	Count int32
	// Due is the deadline of the scheduled repair, or zero.
	Due time.Time
	// CleanSince is when the last drift ended.
	CleanSince time.Time
}

// Step is what the drift clock asks for.
type Step int

// The steps.
const (
	// Wait asks for nothing until the target changes or Next comes.
	Wait Step = iota
	// Repair asks for a write, and then for Ended.
	Repair
	// GiveUp is drift with no repairs left.
	GiveUp
)

// Observe advances the clock by one look at the target.
func (s Streak) Observe(policy *v1alpha1.DriftPolicy, drifted bool, now time.Time) (Streak, Step) {
	if !s.Due.IsZero() {
		switch {
		case now.Before(s.Due):
			return s, Wait
		case drifted:
			return s, Repair
		}
		return s.Ended(now), Wait
	}
	if !now.Before(s.Next(policy)) {
		s.Count = 0
	}
	if !drifted {
		return s, Wait
	}
	if limit := ptr.Deref(policy.RetryAmount, 3); limit > 0 && s.Count >= limit {
		return s, GiveUp
	}
	s.Count++
	// The status keeps microseconds. Rounding up means that no repair comes early after a restart.
	s.Due = now.Add(RepairWait(policy, s.Count) + time.Microsecond - 1).Truncate(time.Microsecond)
	return s, Wait
}

// Ended spends the scheduled repair.
func (s Streak) Ended(now time.Time) Streak {
	return Streak{Count: s.Count, CleanSince: now.Truncate(time.Microsecond)}
}

// Next returns when the clock has something to do by itself, or zero.
func (s Streak) Next(policy *v1alpha1.DriftPolicy) time.Time {
	if !s.Due.IsZero() || s.Count == 0 {
		return s.Due
	}
	return s.CleanSince.Add(policy.StabilizationWindow.Or(15 * time.Minute))
}
