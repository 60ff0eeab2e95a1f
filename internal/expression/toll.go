package expression

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	"github.com/google/cel-go/parser"
)

// The library counts a call after it has returned, by the top level of its operands, and often as 1 if their
// types were not known. So one call could take any time and memory. Tolls close that gap: each operand passes
// through one on its way to a call, and the last one pays for the call.

// No source can spell these names.
const (
	tollName  = "@toll"
	meterName = "@meter"
)

// toll stands around one operand.
type toll struct {
	interpreter.InterpretableCall
	operand interpreter.InterpretableV2
	// fellows are the tolls of all the call's operands, in the order in which they are evaluated.
	fellows []int64
	pay     func(m *meter, operands []ref.Val)
}

func (t *toll) Eval(variables interpreter.Activation) ref.Val {
	return t.Exec(interpreter.AsFrame(variables))
}

func (t *toll) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := t.operand.Exec(frame)
	found, _ := frame.ResolveName(meterName)
	m := found.(*meter)
	if m.operands == nil {
		m.operands = map[int64][]ref.Val{}
	}
	// CEL has no recursion, so a call is never under way twice.
	call := t.fellows[0]
	position := slices.Index(t.fellows, t.ID())
	if m.operands[call] == nil {
		m.operands[call] = make([]ref.Val, len(t.fellows))
	}
	if m.operands[call][position] = value; position == len(t.fellows)-1 {
		t.pay(m, m.operands[call])
	}
	return value
}

// placeTolls rewrites a checked tree, and returns the decorator that its program needs.
func placeTolls(tree *ast.AST) interpreter.InterpretableDecoratorV2 {
	r := rewriter{ExprFactory: ast.NewExprFactory(), lastID: ast.MaxID(tree), tolls: map[int64]toll{}}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.CallKind:
			r.call(e)
		case ast.MapKind:
			r.keys(e)
		case ast.ComprehensionKind:
			r.loop(e)
		}
	}))
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, isCall := step.(interpreter.InterpretableCall)
		if !isCall || call.Function() != tollName {
			return step, nil
		}
		t := r.tolls[call.ID()]
		t.InterpretableCall, t.operand = call, call.Args()[0]
		return &t, nil
	}
}

type rewriter struct {
	ast.ExprFactory
	lastID int64
	tolls  map[int64]toll
}

// wrap puts tolls around the operands of one step.
func (r *rewriter) wrap(pay func(*meter, []ref.Val), operands ...ast.Expr) []ast.Expr {
	wrapped, fellows := make([]ast.Expr, len(operands)), make([]int64, len(operands))
	for i, operand := range operands {
		r.lastID++
		wrapped[i], fellows[i] = r.NewCall(r.lastID, tollName, operand), r.lastID
		r.tolls[r.lastID] = toll{fellows: fellows, pay: pay}
	}
	return wrapped
}

func (r *rewriter) call(e ast.Expr) {
	call := e.AsCall()
	name, args := call.FunctionName(), call.Args()
	pay := func(m *meter, operands []ref.Val) { m.price(name, operands) }
	switch {
	case looksInsideNothing(name, args):
	case call.IsMemberFunction():
		all := r.wrap(pay, slices.Concat([]ast.Expr{call.Target()}, args)...)
		e.SetKindCase(r.NewMemberCall(e.ID(), name, all[0], all[1:]...))
	case name == operators.Index, name == operators.OptIndex, len(args) > 0 && isAccumulator(args[0]):
		// What is looked into, or added to in place, is not gone through.
		e.SetKindCase(r.NewCall(e.ID(), name, slices.Concat(args[:1], r.wrap((*meter).weighAll, args[1:]...))...))
	default:
		e.SetKindCase(r.NewCall(e.ID(), name, r.wrap(pay, args...)...))
	}
}

// looksInsideNothing reports whether a call's work does not depend on the size of its input.
func looksInsideNothing(name string, args []ast.Expr) bool {
	switch name {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.NotStrictlyFalse,
		operators.OptSelect, "or", "orValue", "hasValue", "value", "dyn", "type":
		return true
	case operators.Equals, operators.NotEquals:
		return !computed(args[0]) || !computed(args[1])
	case operators.Index, operators.OptIndex:
		return !computed(args[1])
	}
	return false
}

func isAccumulator(e ast.Expr) bool {
	return e.Kind() == ast.IdentKind && e.AsIdent() == parser.HiddenAccumulatorName
}

// keys pays for hashing the keys of a map.
func (r *rewriter) keys(e ast.Expr) {
	entries := slices.Clone(e.AsMap().Entries())
	for i, entry := range entries {
		if pair := entry.AsMapEntry(); computed(pair.Key()) {
			entries[i] = r.NewMapEntry(entry.ID(), r.wrap((*meter).weighAll, pair.Key())[0], pair.Value(), pair.IsOptional())
		}
	}
	e.SetKindCase(r.NewMap(e.ID(), entries))
}

// loop pays for every turn before the first, as the library counts nothing for a body of literals.
func (r *rewriter) loop(e ast.Expr) {
	c := e.AsComprehension()
	body := countNodes(c.LoopStep())
	over := r.wrap(func(m *meter, operands []ref.Val) { m.priceLoop(operands[0], body) }, c.IterRange())[0]
	e.SetKindCase(r.NewComprehensionTwoVar(e.ID(), over, c.IterVar(), c.IterVar2(), c.AccuVar(), c.AccuInit(), c.LoopCondition(), c.LoopStep(), c.Result()))
}
