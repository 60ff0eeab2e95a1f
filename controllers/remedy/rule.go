package remedy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/writeback"
)

// advanceRule gets an ordered rule onto its owner or into Git. From there on, tendRules follows it.
func (p *pass) advanceRule(ctx context.Context, remedy *v1.Remedy) error {
	if rule := p.rule(remedy.Order); remedy != p.state.Preparing && (rule == nil || rule.State != v1.RuleRequested) {
		return nil
	}
	if remedy.PullRequest == nil {
		if inGit, err := p.addLive(ctx, remedy); err != nil || !inGit {
			return err
		}
	}
	return p.follow(ctx, remedy, p.ruleDrafter(remedy), func() string { return " Once it is: " + p.rule(remedy.Order).Message })
}

// addLive edits an owner that nothing manages. For any other it does nothing, and says so.
func (p *pass) addLive(ctx context.Context, remedy *v1.Remedy) (inGit bool, err error) {
	p.editing.Lock()
	defer p.editing.Unlock()
	s, err := p.reread(ctx, remedy)
	if err != nil || s.found.Parent != nil {
		return err == nil, err
	}
	// After a crash the edit may have been made already.
	if rule := p.rule(remedy.Order); rule == nil || !holds(s.found, rule) || !s.ignored(rule) {
		plan, err := p.request(ctx, s, remedy)
		if err != nil || p.mustWait(s, remedy) {
			return false, err
		}
		if err := p.Audit.Append(ctx, p.intent(s)...); err != nil {
			return false, err
		}
		if err := p.save(ctx); err != nil {
			return false, err
		}
		if err := p.edit(ctx, &plan.Edit); err != nil {
			return false, err
		}
	}
	return false, p.enter(ctx, remedy, v1.RemedyOpen, "Written. "+awaitingOwner(remedy)+" "+p.rule(remedy.Order).Message)
}

func (p *pass) ruleDrafter(remedy *v1.Remedy) drafter {
	return func(ctx context.Context) (*draft, error) {
		s, err := p.reread(ctx, remedy)
		if err != nil {
			return nil, err
		}
		plan, err := p.request(ctx, s, remedy)
		if err != nil {
			return nil, err
		}
		d, err := editDraft(&plan.Edit)
		if err != nil {
			return nil, err
		}
		d.story, d.request.Changes[0].Comment = p.ruleStory(plan, s.found.Owner), p.ruleComment(p.rule(remedy.Order))
		d.order, d.time, d.intent = remedy.Order, p.order.Time.Time, p.intent(s)
		return d, nil
	}
}

func editDraft(edit *gitops.Edit) (*draft, error) {
	switch {
	case len(edit.Fields) == 0:
		return nil, refuse("%s holds such a rule already.", gitops.RefOf(edit.Object))
	case edit.Through == nil:
		return nil, refuse("No repository declares %s any more.", gitops.RefOf(edit.Object))
	}
	return &draft{through: edit.Through, exact: true, request: writeback.Request{Changes: []writeback.Change{{Target: gitops.RefOf(edit.Object), Fields: edit.Fields}}}}, nil
}

// request plans the ordered rule, and puts what recognises it into the working copy.
func (p *pass) request(ctx context.Context, s *situation, remedy *v1.Remedy) (*gitops.Ignore, error) {
	if err := s.coverage.Honours(&v1.Grant{Approvers: p.order.Approvers}); err != nil {
		return nil, err
	}
	ours, err := p.otherRules(ctx, p.Client, p.patch, s.found.Owner)
	if err != nil {
		return nil, err
	}
	// An earlier try counts only if it got as far as the owner. Otherwise an equal entry is someone else's.
	own := slices.DeleteFunc(slices.Clone(p.state.Rules), func(rule v1.IgnoreRule) bool { return rule.Order == remedy.Order && !holds(s.found, &rule) })
	plan, err := p.planRule(s, append(ours, recordsOn(s.found.Owner, own)...))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(ruleConsequences(plan), func(c string) bool { return !slices.Contains(p.order.Confirmed, c) }) {
		return nil, errUnconfirmedRule
	}
	record, err := json.Marshal(plan.Rule)
	if err != nil {
		return nil, err
	}
	if p.rule(remedy.Order) == nil {
		p.state.Rules = append(p.state.Rules, v1.IgnoreRule{
			Owner: s.found.Owner, State: v1.RuleRequested, Order: remedy.Order, ApprovedBy: names(p.order.Approvers), Since: p.order.Time,
			Reason: cmp.Or(p.order.Reason, "Git would put the approved change back."),
		})
	}
	rule := p.rule(remedy.Order)
	rule.Paths, rule.Record, rule.Message = plan.Rule.Paths, string(record), shorten(strings.Join(plan.Notes, " "), maxMessage)
	return plan, nil
}

