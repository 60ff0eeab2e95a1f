package patch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
)

// These bound what one request can have compiled. A selector that is repeated is compiled, and counted, once.
const (
	maxSelectors     = 256
	maxSelectorBytes = 32 << 10
)

var language = sync.OnceValues(func() (*expression.Language, error) {
	return expression.NewLanguage(cel.Variable("item", cel.DynType), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings())
})

type selector struct {
	program *expression.Program
	// key and value are set for a selector of the form item.key == "value".
	key, value string
}

// LimitSelectors refuses specs that together have too many selectors to compile. It compiles none.
func LimitSelectors(at *field.Path, specs ...*v1alpha1.PatchSpec) field.ErrorList {
	seen, size := map[string]bool{}, 0
	for _, spec := range specs {
		for _, op := range spec.JSONPatch {
			if op.Selector != "" && !seen[op.Selector] {
				seen[op.Selector], size = true, size+len(op.Selector)
			}
		}
	}
	if len(seen) > maxSelectors || size > maxSelectorBytes {
		return field.ErrorList{field.Forbidden(at, fmt.Sprintf("it has %d different selectors of %d bytes in all, and the limits are %d and %d KiB; split the change",
			len(seen), size, maxSelectors, maxSelectorBytes>>10))}
	}
	return nil
}

func compile(source string) (*selector, error) {
	selectors, err := language()
	if err != nil {
		return nil, err
	}
	program, err := selectors.Compile(source)
	if err != nil {
		return nil, err
	}
	if kind := program.Type; !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a %s, not true or false", kind)
	}
	s := &selector{program: program}
	s.key, s.value = equality(program.Tree)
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

// matches returns the positions of the selected items. The budget also pays for changing them, as each gets
// its own copy of a value of valueSize bytes, and is looked up in the list for its name.
func (s *selector) matches(ctx context.Context, list []any, valueSize int, budget *expression.Budget) ([]int, error) {
	var found []int
	for i, item := range list {
		if is[removed](item) {
			continue
		}
		result, err := s.program.Eval(ctx, map[string]any{"item": item}, budget)
		switch {
		case errors.Is(err, expression.ErrTooCostly):
			return nil, fmt.Errorf("the selector is stopped at item %d, as %w; simplify it, or split the patch", i, err)
		case err != nil && strings.HasPrefix(err.Error(), "no such key"):
			// Lists mix shapes, as tolerations with and without a key do. An item that lacks the member is not the one meant.
			continue
		case err != nil:
			return nil, fmt.Errorf("the selector fails on item %d: %w", i, err)
		}
		if result.Type() != cel.BoolType {
			return nil, fmt.Errorf("the selector gives a %s for item %d, not true or false", result.Type().TypeName(), i)
		}
		if result == types.True {
			found = append(found, i)
		}
	}
	if budget.Spend(int64(len(found))*int64(valueSize+len(list))/4) != nil {
		return nil, fmt.Errorf("the selector matches %d items, and changing them all costs too much; narrow it, or split the patch", len(found))
	}
	return found, nil
}
