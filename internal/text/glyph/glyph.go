// Package glyph makes the characters visible that a reader would otherwise approve without seeing.
package glyph

import (
	"fmt"
	"strings"
	"unicode"
)

// Spell replaces each character that is not plain, or that has no glyph of its own, by what spell makes of it.
func Spell(text string, plain func(rune) bool, spell func(rune) string) string {
	var out strings.Builder
	var previous rune
	for _, r := range text {
		if plain(r) && !blank(previous, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(spell(r))
		}
		previous = r
	}
	return out.String()
}

// Controls reports whether a character steers or breaks up the text around it.
func Controls(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }

// Escape spells a character by its number, as Go and YAML do.
func Escape(r rune) string {
	if r > 0xffff {
		return fmt.Sprintf(`\U%08x`, r)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

// blank reports the characters that Unicode calls letters or marks, and that fonts draw as nothing.
// The one selector that turns a symbol into an emoji does show.
func blank(previous, r rune) bool {
	if r == '\ufe0f' && unicode.Is(unicode.So, previous) {
		return false
	}
	return unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
