package audit

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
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
func Records(ctx context.Context, c client.Reader, options ...client.ListOption) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		first := Once()
		for segment, err := range segments(ctx, c, options...) {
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

func recordsOf(segment *v1alpha1.AuditSegment) (records []Record, err error) {
	records = make([]Record, len(segment.Spec.Records))
	for i, line := range segment.Spec.Records {
		if records[i], err = decode(line); err != nil {
			return nil, fmt.Errorf("AuditSegment %s: %w", segment.Name, err)
		}
	}
	return records, nil
}

// About returns the events that concern one Proposal or patch, in order.
func About(ctx context.Context, c client.Reader, uid types.UID) ([]Record, error) {
	var records []Record
	for record, err := range Records(ctx, c, client.HasLabels{aboutLabel(uid)}) {
		if err != nil {
			return nil, err
		}
		if slices.Contains(record.subjects(), uid) {
			records = append(records, record)
		}
	}
	return records, nil
}

// subjects returns the UIDs of the Proposal and the patch that a record concerns. A refused
// decision may name a UID that a client made up, which must not break the segment's labels.
func (r Record) subjects() []types.UID {
	var uids []types.UID
	if r.Proposal != nil {
		uids = append(uids, r.Proposal.UID)
	}
	if r.Patch != nil {
		uids = append(uids, r.Patch.UID)
	}
	return slices.DeleteFunc(uids, func(uid types.UID) bool { return len(validation.IsQualifiedName(aboutLabel(uid))) > 0 })
}
