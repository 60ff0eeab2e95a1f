package markdown

import (
	"regexp"
	"strings"

	"github.com/countersign/countersign/internal/text/glyph"
)

const zeroWidthSpace = "\u200b"

var (
	inlineSyntax = regexp.MustCompile("[\\\\`*_\\[\\]<>&~|$#]")
	bullet       = regexp.MustCompile(`^[-+=]`)
	numbered     = regexp.MustCompile(`^(\d+)([.)](?: |$))`)
	// GitHub finds mentions, issue numbers and addresses after it has removed backslashes, so they must be broken apart.
	// On other hosts, !1 is a pull request and %1 a milestone.
	linkStart = regexp.MustCompile(`(?i)@|#|[!%]\b|%"|\bgh-|:/|\bwww\.`)
)

// Text returns s as one line of prose. It is safe in a table cell.
func Text(s string) string {
	s = visible(strings.Join(strings.Fields(s), " "), "")
	s = linkStart.ReplaceAllStringFunc(s, func(start string) string { return start[:1] + zeroWidthSpace + start[1:] })
	s = inlineSyntax.ReplaceAllString(s, `\$0`)
	s = bullet.ReplaceAllString(s, `\$0`)
	return numbered.ReplaceAllString(s, `$1\$2`)
}

// Code returns s as a code span on one line. In a table, a | in s would still end the cell.
func Code(s string) string {
	if s == "" {
		return "` `"
	}
	s = visible(s, "")
	if strings.Trim(s, "` ") != s {
		s = " " + s + " "
	}
	ticks := strings.Repeat("`", longestRun(s)+1)
	return ticks + s + ticks
}

// Fence returns s as a code block, with no line break at its end. It must start a line, outside any list or quote.
func Fence(lang, s string) string {
	s = visible(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t")
	ticks := strings.Repeat("`", max(3, longestRun(s)+1))
	return ticks + lang + "\n" + strings.TrimSuffix(s, "\n") + "\n" + ticks
}

// visible spells out the characters that a reader cannot see, or that reorder what is around them, except those to keep.
func visible(s, keep string) string {
	return glyph.Spell(s, func(r rune) bool { return !glyph.Controls(r) || strings.ContainsRune(keep, r) }, glyph.Escape)
}

func longestRun(s string) (longest int) {
	for run := range strings.FieldsFuncSeq(s, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return longest
}
