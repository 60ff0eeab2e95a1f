package expression

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

// Costs are in CEL's units: about one for a step, or for ten bytes of text.
const (
	// maxCost bounds one evaluation, and with it the largest value.
	maxCost = 250_000
	// maxBudget bounds all the evaluations that share a Budget.
	maxBudget = 2_000_000
	// startCost is what an evaluation takes before its first step.
	startCost = 8
)

// ErrTooCostly marks an expression that was refused or stopped for its cost.
var ErrTooCostly = errors.New("it costs too much to evaluate")

// Budget is shared by the evaluations that serve one purpose. Its zero value is unspent.
type Budget struct{ spent int64 }

// Spend takes a cost from the budget, and fails with ErrTooCostly once that is used up.
func (b *Budget) Spend(cost int64) error {
	if b.spent += cost; b.spent > maxBudget {
		return ErrTooCostly
	}
	return nil
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	// Type is the type of the result.
	Type *cel.Type
	// Tree is the checked expression. It must not be modified.
	Tree ast.Expr

	program cel.Program
	size    int64
}

// Reads reports whether the program names one of the variables.
func (p *Program) Reads(variables ...string) (reads bool) {
	ast.PostOrderVisit(p.Tree, ast.NewExprVisitor(func(e ast.Expr) {
		reads = reads || e.Kind() == ast.IdentKind && slices.Contains(variables, strings.TrimPrefix(e.AsIdent(), "."))
	}))
	return reads
}

// Eval runs the program. It fails with ErrTooCostly, with the context's error, or with the expression's own.
func (p *Program) Eval(ctx context.Context, variables map[string]any, budget *Budget) (ref.Val, error) {
	if err := budget.Spend(startCost + p.size); err != nil {
		return nil, err
	}
	m := &meter{limit: min(maxCost, maxBudget-budget.spent)}
	input := map[string]any{meterName: m}
	maps.Copy(input, variables)
	result, details, err := p.program.ContextEval(ctx, input)
	// An expression can absorb the library's interrupt, as in "loop || true".
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	cost := min(m.spent, maxCost)
	if steps := details.ActualCost(); steps != nil {
		cost += int64(min(*steps, maxCost))
	}
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); budget.Spend(cost) != nil || stopped {
		return nil, ErrTooCostly
	}
	if err != nil {
		// The message may quote a value of any size.
		return nil, fmt.Errorf("%.200s", err.Error())
	}
	return result, nil
}
