package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/proposer/manifest"
)

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestInputPastALimitIsRefused(t *testing.T) {
	megabyte, laughs := strings.Repeat("x", 1<<20), "a0: &a0 []\n"
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for name, c := range map[string]struct{ text, cause string }{
		"aliases of a long text":   {"a: &a " + megabyte + "\nb:\n" + strings.Repeat("- *a\n", 3000), "line 5: with its aliases written out, it is larger than the limit of 4 MiB"},
		"aliases of a long key":    {"a: &a\n  ? " + megabyte + "\n  : 1\nb:\n" + strings.Repeat("- <<: *a\n", 3000), "with its aliases written out"},
		"aliases across documents": {strings.Repeat("---\na: &a "+megabyte[:1000]+"\nb: ["+strings.Repeat("*a,", 1000)+"]\n", 10), "with its aliases written out"},
		"aliases of aliases":       {laughs, "more values than the limit of 262144"},
		"an alias of itself":       {"a: &a [*a]", "deeper than the limit of 128 levels"},
		"keys":                     {numbered("k%d: 1\n", 100_000), "line 1: a map has more keys than the limit of 5000"},
		"keys in JSON":             {"{" + numbered(`"k%d":1,`, 100_000) + `"a":1}`, "a map has more keys than the limit of 5000"},
		"one key many times":       {strings.Repeat("k: 1\n", 5000), `line 2: mapping key "k" already defined at line 1`},
		"nesting":                  {strings.Repeat("{a: ", 129) + "1" + strings.Repeat("}", 129), "deeper than the limit of 128 levels"},
		"nesting in JSON":          {strings.Repeat(`{"a":`, 129) + "1" + strings.Repeat("}", 129), "deeper than the limit of 128 levels"},
		"nesting without end":      {strings.Repeat("[", 100_000), "exceeded max depth"},
		"values in JSON":           {"[" + strings.Repeat("1,", 300_000) + "1]", "more values than the limit of 262144"},
		"values in a row":          {strings.Repeat("1 ", 300_000), "more values than the limit of 262144"},
		"dense YAML":               {"{a" + strings.Repeat(",a", 2_000_000) + "}", "than the limit of 524288 for YAML"},
		"documents":                {strings.Repeat(proposalJSON, 1001), "f.yaml holds more documents than the limit of 1000"},
		"items":                    {"[" + strings.Repeat(proposalJSON+",", 1000) + proposalJSON + "]", "more documents than the limit of 1000"},
		"faults":                   {strings.Repeat("{}\n", 500), "line 20: a document must be an object with apiVersion and kind\nand 480 more faults"},
		"digits":                   {"a: " + strings.Repeat("9", 1<<20), "does not fit in 64 bits"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			_, err := read(c.text)
			g.Expect(err).To(MatchError(ContainSubstring(c.cause)))
			g.Expect(len(err.Error())).To(BeNumerically("<", 2000))
		})
	}
}

func TestInputAtTheLimitsIsRead(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{
		numbered("k%d: 1\n", 5000),
		"{" + numbered(`"k%d":1,`, 4999) + `"a":1}`,
		strings.Repeat("{a: ", 128) + "1" + strings.Repeat("}", 128),
		strings.Repeat(`{"a":`, 128) + "1" + strings.Repeat("}", 128),
	} {
		g.Expect(manifest.Value(strings.NewReader(text))).Error().NotTo(HaveOccurred())
	}
	g.Expect(read(strings.Repeat(proposalJSON, 1000))).To(HaveLen(1000))
}
