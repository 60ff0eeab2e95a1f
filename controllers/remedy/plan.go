package remedy

import (
	"cmp"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

// plan is what a decision wants done about one order's remedy and rule. The zero plan does nothing.
type plan struct {
	// record is audited first. If that fails, the status stays as it is.
	record *audit.Record
	event  *notice
	// remedy and rule take the place of those with the same order.
	remedy *v1.Remedy
	rule   *v1.IgnoreRule
	// forget is the order of a rule to take off the list.
	forget string
	// handedOverAt, undeclared and source are what a look at Git has found.
	handedOverAt string
	undeclared   *string
	source       *v1.SourceRecord
	// store is for a change that must last before the pass goes on. Any other is stored at its end.
	store bool
	// retry is a fault that the next pass may get past.
	retry error
}

// notice is an Event on the patch.
type notice struct {
	reason, message string
	warning         bool
	// urgent is for work that is left to people, who must hear of it even if the audit log is down.
	urgent bool
}

// applyTo changes a working copy in place, so that pointers to its remedies and rules stay good.
func (p plan) applyTo(state *v1.GitOpsStatus) {
	if p.remedy != nil {
		if current := remedyFor(state, p.remedy.Order); current != nil {
			*current = *p.remedy
		} else {
			if awaiting(state) != nil {
				state.Remedy = nil // The new order is its answer.
			}
			state.Preparing = p.remedy
		}
		if state.Preparing != nil && state.Preparing.State != "" {
			state.Remedy, state.Preparing = state.Preparing, nil
		}
	}
	if p.rule != nil {
		if current := ruleFor(state, p.rule.Order); current != nil {
			*current = *p.rule
		} else {
			state.Rules = append(state.Rules, *p.rule)
		}
	}
	if p.forget != "" {
		state.Rules = slices.DeleteFunc(state.Rules, func(rule v1.IgnoreRule) bool { return rule.Order == p.forget })
	}
	state.HandedOverAt, state.Source = cmp.Or(p.handedOverAt, state.HandedOverAt), cmp.Or(p.source, state.Source)
	if p.undeclared != nil {
		state.Undeclared = *p.undeclared
	}
}
