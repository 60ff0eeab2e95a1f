package remedy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
)

// removalStep is how a rule comes off an owner that exists.
type removalStep string

const (
	// forgetRule is for one of which nothing is left.
	forgetRule removalStep = "forget"
	// checkGit is for one of which nothing is left in the cluster.
	checkGit removalStep = "check Git"
	// awaitPerson is for one that has been left to be removed by hand.
	awaitPerson removalStep = "await a person"
	removeInGit removalStep = "remove in Git"
	removeLive  removalStep = "remove live"
)

// decideRemoval goes by the edit that would take the rule off.
func decideRemoval(rule v1.IgnoreRule, seen sighting, edit *gitops.Edit) removalStep {
	switch {
	case len(edit.Fields) == 0 && seen.gitMayHoldMore():
		return checkGit
	case len(edit.Fields) == 0:
		return forgetRule
	case rule.State == v1.RuleLeft:
		return awaitPerson
	case edit.Through != nil:
		return removeInGit
	}
	return removeLive
}

// checkLeftGit is for an owner that is gone, or is no longer seen to be managed, and whose rule went into Git.
// It fails until the parent of that time, which is nil if it is gone too, has let go of the owner.
func checkLeftGit(rule v1.IgnoreRule, parent *gitops.Found) error {
	record := recordOf(rule.Record)
	name := gitops.Name(*record.Parent)
	if parent == nil {
		return fault.Refuse("The rule went into the repository of %s, which cannot be found, so it may still be in Git.", name)
	}
	switch listed, known := parent.Applies(rule.Owner, record); {
	case !known:
		return fault.Refuse("The rule went into the repository of %s, which does not show what it applies, so it may still be in Git.", name)
	case listed:
		return fmt.Errorf("the rule may still be in Git: %s applies %s, which must be synced first", name, gitops.Name(rule.Owner))
	}
	return nil
}

// decideRemovalFault shows what holds a removal up, or gives it up.
func decideRemovalFault(rule v1.IgnoreRule, err error) (next plan, giveUp bool) {
	switch {
	case rule.State == v1.RuleLeft && fault.Lasting(err):
		return plan{}, false
	case fault.Refused(err), fault.Lasting(err) && !removalOpen(rule):
		return plan{}, true
	case rule.State != v1.RuleLeft:
		rule.Message = "Its removal is held up, and being tried again: " + fault.Sentence(err)
	}
	return plan{rule: &rule, retry: err}, false
}

func removalOpen(rule v1.IgnoreRule) bool { return rule.Removal != nil && rule.Removal.ProvenAt != "" }

// decideRemovalNews moves a rule along with the pull request that removes it.
func decideRemovalNews(f facts, rule v1.IgnoreRule, news pullrequest.News) plan {
	result, message := "RemovalOpen", "A pull request removes it: "+rule.Removal.URL
	switch news.State {
	case pullrequest.Closed:
		return leave(f, rule, "The pull request that removes it was closed without a merge.")
	case pullrequest.Merged, pullrequest.Needless:
		result, message = "RemovalMerged", "Git no longer has it. Waiting for "+gitops.Name(rule.Owner)+" to follow."
	}
	if rule.Message == message {
		return plan{}
	}
	rule.Message = message
	return plan{
		record: new(record(f.patch, audit.TypeRemedy, audit.Outcome, rule.Order, result, message, rule.Removal.URL)),
		event:  &notice{reason: "IgnoreRule" + result, message: message}, rule: &rule,
	}
}

func removed(f facts, rule v1.IgnoreRule, message string) plan {
	return plan{
		record: new(record(f.patch, audit.TypeRemedy, audit.Outcome, rule.Order, "RuleRemoved", message, "")),
		event:  &notice{reason: "IgnoreRuleRemoved", message: message},
		remedy: closedWith(f.remedyOf(rule), message), forget: rule.Order, store: true,
	}
}

