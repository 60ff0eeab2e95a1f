package view

import (
	"time"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Timer is something that Countersign is to do by itself, and so would not do if it were stopped.
type Timer struct {
	Action string
	Due    time.Time
}

// Timers returns what a patch has yet to do.
func Timers(p v1.Patch) (timers []Timer) {
	status := p.GetStatus()
	add := func(action string, due time.Time) {
		if !due.IsZero() && !standing.Retired(p) {
			timers = append(timers, Timer{action, due.UTC()})
		}
	}
	add("repair", timeOf(status.NextDriftRetryTime))
	if owed := status.Owed; owed != nil && owed.Grant.Generation != p.GetGeneration() {
		add("undo the change from before its edit", owed.Due.Time)
	}
	if status.FirstAppliedTime == nil || status.Grant == nil {
		return timers
	}
	add("undo", standing.RevertAt(p, status.Grant))
	add("undo unless healthy", standing.VerifyBy(p))
	if order := status.RevertOrder; order != nil {
		add("undo, as ordered", order.Time.Time)
	}
	return timers
}

// OpenApprovals returns the addresses of a Proposal's approval pull requests that Countersign has not finished with.
func OpenApprovals(p *v1.Proposal) (urls []string) {
	for _, n := range p.Status.Notifications {
		if n.Channel == v1.ChannelGitHub && n.URL != "" && (n.PullRequest == nil || !n.PullRequest.Finished) {
			urls = append(urls, n.URL)
		}
	}
	return urls
}

// UndoIncomplete reports whether the change should have been taken back, and may still be in force.
func (p *Patch) UndoIncomplete() bool { return p.Cause.Reason == v1.ReasonUndoIncomplete }
