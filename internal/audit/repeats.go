package audit

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// Events that are alike are recorded repeatBurst at once, and then one each repeatInterval.
	repeatBurst    = 10
	repeatInterval = time.Hour
	// A source's first count is soon in the log. Each further one runs twice as long, so that a source that never stops costs little.
	firstSpan   = time.Minute
	longestSpan = 6 * time.Hour
	// quietTime without a count takes a source back to the firstSpan.
	quietTime = 24 * time.Hour
)

// The results of the records that open and close a count.
const (
	ResultCounting = "Counting"
	ResultCounted  = "Counted"
)

// Repeats stands for events that got no record of their own.
type Repeats struct {
	// Result is what their records would have said.
	Result string `json:"result"`
	// Count, First and Last are set once the count is closed.
	Count int64     `json:"count,omitempty"`
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// series is the events that one count takes.
type series struct {
	source Source
	kind   Type
	result string
}

// tally is an open count.
type tally struct {
	// opening goes into the log before the first event is counted, so that a count which a kill has lost is seen to be missing.
	opening Record
	// about holds what all the events have in common.
	about   Record
	repeats Repeats
	timer   *time.Timer
}

// Observe appends what a pass has to say of a source. If that is nothing but observations, it notes each of them.
func (m *Meter) Observe(ctx context.Context, source Source, records ...Record) error {
	if slices.ContainsFunc(records, func(r Record) bool { return r.Stage != "" }) {
		return m.Charge(ctx, source, records...)
	}
	for _, record := range records {
		if err := m.Note(ctx, source, "", record); err != nil {
			return err
		}
	}
	return nil
}

// Note appends the records of one event that no act waits for, or counts the event if its source is Spent or has had many
// that are alike. The last record names the event, and events are alike if that has the same type and result and they have the same cause.
func (m *Meter) Note(ctx context.Context, source Source, cause string, records ...Record) error {
	event := records[len(records)-1]
	for _, record := range records {
		if event.Actor == nil {
			event.Actor = record.Actor
		}
	}
	_, spent := m.Spent(ctx, source)
	opening, counted := m.count(ctx, series{source, event.Type, event.Result}, cause, event, spent)
	switch {
	case !counted:
		return m.Charge(ctx, source, records...)
	case opening == nil:
		return nil
	}
	// The log stores it only once.
	return m.write(ctx, *opening)
}

// count decides an event's fate once, and returns the opening of the count that took it, if that is still open.
func (m *Meter) count(ctx context.Context, of series, cause string, event Record, spent bool) (opening *Record, counted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if fate, retry := m.counted.Get(event.ID); retry {
		counted = fate.(bool)
	} else {
		alike := recall(m.repeats, ID(string(of.source), string(of.kind), of.result, cause), rate.NewLimiter(rate.Every(repeatInterval), repeatBurst))
		counted = spent || !alike.Allow()
		if m.counted.Add(event.ID, counted); counted {
			m.tally(ctx, of, event).add(event)
		}
	}
	if t := m.tallies[of]; t != nil {
		opening = &t.opening
	}
	return opening, counted
}

// tally returns the series' open count, which it opens if need be.
func (m *Meter) tally(ctx context.Context, of series, event Record) *tally {
	if t := m.tallies[of]; t != nil {
		return t
	}
	a, now := m.account(of.source), time.Now().UTC()
	if now.Sub(a.spanEnd) > quietTime {
		a.span = 0
	}
	a.span = min(max(2*a.span, firstSpan), longestSpan)
	a.spanEnd = now.Add(a.span)
	t := &tally{
		about:   Record{Type: of.kind, Actor: event.Actor, Proposal: event.Proposal, Patch: event.Patch, Target: event.Target},
		repeats: Repeats{Result: of.result, First: now},
	}
	t.opening = t.about
	t.opening.ID, t.opening.Result, t.opening.Repeats = ID("counting", event.ID, now.String()), ResultCounting, &Repeats{Result: of.result}
	t.opening.Message = fmt.Sprintf("There are too many events like this one (%s) to record each, so they are counted until %s. If no count follows, the server was killed and the count is lost.",
		t.name(), a.spanEnd.Format(time.RFC3339))
	ctx = context.WithoutCancel(ctx)
	t.timer = time.AfterFunc(a.span, func() {
		m.mu.Lock()
		m.close(of, t)
		m.mu.Unlock()
		m.deliver(ctx)
	})
	m.tallies[of] = t
	return t
}

func (t *tally) name() string {
	return strings.TrimSpace(string(t.about.Type) + " " + t.repeats.Result)
}

func (t *tally) add(event Record) {
	t.repeats.Count, t.repeats.Last = t.repeats.Count+1, time.Now().UTC()
	t.about.Proposal, t.about.Patch, t.about.Target = common(t.about.Proposal, event.Proposal), common(t.about.Patch, event.Patch), common(t.about.Target, event.Target)
}

func common[T any](a, b *T) *T {
	if reflect.DeepEqual(a, b) {
		return a
	}
	return nil
}

func (m *Meter) close(of series, t *tally) {
	if m.tallies[of] != t {
		return
	}
	t.timer.Stop()
	delete(m.tallies, of)
	record := t.about
	record.ID, record.Result, record.Repeats = ID("counted", t.opening.ID), ResultCounted, &t.repeats
	record.Message = fmt.Sprintf("Events (%s) that have no record of their own, from %s to %s: %d.",
		t.name(), t.repeats.First.Format(time.RFC3339), t.repeats.Last.Format(time.RFC3339), t.repeats.Count)
	m.unwritten = append(m.unwritten, record)
}

// deliver writes the closed counts, and tries again for as long as the log is out of reach.
func (m *Meter) deliver(ctx context.Context) {
	if err := m.writeCounts(ctx); err != nil {
		log.FromContext(ctx).Error(err, "recording a count of repeated events")
		time.AfterFunc(firstSpan, func() { m.deliver(ctx) })
	}
}

func (m *Meter) writeCounts(ctx context.Context) error {
	m.mu.Lock()
	records := slices.Clone(m.unwritten)
	m.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	if err := m.write(ctx, records...); err != nil {
		return fmt.Errorf("recording %d counts of repeated events: %w", len(records), err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unwritten = slices.DeleteFunc(m.unwritten, func(r Record) bool {
		return slices.ContainsFunc(records, func(written Record) bool { return written.ID == r.ID })
	})
	return nil
}

// Flush closes and writes every count. A server calls it as it stops.
func (m *Meter) Flush(ctx context.Context) error {
	m.mu.Lock()
	for of, t := range m.tallies {
		m.close(of, t)
	}
	m.mu.Unlock()
	return m.writeCounts(ctx)
}
