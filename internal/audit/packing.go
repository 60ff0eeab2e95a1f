package audit

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// PackSize is how many segments fill a pack. More would compress little better, and every reader
// pays for one whole pack and for the segments that wait for the next.
const PackSize = 1024

// Pack moves the oldest segments into one pack, if enough were stored before a time to fill it, and
// returns how many. The head stays. It stores the pack, reads it back, notes it in the ledger and only
// then deletes, so it may be stopped anywhere, and the next call finishes the work.
func (l *Log) Pack(ctx context.Context, size int, before time.Time) (int64, error) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	c := l.chain
	head, marks, err := c.mended(ctx)
	if err == nil {
		err = c.settle(ctx, marks)
	}
	if err != nil {
		return 0, err
	}
	from := marks.freed()
	run, err := c.ripe(ctx, marks, head, size, before)
	if err != nil || run == nil {
		return 0, err
	}
	pack, err := newPack(ctx, c.ring, run, marks.Packs.To)
	if err != nil {
		return 0, err
	}
	if err := client.IgnoreAlreadyExists(c.client.Create(ctx, pack)); err != nil {
		return 0, fmt.Errorf("storing AuditPack %s: %w", pack.Name, err)
	}
	err = c.settle(ctx, marks)
	return marks.freed().Sequence - from.Sequence, err
}

// ripe returns the segments for one pack and the one that follows them, or nil if they are too few or too young.
func (c *chain) ripe(ctx context.Context, marks *ledger, head Mark, size int, before time.Time) (run []*v1alpha1.AuditSegment, err error) {
	from := marks.freed()
	full := func(to Mark) bool {
		return to.Sequence-from.Sequence > int64(size) || to.Sequence-from.Sequence > 1 && to.LogBytes-from.LogBytes > packBytes
	}
	if !full(head) {
		return nil, nil
	}
	for segment, err := range c.between(ctx, marks, from, head) {
		if err != nil {
			return nil, err
		}
		if run = append(run, segment); full(markOf(segment)) {
			return run, nil
		}
		if !segment.CreationTimestamp.Time.Before(before) {
			break
		}
	}
	return nil, nil
}

// settle notes the packs that the ledger lacks, and deletes the segments that packs hold.
func (c *chain) settle(ctx context.Context, marks *ledger) error {
	if err := c.adopt(ctx, marks); err != nil {
		return err
	}
	_, err := c.sweep(ctx, marks.Packs.Last)
	return err
}

// adopt notes each stored pack that verifies and goes on where the ledger ends.
func (c *chain) adopt(ctx context.Context, marks *ledger) error {
	for pack, err := range packs(ctx, c.client, marks.freed().Sequence, marks.Packs.Last.Sequence, nil) {
		from := marks.freed()
		if err != nil || pack.Spec.First > from.Sequence+1 {
			return err
		}
		run, err := trustRing(ctx, c.ring).openIndexed(pack)
		if err != nil {
			return err
		}
		if pack.Spec.Last <= from.Sequence {
			continue
		}
		if err := trustRing(ctx, c.ring).link(from, run[from.Sequence+1-pack.Spec.First]); err != nil {
			return fmt.Errorf("AuditPack %s is of another log: %w", pack.Name, err)
		}
		if from == marks.Floor {
			marks.Packs.From = pack.Spec.Offset
		}
		marks.Packs.Last, marks.Packs.To = markOf(run[len(run)-1]), pack.Spec.Offset+room(pack)
		if err := c.save(ctx, marks); err != nil {
			return err
		}
	}
	return nil
}
