package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Prune deletes the segments that are exported and hold only records from before a time, and returns
// how many. It records the new floor, then signs it, then deletes, so it may be stopped anywhere.
func (l *Log) Prune(ctx context.Context, before time.Time) (int, error) {
	head, marks, err := l.chain.catchUp(ctx)
	if err != nil {
		return 0, err
	}
	limit := Mark{Sequence: min(marks.Exported.Sequence, head.Sequence-1)}
	floor, err := l.chain.expired(ctx, marks.Floor, limit, before)
	if err != nil {
		return 0, err
	}
	if floor != marks.Floor {
		err := l.Append(ctx, Record{
			ID: ID("prune", floor.Hash), Type: TypePrune, Floor: &floor, Result: "Pruned",
			Message: fmt.Sprintf("Pruning %s: exported, and older than %s.", span(marks.Floor.Sequence+1, floor.Sequence), before.UTC().Format(time.RFC3339)),
		})
		if err != nil {
			return 0, err
		}
		marks.Floor = floor
		if err := l.chain.save(ctx, marks); err != nil {
			return 0, err
		}
	}
	return l.chain.sweep(ctx, floor)
}

// expired returns the highest floor up to the limit. Ages come from the signed records, as a restore renews creation times.
func (c *chain) expired(ctx context.Context, floor, limit Mark, before time.Time) (Mark, error) {
	for segment, err := range c.between(ctx, floor, limit) {
		if err != nil {
			return floor, err
		}
		records, err := recordsOf(segment)
		if err != nil || slices.ContainsFunc(records, func(r Record) bool { return !r.Time.Before(before) }) {
			return floor, err
		}
		// Pruning nothing but the records of earlier prunes would keep an idle log going for ever.
		if slices.ContainsFunc(records, func(r Record) bool { return r.Type != TypePrune }) {
			floor = markOf(segment)
		}
	}
	return floor, nil
}

// sweep deletes whatever is stored at or below the floor.
func (c *chain) sweep(ctx context.Context, floor Mark) (deleted int, err error) {
	for segment, err := range segments(ctx, c.client, client.Limit(serverPageSize)) {
		if err != nil || segment.Name > segmentName(floor.Sequence) {
			return deleted, err
		}
		if err := client.IgnoreNotFound(c.client.Delete(ctx, segment)); err != nil {
			return deleted, fmt.Errorf("pruning AuditSegment %s: %w", segment.Name, err)
		}
		deleted++
	}
	return deleted, nil
}

// mend rebuilds a ledger that was lost or restored from too old a backup. The last prune's own
// record lies above its floor, so the log still says, under a signature, where that is.
func (c *chain) mend(ctx context.Context, marks *ledger) error {
	oldest, err := c.oldest(ctx)
	if err != nil || oldest == nil || oldest.Spec.Sequence <= marks.Floor.Sequence+1 {
		return err
	}
	floor := marks.Floor
	for segment, err := range segments(ctx, c.client, client.Limit(serverPageSize)) {
		if err == nil {
			err = VerifySegment(ctx, c.ring, segment)
		}
		if err != nil {
			return err
		}
		records, err := recordsOf(segment)
		if err != nil {
			return err
		}
		for _, record := range records {
			if record.Floor != nil {
				floor = later(floor, *record.Floor)
			}
		}
	}
	if floor == marks.Floor {
		return nil
	}
	marks.Floor, marks.Exported = floor, later(marks.Exported, floor)
	return c.save(ctx, marks)
}
