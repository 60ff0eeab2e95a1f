package proof

import (
	"maps"
	"time"
)

// A proposer's proofs may take burst at a stretch, and after that one part in parts of the time.
const (
	burst = time.Minute
	parts = 4
)

// shares holds, for each proposer, when the time that its proofs have taken is paid off. Only the one worker uses it.
type shares map[string]time.Time

// wait returns how long a proposer's next proof must wait, or at most 0.
func (s shares) wait(proposer string, now time.Time) time.Duration {
	paid, owes := s[proposer]
	if !owes {
		return 0
	}
	return paid.Sub(now) - (parts-1)*burst
}

func (s shares) charge(proposer string, start, end time.Time) {
	maps.DeleteFunc(s, func(_ string, paid time.Time) bool { return paid.Before(start) })
	paid, owes := s[proposer]
	if !owes {
		paid = start
	}
	s[proposer] = paid.Add(parts * end.Sub(start))
}
