package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"strings"
	"unicode"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/glyph"
	"github.com/countersign/countersign/internal/view"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed static
	static embed.FS

	pages = template.Must(template.New("").Funcs(template.FuncMap{
		"text":         visible,
		"names":        standing.Names,
		"owner":        gitops.Name,
		"managedBy":    managedBy,
		"due":          due,
		"label":        actionLabel,
		"effect":       actionEffect,
		"proposalPath": proposalPath,
		"patchPath":    patchPath,
		"tone":         func(state string) view.Tone { return headline.Situation(state).Tone() },
		"words":        words,
		"join":         strings.Join,
		"maxReason":    func() int { return approvals.MaxReason },
		"when":         when,
		"prose":        prose,
		"count":        count,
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
	// Fleet is set in a hub, whose Warnings name the members that are not shown as they are.
	Fleet    bool
	Warnings []string
	// Detail adds to the notice.
	Detail string
	// Unsent is a reason that was typed, and that no form of the page has room for.
	Unsent string
	Live   *live
	Page   any
}

// render writes nothing unless the whole page could be drawn: half a diff must never stand above a button.
func (s *Server) render(v *visit, name, title string, page any) error {
	var body bytes.Buffer
	around := frame{
		Title: title, Cluster: s.Gate.Cluster, Path: v.URL.Path, Who: v.who, Notice: v.notice, Backlog: s.backlogNotice(v),
		Detail: v.answer.Way.Detail, Live: v.live, Page: page, Fleet: s.Fleet != nil, Warnings: v.warnings,
	}
	if around.Fleet { // A page of all clusters names none.
		around.Cluster = v.cluster.Name
	}
	if stale := v.cluster.Stale(); stale != "" && v.cluster.gate != nil {
		around.Warnings = append(around.Warnings, stale+" "+v.cluster.Trouble)
	}
	if host, ok := page.(interface{ refills() bool }); !ok || !host.refills() {
		around.Unsent = v.answer.Typed.Get("reason")
	}
	if err := pages.ExecuteTemplate(&body, name+".html", around); err != nil {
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

func count(n int, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", several)
}
