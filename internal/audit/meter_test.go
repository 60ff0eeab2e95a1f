package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

// sink stores each id once, as a Log does.
type sink struct {
	mu      sync.Mutex
	down    bool
	records []Record
}

func (s *sink) write(_ context.Context, records ...Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errors.New("the log is down")
	}
	for _, record := range records {
		if !slices.ContainsFunc(s.records, func(r Record) bool { return r.ID == record.ID }) {
			s.records = append(s.records, record)
		}
	}
	return nil
}

func (s *sink) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// tell returns how many records have each result, and the sum of the counts.
func (s *sink) tell() (results map[string]int, counted int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	results = map[string]int{}
	for _, record := range s.records {
		if results[record.Result]++; record.Repeats != nil {
			counted += int(record.Repeats.Count)
		}
	}
	return results, counted
}

func metering(t *testing.T, test func(g *WithT, ctx context.Context, m *Meter, s *sink)) {
	synctest.Test(t, func(t *testing.T) {
		s := &sink{}
		m := newMeter(s.write)
		m.Allowance = 1 << 20
		test(NewWithT(t), t.Context(), m, s)
	})
}

func flap(n int) Record {
	return Record{ID: fmt.Sprint("flap", n), Type: TypeDrift, Result: "Drifted", Patch: &v1alpha1.PatchRef{Name: "grow", UID: "patch"}}
}

func TestAMonthOfFlapsIsCountedInFewRecords(t *testing.T) {
	metering(t, func(g *WithT, ctx context.Context, m *Meter, s *sink) {
		const flaps = 30 * 24 * 12
		for n := range flaps {
			g.Expect(m.Observe(ctx, "patch", flap(n))).To(Succeed())
			g.Expect(m.Observe(ctx, "patch", flap(n))).To(Succeed(), "a retry is no second event")
			time.Sleep(5 * time.Minute)
		}
		g.Expect(m.Flush(ctx)).To(Succeed())
		results, counted := s.tell()
		g.Expect(results["Drifted"] + counted).To(Equal(flaps))
		g.Expect(results[ResultCounted]).To(Equal(results[ResultCounting]))
		g.Expect(len(s.records)).To(BeNumerically("<", 30*35))
		g.Expect(s.records).To(HaveEach(HaveField("Patch.Name", "grow")))
	})
}

func TestACountIsAnnouncedAtOnceAndOutlastsAnOutage(t *testing.T) {
	metering(t, func(g *WithT, ctx context.Context, m *Meter, s *sink) {
		for n := range 25 {
			event := flap(n)
			event.Proposal = &v1alpha1.ProposalRef{Name: event.ID}
			g.Expect(m.Note(ctx, "one", "", event)).To(Succeed())
		}
		g.Expect(m.Note(ctx, "another", "", flap(100))).To(Succeed())
		g.Expect(m.Note(ctx, "one", "another cause", flap(101))).To(Succeed())
		results, _ := s.tell()
		g.Expect(results).To(Equal(map[string]int{"Drifted": repeatBurst + 2, ResultCounting: 1}), "a kill now would leave a count open")

		s.setDown(true)
		time.Sleep(10 * time.Minute)
		s.setDown(false)
		time.Sleep(2 * time.Minute)
		results, counted := s.tell()
		g.Expect(results).To(HaveKeyWithValue(ResultCounted, 1))
		g.Expect(counted).To(Equal(15))
		g.Expect(s.records[len(s.records)-1].Proposal).To(BeNil(), "it names only what all the events share")
	})
}

func large(n int) Record {
	return Record{ID: fmt.Sprint("large", n), Type: TypeRepair, Stage: Intent, Result: "Large", Message: strings.Repeat("x", 300<<10), Proposal: &v1alpha1.ProposalRef{UID: "proposal"}}
}

func isSpent(ctx context.Context, m *Meter, source Source) bool {
	_, spent := m.Spent(ctx, source)
	return spent
}

func TestASpentAllowanceStopsNoIntentAndComesBack(t *testing.T) {
	metering(t, func(g *WithT, ctx context.Context, m *Meter, s *sink) {
		for _, n := range []int{0, 1, 2, 2, 2} {
			g.Expect(m.Charge(ctx, "one", large(n))).To(Succeed())
		}
		g.Expect(isSpent(ctx, m, "one")).To(BeFalse(), "retries are free")
		g.Expect(m.Charge(ctx, "one", large(3))).To(Succeed())
		g.Expect(isSpent(ctx, m, "one")).To(BeTrue())
		g.Expect(isSpent(ctx, m, "another")).To(BeFalse())

		g.Expect(m.Observe(ctx, "one", flap(0), large(4))).To(Succeed())
		g.Expect(m.Observe(ctx, "one", flap(1))).To(Succeed())
		results, _ := s.tell()
		g.Expect(results).To(Equal(map[string]int{"Large": 5, "Drifted": 1, ResultCounting: 1}))

		until, _ := m.Spent(ctx, "one")
		time.Sleep(time.Until(until) - time.Second)
		g.Expect(isSpent(ctx, m, "one")).To(BeTrue())
		time.Sleep(time.Second)
		g.Expect(isSpent(ctx, m, "one")).To(BeFalse())
	})
}

func TestWhatPeopleDecideOnCostsNothing(t *testing.T) {
	metering(t, func(g *WithT, ctx context.Context, m *Meter, _ *sink) {
		for n := range 20 {
			g.Expect(m.Charge(ctx, "one", large(n))).To(Succeed())
			m.Refund("one", "proposal")
			m.Refund("one", "proposal")
			g.Expect(isSpent(ctx, m, "one")).To(BeFalse())
		}
		g.Expect(m.Charge(ctx, "one", large(20), large(21), large(22), large(23))).To(Succeed())
		g.Expect(isSpent(ctx, m, "one")).To(BeTrue(), "refunds are no savings")
	})
}

func TestOneSourceCannotUseUpACrowdedLog(t *testing.T) {
	metering(t, func(g *WithT, ctx context.Context, m *Meter, s *sink) {
		crowded := true
		m.Crowded = func(context.Context) bool { return crowded }
		for day := range 365 {
			if !isSpent(ctx, m, "one") {
				g.Expect(m.Charge(ctx, "one", large(day))).To(Succeed())
			}
			time.Sleep(24 * time.Hour)
		}
		g.Expect(s.records).To(HaveLen(4))
		crowded = false
		g.Expect(isSpent(ctx, m, "one")).To(BeFalse())
	})
}

func TestABriefRecordIsSmallWhateverItsSourceWrote(t *testing.T) {
	g, huge := NewWithT(t), strings.Repeat("é", 125<<10)
	for _, targets := range [][]v1alpha1.ObjectRef{nil, {{Name: huge}}, {{Kind: huge}, {Namespace: huge}}} {
		brief := Record{Message: huge}.About(targets...).Brief()
		_, size, err := brief.encode()
		g.Expect(size, err).To(BeNumerically("<", 3<<10))
		g.Expect(brief.AllTargets()).To(HaveLen(len(targets)))
		g.Expect(brief.Message).To(ContainSubstring(hash(huge)))
	}
	small := Record{Message: "Grow"}.About(v1alpha1.ObjectRef{Name: "web"})
	g.Expect(small.Brief()).To(Equal(small))
}
