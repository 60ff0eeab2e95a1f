package expression_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/expression"
)

var libraries = []cel.EnvOption{cel.Variable("item", cel.DynType), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings()}

func language(g Gomega, more ...cel.EnvOption) *expression.Language {
	l, err := expression.NewLanguage(append(more, libraries...)...)
	g.Expect(err).NotTo(HaveOccurred())
	return l
}

func large() map[string]any {
	numbers := make([]any, 20_000)
	for i := range numbers {
		numbers[i] = int64(i)
	}
	text := strings.Repeat("a", 400_000)
	return map[string]any{"item": map[string]any{
		"text": text, "half": text[:50_000] + "b", "word": text[:1000], "many": numbers, "some": numbers[:500], "few": numbers[:30],
		"nested": []any{numbers}, "table": map[string]any{"a": int64(1)},
	}}
}

var hundred = "[" + strings.Repeat("1,", 99) + "1]"

var refusedAtOnce = map[string]string{
	strings.Repeat("(", 100) + "true" + strings.Repeat(")", 100):                     "nested more than 32 levels",
	"item" + strings.Repeat(".a", 100):                                               "nested more than 32 levels",
	"[1]" + strings.Repeat(".map(x,{x:x})", 14):                                      "too many lists and maps",
	"[1]" + strings.Repeat(".map(x,{x:{x:{x:{x:x}}}})", 3):                           "too many lists and maps",
	"[1]" + strings.Repeat(".map(x,[[[[[[[[x]]]]]]]])", 10):                          "too many lists and maps",
	"optional.of(1)" + strings.Repeat(".optMap(x,{x:x})", 14):                        "too many lists and maps",
	"[].all(a,[].all(b," + strings.Repeat("a=={b:b}&&", 20) + "true))":               "too many lists and maps",
	fmt.Sprintf("%[1]s.all(a,%[1]s.all(b,%[1]s.all(c,%[1]s.all(d,true))))", hundred): "costs too much",
	"google.protobuf.ListValue{values: item}":                                        "protobuf message",
	"'" + strings.Repeat("é", 1023) + "'":                                            "1025 characters, and the limit is 1024",
	"@meter":                                                                         "column 1",
}

func TestCompileRefuses(t *testing.T) {
	g := NewWithT(t)
	l := language(g)
	for source, cause := range refusedAtOnce {
		g.Expect(l.Compile(source)).Error().To(MatchError(ContainSubstring(cause)), source)
	}
}

// Each of these looks cheap without its input, or hides its size from the estimate.
var stopped = map[string]string{
	"shared lists":         "[1]" + strings.Repeat(".map(x,[x,x,x,x])", 14) + ".exists(x, x == x)",
	"shared maps":          "[1]" + strings.Repeat(".map(x,{1:x,2:x,3:x})", 14) + ".exists(x, x in [x])",
	"shared optionals":     "optional.of(1)" + strings.Repeat(".optMap(x,[x,x,x,x,x,x,x,x])", 9) + ".optMap(x, x == x).value()",
	"doubled lists":        "[item.few]" + strings.Repeat(".map(x,dyn(x+x+x+x))", 15) + ".exists(x, -1 in x)",
	"doubled text":         "[item.word]" + strings.Repeat(".map(x,dyn(x+x+x+x))", 15) + ".size() > 0",
	"doubled bytes":        "[bytes(item.word)]" + strings.Repeat(".map(x,dyn(x)+dyn(x)+dyn(x))", 10) + ".size() > 0",
	"replace":              `item.text.replace("", item.text) == ""`,
	"absorbed":             `item.text.replace("a", item.text) == "" || true`,
	"join":                 `item.word.split("").join(item.text) == ""`,
	"split":                `item.text.split("").size() > 0`,
	"format":               `"%s".format([item.some.map(x, item.text)]) == ""`,
	"quote":                `[item.word]` + strings.Repeat(".map(x,strings.quote(strings.quote(dyn(x))))", 14) + ".size() > 0",
	"search":               `item.text.indexOf(item.half) > 0`,
	"repeating pattern":    `item.text.matches("(a?){1000}b")`,
	"pattern from input":   `"a".matches(item.text)`,
	"folded ranges":        `"a".matches("(?i)` + strings.Repeat("[B-\U0001e942]", 100) + `")`,
	"Unicode classes":      `item.few.all(x, !"1".matches(r"[` + strings.Repeat(`\pL`, 200) + `]"))`,
	"deep equality":        `item.some.all(x, item.nested == item.nested)`,
	"membership":           `item.some.all(x, !(-1 in item.many))`,
	"comparison":           `item.some.all(x, item.text <= item.text)`,
	"length":               `item.some.all(x, size(item.text) > 0)`,
	"long key":             `item.some.all(x, item.table[item.text] == 1)`,
	"long key in a map":    `item.some.all(x, {item.text: 1}.size() == 1)`,
	"loops without a step": `item.some.filter(x, item.some.filter(y, false) == []) == []`,
	"long loop":            `item.many.all(x, x >= 0)`,
	"time zones":           `item.some.all(x, item.few.all(y, timestamp(0).getHours("UTC") == 0))`,
}

