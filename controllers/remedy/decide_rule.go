package remedy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// sighting is what an owner shows of a rule.
type sighting struct {
	// exists is false if the owner is gone, and managed is true if it lives in Git.
	exists, managed bool
	// holds means that it, or the ApplicationSet that generates it, has the rule's entry: there would be something to remove.
	holds bool
	// pickedUp means that its controller has seen the entry.
	pickedUp bool
	// lacks names a setting without which the rule does not keep a value.
	lacks string
}

// sight takes an owner that may be nil.
func sight(owner *gitops.Found, rule v1.IgnoreRule) sighting {
	if owner == nil {
		return sighting{}
	}
	entry := recordOf(rule.Record)
	seen := sighting{exists: true, managed: owner.Parent != nil, pickedUp: owner.PickedUp(entry), lacks: owner.Behaviour.Lacks()}
	entry.OwnsOption = false
	edit, err := owner.Unignore(entry, nil)
	seen.holds = err != nil || len(edit.Fields) > 0
	return seen
}

// inForce reports whether the owner has both the rule and what the rule depends on.
func (s sighting) inForce() bool { return s.holds && s.lacks == "" }

// gitMayHoldMore reports whether the owner lives in Git, and lacks a part of the rule. A removal is worked out from the
// cluster's copy. What is missing there would come back with the parent's next sync, when no patch is left to remove it.
func (s sighting) gitMayHoldMore() bool { return s.managed && !s.inForce() }

// recordOf gives an unreadable record version 0, which Unignore refuses.
func recordOf(text string) gitops.Rule {
	var record gitops.Rule
	if json.Unmarshal([]byte(text), &record) != nil {
		return gitops.Rule{}
	}
	return record
}

// recordsOn returns what recognises the rules that are on an owner, but for those that skip picks.
func recordsOn(owner v1.GitOpsOwner, rules []v1.IgnoreRule, skip func(v1.IgnoreRule) bool) []gitops.Rule {
	var records []gitops.Rule
	for _, rule := range rules {
		if gitops.Name(rule.Owner) == gitops.Name(owner) && rule.State != v1.RuleLeft && (skip == nil || !skip(rule)) {
			records = append(records, recordOf(rule.Record))
		}
	}
	return records
}

func ruleIn(rule v1.IgnoreRule, state v1.RuleState) *v1.IgnoreRule {
	rule.State = state
	return &rule
}

// decideRequest works the ordered rule out, given other patches' rules on the owner. Its plan lists the rule, so that it can be recognised.
func decideRequest(f facts, s *situation, others []gitops.Rule, host gitops.Host) (*gitops.Ignore, plan, error) {
	order := f.order
	if err := s.honours(order); err != nil {
		return nil, plan{}, err
	}
	// An earlier try counts only if it got as far as the owner. Otherwise an equal entry is someone else's.
	own := recordsOn(s.found.Owner, f.state.Rules, func(rule v1.IgnoreRule) bool { return rule.Order == order.Digest && !sight(s.found, rule).holds })
	ignore, err := s.planRule(slices.Concat(others, own), host)
	if err != nil {
		return nil, plan{}, err
	}
	if slices.ContainsFunc(ruleConsequences(ignore), func(c string) bool { return !slices.Contains(order.Confirmed, c) }) {
		return nil, plan{}, errUnconfirmedRule
	}
	text, err := json.Marshal(ignore.Rule)
	if err != nil {
		return nil, plan{}, err
	}
	rule := v1.IgnoreRule{
		Owner: s.found.Owner, State: v1.RuleRequested, Order: order.Digest, ApprovedBy: standing.Names(order.Approvers), Since: order.Time,
		Reason: cmp.Or(order.Reason, "No reason was given."),
	}
	if listed := f.rule(order.Digest); listed != nil {
		rule = *listed
	}
	rule.Paths, rule.Record, rule.Message = ignore.Rule.Paths, string(text), clip.Text(strings.Join(ignore.Notes, " "), fault.MaxMessage)
	return ignore, plan{rule: &rule}, nil
}

// decideWait reports whether what forbids a write to the target holds a live rule back. Its plan notes that in the remedy.
// A removal never asks: it is part of an undo, or its patch is about to go.
func decideWait(s *situation, remedy v1.Remedy, now time.Time) (next plan, wait bool) {
	until, why := s.closed(now)
	if why == "" {
		if remedy.HeldUntil != nil && remedy.HeldUntil.After(now) {
			remedy.HeldUntil = new(metav1.NewTime(now.Truncate(time.Second))) // It was lifted early.
		}
		return plan{remedy: &remedy}, false
	}
	if until.IsZero() {
		until = now.Truncate(time.Hour).Add(time.Hour) // It has no end, and the status should not change at each look.
	}
	remedy.HeldUntil, remedy.Message = new(metav1.NewTime(until.Truncate(time.Second))), clip.Text("Not written yet. "+why, fault.MaxMessage)
	return plan{remedy: &remedy}, true
}

