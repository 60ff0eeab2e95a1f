package patch

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/ext"
	"k8s.io/utils/lru"
)

const (
	// itemCost bounds one evaluation and planCost all those of one run of a spec, in CEL's cost units.
	itemCost = 100_000
	planCost = 2_000_000
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("item", cel.DynType), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings())
})

// compiled keeps the compiler off the repair path. Many patches share a few selectors.
var compiled = lru.New(1024)

type selector struct {
	program cel.Program
	// key and value are set for a selector of the form item.key == "value".
	key, value string
}

func compile(source string) (*selector, error) {
	if known, ok := compiled.Get(source); ok {
		return known.(*selector), nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("column %d: %s", first.Location.Column()+1, first.Message)
	}
	if kind := tree.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a %s, not true or false", kind)
	}
	program, err := env.Program(tree, cel.CostLimit(itemCost))
	if err != nil {
		return nil, err
	}
	s := &selector{program: program}
	s.key, s.value = equality(tree.NativeRep().Expr())
	compiled.Add(source, s)
	return s, nil
}

// equality recognises item.key == "value", either way round.
func equality(expr ast.Expr) (key, value string) {
	if expr.Kind() != ast.CallKind || expr.AsCall().FunctionName() != operators.Equals {
		return "", ""
	}
	member, literal := expr.AsCall().Args()[0], expr.AsCall().Args()[1]
	if member.Kind() == ast.LiteralKind {
		member, literal = literal, member
	}
	if member.Kind() != ast.SelectKind || literal.Kind() != ast.LiteralKind {
		return "", ""
	}
	value, isString := literal.AsLiteral().Value().(string)
	if selection := member.AsSelect(); isString && !selection.IsTestOnly() && selection.Operand().Kind() == ast.IdentKind {
		return selection.FieldName(), value
	}
	return "", ""
}

// matches returns the positions of the selected items, and takes the cost from budget.
func (s *selector) matches(list []any, budget *int64) ([]int, error) {
	var found []int
	for i, item := range list {
		result, details, err := s.program.Eval(map[string]any{"item": item})
		if cost := details.ActualCost(); cost != nil {
			*budget -= int64(*cost)
		}
		switch {
		case *budget < 0:
			return nil, errors.New("the selectors cost too much to evaluate; simplify them")
		case err != nil && strings.HasPrefix(err.Error(), "no such key"):
			// Lists mix shapes, as tolerations with and without a key do. An item that lacks the member is not the one meant.
			continue
		case err != nil:
			return nil, fmt.Errorf("the selector fails on item %d: %w", i, err)
		}
		selected, ok := result.Value().(bool)
		if !ok {
			return nil, fmt.Errorf("the selector gives a %s for item %d, not true or false", result.Type().TypeName(), i)
		}
		if selected {
			found = append(found, i)
		}
	}
	return found, nil
}