// leave gives up on removing a rule, and says so wherever someone may look.
func leave(f facts, rule v1.IgnoreRule, why string) plan {
	message := fmt.Sprintf("Remove the rule over %s from %s by hand. %s", strings.Join(rule.Paths, ", "), gitops.Name(rule.Owner), why)
	rule.State, rule.Message = v1.RuleLeft, message
	return plan{
		record: new(record(f.patch, audit.TypeRemedy, audit.Outcome, rule.Order, "RuleLeft", message, "")),
		event:  &notice{reason: "IgnoreRuleLeft", message: message, warning: true, urgent: true},
		remedy: closedWith(f.remedyOf(rule), message), rule: &rule,
	}
}

// Nothing follows a deleted patch's removal. A second one on the same owner would conflict with it, and
// neither would take the sync option along. So the other rules on that owner inherit the removal, and
// the pull request for one of them replaces it if it is still open by then.

// keptInherited bounds what a long-lived rule collects. The oldest have had the most time to be merged.
const keptInherited = 20

// estateOf returns the removals that a deleted patch's rule hands on: its own if that is open, and those that it had inherited.
func estateOf(f facts, rule v1.IgnoreRule) []v1.InheritedRemoval {
	if rule.State != v1.RuleRemoving || !removalOpen(rule) {
		return nil
	}
	estate := append(slices.Clone(rule.Inherited), v1.InheritedRemoval{Order: rule.Order, Target: f.patch.Target(), Record: rule.Record})
	for i := range estate {
		estate[i].PullRequest, estate[i].Taken = *rule.Removal, false
	}
	return estate
}

// holderOf names the object that a rule is written on. The children of an ApplicationSet have theirs in one field of the set.
func holderOf(rule v1.IgnoreRule) string {
	if set := recordOf(rule.Record).Generator; set != "" {
		return "ApplicationSet " + rule.Owner.Namespace + "/" + set
	}
	return gitops.Name(rule.Owner)
}

// inherit returns another patch's rule with its share of the estate of a deleted patch's rule.
func inherit(f facts, heir, left v1.IgnoreRule, estate []v1.InheritedRemoval) v1.IgnoreRule {
	if holderOf(heir) != holderOf(left) || heir.State == v1.RuleLeft || inherits(f.state, heir.Order) {
		return heir
	}
	heir.Inherited = slices.Clone(heir.Inherited)
	for _, removal := range estate {
		if removal.Owner = cmp.Or(removal.Owner, &left.Owner); gitops.Name(*removal.Owner) == gitops.Name(heir.Owner) {
			removal.Owner = nil
		}
		switch at := slices.IndexFunc(heir.Inherited, func(other v1.InheritedRemoval) bool { return other.Order == removal.Order }); {
		case at < 0:
			heir.Inherited = append(heir.Inherited[max(0, len(heir.Inherited)+1-keptInherited):], removal)
		case !heir.Inherited[at].Taken:
			heir.Inherited[at] = removal
		}
	}
	return heir
}

func inherits(state *v1.GitOpsStatus, order string) bool {
	return slices.ContainsFunc(state.Rules, func(rule v1.IgnoreRule) bool {
		return slices.ContainsFunc(rule.Inherited, func(other v1.InheritedRemoval) bool { return other.Order == order })
	})
}

// takeInherited makes the inherited removals whose pull requests are untouched, by order, part of the rule's own.
// One that a person has merged, closed or pushed to is theirs, and is forgotten.
func takeInherited(rule v1.IgnoreRule, untouched map[string]bool) plan {
	inherited := rule.Inherited
	rule.Inherited, rule.Removal = nil, rule.Removal.DeepCopy()
	for _, other := range inherited {
		if !other.Taken && untouched[other.Order] {
			other.Taken = true
			if rule.Removal != nil {
				rule.Removal.Head = "" // What the branch holds was proven without this rule.
			}
		}
		if other.Taken {
			rule.Inherited = append(rule.Inherited, other)
		}
	}
	return plan{rule: &rule}
}
