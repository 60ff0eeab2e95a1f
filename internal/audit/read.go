package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

const pageSize = 200

func segments(ctx context.Context, c client.Reader, options ...client.ListOption) iter.Seq2[*v1alpha1.AuditSegment, error] {
	return func(yield func(*v1alpha1.AuditSegment, error) bool) {
		for next, more := "", true; more; more = next != "" {
			var page v1alpha1.AuditSegmentList
			if err := c.List(ctx, &page, append(options, client.Limit(pageSize), client.Continue(next))...); err != nil {
				yield(nil, fmt.Errorf("reading the audit log: %w", err))
				return
			}
			for i := range page.Items {
				if !yield(&page.Items[i], nil) {
					return
				}
			}
			next = page.Continue
		}
	}
}

// Records returns each event once, in order.
func Records(ctx context.Context, c client.Reader, options ...client.ListOption) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		seen := map[string]bool{}
		for segment, err := range segments(ctx, c, options...) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, line := range segment.Spec.Records {
				var record Record
				if err := json.Unmarshal([]byte(line), &record); err != nil {
					yield(record, fmt.Errorf("AuditSegment %s holds a malformed record: %w", segment.Name, err))
					return
				}
				if !seen[record.ID] && !yield(record, nil) {
					return
				}
				seen[record.ID] = true
			}
		}
	}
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

// Verify checks every signature and link of the stored chain, and returns the number of segments.
func Verify(ctx context.Context, c client.Reader, ring *keys.Ring) (int64, error) {
	var last v1alpha1.AuditSegmentSpec
	for segment, err := range segments(ctx, c) {
		if err == nil {
			err = VerifySegment(ctx, ring, segment)
		}
		if err != nil {
			return last.Sequence, err
		}
		if segment.Spec.Sequence != last.Sequence+1 || segment.Spec.Previous != last.Hash {
			return last.Sequence, fmt.Errorf("AuditSegment %s does not follow %s", segment.Name, segmentName(last.Sequence))
		}
		last = segment.Spec
	}
	return last.Sequence, nil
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
