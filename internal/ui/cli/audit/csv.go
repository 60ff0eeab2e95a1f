package audit

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/ui/cli"
)

var columns = []string{
	"time", "cluster", "type", "stage", "result", "actor", "issuer", "subject", "email", "groups", "channel",
	"proposal", "proposalUID", "patch", "target", "digest", "fields", "policies", "message", "links", "omitted", "id", "version", "filter",
}

// formula finds where a spreadsheet could begin a formula. One that splits at semicolons, as in much
// of Europe, ignores this file's quoting, so there a cell also begins after a semicolon or a line break.
var formula = regexp.MustCompile(`(^|[;\n])([\pZ"]*[=+\-@＝＋－＠])`)

// table is the CSV report: one row an event.
type table struct {
	out *csv.Writer
	// filter is in every row, as CSV has no other place to say that it is not complete.
	filter string
}

func newTable(w io.Writer, selection audit.Selection) *table {
	t := &table{out: csv.NewWriter(w)}
	if selection.Filtered() {
		t.filter = selection.String()
	}
	// The row is only buffered, and an error would come back from finish.
	_ = t.out.Write(columns)
	return t
}

func (t *table) add(r audit.Record) error {
	var actor audit.Actor
	var proposal, uid, patch string
	if r.Actor != nil {
		actor = *r.Actor
	}
	if r.Proposal != nil {
		proposal, uid = r.Proposal.Key().String(), string(r.Proposal.UID)
	}
	if r.Patch != nil {
		patch = r.Patch.String()
	}
	var targets []string
	for _, target := range r.AllTargets() {
		targets = append(targets, target.String())
	}
	row := []string{
		r.Time.Format(time.RFC3339Nano), r.Cluster, string(r.Type), string(r.Stage), r.Result,
		actor.Username, actor.Issuer, actor.Subject, actor.Email, asJSON(actor.Groups), string(actor.Channel),
		proposal, uid, patch, strings.Join(targets, ", "), r.Digest, asJSON(r.Fields), asJSON(r.Policies), r.Message, strings.Join(r.Links, " "),
		r.Omitted, r.ID, strconv.Itoa(r.Version), t.filter,
	}
	for i, cell := range row {
		row[i] = inert(cell)
	}
	return t.out.Write(row)
}

func (t *table) leaveOut(cluster, why string) error {
	return t.add(audit.Record{Time: time.Now().UTC(), Cluster: cluster, Type: "left-out", Message: why})
}

func (t *table) finish([]string) error {
	t.out.Flush()
	return t.out.Error()
}

func inert(cell string) string { return formula.ReplaceAllString(visible(cell), "$1'$2") }

// visible shows as escapes the characters that could hide or reorder text. Line breaks stay.
func visible(text string) string { return strings.Join(cli.Lines(text), "\n") }

func asJSON[T any](list []T) string {
	if len(list) == 0 {
		return ""
	}
	// The values were decoded from JSON, so they encode.
	encoded, _ := json.Marshal(list)
	return string(encoded)
}
