package audit

import (
	"context"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// About returns the events that concern one Proposal or patch, in order. If the packs cannot be
// read, it returns the newer events beside the error.
func About(ctx context.Context, c client.Reader, uid types.UID) ([]Record, error) {
	// In this order, a segment that is packed meanwhile is seen twice, and never missed.
	recent, err := concerning(uid, segments(ctx, c, client.HasLabels{aboutLabel(uid)}))
	if err != nil {
		return nil, err
	}
	var old []Record
	first, err := oldest(ctx, c)
	// A reader needs no right to packs where the log has none.
	if first != nil && first.Spec.Sequence > 1 {
		old, err = concerning(uid, unpacked(ctx, c, 0, first.Spec.Sequence-1, query{indexKey(string(uid))}))
	}
	once := Once()
	return slices.DeleteFunc(append(old, recent...), func(r Record) bool { return !once(r) }), err
}

func concerning(uid types.UID, source iter.Seq2[*v1alpha1.AuditSegment, error]) (found []Record, err error) {
	for segment, err := range source {
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(segment.Spec.Records, func(line string) bool { return strings.Contains(line, string(uid)) }) {
			continue
		}
		records, err := recordsOf(segment)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(records, func(r Record) bool { return !slices.Contains(r.subjects(), uid) })...)
	}
	return found, nil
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
