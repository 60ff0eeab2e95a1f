package history

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

// change follows one granted patch, or one new object. What happens in the cluster and in Git is kept
// apart, as their records interleave in any order.
type change struct {
	row     Row
	request *request
	// digest is what was approved, and approval the grant's sentence about it, less its opening words.
	digest, approval string
	// earlier is the patch's last written change before an edit.
	earlier *change

	live    End
	written bool
	// undoOfEarlier is the earlier change's end, from before an undo was put down to it.
	undoOfEarlier *End

	// inGit is set while Git declares the change, and reverting is the last word on its undo there.
	inGit, reverting End
	// purposes holds the purpose of each order, by its digest.
	purposes map[string]Purpose
}

// grants reports whether a record is the one of a grant's making.
func grants(r audit.Record) bool {
	return r.Type == audit.TypeGrant && r.Stage == "" && r.Result != "Deleted" && r.Repeats == nil
}

func (c *change) add(r audit.Record) {
	if r.Repeats != nil {
		// A count is closed late, and what has had a record since its last event is newer.
		if r.Result == audit.ResultCounted && r.Repeats.Last.Before(c.live.Time) || r.Type == audit.TypeRemedy {
			return
		}
		r.Result, r.Stage = r.Repeats.Result, audit.Outcome
	}
	switch r.Type {
	case audit.TypeGrant:
		c.grant(r)
	case audit.TypeWrite, audit.TypeRepair:
		c.write(r)
	case audit.TypeDrift:
		c.live = end(Drifted, r)
	case audit.TypeUndo:
		if c.row.Creates {
			c.deletion(r)
		} else {
			c.undo(r)
		}
	case audit.TypeDecision, audit.TypeRemedy, audit.TypeMerge:
		c.git(r)
	}
}

func end(state State, r audit.Record) End { return End{state, r.Time, r.Message} }

// over reports whether the cluster has heard the last of the change.
func (c *change) over() bool {
	return slices.Contains([]State{Undone, NothingUndone, Superseded, HandedOver, Done}, c.live.State)
}

func (c *change) grant(r audit.Record) {
	switch {
	case grants(r):
		c.digest, c.row.Fields, c.live = r.Digest, r.Fields, End{State: NotYet, Time: r.Time}
		c.approval, _ = strings.CutPrefix(r.Message, "Approved by ")
		if c.row.AutoApproved = ""; r.Result == audit.ResultAutoApproved {
			c.row.AutoApproved, _, _ = strings.Cut(c.approval+" ", ". ")
			c.approval = ""
		}
		if c.row.Trusted = r.Result == "Trusted" && r.Actor != nil; c.row.Trusted {
			c.row.Proposer, c.approval = v1alpha1.Proposer{Username: r.Actor.Username, Groups: r.Actor.Groups}, ""
		}
	case r.Stage == audit.Intent:
	case r.Result == "Deleted" && !c.written && c.live.State != Unknown:
		if c.live.State == NotYet || c.live.State == AwaitingMerge {
			c.live = end(NotApplied, r)
		}
	case r.Result == "Deleted" && !c.over():
		before := c.live.State
		c.live = end(Deleted, r)
		c.live.Detail += " Until then: " + string(before) + "."
	case r.Result == v1alpha1.ReasonHandedOver:
		c.live, c.inGit = end(HandedOver, r), end(HandedOver, r)
	case r.Result == v1alpha1.ReasonDone:
		c.live = end(Done, r)
	case r.Result == v1alpha1.ReasonSuperseded:
		c.live = end(Superseded, r)
	case r.Result == v1alpha1.ReasonReverted:
		if c.undoOfEarlier != nil {
			c.live, c.earlier.live, c.undoOfEarlier = c.earlier.live, *c.undoOfEarlier, nil
		}
		if c.live.State != NothingUndone {
			c.live = end(Undone, r)
		}
	case r.Result == "TakenOver":
		c.live = end(c.live.State, r)
	case r.Result == "Voided":
		c.live, c.approval, c.row.AutoApproved = end(NotYet, r), "", ""
	case r.Result == "Lapsed":
		c.live = end(NotApplied, r)
	}
}

