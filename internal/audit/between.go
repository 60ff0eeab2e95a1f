package audit

import (
	"context"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/countersign/countersign/api/v1alpha1"
)

// between returns the checked segments after one mark and up to another. It asks for each by name,
// because a list cannot begin in the middle.
func (c *chain) between(ctx context.Context, marks *ledger, after, last Mark) iter.Seq2[*v1alpha1.AuditSegment, error] {
	return func(yield func(*v1alpha1.AuditSegment, error) bool) {
		var run []*v1alpha1.AuditSegment
		for at := after; at.Sequence < last.Sequence; at, run = markOf(run[0]), run[1:] {
			var err error
			if len(run) == 0 {
				run, err = c.from(ctx, marks, at.Sequence+1)
			}
			if err == nil {
				err = trustRing(ctx, c.ring).link(at, run[0])
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(run[0], nil) {
				return
			}
		}
	}
}

// from returns a segment that must exist, and those that follow it in the same object.
func (c *chain) from(ctx context.Context, marks *ledger, sequence int64) ([]*v1alpha1.AuditSegment, error) {
	if sequence > marks.Packs.Last.Sequence {
		// If it is gone, it may have been packed since the ledger was read.
		if segment, err := c.segment(ctx, sequence); !apierrors.IsNotFound(err) {
			return []*v1alpha1.AuditSegment{segment}, err
		}
	}
	pack, err := holding(ctx, c.client, sequence)
	if err != nil {
		return nil, err
	}
	run, err := trustRing(ctx, c.ring).open(pack)
	if err != nil {
		return nil, err
	}
	return run[sequence-pack.Spec.First:], nil
}
