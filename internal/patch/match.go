package patch

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/fieldpath"
)

// Where a pair's item is in the live list, if not at an index.
const (
	absent    = -1
	ambiguous = -2
)

// pair is one item before and after a write of its whole list. One that was added has no before, and one that was removed no after.
type pair struct {
	before, after any
	// was is its index in the old list, or -1, and live its index in the live one.
	was, live int
}

// match follows each item from the old list through the written one to the live one: by the list's keys, or else by content.
// The written items come first, in their order.
func (m *merger) match(before, after, now []any, at []string) []pair {
	for _, keys := range [][]string{fieldpath.Keys(m.live, at), {"name"}} {
		if keyed(before, keys) && keyed(after, keys) {
			pairs := pairUp(before, after, func(a, b any) int {
				if fieldpath.KeyOf(a, keys) == fieldpath.KeyOf(b, keys) {
					return 1
				}
				return -1
			})
			for i, p := range pairs {
				name := fieldpath.KeyOf(p.item(), keys)
				pairs[i].live = only(fieldpath.Where(now, func(item any) bool { return fieldpath.KeyOf(item, keys) == name }))
			}
			return pairs
		}
	}
	pairs := pairUp(before, after, likeness)
	findByContent(pairs, now)
	return pairs
}

func (p pair) item() any {
	if p.after != nil {
		return p.after
	}
	return p.before
}

func keyed(list []any, keys []string) bool {
	seen := map[string]bool{"": true}
	for _, item := range list {
		name := fieldpath.KeyOf(item, keys)
		if seen[name] {
			return false
		}
		seen[name] = true
	}
	return true
}

func only(found []int) int {
	switch len(found) {
	case 0:
		return absent
	case 1:
		return found[0]
	}
	return ambiguous
}

// pairUp joins equal items first, and then the most alike. Two with a negative score are never joined.
func pairUp(before, after []any, score func(a, b any) int) []pair {
	pairs, unused := make([]pair, len(after)), map[string][]int{}
	for i, item := range before {
		unused[fieldpath.Encode(item)] = append(unused[fieldpath.Encode(item)], i)
	}
	taken := make([]bool, len(before))
	for j, item := range after {
		pairs[j] = pair{after: item, was: -1, live: absent}
		if text := fieldpath.Encode(item); len(unused[text]) > 0 {
			pairs[j].before, pairs[j].was, unused[text] = item, unused[text][0], unused[text][1:]
			taken[pairs[j].was] = true
		}
	}
	type candidate struct{ i, j, score int }
	var candidates []candidate
	for j := range after {
		for i := 0; i < len(before) && pairs[j].was < 0; i++ {
			if !taken[i] {
				candidates = append(candidates, candidate{i, j, score(before[i], after[j])})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.score - a.score })
	for _, c := range candidates {
		if c.score >= 0 && !taken[c.i] && pairs[c.j].was < 0 {
			pairs[c.j].before, pairs[c.j].was, taken[c.i] = before[c.i], c.i, true
		}
	}
	for i, item := range before {
		if !taken[i] {
			pairs = append(pairs, pair{before: item, was: i, live: absent})
		}
	}
	return pairs
}

// likeness is the length of the start that two strings share. Two objects are one item only if they go by the same name, and have a
// string in common and most of their other content too.
func likeness(a, b any) int {
	if is[map[string]any](a) || is[map[string]any](b) {
		common := fieldpath.Shared(a, b)
		if size := len(fieldpath.Encode(common)); !fieldpath.Distinct(a, b) && fieldpath.ByText(common) != "" && 2*size >= min(len(fieldpath.Encode(a)), len(fieldpath.Encode(b))) {
			return size
		}
		return -1
	}
	x, y, n := fieldpath.Encode(a), fieldpath.Encode(b), 0
	for n < len(x) && strings.HasPrefix(y[n:], x[n:n+1]) {
		n++
	}
	return n
}

// findByContent finds the items of a list without keys in the live one.
func findByContent(pairs []pair, now []any) {
	free := map[string][]int{}
	for i, item := range now {
		free[fieldpath.Encode(item)] = append(free[fieldpath.Encode(item)], i)
	}
	written, kept := map[string][]*pair{}, map[string][]*pair{}
	for i := range pairs {
		if p, text := &pairs[i], fieldpath.Encode(pairs[i].after); p.after != nil {
			if written[text] = append(written[text], p); equal(p.before, p.after) {
				kept[text] = append(kept[text], p)
			}
		}
	}
	// Equal items are told apart by their order, as long as their number is as written, or as before.
	for text, equals := range written {
		if len(free[text]) == len(kept[text]) {
			equals = kept[text]
		}
		for n, p := range equals {
			if len(free[text]) == len(equals) {
				p.live = free[text][n]
			} else if len(free[text]) > 0 {
				p.live = ambiguous
			}
		}
		delete(free, text)
	}
	for i := range pairs {
		if p, text := &pairs[i], fieldpath.Encode(pairs[i].before); p.live == absent && len(free[text]) > 0 {
			p.live, free[text] = free[text][0], free[text][1:]
		}
	}
	for i := range pairs {
		if p := &pairs[i]; p.live == absent {
			p.live = findEdited(*p, now, func(i int) bool {
				return slices.Contains(free[fieldpath.Encode(now[i])], i) && !slices.ContainsFunc(pairs, func(other pair) bool { return other.live == i })
			})
		}
	}
}

// findEdited looks among the live items that nothing else explains for one whose settings have been changed.
func findEdited(p pair, now []any, unexplained func(i int) bool) int {
	name := fieldpath.ByText(p.item())
	var same, alike []int
	for i, item := range now {
		switch {
		case !unexplained(i):
		case name != "" && fieldpath.ByText(item) == name, sameFlag(p.item(), item):
			same = append(same, i)
		case p.after != nil && p.before == nil && !fieldpath.Distinct(p.after, item) && differsInOne(p.after, item):
			alike = append(alike, i)
		}
	}
	if len(same) == 0 && len(alike) > 0 {
		// This may be our item after an edit, or someone else's after ours was removed.
		return ambiguous
	}
	return only(same)
}

func differsInOne(a, b any) bool {
	ours, _ := a.(map[string]any)
	theirs, _ := b.(map[string]any)
	same := 0
	for key, member := range ours {
		if equal(member, theirs[key]) {
			same++
		}
	}
	return same > 0 && same+1 >= max(len(ours), len(theirs))
}
