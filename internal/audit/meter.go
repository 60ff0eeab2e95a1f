package audit

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/countersign/countersign/api/v1alpha1"
)

const (
	// refillTime is how long a whole allowance takes to come back.
	refillTime = 4 * 24 * time.Hour
	// crowdedRecheck is how soon a source that waits for an export is told to ask again.
	crowdedRecheck = 5 * time.Minute
	// metered bounds each of a Meter's memories. What it forgets starts anew, which costs room and loses no count.
	metered = 1 << 14
)

// Source is whoever or whatever can cause records without anyone's approval.
type Source string

// FromUser is the source of a Kubernetes user's Proposals.
func FromUser(user v1alpha1.Proposer) Source { return Source("user " + user.Username) }

// FromDryRuns is the source of a user's dry runs. Nobody can refund those, so they must not cost the user its right to propose.
func FromDryRuns(user v1alpha1.Proposer) Source { return Source("dry runs " + user.Username) }

// FromPerson is the source of a person's refused decisions.
func FromPerson(who v1alpha1.Identity) Source { return Source("person " + ID(who.Issuer, who.Subject)) }

// FromPatch is the source of what a patch's target causes once the patch is applied.
func FromPatch(p v1alpha1.PatchRef) Source { return Source("patch " + p.UID) }

// Meter keeps any one source from filling the log. Each has an allowance of bytes. A record that an act must wait
// for is always written, so it is the act that waits while the allowance is Spent. Any other record is then only counted.
type Meter struct {
	// Allowance is in bytes, and 0 is unlimited. Like Crowded, it is set before the first record.
	Allowance int64
	// Crowded reports whether the log is running out of room. No allowance comes back meanwhile.
	Crowded func(context.Context) bool

	write func(context.Context, ...Record) error

	mu sync.Mutex
	// accounts holds each source's account, and debts what each Proposal has cost.
	accounts, debts *lru.Cache
	// charged holds the ids that are paid for, and counted says of each noted event whether it was counted, so that a retry costs nothing.
	charged, counted *lru.Cache
	// repeats holds a limiter for each kind of event of each source.
	repeats *lru.Cache
	tallies map[series]*tally
	// unwritten are the counts whose time is up.
	unwritten []Record
}

func newMeter(write func(context.Context, ...Record) error) *Meter {
	return &Meter{
		Crowded: func(context.Context) bool { return false }, write: write, tallies: map[series]*tally{},
		accounts: lru.New(metered), debts: lru.New(metered), charged: lru.New(metered), counted: lru.New(metered), repeats: lru.New(metered),
	}
}

// account is what one source has cost.
type account struct {
	// clearAt is when all that it has used will have come back.
	clearAt time.Time
	// recent is what it has used since the log was last seen to have room.
	recent int64
	// span is the length of its last count, which ended at spanEnd.
	span    time.Duration
	spanEnd time.Time
}

func (m *Meter) account(source Source) *account { return recall(m.accounts, source, new(account)) }

// recall returns what a cache holds for a key, which is fresh the first time.
func recall[T any](cache *lru.Cache, key lru.Key, fresh T) T {
	if known, ok := cache.Get(key); ok {
		return known.(T)
	}
	cache.Add(key, fresh)
	return fresh
}

// book takes bytes from an allowance, or gives them back.
func (m *Meter) book(source Source, bytes int64) {
	a := m.account(source)
	if now := time.Now(); a.clearAt.Before(now) {
		a.clearAt = now
	}
	a.clearAt = a.clearAt.Add(time.Duration(float64(refillTime) * float64(bytes) / float64(m.Allowance)))
	a.recent = max(0, a.recent+bytes)
}

// Charge appends records at a source's cost, whatever is left of its allowance.
func (m *Meter) Charge(ctx context.Context, source Source, records ...Record) error {
	if err := m.write(ctx, records...); err != nil || m.Allowance == 0 {
		return err
	}
	overhead := segmentOverhead
	for _, record := range records {
		_, size, _ := record.encode() // It has just been encoded for the log.
		if m.pay(source, record, int64(size+overhead)) {
			overhead = 0
		}
	}
	return nil
}

func (m *Meter) pay(source Source, record Record, cost int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, paid := m.charged.Get(record.ID); paid {
		return false
	}
	m.charged.Add(record.ID, nil)
	m.book(source, cost)
	if record.Proposal != nil {
		*recall(m.debts, debt{source, record.Proposal.UID}, new(int64)) += cost
	}
	return true
}

type debt struct {
	source   Source
	proposal types.UID
}

// Refund gives back what a Proposal has cost its proposer. What people take the time to decide on is no flood.
func (m *Meter) Refund(source Source, proposal types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if cost, ok := m.debts.Get(debt{source, proposal}); ok {
		m.debts.Remove(debt{source, proposal})
		m.book(source, -*cost.(*int64))
	}
}

// Spent reports whether a source has used up its allowance, and when to ask again.
func (m *Meter) Spent(ctx context.Context, source Source) (until time.Time, spent bool) {
	if m.Allowance == 0 {
		return time.Time{}, false
	}
	m.mu.Lock()
	a := m.account(source)
	until, recent := a.clearAt.Add(-refillTime), a.recent
	m.mu.Unlock()
	switch {
	case until.After(time.Now()):
		return until, true
	case recent < m.Allowance:
		return time.Time{}, false
	case m.Crowded(ctx):
		return time.Now().Truncate(crowdedRecheck).Add(crowdedRecheck), true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	a.recent = 0
	return time.Time{}, false
}
