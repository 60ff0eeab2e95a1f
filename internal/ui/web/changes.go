package web

import (
	"context"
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
	// Cluster is the one that was chosen among Clusters, which only a fleet has.
	Cluster  string
	Clusters []string
	Searched bool
	Rows     []changeRow
	// Total counts the rows that the visitor may see. Older is where the next page begins, or 0.
	Total, Older int
	Pruned       bool
}

type changeRow struct {
	changes.Row
	// In is the cluster whose log has it, whatever its records say.
	In string
}

func (s *Server) changes(v *visit) error {
	page := &changesPage{Target: strings.TrimSpace(v.Form.Get("target")), Since: strings.TrimSpace(v.Form.Get("since"))}
	if s.Fleet != nil {
		page.Cluster = v.Form.Get("cluster")
		for _, c := range s.clusters() {
			page.Clusters = append(page.Clusters, c.Name)
		}
	}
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

// past is one cluster's part of a history, newest first.
type past struct {
	rows   []changes.Row
	pruned bool
}

func (s *Server) findChanges(v *visit, page *changesPage, since time.Time) error {
	who, target, clusters := *v.who, kindname.Expand(page.Target, s.Kinds), s.clusters()
	for i := range clusters {
		if clusters[i].Trouble != "" {
			clusters[i].gate = nil // The hub keeps no copy of a log.
		}
	}
	shares, err := across(v, clusters, func(ctx context.Context, c cluster) (past, error) { return c.pastOf(ctx, who, target, since) })
	if err != nil {
		return err
	}
	var rows []changeRow
	for _, of := range shares {
		for _, row := range of.value.rows {
			rows = append(rows, changeRow{row, s.tag(of.cluster)})
		}
		page.Pruned = page.Pruned || of.value.pruned
	}
	slices.SortStableFunc(rows, func(a, b changeRow) int { return b.Time.Compare(a.Time) })
	from, _ := strconv.Atoi(v.Form.Get("from"))
	from = min(max(from, 0), len(rows))
	page.Searched, page.Total, page.Rows = true, len(rows), rows[from:min(from+changesAPage, len(rows))]
	if page.Total-from > changesAPage {
		page.Older = from + changesAPage
	}
	return nil
}

// pastOf returns the recorded changes of an object that a person may see.
func (c cluster) pastOf(ctx context.Context, who v1alpha1.Identity, target string, since time.Time) (p past, err error) {
	fold, gate := changes.Of(target), c.listGate()
	if p.pruned, err = audit.OfTarget(ctx, c.gate.Client, target, fold.Add); err != nil {
		return past{}, err
	}
	for _, row := range slices.Backward(fold.Rows(since)) {
		if see, err := gate.SeesRecorded(ctx, who, row.Proposer, row.ApproverNames(), asked(row)); err != nil {
			return past{}, err
		} else if see {
			p.rows = append(p.rows, row)
		}
	}
	return p, nil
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
