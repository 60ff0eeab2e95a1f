package audit

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Mend rebuilds a ledger that was lost, restored from too old a backup, or rewritten by a release
// that knows no packs. Archive and Pack begin with it.
func (l *Log) Mend(ctx context.Context) error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	_, _, err := l.chain.mended(ctx)
	return err
}

// mended returns the head, and a ledger that accounts for all that lies before the oldest segment, if anything can.
func (c *chain) mended(ctx context.Context) (Mark, *ledger, error) {
	head, marks, err := c.catchUp(ctx)
	if err != nil {
		return head, nil, err
	}
	first, err := oldest(ctx, c.client)
	for _, step := range []func(context.Context, *ledger) error{c.adopt, c.findFloor, c.adopt} {
		if err == nil && first != nil && first.Spec.Sequence > marks.freed().Sequence+1 {
			err = step(ctx, marks)
		}
	}
	return head, marks, err
}

// findFloor reads the floor from the log. The last prune's own record lies above its floor, so the
// log still says, under a signature, where that is.
func (c *chain) findFloor(ctx context.Context, marks *ledger) error {
	floor := marks.Floor
	for segment, err := range stored(ctx, c.client, client.Limit(serverPageSize)) {
		if err != nil {
			return err
		}
		records, err := recordsOf(segment)
		records = slices.DeleteFunc(records, func(r Record) bool { return r.Floor == nil })
		if len(records) > 0 {
			err = VerifySegment(ctx, c.ring, segment)
		}
		if err != nil {
			return err
		}
		for _, record := range records {
			floor = later(floor, *record.Floor)
		}
	}
	if floor == marks.Floor {
		return nil
	}
	marks.Exported = later(marks.Exported, floor)
	return c.raiseFloor(ctx, marks, floor)
}
