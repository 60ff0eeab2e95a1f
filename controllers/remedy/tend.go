package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
)

// tendRules follows each rule on its owner, and removes those that the patch no longer needs.
func (p *pass) tendRules(ctx context.Context) error {
	var failures error
	for _, listed := range slices.Clone(p.state.Rules) {
		rule, remedy := p.rule(listed.Order), underWay(p.state)
		var err error
		switch {
		case rule == nil, rule.State == v1.RuleRequested && remedy != nil && remedy.Order == rule.Order:
		case rule.State == v1.RuleRequested:
			err = p.resolve(ctx, rule)
		case rule.State == v1.RuleRemoving, rule.State == v1.RuleLeft, p.obsolete(rule) != "":
			err = p.remove(ctx, rule)
		default:
			err = p.watchRule(ctx, rule)
		}
		if errors.Is(err, errOvertaken) {
			return err
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// obsolete says why a rule must go, or returns "". An edit of the patch that keeps the fields keeps the rule.
func (p *pass) obsolete(rule *v1.IgnoreRule) string {
	if why := ended(p.patch); why != "" || p.grant == nil || !applied(p.patch) && !gitOnly(p.grant) {
		return why
	}
	paths := approvals.FieldPaths(changeOf(p.patch))
	if gitOnly(p.grant) || slices.ContainsFunc(rule.Paths, func(path string) bool { return !slices.Contains(paths, path) }) {
		return "The patch no longer sets these fields itself."
	}
	return ""
}

// resolve finds out whether a rule whose remedy ended half-way reached its owner.
func (p *pass) resolve(ctx context.Context, rule *v1.IgnoreRule) error {
	owner, err := p.Finder.LoadHolder(ctx, rule.Owner, recordOf(rule))
	if err != nil {
		return err
	}
	if inForce(owner, rule) {
		rule.State = v1.RuleWritten
	} else {
		p.forget(rule.Order)
	}
	return nil
}

func (p *pass) forget(order string) {
	p.state.Rules = slices.DeleteFunc(p.state.Rules, func(rule v1.IgnoreRule) bool { return rule.Order == order })
}

// contested reports whether the owner may put one of a rule's fields back.
func contested(verdicts []v1.FieldVerdict, rule *v1.IgnoreRule) bool {
	return slices.ContainsFunc(verdicts, func(verdict v1.FieldVerdict) bool {
		return verdict.Reverts != metav1.ConditionFalse && slices.Contains(rule.Paths, verdict.Path)
	})
}

// watchRule notices that the owner has picked a rule up, or lost it.
func (p *pass) watchRule(ctx context.Context, rule *v1.IgnoreRule) error {
	// The verdicts are no guide: a sync under the rule records the live value as Git's.
	owner, err := p.Finder.Load(ctx, rule.Owner)
	if err != nil {
		return err
	}
	switch {
	case owner != nil && owner.PickedUp(recordOf(rule)):
		return p.activate(ctx, rule)
	case rule.State == v1.RuleMissing, inForce(owner, rule):
		return nil
	case owner != nil && owner.Parent != nil && rule.State == v1.RuleWritten && !inState(p.remedyOf(rule), v1.RemedyOpen):
		return p.awaitSync(ctx, rule)
	case owner != nil && holds(owner, rule):
		return p.lose(ctx, rule, fmt.Sprintf("%s no longer has %s, without which the rule does not keep the value.", gitops.Name(rule.Owner), owner.Behaviour.Lacks()))
	}
	return p.lose(ctx, rule, gitops.Name(rule.Owner)+" no longer has the rule.")
}

// inForce reports whether there is an owner, and it has both the rule and what the rule depends on.
func inForce(owner *gitops.Found, rule *v1.IgnoreRule) bool {
	return owner != nil && holds(owner, rule) && owner.Behaviour.Lacks() == ""
}

// awaitSync follows a rule that has been merged and has not reached its owner.
func (p *pass) awaitSync(ctx context.Context, rule *v1.IgnoreRule) error {
	remedy := p.remedyOf(rule)
	if !inState(remedy, v1.RemedyMerged) || p.order == nil || p.order.Digest != rule.Order {
		return nil
	}
	err := p.checkStillMerged(ctx, remedy, p.ruleDrafter(remedy))
	if refused(err) {
		// Planning the rule is also refused if it has arrived in the meantime.
		if owner, err := p.Finder.Load(ctx, rule.Owner); err != nil || inForce(owner, rule) {
			return err
		}
	}
	return p.react(ctx, remedy, err)
}

// remedyOf returns the remedy that made a rule, unless a later one has taken its place.
func (p *pass) remedyOf(rule *v1.IgnoreRule) *v1.Remedy {
	if remedy := p.state.Remedy; remedy != nil && remedy.Order == rule.Order {
		return remedy
	}
	return nil
}

func (p *pass) activate(ctx context.Context, rule *v1.IgnoreRule) error {
	if rule.State == v1.RuleActive {
		return nil
	}
	order, entry := rule.Order, recordOf(rule).Entry
	if rule.State == v1.RuleMissing && slices.ContainsFunc(p.state.Rules, func(other v1.IgnoreRule) bool {
		return other.State != v1.RuleMissing && recordOf(&other).Entry == entry
	}) {
		p.forget(order) // What is back is its successor, which has taken over its claim on the sync option.
		return nil
	}
	if remedy := p.remedyOf(rule); remedy != nil && remedy.State != v1.RemedyActive {
		return p.enter(ctx, remedy, v1.RemedyActive, rule.Message)
	}
	rule.State = v1.RuleActive
	return nil
}

// lose keeps the rule on record: it may come back, and the sync option that came with it is still ours to remove.
func (p *pass) lose(ctx context.Context, rule *v1.IgnoreRule, message string) error {
	if err := p.Audit.Append(ctx, p.record(audit.TypeRemedy, "", rule.Order, "RuleMissing", message, "")); err != nil {
		return err
	}
	rule.State = v1.RuleMissing
	if remedy := p.remedyOf(rule); inState(remedy, v1.RemedyOpen, v1.RemedyMerged, v1.RemedyActive) {
		remedy.State, remedy.Message = v1.RemedyClosed, message
		p.announce(true, "IgnoreRuleMissing", message)
	}
	return nil
}
