package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// selection spares the walk the packs that hold none of it. With a Since, the walk begins at the first
	// segment with a record from then on, so that damage to an old part does not make the rest unreadable.
	selection Selection
	each      func(*v1alpha1.AuditSegment) error

	// pruned is the floor, if records that the walk would have come to may lie below it. It is known from the first segment on.
	pruned int64
	last   Mark
	// passed is the last segment from before since.
	passed *v1alpha1.AuditSegment
	begun  bool
	// latest is the Latest of the last pack that was read.
	latest int64
}

var errStopped = errors.New("the caller has stopped")

func (w *walk) segments(ctx context.Context) iter.Seq2[*v1alpha1.AuditSegment, error] {
	return func(yield func(*v1alpha1.AuditSegment, error) bool) {
		w.each = func(segment *v1alpha1.AuditSegment) error {
			if !yield(segment, nil) {
				return errStopped
			}
			return nil
		}
		if err := w.run(ctx); err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// run tells a gap from what pruning and packing have done meanwhile.
func (w *walk) run(ctx context.Context) error {
	marks, err := readLedger(ctx, w.client, w.namespace, w.verify)
	for err == nil {
		w.last, w.pruned, w.passed = marks.Floor, marks.Floor.Sequence, nil
		failure, before := w.pass(ctx, marks), marks
		if !errors.Is(failure, errMissing) {
			return failure
		}
		switch marks, err = readLedger(ctx, w.client, w.namespace, w.verify); {
		case err != nil:
		case w.begun && marks.Floor.Sequence > w.last.Sequence:
			return fmt.Errorf("the audit log was pruned up to segment %d while it was being read; try again", marks.Floor.Sequence)
		case w.begun || marks.Floor == before.Floor && marks.Packs == before.Packs:
			return failure
		}
	}
	return err
}

func (w *walk) pass(ctx context.Context, marks *ledger) error {
	end := marks.Exported.Sequence
	if freed := marks.freed().Sequence; freed > 0 {
		// The head is never pruned or packed.
		end = max(end, freed+1)
	}
	for page, err := range pages(ctx, w.client) {
		if err != nil {
			return err
		}
		// A pack is noted before its segments go. So the ledger, read after a page, accounts for all
		// that the page lacks, and for any stray segment in it.
		now, err := readLedger(ctx, w.client, w.namespace, w.verify)
		if err == nil {
			end = max(end, now.Packs.Last.Sequence)
			err = w.unpack(ctx, now.Packs.Last)
		}
		for i := 0; err == nil && i < len(page); i++ {
			if page[i].Spec.Sequence > now.Packs.Last.Sequence {
				err = w.visit(&page[i])
			}
		}
		if err != nil {
			return err
		}
	}
	if w.last.Sequence < end {
		return missing(w.last.Sequence+1, end)
	}
	return w.checkPassed()
}

func (w *walk) visit(segment *v1alpha1.AuditSegment) error {
	if !w.begun {
		if err := w.approach(segment); err != nil || !w.begun {
			return err
		}
	} else if err := w.verify.link(w.last, segment); err != nil {
		return err
	}
	w.last = markOf(segment)
	return w.each(segment)
}

// approach passes over a segment, or lets the walk begin with it.
func (w *walk) approach(segment *v1alpha1.AuditSegment) error {
	switch {
	case segment.Spec.Sequence <= w.last.Sequence:
		return nil
	case allBefore(segment, w.selection.Since):
		w.last, w.pruned, w.passed = markOf(segment), 0, segment
		return nil
	}
	err := cmp.Or(w.checkPassed(), w.verify.link(w.last, segment))
	w.begun = err == nil
	return err
}

// checkPassed makes sure that the walk did not begin late because a segment was made to look old.
func (w *walk) checkPassed() error {
	if w.passed == nil {
		return nil
	}
	return w.verify.segment(w.passed)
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
	w := &walk{client: c, namespace: namespace, verify: public.Verify, selection: selection}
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
