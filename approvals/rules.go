package approvals

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/target"
)

// ReadsValues reports whether a policy looks at more of a change than its paths.
func (c *Coverage) ReadsValues() bool {
	return slices.ContainsFunc(c.written, func(policy v1alpha1.ApprovalPolicy) bool {
		return len(policy.Spec.Rules) > 0 || policy.Spec.AutoApprove != nil
	})
}

// CheckRules refuses changes that break a rule. There is an effect for each, which begins where the last one on its target
// has ended. It is empty for a target that does not exist.
func (c *Coverage) CheckRules(ctx context.Context, effects ...Effect) error {
	return c.eachStep(effects, func(s *scene, change Change, views []Effect) error {
		if err := c.checkStillRouted(ctx, s, change); err != nil {
			return err
		}
		return c.checkRules(ctx, s, change, views)
	})
}

// CheckRulesOf is CheckRules for one of the changes, which count from 0, when its turn has come.
func (c *Coverage) CheckRulesOf(ctx context.Context, change int, effect Effect) error {
	return c.checkRules(ctx, c.scene, c.changes[change], []Effect{effect})
}

// eachStep visits the changes in order, each in the scene that the earlier ones leave. A second change to an object
// has two views: its own step, and the whole way from before the first.
func (c *Coverage) eachStep(effects []Effect, visit func(s *scene, change Change, views []Effect) error) error {
	first, staged := map[string]map[string]any{}, map[string]map[string]any{}
	for i, change := range c.changes {
		key, views := target.Key(change.Target), []Effect{effects[i]}
		if before := first[key]; before != nil {
			views = append(views, Effect{Before: before, After: effects[i].After})
		} else {
			first[key] = effects[i].Before
		}
		if err := visit(c.scene.with(staged), change, views); err != nil {
			return err
		}
		staged[key] = effects[i].After
	}
	return nil
}

// checkStillRouted refuses a change that an earlier one would hand to other approvers. Its write would be stopped halfway through the Proposal.
func (c *Coverage) checkStillRouted(ctx context.Context, later *scene, change Change) error {
	if later.staged[target.Key(change.Target)] == nil && later.staged[target.Key(namespaceOf(change.Target))] == nil {
		return nil
	}
	routes, err := later.routesOf(ctx, own(later.everyone, later.proposer), change)
	if err != nil || reflect.DeepEqual(routes, change.Routes) {
		return err
	}
	return Refuse(ReasonNotRouted, "An earlier change of this Proposal alters the labels that decide who approves the change to %s. Put that one last, or propose it by itself.", change.Target)
}

func (c *Coverage) checkRules(ctx context.Context, s *scene, change Change, views []Effect) error {
	var budget expression.Budget
	for _, policy := range governing(c.written, change) {
		if len(policy.Spec.Rules) == 0 || len(Malformed(&policy.Spec)) > 0 { // A policy that must be mended blocks the change until then.
			continue
		}
		if views[0].Before == nil && views[0].After == nil {
			return Refuse(ReasonRuleFailed, "The rules of ApprovalPolicy %s cannot be checked, as %s does not exist. Propose the change once it does.", policy.Name, change.Target)
		}
		for i, rule := range policy.Spec.Rules {
			lead := fmt.Sprintf("The change to %s breaks rule %d of ApprovalPolicy %s: %s", change.Target, i+1, policy.Name, cmp.Or(rule.Message, rule.Expression))
			for _, view := range views {
				if holds, err := s.holds(ctx, ruleOf(&policy.Spec, i), change, view, &budget); err != nil {
					return refusal(err, ReasonRuleFailed, lead+" It counts as broken, as ")
				} else if !holds {
					return Refuse(ReasonRuleFailed, "%s", lead)
				}
			}
		}
	}
	return nil
}

// CheckConsequences refuses the consequences of an edit in Git that break a rule. Each is judged on its live object, with all that the edit changes there.
func (c *Coverage) CheckConsequences(ctx context.Context) error {
	for _, change := range c.changes {
		ruled := func(policy v1alpha1.ApprovalPolicy) bool { return len(policy.Spec.Rules) > 0 }
		if !change.entailed || !slices.ContainsFunc(governing(c.written, change), ruled) {
			continue
		}
		effect, err := c.edited(ctx, change.Target)
		if err == nil {
			err = c.checkRules(ctx, c.scene, change, []Effect{effect})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Coverage) edited(ctx context.Context, ref v1alpha1.ObjectRef) (Effect, error) {
	before, err := c.scene.object(ctx, ref)
	if before == nil {
		return Effect{}, err
	}
	after := fieldpath.Clone(before)
	for _, change := range c.changes {
		if target.Key(change.Target) != target.Key(ref) {
			continue
		}
		for _, field := range change.Fields {
			if fieldpath.Set(after, field.Path, field.After) != nil {
				return Effect{}, Refuse(ReasonRuleFailed, "The rules cannot be checked, as the live %s has no place for %s.", ref, field.Path)
			}
		}
	}
	return Effect{Before: before, After: after}, nil
}