// written is for a rule that has been put on a live owner.
func written(f facts, remedy v1.Remedy) plan {
	return enter(f, remedy, v1.RemedyOpen, "Written. "+awaitingOwner(remedy)+" "+f.rule(remedy.Order).Message)
}

// ruleStep is what a listed rule needs next.
type ruleStep string

const (
	// leaveToOrder is for a rule that is still on its way to the owner or into Git.
	leaveToOrder ruleStep = "leave to its order"
	// resolve is for one whose remedy ended half-way.
	resolve ruleStep = "resolve"
	remove  ruleStep = "remove"
	watch   ruleStep = "watch"
)

func decideRule(f facts, rule v1.IgnoreRule) ruleStep {
	switch remedy := underWay(f.state); {
	case rule.State == v1.RuleRequested && remedy != nil && remedy.Order == rule.Order:
		return leaveToOrder
	case rule.State == v1.RuleRequested:
		return resolve
	case rule.State == v1.RuleRemoving, rule.State == v1.RuleLeft, obsolete(f, rule) != "":
		return remove
	}
	return watch
}

// obsolete says why a rule must go, or returns "". An edit of the patch that keeps the fields keeps the rule.
func obsolete(f facts, rule v1.IgnoreRule) string {
	if f.endRules != nil && slices.Contains(f.endRules.Confirmed, rule.Order) {
		return standing.Names(f.endRules.Approvers) + " chose to end the rule."
	}
	if standing.Ended(f.patch) || !f.inEffect() {
		return whyEnded(f.patch)
	}
	if standing.GitOnly(f.grant) || !keepsRule(f.patch, rule) {
		return "The patch no longer sets these fields itself."
	}
	// Such a rule was not in force when Git changed, and would now keep a newer value out than its approvers knew.
	if source := f.source(); source.Stopped() && slices.ContainsFunc(source.Record.Change.Values, func(value v1.GitValue) bool { return slices.Contains(rule.Paths, value.Path) }) {
		return "Git has changed these fields, and the patch has stopped."
	}
	return ""
}

// decideResolve keeps a rule only if it reached its owner.
func decideResolve(rule v1.IgnoreRule, seen sighting) plan {
	if seen.inForce() {
		return plan{rule: ruleIn(rule, v1.RuleWritten)}
	}
	return plan{forget: rule.Order}
}

// decideWatch notices that the owner has picked a rule up, or lost it. For one that has been merged and has not
// arrived, it asks instead to check that the merge stands.
func decideWatch(f facts, rule v1.IgnoreRule, seen sighting) (next plan, checkMerge bool) {
	switch remedy := f.remedyOf(rule); {
	case seen.pickedUp:
		return activate(f, rule), false
	case rule.State == v1.RuleMissing, seen.inForce():
		return plan{}, false
	case seen.managed && rule.State == v1.RuleWritten && !standing.InState(remedy, v1.RemedyOpen):
		return plan{}, standing.InState(remedy, v1.RemedyMerged) && f.ordered(rule.Order)
	case seen.holds:
		return lose(f, rule, fmt.Sprintf("%s no longer has %s, without which the rule does not keep the value.", gitops.Name(rule.Owner), seen.lacks)), false
	}
	return lose(f, rule, gitops.Name(rule.Owner)+" no longer has the rule."), false
}

func activate(f facts, rule v1.IgnoreRule) plan {
	isSuccessor := func(other v1.IgnoreRule) bool {
		return other.State != v1.RuleMissing && recordOf(other.Record).Entry == recordOf(rule.Record).Entry
	}
	switch remedy := f.remedyOf(rule); {
	case rule.State == v1.RuleActive:
		return plan{}
	case rule.State == v1.RuleMissing && slices.ContainsFunc(f.state.Rules, isSuccessor):
		return plan{forget: rule.Order} // What is back is its successor, which has taken over its claim on the sync option.
	case remedy != nil && remedy.State != v1.RemedyActive:
		return enter(f, *remedy, v1.RemedyActive, rule.Message)
	}
	return plan{rule: ruleIn(rule, v1.RuleActive)}
}

// lose keeps the rule on record: it may come back, and the sync option that came with it is still ours to remove.
func lose(f facts, rule v1.IgnoreRule, message string) plan {
	next := plan{record: new(missingRecord(f.patch, rule.Order, message)), rule: ruleIn(rule, v1.RuleMissing)}
	if remedy := f.remedyOf(rule); standing.InState(remedy, v1.RemedyOpen, v1.RemedyMerged, v1.RemedyActive) {
		next.remedy, next.event = closedWith(remedy, message), &notice{reason: "IgnoreRuleMissing", message: message, warning: true}
	}
	return next
}

// closedWith is for a remedy, which may be nil, that ends under its rule's record.
func closedWith(remedy *v1.Remedy, message string) *v1.Remedy {
	if remedy == nil {
		return nil
	}
	closed := *remedy
	closed.State, closed.Message = v1.RemedyClosed, message
	return &closed
}
