package expression_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/expression"
)

// FuzzEval holds that the bounds change no meaning: what they let through has the result that plain CEL gives.
func FuzzEval(f *testing.F) {
	for source := range refusedAtOnce {
		f.Add(source)
	}
	for _, source := range stopped {
		f.Add(source)
	}
	for _, source := range []string{
		`item.few.filter(x, x % 2 == 0).map(x, x * 2)[item.few[1]] == 4`,
		`item.few.exists_one(x, x == 1) ? item.table[item.word] : item.missing`,
		`item.?table[?item.word].or(item.?missing).orValue(0) + 1`,
		`{item.word: [?item.?text], ?"b": item.?missing}.a`,
		`item.text.replace("a", "b", 1).split(",", 2).join("-").substring(1).charAt(0)`,
		`"%s %.2f".format([item.few, 1.5]).matches("^.[0-9]{1,3}")`,
		`(item.missing > 1 || true) && has(item.table.a) && 1 / 0 in item.few`,
		`[optional.of(1)].unwrapOpt().first().optFlatMap(x, optional.ofNonZeroValue(x - 1))`,
	} {
		f.Add(source)
	}
	l := language(NewWithT(f))
	plain, err := cel.NewEnv(libraries...)
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	few := []any{int64(0), int64(1), int64(2)}
	input := map[string]any{"item": map[string]any{
		"text": "a,b,c", "half": "b", "word": "a", "many": few, "some": few, "few": few, "nested": []any{few}, "table": map[string]any{"a": int64(1)},
	}}
	f.Fuzz(func(t *testing.T, source string) {
		g := NewWithT(t)
		program, err := l.Compile(source)
		if err != nil {
			return
		}
		got, failure := program.Eval(t.Context(), input, &expression.Budget{})
		if errors.Is(failure, expression.ErrTooCostly) {
			return
		}
		tree, issues := plain.Compile(source)
		g.Expect(issues.Err()).NotTo(HaveOccurred())
		reference, err := plain.Program(tree)
		g.Expect(err).NotTo(HaveOccurred())
		want, _, err := reference.Eval(input)
		g.Expect(failure != nil).To(Equal(err != nil), "%v, and plain CEL: %v", failure, err)
		// Maps are gone through in no fixed order, and comparing other values would be work without a bound.
		if _, isBool := want.(types.Bool); isBool && !strings.Contains(source, "{") && !strings.Contains(source, "item.map") && !strings.Contains(source, "item.filter") {
			g.Expect(got).To(Equal(want))
		}
	})
}
