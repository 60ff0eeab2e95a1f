package approvals

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// Candidate is a previewed Proposal, with all that a standing approval goes by.
type Candidate struct {
	Spec     *v1alpha1.ProposalSpec
	Preview  []v1alpha1.ChangePreview
	Coverage *Coverage
	Effects  []Effect
	// Others are the patches that the targets have, retired ones too.
	Others []v1alpha1.Patch
}

// OffersAutoApproval reports whether one of the policies has a standing approval.
func (c *Coverage) OffersAutoApproval() bool {
	return slices.ContainsFunc(c.written, func(policy v1alpha1.ApprovalPolicy) bool { return policy.Spec.AutoApprove != nil })
}

func needsPerson(format string, args ...any) error {
	return Refuse(ReasonNeedsPerson, "A person must decide, as "+format+".", args...)
}

// Check refuses with ReasonNeedsPerson unless the policies' standing approvals take in the whole Proposal. It does not look at their rates.
func (c Candidate) Check(ctx context.Context) error {
	if c.Spec.ForPatch != nil {
		// Its author could delete the patch, and with it the trace of an undo.
		return needsPerson("autoApprove is not for hand-written patches")
	}
	for _, change := range c.Preview {
		switch {
		case change.Verb != v1alpha1.VerbPatch:
			return needsPerson("autoApprove only patches, and this would %s %s", change.Verb, change.Target)
		case change.Predicted || change.TargetMissing:
			return needsPerson("the change to %s could not be dry-run", change.Target)
		}
		if err := CheckYields(change, c.Others); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(c.Spec.Patches, func(p v1alpha1.ProposedPatch) bool { return p.Drift != nil }) {
		return needsPerson("repairs of drift would redo what a person undoes by hand")
	}
	return c.Coverage.CheckAutoApproval(ctx, c.Effects...)
}

// CheckYields refuses a change that goes against what a person has decided about one of the other patches. It is asked
// again before a first write, as people go on deciding while a standing approval waits.
func CheckYields(change v1alpha1.ChangePreview, others []v1alpha1.Patch) error {
	for _, other := range others {
		if err := checkOverrules(change, other); err != nil {
			return err
		}
	}
	return nil
}

// checkOverrules counts any value of an undone field, or one more replica would get past.
func checkOverrules(change v1alpha1.ChangePreview, other v1alpha1.Patch) error {
	status := other.GetStatus()
	if target.Key(other.Target()) != target.Key(change.Target) || status.Grant == nil {
		return nil
	}
	taken := slices.ContainsFunc(change.Supersedes, func(ref v1alpha1.PatchRef) bool { return ref.UID == other.GetUID() })
	shared := slices.ContainsFunc(slices.Concat(status.Grant.Fields, status.Undo), func(old v1alpha1.FieldChange) bool {
		return !old.SideEffect && slices.ContainsFunc(change.Fields, func(field v1alpha1.FieldChange) bool { return touches(old.Path, field.Path) })
	})
	switch personal := !standing.AutoApproved(status.Grant) || len(status.Decisions) > 0; {
	case status.RevertOrder != nil && status.RevertOrder.Cause == "" && shared:
		return needsPerson("a person undid %s, which changed the same field", other.Ref())
	case personal && (taken || shared && !standing.Retired(other)):
		return needsPerson("it would take a field from %s, which a person chose", other.Ref())
	}
	return nil
}

// CheckAutoApproval is the part of Candidate.Check that goes by the policies and the values, which is asked again before each first write.
func (c *Coverage) CheckAutoApproval(ctx context.Context, effects ...Effect) error {
	for _, policy := range c.written {
		switch {
		case policy.Spec.AutoApprove == nil:
			return needsPerson("ApprovalPolicy %s has no autoApprove", policy.Name)
		case policy.Spec.GitOnly:
			return needsPerson("ApprovalPolicy %s allows no live write", policy.Name)
		}
	}
	return c.eachStep(effects, func(s *scene, change Change, views []Effect) error {
		if err := c.checkRelabels(ctx, s, change, views[0]); err != nil {
			return err
		}
		var budget expression.Budget
		for _, policy := range governing(c.written, change) {
			when := whenOf(&policy.Spec)
			for i := 0; when.source != "" && i < len(views); i++ {
				if holds, err := s.holds(ctx, when, change, views[i], &budget); err != nil {
					return refusal(err, ReasonNeedsPerson, "A person must decide, as in ApprovalPolicy "+policy.Name+" ")
				} else if !holds {
					return needsPerson("the change to %s is outside autoApprove.when of ApprovalPolicy %s", change.Target, policy.Name)
				}
			}
		}
		return nil
	})
}

// checkRelabels refuses a change to what any policy, of any proposer, selects or routes by.
func (c *Coverage) checkRelabels(ctx context.Context, s *scene, change Change, effect Effect) error {
	before, after := marks(effect.Before), marks(effect.After)
	every := maps.Clone(before)
	maps.Copy(every, after)
	for m := range every {
		steered := func(policy v1alpha1.ApprovalPolicy) bool { return m.steers(&policy.Spec, isNamespace(change.Target)) }
		if before[m] != after[m] && slices.ContainsFunc(s.everyone, steered) {
			return needsPerson("it changes a label or an annotation of %s that a policy selects or routes by", change.Target)
		}
	}
	// Routing can go by any other field too.
	key := target.Key(change.Target)
	for i := range s.everyone {
		var routes [2][]v1alpha1.Route
		for j, object := range []map[string]any{effect.Before, effect.After} {
			var err error
			routes[j], err = s.with(map[string]map[string]any{key: object}).routesOf(ctx, s.everyone[i:i+1], Change{Verb: change.Verb, Target: change.Target})
			if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
				return err
			}
		}
		if !reflect.DeepEqual(routes[0], routes[1]) {
			return needsPerson("it changes whom a policy asks about %s", change.Target)
		}
	}
	return nil
}

