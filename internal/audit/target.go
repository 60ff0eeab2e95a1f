package audit

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// OfTarget passes on the events about KIND/NAME or KIND/NAMESPACE/NAME, in order, and reports whether the
// log's beginning is pruned. It fetches only the segments and packs whose labels mention the name, and the
// segments that an older release left without such labels. It checks no signature.
func OfTarget(ctx context.Context, c client.Reader, target string, each func(Record)) (pruned bool, err error) {
	type part struct {
		sequence int64
		records  []Record
	}
	selected := func(source iter.Seq2[*v1alpha1.AuditSegment, error], each func(part)) error {
		for segment, err := range source {
			if err != nil {
				return err
			}
			records, err := recordsOf(segment)
			if err != nil {
				return err
			}
			records = slices.DeleteFunc(records, func(r Record) bool { return !namesTarget(target, r.AllTargets()) })
			if len(records) > 0 {
				each(part{segment.Spec.Sequence, slices.Clone(records)})
			}
		}
		return nil
	}
	// Segments are read before packs, so that one which is packed meanwhile is seen twice, and never missed.
	var recent []part
	for _, terms := range []string{"!" + labelIndexed, indexKey(target)} {
		selector, err := labels.Parse(terms)
		if err == nil {
			err = selected(segments(ctx, c, client.MatchingLabelsSelector{Selector: selector}), func(p part) { recent = append(recent, p) })
		}
		if err != nil {
			return false, err
		}
	}
	slices.SortFunc(recent, func(a, b part) int { return cmp.Compare(a.sequence, b.sequence) })

	once := Once()
	pass := func(p part) {
		for _, record := range p.records {
			if once(record) {
				each(record)
			}
		}
	}
	first, err := oldest(ctx, c)
	if err == nil && first != nil && first.Spec.Sequence > 1 {
		if err = selected(unpacked(ctx, c, 0, first.Spec.Sequence-1, query{indexKey(target)}), pass); err == nil {
			pruned, err = lacksFirstPack(ctx, c)
		}
	}
	if err != nil {
		return false, err
	}
	for _, p := range recent {
		pass(p)
	}
	return pruned, nil
}

func lacksFirstPack(ctx context.Context, c client.Reader) (bool, error) {
	err := c.Get(ctx, client.ObjectKey{Name: segmentName(1)}, &v1alpha1.AuditPack{})
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("reading the packed audit log: %w", err)
	}
	return false, nil
}