// edit changes a live owner, provided that nobody has since it was read.
func (p *pass) edit(ctx context.Context, edit *gitops.Edit) error {
	after := edit.Object.DeepCopy()
	for _, field := range edit.Fields {
		if err := patch.Set(after.Object, field.Path, field.After); err != nil {
			return refuse("%s cannot be edited: %v", gitops.RefOf(after), err)
		}
	}
	if _, err := p.targets().Write(ctx, edit.Object.Object, after.Object, ""); err != nil {
		return fmt.Errorf("editing %s: %w", gitops.RefOf(after), err)
	}
	return nil
}

// rule returns the working copy's rule for an order, or nil. The pointer lasts until a rule is added or dropped.
func (p *pass) rule(order string) *v1.IgnoreRule {
	if i := slices.IndexFunc(p.state.Rules, func(rule v1.IgnoreRule) bool { return rule.Order == order }); i >= 0 {
		return &p.state.Rules[i]
	}
	return nil
}

// otherRules returns the rules that other patches have on an owner. The cache only says which patches
// to read: it has seen each order before that can lead to a rule, but perhaps not the rule.
func (r *Reconciler) otherRules(ctx context.Context, reader client.Reader, self v1.Patch, owner v1.GitOpsOwner) ([]gitops.Rule, error) {
	candidates, err := r.patches(ctx, client.MatchingFields{byRuleOwner: gitops.Name(owner)})
	if err != nil {
		return nil, err
	}
	var rules []gitops.Rule
	for _, candidate := range candidates {
		if candidate.GetUID() == self.GetUID() {
			continue
		}
		other := v1.NewPatch(candidate.GetNamespace())
		if err := reader.Get(ctx, candidate.Ref().Key(), other); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		staying := slices.DeleteFunc(stateOf(other).Rules, func(rule v1.IgnoreRule) bool { return inherits(stateOf(self), rule.Order) })
		rules = append(rules, recordsOn(owner, staying)...)
	}
	return rules, nil
}

func recordsOn(owner v1.GitOpsOwner, rules []v1.IgnoreRule) []gitops.Rule {
	var records []gitops.Rule
	for _, rule := range rules {
		if gitops.Name(rule.Owner) == gitops.Name(owner) && rule.State != v1.RuleLeft {
			records = append(records, recordOf(&rule))
		}
	}
	return records
}

// recordOf gives an unreadable record version 0, which Unignore refuses.
func recordOf(rule *v1.IgnoreRule) gitops.Rule {
	var record gitops.Rule
	if json.Unmarshal([]byte(rule.Record), &record) != nil {
		return gitops.Rule{}
	}
	return record
}

// holds reports whether an owner, or the ApplicationSet that generates it, has the rule's entry:
// whether there would be something to remove.
func holds(owner *gitops.Found, rule *v1.IgnoreRule) bool {
	entry := recordOf(rule)
	entry.OwnsOption = false
	edit, err := owner.Unignore(entry, nil)
	return err != nil || len(edit.Fields) > 0
}

// ignored reports whether the owner leaves all of a rule's fields alone.
func (s *situation) ignored(rule *v1.IgnoreRule) bool { return !contested(s.ownership.Fields, rule) }
