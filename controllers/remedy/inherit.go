package remedy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
)

// Nothing follows a deleted patch's removal. A second one on the same owner would conflict with it, and
// neither would take the sync option along. So the other rules on that owner inherit the removal, and
// the pull request for one of them replaces it if it is still open by then.

// keptInherited bounds what a long-lived rule collects. The oldest have had the most time to be merged.
const keptInherited = 20

// bequeath hands a deleted patch's open removals to the other patches' rules on the same owners.
func (p *pass) bequeath(ctx context.Context) error {
	for _, rule := range p.state.Rules {
		if rule.State != v1.RuleRemoving || !removalOpen(&rule) {
			continue
		}
		estate := append(slices.Clone(rule.Inherited), v1.InheritedRemoval{Order: rule.Order, Target: p.patch.Target(), Record: rule.Record})
		for i := range estate {
			estate[i].PullRequest, estate[i].Taken = *rule.Removal, false
		}
		heirs, err := p.patches(ctx, client.MatchingFields{byRuleOwner: gitops.Name(rule.Owner)})
		if err != nil {
			return err
		}
		for _, heir := range heirs {
			if heir.GetUID() == p.patch.GetUID() {
				continue
			}
			if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return p.handTo(ctx, heir.Ref(), rule.Owner, estate) }); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("handing the rule's removal to %s: %w", heir.Ref(), err)
			}
		}
	}
	return nil
}

func (p *pass) handTo(ctx context.Context, ref v1.PatchRef, owner v1.GitOpsOwner, estate []v1.InheritedRemoval) error {
	heir := v1.NewPatch(ref.Namespace)
	if err := p.Client.Get(ctx, ref.Key(), heir); err != nil {
		return err
	}
	rules := stateOf(heir).Rules
	for i := range rules {
		rule := &rules[i]
		if gitops.Name(rule.Owner) != gitops.Name(owner) || rule.State == v1.RuleLeft || inherits(p.state, rule.Order) {
			continue
		}
		for _, removal := range estate {
			switch at := slices.IndexFunc(rule.Inherited, func(other v1.InheritedRemoval) bool { return other.Order == removal.Order }); {
			case at < 0:
				rule.Inherited = append(rule.Inherited[max(0, len(rule.Inherited)+1-keptInherited):], removal)
			case !rule.Inherited[at].Taken:
				rule.Inherited[at] = removal
			}
		}
	}
	return p.Client.Status().Update(ctx, heir)
}

func inherits(state *v1.GitOpsStatus, order string) bool {
	return slices.ContainsFunc(state.Rules, func(rule v1.IgnoreRule) bool {
		return slices.ContainsFunc(rule.Inherited, func(other v1.InheritedRemoval) bool { return other.Order == order })
	})
}

// takeInherited makes the removals that are still open part of the rule's own. One that a person has
// merged, closed or pushed to is theirs, and is forgotten.
func (p *pass) takeInherited(ctx context.Context, rule *v1.IgnoreRule) error {
	var kept []v1.InheritedRemoval
	for _, other := range rule.Inherited {
		if !other.Taken {
			current, err := p.lookUp(ctx, &other.PullRequest)
			if err != nil && !lasting(err) {
				return err
			}
			if other.Taken = err == nil && current != nil && newsOf(&other.PullRequest, *current).state == pullOpen; !other.Taken {
				continue
			}
			if rule.Removal != nil {
				rule.Removal.Head = "" // What the branch holds was proven without this rule.
			}
		}
		kept = append(kept, other)
	}
	rule.Inherited = kept
	return nil
}

// closeInherited withdraws the pull requests that the rule's own has replaced.
func (p *pass) closeInherited(ctx context.Context, rule *v1.IgnoreRule) error {
	why := fmt.Sprintf("Pull request %d removes this rule together with another.", rule.Removal.Number)
	for _, other := range rule.Inherited {
		if _, err := p.withdraw(ctx, &other.PullRequest, why); err != nil && !lasting(err) {
			return err
		}
	}
	return nil
}

func (p *pass) inheritedIntent(rule *v1.IgnoreRule, other v1.InheritedRemoval) audit.Record {
	message := fmt.Sprintf("Removing a deleted patch's rule over %s from %s, in place of its own pull request.", strings.Join(inheritedRecord(other).Paths, ", "), gitops.Name(rule.Owner))
	record := p.record(audit.TypeRemedy, audit.Intent, other.Order, "RemoveRule", message, other.PullRequest.URL)
	record.Target = &other.Target
	return record
}

func inheritedRecord(other v1.InheritedRemoval) gitops.Rule {
	return recordOf(&v1.IgnoreRule{Record: other.Record})
}