func (c *change) write(r audit.Record) {
	switch {
	case r.Stage == audit.Intent || r.Result == "Unknown":
		c.live = End{Unknown, r.Time, "A write was begun, and the log does not say what came of it."}
	case r.Result == v1alpha1.ReasonApplied || r.Result == "Created" || r.Result == string(v1alpha1.EvictionDone):
		c.live = End{State: State(r.Result), Time: r.Time}
		c.noteWritten(r)
	case r.Result == string(v1alpha1.EvictionGone):
		if !c.written { // A kill can lose the note of an eviction that the log has.
			c.live = end(PodGone, r)
		}
	case len(r.Fields) > 0 && r.Result == v1alpha1.ReasonPatchNotApplied:
		c.live = end(AppliedInPart, r)
		c.noteWritten(r)
	case c.written || r.Type == audit.TypeRepair:
		c.live = end(Drifted, r)
	case r.Result == v1alpha1.ReasonRetrying || r.Result == string(v1alpha1.EvictionBlocked):
		c.live = end(NotYet, r)
	default:
		c.live = end(Failed, r)
	}
}

func (c *change) noteWritten(r audit.Record) {
	// A trusted author's grant names no values, and a repair only those that had drifted.
	if len(c.row.Fields) == 0 && r.Type == audit.TypeWrite {
		c.row.Fields = r.Fields
	}
	if !c.written && c.earlier != nil && !c.earlier.over() {
		c.earlier.live = End{Superseded, r.Time, "The patch was edited, and its new version was applied."}
	}
	c.written = true
}

func (c *change) undo(r audit.Record) {
	ended := end(UndoIncomplete, r)
	switch {
	case r.Stage == audit.Intent:
		return
	case r.Result != v1alpha1.ReasonReverted:
	case len(r.Fields) == 0 && r.Omitted == "":
		ended.State = NothingUndone
	default:
		ended.State = Undone
	}
	// An edited patch may owe the undo of its earlier version, and goes on afterwards. Its grant's end says if it was its own.
	if c.earlier != nil && c.inGit.State == "" && (ended.State != UndoIncomplete || !c.written) {
		c.undoOfEarlier, c.earlier.live = new(c.earlier.live), ended
		return
	}
	c.live = ended
}

// deletion takes the undo of a new object.
func (c *change) deletion(r audit.Record) {
	switch v1alpha1.DeletionState(r.Result) {
	case v1alpha1.DeletionDone:
		c.live = end(Undone, r)
	case v1alpha1.DeletionNeedless:
		c.live = end(NothingUndone, r)
	case v1alpha1.DeletionRefused:
		c.live = end(Created, r)
	default:
		c.live = end(UndoIncomplete, r)
	}
}

// end joins what the cluster and Git say.
func (c *change) end() End {
	undone := c.live.State == Undone || c.live.State == NothingUndone
	switch {
	case c.reverting.State == UndoneInGit:
		return c.reverting
	case c.inGit.State == "":
		if q := c.request; q != nil && !c.written && q.phase != "" && q.end.State != Unknown && (c.live.State == NotYet || c.live.State == NotApplied && q.end.State != Failed) {
			return q.end
		}
		return c.live
	case c.reverting.State == UndoWaits && c.live.State == Undone:
		return End{StillInGit, c.reverting.Time, c.reverting.Detail}
	case c.reverting.State != "":
		return c.reverting
	case undone:
		return End{StillInGit, c.live.Time, c.live.Detail + " Git declares the change, so its owner may apply it again."}
	case c.live.State == Superseded || c.live.State == UndoIncomplete:
		return c.live
	}
	return c.inGit
}

func (c *change) finish() Row {
	row := c.row
	row.End, row.PullRequests = c.end(), slices.Clone(row.PullRequests)
	if c.request == nil {
		return row
	}
	// The grant leaves out a vote that no longer counted, and those beside one that broke glass.
	for _, v := range c.request.approvers(c.digest) {
		named := func(after string) bool { return strings.Contains(", "+c.approval+" ", ", "+v.Name+after) }
		if row.Patch == nil || named(", ") || named(". ") {
			row.Approvers, row.BreakGlass = append(row.Approvers, v.Approver), row.BreakGlass || v.result == "BreakGlass"
		}
	}
	if names, _, _ := strings.Cut(c.approval+" ", ". "); c.approval != "" && len(row.Approvers) <= strings.Count(names, ", ") {
		// Some of the decisions' records are pruned.
		row.Approvers = nil
		for name := range strings.SplitSeq(names, ", ") {
			row.Approvers = append(row.Approvers, Approver{Name: name})
		}
	}
	return c.request.describe(row)
}
