package history

import (
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

// request is a Proposal, as far as it concerns the object.
type request struct {
	ref              *v1alpha1.ProposalRef
	time, latest     time.Time
	proposer         v1alpha1.Proposer
	title, rationale string
	// asked holds its changes, with their fields once there is a preview, whose digest that is.
	asked  []Row
	digest string
	votes  []vote
	// phase is the result of its last record, if it has ended.
	phase   string
	end     End
	changes []*change
}

type vote struct {
	Approver
	digest, result string
}

func (q *request) add(r audit.Record, targets []v1alpha1.ObjectRef) {
	q.latest = r.Time
	switch {
	case r.Type == audit.TypePreview:
		if r.Digest != q.digest {
			q.asked, q.digest = nil, r.Digest
		}
		q.asked = append(q.asked, Row{Target: targets[0], Fields: r.Fields})
		return
	case r.Type == audit.TypeDecision && r.Actor != nil:
		q.votes = append(q.votes, vote{Approver{r.Actor.Username, r.Message}, r.Digest, r.Result})
	case r.Result == audit.ResultAutoApproved: // It is no vote and no end. Each change's grant tells of it.
	case r.Result == "Proposed" && r.Actor != nil:
		q.proposer = v1alpha1.Proposer{Username: r.Actor.Username, Groups: r.Actor.Groups}
		q.title, q.rationale, _ = strings.Cut(r.Message, "\n\n")
	case r.Stage == audit.Outcome || q.phase == "":
		q.phase, q.end = r.Result, End{State(r.Result), r.Time, r.Message}
		if r.Result == "Deleted" || r.Result == string(v1alpha1.PhaseApplied) {
			// Neither says what became of this change: only its own records do.
			q.end.State = Unknown
		}
	}
	if q.asked == nil {
		for _, target := range targets {
			q.asked = append(q.asked, Row{Target: target})
		}
	}
}

// approvers returns each person's last vote for a digest, if it is in favour.
func (q *request) approvers(digest string) (votes []vote) {
	for _, v := range q.votes {
		if v.digest == digest {
			votes = append(slices.DeleteFunc(votes, func(earlier vote) bool { return earlier.Name == v.Name }), v)
		}
	}
	return slices.DeleteFunc(votes, func(v vote) bool {
		return v.result == string(v1alpha1.VerdictReject) || v.result == string(v1alpha1.VerdictWithdraw)
	})
}

// describe fills in who asked, and why.
func (q *request) describe(row Row) Row {
	row.Time, row.Proposal, row.Proposer, row.Title, row.Rationale = q.time, q.ref, q.proposer, q.title, q.rationale
	return row
}

// unbegun returns the changes that got no patch, and made no object.
func (q *request) unbegun() (rows []Row) {
	begun := slices.Clone(q.changes)
	for _, row := range q.asked {
		if at := slices.IndexFunc(begun, func(c *change) bool { return c.row.Target == row.Target }); at >= 0 {
			begun = slices.Delete(begun, at, at+1)
			continue
		}
		if row.End = q.end; q.phase == "" {
			row.End = End{State: NotYet, Time: q.latest}
		} else if q.phase == "Deleted" {
			row.End.State = NotApplied
		}
		rows = append(rows, q.describe(row))
	}
	return rows
}
