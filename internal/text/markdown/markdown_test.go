package markdown_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/text/markdown"
)

func TestRendering(t *testing.T) {
	fence := func(s string) string { return markdown.Fence("text", s) }
	for _, c := range []struct {
		render   func(string) string
		in, want string
	}{
		{markdown.Text, "Raise the limit (again), 2.5 times.", "Raise the limit (again), 2.5 times."},
		{markdown.Text, "ping @org/team", "ping @\u200borg/team"},
		{markdown.Text, "fixes #12 and GH-3", "fixes \\#\u200b12 and G\u200bH-3"},
		{markdown.Text, `!1 %2 %"a" %gh-3 50% off!`, "!\u200b1 %\u200b2 %\u200b\"a\" %\u200bg\u200bh-3 50% off!"},
		{markdown.Text, "![x](https://e.example) www.e.example", "!\\[x\\](https:\u200b//e.example) w\u200bww.e.example"},
		{markdown.Text, "<!-- a|b &amp; *c* -->", `\<!-- a\|b \&amp; \*c\* --\>`},
		{markdown.Text, "- one\r\n\r\n    two", `\- one two`},
		{markdown.Text, "1. first", `1\. first`},
		{markdown.Code, "cpu", "`cpu`"},
		{markdown.Code, "", "` `"},
		{markdown.Code, "a``b", "```a``b```"},
		{markdown.Code, "`a", "`` `a ``"},
		{markdown.Code, "a\n\n# b", "`a\\u000a\\u000a# b`"},
		{markdown.Code, "gold\u202e\U000e0041", "`gold\\u202e\\U000e0041`"},
		{fence, "a\r\n\tb\r\n", "```text\na\n\tb\n```"},
		{fence, "a\r+ b", "```text\na\\u000d+ b\n```"},
		{fence, "````\n@all", "`````text\n````\n@all\n`````"},
		{fence, "Größe 日本\xff", "```text\nGröße 日本\ufffd\n```"},
	} {
		if got := c.render(c.in); got != c.want {
			t.Errorf("%q became %q, want %q", c.in, got, c.want)
		}
	}
}

func TestNothingEndsItsOwnDelimiter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"`", "```", "\n", "\r", " ", "a", "\\", "~~~", "\u2028"}
	for range 2000 {
		var text string
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		for _, out := range []string{markdown.Code(text), markdown.Fence("", text)} {
			ticks := out[:len(out)-len(strings.TrimLeft(out, "`"))]
			inside, closed := strings.CutSuffix(out[len(ticks):], ticks)
			if !closed || strings.Contains(inside, ticks) || strings.HasSuffix(inside, "`") {
				t.Fatalf("%q breaks out of %q", text, out)
			}
		}
		if out := markdown.Code(text) + markdown.Text(text); strings.ContainsAny(out, "\r\n") {
			t.Fatalf("%q takes more than a line: %q", text, out)
		}
	}
}
