package audit

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

//go:embed report.html
var reportSource string

// page is the HTML report: one timeline a Proposal, in the order in which they began.
type page struct {
	out       io.Writer
	templates *template.Template
	timelines *spool
	// byCluster keeps one cluster's records out of another's timeline, whichever Proposal they name.
	byCluster bool
}

func newPage(w io.Writer) (*page, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		"text": visible,
		"join": func(list []string) string { return visible(strings.Join(list, ", ")) },
		"pair": func(field v1alpha1.FieldChange) []string { return []string{field.Before, field.After} },
		"time": func(t time.Time) string { return t.UTC().Format(time.DateTime) },
		"spec": func(policy audit.Policy) (string, error) {
			encoded, err := json.Marshal(policy.Spec)
			return visible(string(encoded)), err
		},
	}).Parse(reportSource)
	if err != nil {
		return nil, err
	}
	timelines, err := newSpool()
	return &page{out: w, templates: templates, timelines: timelines}, err
}

func (p *page) close() { p.timelines.close() }

// timeline returns what identifies a record's timeline. A trusted author's patch has no Proposal, and gets its own.
func timeline(r audit.Record) string {
	switch {
	case r.Proposal != nil:
		return r.Proposal.Key().String() + "/" + string(r.Proposal.UID)
	case r.Patch != nil:
		return r.Patch.String() + "/" + string(r.Patch.UID)
	}
	return ""
}

func (p *page) add(r audit.Record) error {
	var text bytes.Buffer
	group := timeline(r)
	if p.byCluster {
		group = r.Cluster + "/" + group
	}
	if !p.timelines.has(group) {
		if err := p.templates.ExecuteTemplate(&text, "timeline", r); err != nil {
			return err
		}
	}
	if err := p.templates.ExecuteTemplate(&text, "event", r); err != nil {
		return err
	}
	return p.timelines.add(group, text.Bytes())
}

func (p *page) leaveOut(string, string) error { return nil }

func (p *page) finish(notes []string) error {
	out := bufio.NewWriter(p.out)
	err := p.templates.ExecuteTemplate(out, "top", struct {
		Time  time.Time
		Notes []string
	}{time.Now(), notes})
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for Flush.
	for _, first := range p.timelines.firsts {
		if err := p.timelines.copy(out, first); err != nil {
			return err
		}
		_, _ = out.WriteString("</ol></section>\n")
	}
	_, _ = out.WriteString("</main></body></html>\n")
	return out.Flush()
}
