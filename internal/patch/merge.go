package patch

import (
	"maps"
	"slices"
	"strconv"

	"github.com/countersign/countersign/internal/fieldpath"
)

// merger takes one write out of a value that others may have changed since, leaf by leaf.
type merger struct {
	live map[string]any
	// ceded are the positions that belong to newer patches.
	ceded []string
	// left and lost collect positions, as in Undo.
	left, lost []string
}

func equal(a, b any) bool { return fieldpath.Encode(a) == fieldpath.Encode(b) }

func asList(value any) []any {
	items, _ := value.([]any)
	return items
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// staysA reports whether a value is of a type now, and was of no other before and after a write.
func staysA[T any](before, after, now any) bool {
	return is[T](now) && (before == nil || is[T](before)) && (after == nil || is[T](after))
}

// revert returns what is now at a position, less the change from before to after. It modifies none of the three.
func (m *merger) revert(before, after, now any, at []string) any {
	position := fieldpath.Join(at...)
	if equal(before, after) || equal(now, before) || slices.ContainsFunc(m.ceded, func(c string) bool { return fieldpath.Within(position, c) }) {
		return now
	}
	shared := slices.ContainsFunc(m.ceded, func(c string) bool { return fieldpath.Within(c, position) })
	// What someone else has put in the place of a removed value is theirs as a whole.
	opens := after != nil || shared
	switch {
	case equal(now, after) && !shared:
		return before
	case before == nil && is[map[string]any](after) && isItem(m.live, position):
		return nil // The item itself was the change, so it goes with whatever has been done to it.
	case opens && staysA[map[string]any](before, after, now):
		return m.revertMembers(before, after, now.(map[string]any), at)
	case opens && staysA[[]any](before, after, now):
		revert := m.revertItems
		if isWords(asList(before), asList(after), asList(now)) {
			revert = m.revertWords
		}
		if items := revert(asList(before), asList(after), asList(now), at); len(items) > 0 || before != nil {
			return items
		}
		return nil
	}
	m.left = append(m.left, position)
	return now
}

func (m *merger) revertMembers(before, after any, now map[string]any, at []string) any {
	old, _ := before.(map[string]any)
	written, _ := after.(map[string]any)
	members := maps.Clone(now)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(written))))) {
		if members[key] = m.revert(old[key], written[key], now[key], extend(at, key)); members[key] == nil {
			delete(members, key)
		}
	}
	if len(members) == 0 && before == nil {
		return nil
	}
	return members
}

// placed is an item of the restored list, with its index in the old list, or -1.
type placed struct {
	value any
	was   int
}

func (m *merger) revertItems(before, after, now []any, at []string) []any {
	items := make([]placed, len(now))
	for i, item := range now {
		items[i] = placed{item, -1}
	}
	pairs, position := m.match(before, after, now, at), fieldpath.Join(at...)
	var missing []pair
	var unsure, disturbed bool
	for _, p := range pairs {
		switch changed := !equal(p.before, p.after); {
		case p.live == ambiguous:
			unsure = unsure || changed
		case p.after == nil && p.live == absent:
			missing = append(missing, p)
		case p.after == nil:
			items[p.live].was, disturbed = p.was, true
		case p.live != absent:
			disturbed = disturbed || changed && p.before != nil && !equal(p.after, now[p.live])
			items[p.live] = placed{m.revertItem(p, now[p.live], extend(at, strconv.Itoa(p.live))), p.was}
		case p.before == nil || !changed:
		case is[map[string]any](p.after):
			// An object that is not found may still hold our value under another name.
			m.lost = append(m.lost, position)
		default:
			m.left, disturbed = append(m.left, position), true
		}
	}
	// The words of a command line belong together, so half an undo could make a line that nobody wrote.
	words := isWords(before, after)
	if unsure || words && disturbed && len(missing) > 0 {
		if m.lost = append(m.lost, position); words {
			return now
		}
	}
	items = slices.DeleteFunc(items, func(item placed) bool { return item.value == nil })
	return arrange(items, pairs, missing)
}

// revertItem returns nil for an item that is to go.
func (m *merger) revertItem(p pair, now any, at []string) any {
	switch position := fieldpath.Join(at...); {
	case p.before != nil:
		return m.revert(p.before, p.after, now, at)
	case !is[map[string]any](p.after) && !equal(p.after, now):
		// A flag can be given many times, so this may be someone else's.
		m.left = append(m.left, position)
		return now
	case slices.Contains(m.ceded, position):
		return now
	}
	// The item itself was the change, so it goes with whatever has been done to it.
	return nil
}

// arrange takes back a change of order that still stands, and puts each missing item after the one that preceded it.
func arrange(items []placed, pairs, missing []pair) []any {
	var slots, order, written []int
	for i, item := range items {
		if item.was >= 0 {
			slots, order = append(slots, i), append(order, item.was)
		}
	}
	for _, p := range pairs {
		if p.after != nil && slices.Contains(order, p.was) {
			written = append(written, p.was)
		}
	}
	if slices.Equal(order, written) {
		sorted := slices.DeleteFunc(slices.Clone(items), func(item placed) bool { return item.was < 0 })
		slices.SortFunc(sorted, func(a, b placed) int { return a.was - b.was })
		for n, slot := range slots {
			items[slot] = sorted[n]
		}
	}
	for _, p := range missing {
		place, nearest := 0, -1
		for i, item := range items {
			if item.was < p.was && item.was > nearest {
				place, nearest = i+1, item.was
			}
		}
		items = slices.Insert(items, place, placed{p.before, p.was})
	}
	values := make([]any, len(items))
	for i, item := range items {
		values[i] = item.value
	}
	return values
}
