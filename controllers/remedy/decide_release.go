package remedy

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
)

// grace is the time that a deleted patch has for its clean-up.
type grace struct {
	timeout time.Duration
	// leadingSince is when this replica first acted. Time in which no replica ran does not count.
	leadingSince time.Time
}

func (g grace) over(deleted, now time.Time) bool {
	return min(now.Sub(deleted), now.Sub(g.leadingSince)) >= g.timeout
}

// parting is what becomes of a patch's finalizer at the end of a pass. The zero value leaves it as it is.
type parting struct {
	hold, letGo bool
	// overdue means that no fault may keep the patch, and abandoned says what is left to people.
	overdue   bool
	abandoned []plan
	// bequeath is for a patch that goes while it lists rules.
	bequeath bool
}

// decideRelease lets go of a patch that has nothing left to clean up, or that has waited too long for it.
// faulted says that a step of this pass has failed.
func decideRelease(f facts, faulted bool, allowed grace, now time.Time) parting {
	deletion := f.patch.GetDeletionTimestamp()
	// A deleted patch does not wait for a person to merge.
	unfinished := slices.DeleteFunc(slices.Clone(f.state.Rules), func(rule v1.IgnoreRule) bool {
		return rule.State == v1.RuleLeft || deletion != nil && removalOpen(rule) && (!faulted || len(rule.Inherited) == 0)
	})
	busy := f.state.Preparing != nil || standing.InState(f.state.Remedy, v1.RemedyOpen) || len(unfinished) > 0 || onBranch(f.state)
	switch {
	case deletion == nil:
		return parting{hold: busy, letGo: !busy} // It is held at each pass, as kubectl replace drops finalizers.
	case !hasFinalizer(f.patch):
		return parting{}
	}
	next := parting{letGo: true, overdue: allowed.over(deletion.Time, now), bequeath: len(f.state.Rules) > 0}
	if busy && !next.overdue {
		return parting{}
	}
	if busy {
		next.abandoned = abandon(f, unfinished, fmt.Sprintf("The clean-up did not finish within %s of the patch's deletion.", allowed.timeout))
	}
	return next
}

func abandon(f facts, rules []v1.IgnoreRule, why string) (plans []plan) {
	if remedy := underWay(f.state); remedy != nil && remedy.State != v1.RemedyMerged && remedy.PullRequest != nil {
		message := fmt.Sprintf("If branch %s of %s has an open pull request, close it by hand. %s", remedy.PullRequest.Branch, remedy.PullRequest.Repository, why)
		plans = append(plans, plan{
			record: new(record(f.patch, audit.TypeRemedy, audit.Outcome, remedy.Order, "PullRequestLeft", message, remedy.URL)),
			event:  &notice{reason: "PullRequestLeft", message: message, warning: true, urgent: true},
		})
	}
	for _, rule := range rules {
		plans = append(plans, leave(f, rule, why))
	}
	return plans
}
