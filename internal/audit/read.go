package audit

import (
	"context"
	"fmt"
	"iter"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// repeatWindow is how many events apart a retry may lie and still be recognised. It bounds a reader's memory.
const repeatWindow = 1 << 15

// Once returns a filter that is true for an event's first record, and false for those of its retries.
func Once() func(Record) bool {
	seen := lru.New(repeatWindow)
	return func(record Record) bool {
		_, repeated := seen.Get(record.ID)
		seen.Add(record.ID, nil)
		return !repeated
	}
}

// Records returns each stored event once, in order. It checks no signature.
func Records(ctx context.Context, c client.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		first := Once()
		for segment, err := range stored(ctx, c) {
			var records []Record
			if err == nil {
				records, err = recordsOf(segment)
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range records {
				if first(record) && !yield(record, nil) {
					return
				}
			}
		}
	}
}

// stored returns every segment, packed or not, unchecked and without the ledger. One that is being packed may come twice.
func stored(ctx context.Context, c client.Reader, options ...client.ListOption) iter.Seq2[*v1alpha1.AuditSegment, error] {
	return func(yield func(*v1alpha1.AuditSegment, error) bool) {
		var at, packed int64
		for segment, err := range segments(ctx, c, options...) {
			if err != nil {
				yield(nil, err)
				return
			}
			// A pack is stored before its segments go, so it is there by the time that their gap shows.
			if segment.Spec.Sequence > at+1 {
				for old, err := range unpacked(ctx, c, max(packed, at-1), segment.Spec.Sequence-1, nil) {
					if !yield(old, err) || err != nil {
						return
					}
					packed = old.Spec.Sequence
				}
			}
			if at = max(packed, segment.Spec.Sequence); at > packed && !yield(segment, nil) {
				return
			}
		}
	}
}

// unpacked returns the segments of what packs returns, unchecked.
func unpacked(ctx context.Context, c client.Reader, after, needed int64, q query) iter.Seq2[*v1alpha1.AuditSegment, error] {
	return func(yield func(*v1alpha1.AuditSegment, error) bool) {
		for pack, err := range packs(ctx, c, after, needed, q) {
			var run []*v1alpha1.AuditSegment
			if err == nil {
				run, err = trust(unchecked).open(pack)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, segment := range run {
				if !yield(segment, nil) {
					return
				}
			}
		}
	}
}

func recordsOf(run ...*v1alpha1.AuditSegment) (records []Record, err error) {
	for _, segment := range run {
		for _, line := range segment.Spec.Records {
			record, err := decode(line)
			if err != nil {
				return nil, fmt.Errorf("AuditSegment %s: %w", segment.Name, err)
			}
			records = append(records, record)
		}
	}
	return records, nil
}
