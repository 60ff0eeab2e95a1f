package patch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/fieldpath"
)

// A flag and its value are one item of a command line: 8 after --workers is not the 8 after --timeout.
// glue joins them. No argument can hold it.
const glue = "\x00"

// options joins each flag of a list with its value. starts has the index at which each option begins.
func options(words []any) (joined []any, starts []int) {
	for i, word := range words {
		if flag := fieldpath.FlagOf(words, i); flag != "" {
			joined[len(joined)-1] = flag + glue + word.(string)
		} else {
			joined, starts = append(joined, word), append(starts, i)
		}
	}
	return joined, starts
}

func wordsOf(joined ...any) []any {
	words := []any{}
	for _, option := range joined {
		if text, _ := option.(string); strings.Contains(text, glue) {
			flag, value, _ := strings.Cut(text, glue)
			words = append(words, flag, value)
		} else {
			words = append(words, option)
		}
	}
	return words
}

// optionAt returns the option that holds a word.
func optionAt(starts []int, word int) int {
	i, exact := slices.BinarySearch(starts, word)
	if !exact {
		i--
	}
	return i
}

// sameFlag reports whether two options differ at most in their value.
func sameFlag(a, b any) bool {
	flag := func(option any) string {
		text, _ := option.(string)
		if end := strings.IndexAny(text, "="+glue); end >= 0 {
			return text[:end]
		}
		return text
	}
	return flag(a) != "" && flag(a) == flag(b)
}

func isWords(lists ...[]any) bool {
	return !slices.ContainsFunc(slices.Concat(lists...), func(item any) bool { return is[map[string]any](item) || is[[]any](item) })
}

// revertWords is revertItems, option by option.
func (m *merger) revertWords(before, after, now []any, at []string) []any {
	old, _ := options(before)
	written, _ := options(after)
	live, starts := options(now)
	item := func(i int) string { return fieldpath.Join(extend(at, strconv.Itoa(i))...) }
	inner := &merger{live: m.live}
	for word := range now {
		if slices.Contains(m.ceded, item(word)) {
			inner.ceded = append(inner.ceded, item(optionAt(starts, word)))
		}
	}
	restored := inner.revertItems(old, written, live, at)
	for i, start := range slices.Backward(starts) {
		if n := slices.Index(inner.left, item(i)); n >= 0 {
			inner.left[n] = item(start)
		}
	}
	m.left, m.lost = append(m.left, inner.left...), append(m.lost, inner.lost...)
	return wordsOf(restored...)
}

// pastWord returns what one word of the live list was before a write of the whole list, if that can be said of it alone.
func (m *merger) pastWord(before, after, now []any, word int, at []string) (string, bool) {
	old, _ := options(before)
	written, _ := options(after)
	live, starts := options(now)
	option := optionAt(starts, word)
	for _, p := range m.match(old, written, live, at) {
		if option < 0 || p.live != option || !equal(p.after, live[option]) {
			continue
		}
		if was := wordsOf(p.before); len(was) == len(wordsOf(p.after)) && (len(was) == 1 || sameFlag(p.before, p.after)) {
			return fieldpath.Encode(was[word-starts[option]]), true
		}
	}
	return "", false
}
