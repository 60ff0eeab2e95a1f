package expression

import (
	"errors"
	"slices"

	"github.com/google/cel-go/common/ast"
)

// maxTypeSize bounds the parts of any type that the checker can infer. It prints each type at every step.
const maxTypeSize = 32

// checkShape refuses a parsed tree whose types could grow too large to check.
//
// A type gains a part only where a value is wrapped, and each such place adds to it once. Only a map has two
// parameters, so only a key that is not a literal can double it.
func checkShape(root ast.Expr) (err error) {
	wrappers, doublings := 0, 0
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ListKind:
			if slices.ContainsFunc(e.AsList().Elements(), computed) {
				wrappers++
			}
		case ast.MapKind:
			entries := e.AsMap().Entries()
			if slices.ContainsFunc(entries, func(entry ast.EntryExpr) bool { return computed(entry.AsMapEntry().Key()) }) {
				doublings++
			} else if slices.ContainsFunc(entries, func(entry ast.EntryExpr) bool { return computed(entry.AsMapEntry().Value()) }) {
				wrappers++
			}
		case ast.CallKind:
			switch e.AsCall().FunctionName() {
			case "type", "of", "ofNonZeroValue", "optional.of":
				wrappers++
			case "cel.@mapInsert":
				doublings++
			}
		case ast.StructKind:
			err = errors.New("it builds a protobuf message; use a map")
		}
	}))
	if err == nil && 1+wrappers > maxTypeSize>>doublings {
		return errors.New("it builds too many lists and maps from other values; simplify it")
	}
	return err
}

func computed(e ast.Expr) bool { return e.Kind() != ast.LiteralKind }

func countNodes(root ast.Expr) (count int64) {
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(ast.Expr) { count++ }))
	return count
}
