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
// A pack goes once all of its segments are below the floor.
func (l *Log) Prune(ctx context.Context, before time.Time) (int, error) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	head, marks, err := l.chain.catchUp(ctx)
	if err != nil {
		return 0, err
	}
	limit := Mark{Sequence: min(marks.Exported.Sequence, head.Sequence-1)}
	floor, err := l.chain.expired(ctx, marks, limit, before)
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
		if err := l.chain.raiseFloor(ctx, marks, floor); err != nil {
			return 0, err
		}
	}
	deleted, err := l.chain.sweep(ctx, floor)
	if err != nil || marks.Packs.Last.Sequence == 0 {
		return deleted, err
	}
	inPacks, err := l.chain.sweepPacks(ctx, floor)
	return deleted + inPacks, err
}

func (c *chain) raiseFloor(ctx context.Context, marks *ledger, floor Mark) error {
	marks.Floor, marks.Packs.From = floor, marks.Packs.To
	if floor.Sequence < marks.Packs.Last.Sequence {
		first, err := holding(ctx, c.client, floor.Sequence+1)
		if err != nil {
			return err
		}
		marks.Packs.From = first.Spec.Offset
	}
	return c.save(ctx, marks)
}

// expired returns the highest floor up to the limit. Ages come from the signed records, as a restore renews creation times.
func (c *chain) expired(ctx context.Context, marks *ledger, limit Mark, before time.Time) (Mark, error) {
	floor := marks.Floor
	for segment, err := range c.between(ctx, marks, floor, limit) {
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

// sweep deletes the AuditSegments at or below a mark.
func (c *chain) sweep(ctx context.Context, last Mark) (deleted int, err error) {
	for segment, err := range segments(ctx, c.client, client.Limit(serverPageSize)) {
		if err != nil || segment.Name > segmentName(last.Sequence) {
			return deleted, err
		}
		if err := client.IgnoreNotFound(c.client.Delete(ctx, segment)); err != nil {
			return deleted, fmt.Errorf("deleting AuditSegment %s: %w", segment.Name, err)
		}
		deleted++
	}
	return deleted, nil
}

// sweepPacks deletes the packs that lie wholly at or below the floor, and counts their segments.
func (c *chain) sweepPacks(ctx context.Context, floor Mark) (deleted int, err error) {
	for pack, err := range packs(ctx, c.client, 0, 0, nil) {
		if err != nil || pack.Spec.Last > floor.Sequence {
			return deleted, err
		}
		if err := client.IgnoreNotFound(c.client.Delete(ctx, pack)); err != nil {
			return deleted, fmt.Errorf("deleting AuditPack %s: %w", pack.Name, err)
		}
		deleted += int(pack.Spec.Last - pack.Spec.First + 1)
	}
	return deleted, nil
}
