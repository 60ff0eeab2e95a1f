package history

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

// Fold takes records in the log's order, each event once. It keeps what its rows show, and no record.
type Fold struct {
	target    audit.Selection
	proposals map[types.UID]*request
	// requests and changes are in the order in which they began.
	requests []*request
	changes  []*change
	// patches holds each patch's latest change. A hand-written patch has one for each edit.
	patches map[types.UID]*change
}

// Of returns an empty fold for KIND/NAME or KIND/NAMESPACE/NAME.
func Of(target string) *Fold {
	return &Fold{target: audit.Selection{Target: target}, proposals: map[types.UID]*request{}, patches: map[types.UID]*change{}}
}

// Add takes the next record. Those about other objects are passed over.
func (f *Fold) Add(r audit.Record) {
	targets := slices.DeleteFunc(slices.Clone(r.AllTargets()), func(target v1alpha1.ObjectRef) bool { return !f.target.Names(target) })
	if len(targets) == 0 || r.Type == audit.TypeDecision && (r.Stage != audit.Outcome || r.Result == "Refused" || r.Repeats != nil) {
		return
	}
	switch {
	case r.Patch != nil && r.Type != audit.TypeProposal:
		if c := f.patched(r, targets[0]); c != nil {
			c.add(r)
		}
	case r.Proposal == nil || r.Repeats != nil:
	case r.Type == audit.TypeProposal || r.Type == audit.TypePreview || r.Type == audit.TypeDecision:
		f.request(r).add(r, targets)
	default:
		f.created(r, targets[0]).add(r)
	}
}

// request returns nil for a trusted author's record.
func (f *Fold) request(r audit.Record) *request {
	if r.Proposal == nil {
		return nil
	}
	q := f.proposals[r.Proposal.UID]
	if q == nil {
		q = &request{ref: r.Proposal, time: r.Time}
		f.proposals[r.Proposal.UID], f.requests = q, append(f.requests, q)
	}
	return q
}

func (f *Fold) begin(r audit.Record, target v1alpha1.ObjectRef) *change {
	c := &change{
		row: Row{Time: r.Time, Target: target, Proposal: r.Proposal, Patch: r.Patch}, request: f.request(r), live: End{State: Unknown, Time: r.Time},
		purposes: map[string]Purpose{},
	}
	if f.changes = append(f.changes, c); c.request != nil {
		c.request.changes = append(c.request.changes, c)
	}
	return c
}

// patched returns the change that a patch's record is about.
func (f *Fold) patched(r audit.Record, target v1alpha1.ObjectRef) *change {
	c := f.patches[r.Patch.UID]
	switch {
	case c == nil && r.Type == audit.TypeGrant && r.Result == "Deleted":
		// Its own records are pruned, and a deletion changes nothing.
		return nil
	case c == nil:
		c = f.begin(r, target)
	case !grants(r) || r.Digest == c.digest:
	case r.Proposal != nil && c.request == f.proposals[r.Proposal.UID] && c.request != nil:
		// The approval was void, and the same change is approved again.
	default:
		earlier := c
		c = f.begin(r, target)
		c.earlier = earlier
		if !earlier.written {
			c.earlier = earlier.earlier
			earlier.live = End{NotApplied, r.Time, "The patch was edited before it was applied."}
		}
	}
	f.patches[r.Patch.UID] = c
	return c
}

// created returns the change that has no patch: it makes a new object, or evicts a Pod.
func (f *Fold) created(r audit.Record, target v1alpha1.ObjectRef) *change {
	for _, c := range f.request(r).changes {
		if c.row.Patch == nil && c.row.Target == target {
			return c
		}
	}
	c := f.begin(r, target)
	if c.row.Creates = !c.row.Evicts(); r.Type == audit.TypeWrite {
		c.row.Fields, c.digest = r.Fields, r.Digest
	}
	return c
}

// Rows returns the changes whose last record is not older than since, oldest first.
func (f *Fold) Rows(since time.Time) []Row {
	rows := []Row{}
	for _, c := range f.changes {
		rows = append(rows, c.finish())
	}
	for _, q := range f.requests {
		rows = append(rows, q.unbegun()...)
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return a.Time.Compare(b.Time) })
	return slices.DeleteFunc(rows, func(row Row) bool { return row.End.Time.Before(since) })
}
