package audit

import (
	"context"
	"iter"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

// walk is one pass over the stored log from its floor, which checks each segment against its
// signature and the one before.
type walk struct {
	client    client.Reader
	namespace string
	verify    trust
	// since, if set, lets the walk begin at the first segment with a record from then on, so that
	// damage to an old part does not make the rest unreadable.
	since time.Time

	// pruned is the floor, if records that the walk would have come to may lie below it. It is known from the first segment on.
	pruned int64
	last   Mark
	// passed is the last segment from before since.
	passed *v1alpha1.AuditSegment
	begun  bool
}

func (w *walk) segments(ctx context.Context) iter.Seq2[*v1alpha1.AuditSegment, error] {
	return func(yield func(*v1alpha1.AuditSegment, error) bool) {
		marks, err := w.toFloor(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for segment, err := range segments(ctx, w.client) {
			if err == nil && !w.begun {
				if err = w.approach(ctx, segment); err == nil && !w.begun {
					continue
				}
			}
			if err == nil {
				err = w.verify.link(w.last, segment)
			}
			if !yield(segment, err) || err != nil {
				return
			}
			w.last = markOf(segment)
		}
		if err := w.end(marks); err != nil {
			yield(nil, err)
		}
	}
}

func (w *walk) toFloor(ctx context.Context) (*ledger, error) {
	marks, err := readLedger(ctx, w.client, w.namespace, w.verify)
	if err == nil && marks.Floor.Sequence > w.last.Sequence {
		w.last, w.pruned, w.passed = marks.Floor, marks.Floor.Sequence, nil
	}
	return marks, err
}

// approach passes over a segment, or lets the walk begin with it.
func (w *walk) approach(ctx context.Context, segment *v1alpha1.AuditSegment) error {
	if segment.Spec.Sequence > w.last.Sequence+1 {
		// A prune may have come between reading the floor and listing.
		if _, err := w.toFloor(ctx); err != nil {
			return err
		}
	}
	switch {
	case segment.Spec.Sequence <= w.last.Sequence:
		return nil
	case allBefore(segment, w.since):
		w.last, w.pruned, w.passed = markOf(segment), 0, segment
		return nil
	}
	w.begun = true
	return w.checkPassed()
}

// checkPassed makes sure that the walk did not begin late because a segment was made to look old.
func (w *walk) checkPassed() error {
	if w.passed == nil {
		return nil
	}
	return w.verify.segment(w.passed)
}

func (w *walk) end(marks *ledger) error {
	end := marks.Exported.Sequence
	if marks.Floor.Sequence > 0 {
		// The head is never pruned, so a segment follows any floor.
		end = max(end, marks.Floor.Sequence+1)
	}
	if w.last.Sequence < end {
		return missing(w.last.Sequence+1, end)
	}
	return w.checkPassed()
}

func allBefore(segment *v1alpha1.AuditSegment, t time.Time) bool {
	if t.IsZero() {
		return false
	}
	records, err := recordsOf(segment)
	return err == nil && !slices.ContainsFunc(records, func(r Record) bool { return !r.Time.Before(t) })
}

// Verify checks every signature and link of the stored chain, and returns the number of segments
// that it has had, pruned ones included.
func Verify(ctx context.Context, c client.Reader, ring *keys.Ring) (int64, error) {
	w := &walk{client: c, namespace: ring.Namespace(), verify: trustRing(ctx, ring)}
	for _, err := range w.segments(ctx) {
		if err != nil {
			return 0, err
		}
	}
	return w.last.Sequence, nil
}

// Read passes on each selected record of the stored log, retries too, once its segment has verified.
// It needs no private key. It returns the floor if the selection may reach below it, and otherwise 0.
func Read(ctx context.Context, c client.Reader, namespace string, public keys.Public, selection Selection, each func(Record) error) (pruned int64, err error) {
	w := &walk{client: c, namespace: namespace, verify: public.Verify, since: selection.Since}
	for segment, err := range w.segments(ctx) {
		if err != nil {
			return 0, err
		}
		records, err := recordsOf(segment)
		for i := 0; err == nil && i < len(records); i++ {
			if selection.Matches(records[i]) {
				err = each(records[i])
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return w.pruned, nil
}
