package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	changes "github.com/countersign/countersign/internal/history"
	"github.com/countersign/countersign/internal/kindname"
	"github.com/countersign/countersign/internal/text/clip"
)

const (
	changesAPage = 50
	// A row shows no more than this of a change. Its Proposal's page and the command have the rest.
	fieldsARow  = 10
	bytesAValue = 200
)

// changesPage is one object's history, newest first.
type changesPage struct {
	// Target and Since are the search as it was typed.
	Target, Since string
	Searched      bool
	Rows          []changeRow
	// Total counts the rows that the visitor may see. Older is where the next page begins, or 0.
	Total, Older int
	Pruned       bool
}

type changeRow struct{ changes.Row }

func (s *Server) changes(v *visit) error {
	page := &changesPage{Target: strings.TrimSpace(v.Form.Get("target")), Since: strings.TrimSpace(v.Form.Get("since"))}
	var since time.Time
	err := audit.Selection{Target: page.Target}.Check()
	if err == nil && page.Since != "" {
		since, err = audit.ParseTime(page.Since, time.Now())
	}
	if err != nil {
		v.notice = noticeOf(v, fault(http.StatusBadRequest, "That cannot be searched for: %v.", err))
	} else if page.Target != "" {
		if err := s.findChanges(v, page, since); err != nil {
			return err
		}
	}
	return s.render(v, "changes", "History", page)
}

func (s *Server) findChanges(v *visit, page *changesPage, since time.Time) (err error) {
	target := kindname.Expand(page.Target, s.Kinds)
	fold := changes.Of(target)
	if page.Pruned, err = audit.OfTarget(v.Context(), s.Gate.Client, target, fold.Add); err != nil {
		return err
	}
	from, _ := strconv.Atoi(v.Form.Get("from"))
	from = max(from, 0)
	gate := s.listGate()
	for _, row := range slices.Backward(fold.Rows(since)) {
		if see, err := gate.SeesRecorded(v.Context(), *v.who, row.Proposer, row.ApproverNames(), asked(row)); err != nil {
			return err
		} else if !see {
			continue
		}
		if page.Total++; page.Total > from && len(page.Rows) < changesAPage {
			page.Rows = append(page.Rows, changeRow{row})
		}
	}
	if page.Searched = true; page.Total-from > changesAPage {
		page.Older = from + changesAPage
	}
	return nil
}

// asked is what today's policies are asked about a row. One without fields takes a policy over the whole object.
func asked(row changes.Row) approvals.Change {
	change := approvals.Change{Verb: v1alpha1.VerbPatch, Target: row.Target, Paths: approvals.FieldPaths(row.Fields)}
	if row.Evicts() {
		return approvals.Change{Verb: v1alpha1.VerbEvict, Target: row.Target}
	} else if row.Creates {
		change.Verb = v1alpha1.VerbCreate
	}
	if len(change.Paths) == 0 {
		change.Paths = []string{""}
	}
	return change
}

// Shown returns the first fields, with their values cut short.
func (r changeRow) Shown() []v1alpha1.FieldChange {
	fields := slices.Clone(r.Fields[:len(r.Fields)-r.Hidden()])
	for i := range fields {
		fields[i].Before, fields[i].After = clip.Text(fields[i].Before, bytesAValue), clip.Text(fields[i].After, bytesAValue)
	}
	return fields
}

// Hidden counts the other fields.
func (r changeRow) Hidden() int { return max(0, len(r.Fields)-fieldsARow) }

// Tone is the colour of the change's end.
func (r changeRow) Tone() string {
	switch r.End.State {
	case changes.Applied, changes.Done, changes.Evicted, changes.Created, changes.Merged, changes.HandedOver:
		return "good"
	case changes.Failed, changes.UndoIncomplete, changes.UndoGivenUp, changes.AppliedInPart:
		return "bad"
	case changes.Drifted, changes.GitMovedOn, changes.StillInGit, changes.UndoWaits, changes.Unknown:
		return "warn"
	}
	return "plain"
}
