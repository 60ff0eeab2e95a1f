package expression

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/ast"
	"k8s.io/utils/lru"
)

const (
	// MaxLength is the most characters that an expression may have.
	MaxLength = 1024
	maxDepth  = 32
	// maxEstimate is far above any budget, as the estimate supposes that every replace matches everywhere.
	maxEstimate = 100 * maxCost
	cacheSize   = 1024
)

// Language compiles expressions over one set of variables and functions. It is safe for concurrent use.
type Language struct {
	env *cel.Env
	// verdicts keeps the compiler off the repair path, for refused expressions too.
	verdicts *lru.Cache
}

type verdict struct {
	program *Program
	err     error
}

// NewLanguage takes the variables and libraries. A function whose work or result can outgrow its operands needs a case in price.
func NewLanguage(options ...cel.EnvOption) (*Language, error) {
	// The library's estimate of a substring wraps around if it starts past the supposed end.
	unknown := func(checker.CostEstimator, *checker.AstNode, []checker.AstNode) *checker.CallEstimate { return nil }
	env, err := cel.NewEnv(options...)
	if err == nil {
		env, err = env.Extend(
			cel.ParserExpressionSizeLimit(MaxLength), cel.ParserRecursionLimit(maxDepth), cel.ParserErrorRecoveryLimit(1),
			cel.EnableHiddenAccumulatorName(true),
			cel.CostEstimatorOptions(
				checker.OverloadCostEstimate("string_substring_int", unknown),
				checker.OverloadCostEstimate("string_substring_int_int", unknown)))
	}
	if err != nil {
		return nil, err
	}
	return &Language{env: env, verdicts: lru.New(cacheSize)}, nil
}

// Compile returns a program, or says what is wrong with the source.
func (l *Language) Compile(source string) (*Program, error) {
	if length := len([]rune(source)); length > MaxLength {
		return nil, fmt.Errorf("it has %d characters, and the limit is %d", length, MaxLength)
	}
	if known, ok := l.verdicts.Get(source); ok {
		return known.(verdict).program, known.(verdict).err
	}
	program, err := l.compile(source)
	l.verdicts.Add(source, verdict{program, err})
	return program, err
}

func (l *Language) compile(source string) (*Program, error) {
	tree, issues := l.env.Parse(source)
	if issues.Err() != nil {
		return nil, firstOf(issues)
	}
	if err := checkShape(tree.NativeRep().Expr()); err != nil {
		return nil, err
	}
	if tree, issues = l.env.Check(tree); issues.Err() != nil {
		return nil, firstOf(issues)
	}
	estimate, err := l.env.EstimateCost(tree, tinyInput{})
	if err != nil {
		return nil, err
	}
	if estimate.Max > maxEstimate {
		return nil, fmt.Errorf("%w, even on the smallest input; simplify it", ErrTooCostly)
	}
	root := tree.NativeRep().Expr()
	p := &Program{Type: tree.OutputType(), Tree: ast.NewExprFactory().CopyExpr(root), size: countNodes(root)}
	p.program, err = l.env.Program(tree,
		cel.CustomDecoratorV2(placeTolls(tree.NativeRep())), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(16))
	if err != nil {
		return nil, err
	}
	return p, nil
}

func firstOf(issues *cel.Issues) error {
	first := issues.Errors()[0]
	if strings.Contains(first.Message, "recursion") && strings.Contains(first.Message, "exceeded") {
		return fmt.Errorf("it is nested more than %d levels deep; simplify it", maxDepth)
	}
	return fmt.Errorf("column %d: %s", first.Location.Column()+1, first.Message)
}

// tinyInput supposes that whatever has no known size has one element, so the estimate is of the expression alone.
type tinyInput struct{}

func (tinyInput) EstimateSize(checker.AstNode) *checker.SizeEstimate {
	return &checker.SizeEstimate{Min: 1, Max: 1}
}

func (tinyInput) EstimateCallCost(_, _ string, _ *checker.AstNode, _ []checker.AstNode) *checker.CallEstimate {
	return nil
}
