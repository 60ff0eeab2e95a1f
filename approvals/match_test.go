package approvals

import (
	"regexp"
	"strings"
	"testing"
)

func TestStarsMatchAsARegularExpressionDoes(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 4; i++ {
		for _, letter := range []string{"a", ".", "\n", "*"} {
			texts = append(texts, texts[i]+letter)
		}
	}
	for _, pattern := range texts {
		expression := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		for _, name := range texts {
			if got := matchesStars(pattern, name); got != expression.MatchString(name) {
				t.Fatalf("%q against %q: got %t", pattern, name, got)
			}
		}
	}
}
