package view

import (
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestDiffOfValues(t *testing.T) {
	marks := map[string]string{"same": " ", "del": "-", "ins": "+"}
	for _, test := range []struct{ before, after, want string }{
		{`"100"`, `"200"`, `-"100"|+"200"`},
		{`"1"`, `1`, `-"1"|+1`},
		{``, `""`, `+""`},
		{`{"a":1}`, ``, `-{|-  "a": 1|-}`},
		{`["a","b"]`, `["a","c"]`, ` [|   "a",|-  "b"|+  "c"| ]`},
		{`"a\nb\n"`, `"a\nc\n"`, ` """| a|-b|+c| """`},
		{`"a\nb\n"`, `"a\nb"`, ` """| a|-b|-"""|+b"""`},
	} {
		var got []string
		for _, line := range diffLines(spread(test.before), spread(test.after)) {
			got = append(got, marks[line.Kind]+line.Text)
		}
		NewWithT(t).Expect(strings.Join(got, "|")).To(Equal(test.want))
	}
}

func TestDiffLosesNoLine(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var lines strings.Builder
		for range random.IntN(300) {
			lines.WriteString(strings.Repeat("é", random.IntN(4)) + "\n")
		}
		return lines.String()
	}
	for range 100 {
		before, after := text(), text()
		var gotBefore, gotAfter string
		for _, line := range diffLines(before, after) {
			if line.Kind != "ins" {
				gotBefore += line.Text + "\n"
			}
			if line.Kind != "del" {
				gotAfter += line.Text + "\n"
			}
		}
		g.Expect([]string{gotBefore, gotAfter}).To(Equal([]string{before, after}))
	}
}
