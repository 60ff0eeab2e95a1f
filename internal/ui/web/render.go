package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/text/glyph"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed static
	static embed.FS

	pages = template.Must(template.New("").Funcs(template.FuncMap{
		"text":         visible,
		"fields":       fieldDiffs,
		"label":        actionLabel,
		"effect":       actionEffect,
		"proposalPath": proposalPath,
		"patchPath":    patchPath,
		"tone":         tone,
		"words":        words,
		"join":         strings.Join,
		"maxReason":    func() int { return approvals.MaxReason },
		"when":         func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") },
		"relative":     relative,
	}).ParseFS(templates, "templates/*.html"))
)

// frame is what every page has around its own content.
type frame struct {
	Title, Cluster, Path string
	Who                  *v1alpha1.Identity
	Notice               *notice
	// Backlog warns that the audit log is filling up.
	Backlog *notice
	Page    any
}

// render writes nothing unless the whole page could be drawn: half a diff must never stand above a button.
func (s *Server) render(v *visit, name, title string, page any) error {
	var body bytes.Buffer
	err := pages.ExecuteTemplate(&body, name+".html", frame{Title: title, Cluster: s.Gate.Cluster, Path: v.URL.Path, Who: v.who, Notice: v.notice, Backlog: s.backlogNotice(v), Page: page})
	if err != nil {
		return fmt.Errorf("drawing the %s page: %w", name, err)
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if v.notice != nil && v.notice.Status != 0 {
		v.w.WriteHeader(v.notice.Status)
	}
	_, _ = body.WriteTo(v.w) // A browser that has left needs no answer.
	return nil
}

// visible spells out the characters that have no glyph or that reorder their neighbours, so that
// what an approver reads is what is there.
func visible(text string) string {
	plain := func(r rune) bool { return !glyph.Controls(r) || r == '\n' || r == '\t' }
	return glyph.Spell(text, plain, func(r rune) string { return fmt.Sprintf("‹U+%04X›", r) })
}

// words turns AwaitingApproval into "Awaiting approval".
func words(name any) string {
	var out strings.Builder
	for i, r := range fmt.Sprint(name) {
		if i == 0 {
			r = unicode.ToUpper(r)
		} else if unicode.IsUpper(r) {
			out.WriteByte(' ')
			r = unicode.ToLower(r)
		}
		out.WriteRune(r)
	}
	return out.String()
}

// tone picks the colour of a Proposal's phase or a patch's state.
func tone(state any) string {
	switch state {
	case v1alpha1.PhaseApproved, v1alpha1.PhaseApplied, v1alpha1.StateApplied:
		return "good"
	case v1alpha1.PhaseAwaitingApproval, v1alpha1.StateNeedsUpdate:
		return "warn"
	case v1alpha1.PhaseFailed, v1alpha1.PhaseRejected, v1alpha1.PhaseRefused, v1alpha1.StateError:
		return "bad"
	default:
		return "plain"
	}
}

func relative(t time.Time) string {
	if until := time.Until(t); until > 0 {
		return "in " + duration.ShortHumanDuration(until)
	}
	return duration.ShortHumanDuration(time.Since(t)) + " ago"
}