func TestEvaluationIsStoppedBeforeTheWork(t *testing.T) {
	l, input := language(NewWithT(t)), large()
	for name, source := range stopped {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			program, err := l.Compile(source)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(program.Eval(t.Context(), input, &expression.Budget{})).Error().To(MatchError(expression.ErrTooCostly))
		})
	}
}

func TestLookingIntoALargeValueIsCheap(t *testing.T) {
	g := NewWithT(t)
	program, err := language(g).Compile(`item.some.all(x, size(item.many) > x && item.many[x] == x && "text" in item && item.nested != null)`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(program.Eval(t.Context(), large(), &expression.Budget{})).To(BeEquivalentTo(true))
}

func TestAnErrorQuotesLittleOfAValue(t *testing.T) {
	g := NewWithT(t)
	program, err := language(g).Compile(`item.table[item.text]`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(program.Eval(t.Context(), large(), &expression.Budget{})).Error().To(MatchError(And(HavePrefix("no such key: aaa"), HaveLen(200))))
}

func TestCancellingInterruptsALoop(t *testing.T) {
	g, turns := NewWithT(t), 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	turn := cel.Function("turn", cel.Overload("turn", nil, cel.BoolType, cel.FunctionBinding(func(...ref.Val) ref.Val {
		turns++
		cancel()
		return types.True
	})))
	program, err := language(g, turn).Compile(`item.some.all(x, turn()) || true`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(program.Eval(ctx, large(), &expression.Budget{})).Error().To(MatchError(context.Canceled))
	g.Expect(turns).To(BeNumerically("<=", 16))
}

// BenchmarkWholeBudget evaluates each costly expression until a budget is used up.
func BenchmarkWholeBudget(b *testing.B) {
	l, input := language(NewWithT(b)), large()
	for name, source := range map[string]string{
		"loop":     `item.some.all(x, x >= 0 && x < 1000)`,
		"loops":    `item.some.all(x, item.few.all(y, true))`,
		"equality": `item.nested == item.nested`,
		"maps":     `item.some.map(x, {1: {2: x}}).size() > 0`,
		"text":     `item.half.lowerAscii().reverse() != ""`,
		"pattern":  `item.word.matches("(a?){200}b")`,
		"patterns": `item.few.all(x, "a".matches(r"(?i)^[\pL\w]{1,20}$"))`,
		"smallest": `true`,
	} {
		b.Run(name, func(b *testing.B) {
			program, err := l.Compile(source)
			NewWithT(b).Expect(err).NotTo(HaveOccurred())
			for b.Loop() {
				var budget expression.Budget
				for err = nil; err == nil; {
					_, err = program.Eval(b.Context(), input, &budget)
				}
			}
		})
	}
}

// BenchmarkCompile compiles the slowest known shapes at full length.
func BenchmarkCompile(b *testing.B) {
	l, serial := language(NewWithT(b)), 0
	for name, source := range map[string]string{
		"type variables": "[" + strings.Repeat("[],", 330) + "[]]",
		"empty maps":     "[" + strings.Repeat("{},", 330) + "{}]",
		"overloads":      strings.Repeat("[]+[]<[]||", 100) + "true",
		"large types":    "[1]" + strings.Repeat(".map(x,[[[[[[[[[x]]]]]]]]])", 3) + ".all(x," + strings.Repeat("x==x&&", 150) + "true)",
		"wide types":     "[1]" + strings.Repeat(".map(x,{x:x})", 2) + ".all(x," + strings.Repeat("x==x&&", 160) + "true)",
		"parentheses":    strings.Repeat(strings.Repeat("(", 28)+"1"+strings.Repeat(")", 28)+"+", 17) + "1",
		"signs":          "[" + strings.Repeat("-1-1,", 200) + "1]",
		"run of signs":   strings.Repeat("-", 1000) + "1",
		"syntax errors":  strings.Repeat("a.?[", 250),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				serial++
				_, _ = l.Compile(fmt.Sprint(source, "//", serial)) // A refusal takes time too.
			}
		})
	}
}
