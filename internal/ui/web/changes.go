package web

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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
	// A history of all clusters waits memberWait for a member's log, and that of one cluster longWait.
	memberWait, longWait = 3 * time.Second, 25 * time.Second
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

// found is one cluster's part of a history, newest first.
type found struct {
	rows     []changeRow
	pruned   bool
	warnings []string
}

func (s *Server) findChanges(v *visit, page *changesPage, since time.Time) error {
	target, clusters, wait := kindname.Expand(page.Target, s.Kinds), s.chosen(v), memberWait
	if page.Cluster != "" {
		wait = longWait
	}
	parts := make([]found, len(clusters))
	var group errgroup.Group
	for i, c := range clusters {
		part, ctx := &parts[i], v.Context()
		if c.Prefix != "" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, wait)
			defer cancel()
		}
		if c.Trouble != "" {
			c.gate = nil // The hub keeps no copy of a log.
		}
		group.Go(func() error {
			return c.contain(ctx, func() (err error) {
				part.rows, part.pruned, err = c.changesOf(ctx, *v.who, target, since)
				return err
			}, func(warning string) { part.warnings = append(part.warnings, warning) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var rows []changeRow
	for i, part := range parts {
		for _, row := range part.rows {
			rows = append(rows, changeRow{row.Row, s.tag(clusters[i])})
		}
		page.Pruned, v.warnings = page.Pruned || part.pruned, append(v.warnings, part.warnings...)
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

// changesOf returns the recorded changes of an object that a person may see, newest first.
func (c cluster) changesOf(ctx context.Context, who v1alpha1.Identity, target string, since time.Time) (rows []changeRow, pruned bool, err error) {
	fold, gate := changes.Of(target), c.listGate()
	if pruned, err = audit.OfTarget(ctx, c.gate.Client, target, fold.Add); err != nil {
		return nil, false, err
	}
	for _, row := range slices.Backward(fold.Rows(since)) {
		if see, err := gate.SeesRecorded(ctx, who, row.Proposer, row.ApproverNames(), asked(row)); err != nil {
			return nil, false, err
		} else if see {
			rows = append(rows, changeRow{Row: row})
		}
	}
	return rows, pruned, nil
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
