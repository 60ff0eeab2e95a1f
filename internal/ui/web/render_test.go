package web

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestVisible(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 界\n\t": "plain é 界\n\t",
		"a\u202Eb":      "a‹U+202E›b",
		"ad\u200Bmin":   "ad‹U+200B›min",
		"\x1b[2K\r":     "‹U+001B›[2K‹U+000D›",
		"\u3164\u2028":  "‹U+3164›‹U+2028›",
	} {
		NewWithT(t).Expect(visible(text)).To(Equal(want))
	}
}
