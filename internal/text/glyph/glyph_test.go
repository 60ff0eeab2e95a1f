package glyph_test

import (
	"fmt"
	"testing"
	"unicode"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/text/glyph"
)

func TestSpellLeavesNothingUnseen(t *testing.T) {
	for text, want := range map[string]string{
		"größer 大":              "größer 大",
		"⚠\ufe0f":               "⚠\ufe0f",
		"⚠\ufe0f\ufe0f":         "⚠\ufe0f<FE0F>",
		"1\ufe0f\U000e0100":     "1<FE0F><E0100>",
		"a\u3164\u115f\u034fb":  "a<3164><115F><34F>b",
		"\u202eright to left\n": "<202E>right to left<A>",
	} {
		NewWithT(t).Expect(glyph.Spell(text, unicode.IsGraphic, func(r rune) string { return fmt.Sprintf("<%X>", r) })).To(Equal(want))
	}
}
