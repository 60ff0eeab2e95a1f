package history

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
)

var purposes = map[v1alpha1.Action]Purpose{
	v1alpha1.ActionPullRequest: ForChange, v1alpha1.ActionKeep: ForChange, v1alpha1.ActionApproveAsPullRequest: ForChange,
	v1alpha1.ActionRevert: ForUndo, v1alpha1.ActionIgnoreRule: ForRule,
}

// git takes a decision on a patch, or a remedy's record. An order's decisions and its intent name its action, and come first.
func (c *change) git(r audit.Record) {
	if purpose, ok := purposes[v1alpha1.Action(r.Result)]; ok {
		c.purposes[r.Digest] = purpose
		return
	}
	purpose, known := c.purposes[r.Digest]
	if !known && c.digest != "" {
		// The order came with the approval.
		purpose = ForChange
	}
	switch state := v1alpha1.RemedyState(r.Result); {
	case r.Result == v1alpha1.ReasonHandedOver:
		c.inGit = end(HandedOver, r)
	case r.Result == v1alpha1.ReasonSourceChanged:
		c.live = end(GitMovedOn, r)
	case r.Stage != audit.Outcome:
	case state == v1alpha1.RemedyOpen, state == v1alpha1.RemedyMerged, state == v1alpha1.RemedyClosed, state == v1alpha1.RemedyFailed:
		c.notePull(r, purpose, state)
		switch purpose {
		case ForChange:
			c.carry(r, state)
		case ForUndo:
			c.revert(r, state)
		}
	}
}

func (c *change) notePull(r audit.Record, purpose Purpose, state v1alpha1.RemedyState) {
	if len(r.Links) == 0 {
		return
	}
	at := slices.IndexFunc(c.row.PullRequests, func(p PullRequest) bool { return p.URL == r.Links[0] })
	if at < 0 {
		at, c.row.PullRequests = len(c.row.PullRequests), append(c.row.PullRequests, PullRequest{URL: r.Links[0], For: purpose})
	}
	switch pull := &c.row.PullRequests[at]; {
	case pull.State == v1alpha1.RemedyMerged:
	case state == v1alpha1.RemedyFailed || state == v1alpha1.RemedyMerged && strings.HasPrefix(r.Message, standing.NeedlessPrefix):
		pull.State = v1alpha1.RemedyClosed
	default:
		pull.State, pull.MergedBy = state, r.MergedBy
	}
}

// carry follows the pull request that brings the change into Git.
func (c *change) carry(r audit.Record, state v1alpha1.RemedyState) {
	unwritten := !c.written && (c.live.State == NotYet || c.live.State == AwaitingMerge || c.live.State == NotApplied)
	switch {
	case c.inGit.State == HandedOver:
	case state == v1alpha1.RemedyMerged:
		c.inGit = end(Merged, r)
	case state == v1alpha1.RemedyOpen:
		if unwritten {
			c.live = end(AwaitingMerge, r)
		}
	default:
		// A merge can be taken back before its owner has applied it.
		if c.inGit = (End{}); unwritten {
			c.live = end(NotApplied, r)
		}
	}
}

// revert follows the pull request that takes it out again.
func (c *change) revert(r audit.Record, state v1alpha1.RemedyState) {
	if c.inGit.State == "" {
		c.inGit = End{State: Merged, Time: r.Time}
	}
	switch state {
	case v1alpha1.RemedyMerged:
		c.reverting = end(UndoneInGit, r)
	case v1alpha1.RemedyOpen:
		c.reverting = end(UndoWaits, r)
	default:
		c.reverting = end(UndoGivenUp, r)
	}
}