// mark is a label or an annotation.
type mark struct {
	// owner is the path of the metadata's parent: empty for the object's own, and else a template's.
	owner string
	// kind is "labels" or "annotations".
	kind, key string
}

// marks returns an object's annotations and labels, and the labels that its templates will give to other objects.
func marks(object map[string]any) map[mark]string {
	found := map[mark]string{}
	var walk func(node any, path string)
	walk = func(node any, path string) {
		switch node := node.(type) {
		case []any:
			for i, item := range node {
				walk(item, fmt.Sprint(path, "/", i))
			}
		case map[string]any:
			for _, kind := range []string{"labels", "annotations"} {
				members, _ := fieldpath.Descend(node, []string{"metadata", kind}).(map[string]any)
				for key, value := range members {
					if kind == "labels" || path == "" {
						found[mark{path, kind, key}] = fieldpath.Encode(value)
					}
				}
			}
			for key, member := range node {
				walk(member, path+fieldpath.Join(key))
			}
		}
	}
	walk(object, "")
	return found
}

// steers errs towards yes: an expression can work out any key, so one that reads labels at all is taken to read each.
func (m mark) steers(spec *v1alpha1.ApprovalPolicySpec, ofNamespace bool) bool {
	names := func(selector *metav1.LabelSelector) bool {
		if selector == nil || m.kind != "labels" {
			return false
		}
		_, named := selector.MatchLabels[m.key]
		return named || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == m.key })
	}
	if slices.ContainsFunc(spec.Targets, func(t v1alpha1.PolicyTarget) bool {
		return names(t.Selector) || ofNamespace && names(t.NamespaceSelector)
	}) {
		return true
	}
	return slices.ContainsFunc(routingOf(spec), func(f formula) bool {
		program, err := f.compile()
		return err != nil || strings.Contains(f.source, m.kind) &&
			(program.Reads(expression.Object, expression.OldObject) || ofNamespace && program.Reads(expression.NamespaceObject))
	})
}
