package approvals

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
)

// formula is one expression of a policy.
type formula struct {
	at     *field.Path
	source string
	gives  *cel.Type
}

func ruleOf(spec *v1alpha1.ApprovalPolicySpec, i int) formula {
	return formula{field.NewPath("spec", "rules").Index(i), spec.Rules[i].Expression, cel.BoolType}
}

func whenOf(spec *v1alpha1.ApprovalPolicySpec) (f formula) {
	if spec.AutoApprove != nil {
		f = formula{field.NewPath("spec", "autoApprove", "when"), spec.AutoApprove.When, cel.BoolType}
	}
	return f
}

func approversOf(spec *v1alpha1.ApprovalPolicySpec) formula {
	return formula{field.NewPath("spec", "approversFrom"), spec.ApproversFrom, cel.ListType(cel.StringType)}
}

func channelOf(spec *v1alpha1.ApprovalPolicySpec) (f formula) {
	if spec.Slack != nil {
		f = formula{field.NewPath("spec", "slack", "channelFrom"), spec.Slack.ChannelFrom, cel.StringType}
	}
	return f
}

// routingOf returns those expressions of a policy that say who decides, and where.
func routingOf(spec *v1alpha1.ApprovalPolicySpec) []formula {
	return slices.DeleteFunc([]formula{whenOf(spec), approversOf(spec), channelOf(spec)}, func(f formula) bool { return f.source == "" })
}

func expressionsOf(spec *v1alpha1.ApprovalPolicySpec) []formula {
	all := routingOf(spec)
	for i := range spec.Rules {
		all = append(all, ruleOf(spec, i))
	}
	return all
}

func (f formula) compile() (*expression.Program, error) {
	language, err := expression.Admission()
	if err != nil {
		return nil, err
	}
	program, err := language.Compile(f.source)
	if err == nil && !f.gives.IsAssignableType(program.Type) && !program.Type.IsAssignableType(f.gives) {
		return nil, fmt.Errorf("it gives a %s, and must give a %s", program.Type, f.gives)
	}
	return program, err
}

// spells reports whether the source has the key as a member's name or as a literal.
func (f formula) spells(key string) bool {
	spelled, err := regexp.MatchString(`[.?'"]`+regexp.QuoteMeta(key)+`($|\W)`, f.source)
	return err == nil && spelled
}

// Effect is a target before and after one change. Before is nil for a new object.
type Effect struct{ Before, After map[string]any }

// failure is an expression that gave no answer. Any other error of an evaluation may pass.
type failure struct {
	formula
	cause error
}

// Error quotes no value, as those may come from an object that the proposer cannot read.
func (f *failure) Error() string {
	key, missing := strings.CutPrefix(f.cause.Error(), "no such key: ")
	switch {
	case errors.Is(f.cause, expression.ErrTooCostly):
		return f.at.String() + " costs too much to evaluate"
	case missing && f.spells(key):
		return fmt.Sprintf("%s reads %q, which is not there", f.at, key)
	}
	return f.at.String() + " fails on these values"
}

// refusal turns the failure of an expression into a Refusal that ends the sentence which lead begins.
func refusal(err error, reason, lead string) error {
	if failed, ok := errors.AsType[*failure](err); ok {
		return &Refusal{Reason: reason, Message: lead + failed.Error() + ".", Cause: failed.cause.Error()}
	}
	return err
}

// evaluate runs an expression on a change. Without an effect, both object and oldObject are the target as it is before it.
func (s *scene) evaluate(ctx context.Context, f formula, change Change, effect *Effect, budget *expression.Budget) (ref.Val, error) {
	program, err := f.compile()
	if err != nil {
		return nil, &failure{f, err}
	}
	if effect == nil {
		effect = &Effect{}
		if program.Reads(expression.Object, expression.OldObject) {
			if effect.Before, err = s.object(ctx, change.Target); err != nil {
				return nil, err
			}
			effect.After = effect.Before
		}
	}
	var namespace map[string]any
	if program.Reads(expression.NamespaceObject) {
		if namespace, err = s.namespace(ctx, change.Target); err != nil {
			return nil, err
		}
	}
	request, err := s.request(change)
	if err != nil {
		return nil, err
	}
	variables := map[string]any{expression.Object: orNull(effect.After), expression.OldObject: orNull(effect.Before), expression.NamespaceObject: orNull(namespace)}
	request.bind(ctx, variables)
	value, err := program.Eval(ctx, variables, budget)
	if request.unanswered != nil {
		return nil, request.unanswered
	}
	if err != nil && ctx.Err() == nil {
		return nil, &failure{f, err}
	}
	return value, err
}

func (s *scene) holds(ctx context.Context, f formula, change Change, effect Effect, budget *expression.Budget) (bool, error) {
	value, err := s.evaluate(ctx, f, change, &effect, budget)
	if err == nil && value.Type() != types.BoolType {
		return false, &failure{f, fmt.Errorf("it gives a %s, not true or false", value.Type().TypeName())}
	}
	return value == types.True, err
}

func orNull(object map[string]any) any {
	if object == nil {
		return types.NullValue
	}
	return object
}
