package web

import (
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

var (
	sinceThen = regexp.MustCompile(`\d+ years ago`)
	spacing   = regexp.MustCompile(`\s*\n\s*`)
	allowed   = approvals.Access{See: true, Approve: true, BreakGlass: true}
)

// drawn returns what a page has between its heading and its footer.
func drawn(t *testing.T, name string, page any) string {
	var html strings.Builder
	if err := pages.ExecuteTemplate(&html, name+".html", frame{Who: new(member("approver3", "sre")), Page: page}); err != nil {
		t.Fatal(err)
	}
	_, content, _ := strings.Cut(html.String(), "</h1>")
	content, _, _ = strings.Cut(content, "</main>")
	return spacing.ReplaceAllString(sinceThen.ReplaceAllString(content, "years ago"), "\n")
}

func TestProposalPages(t *testing.T) {
	states.Snapshot(t, "proposals", func(s states.State) string {
		if len(s.Patches) == 1 && s.Name != "reverted" && s.Name != "out of repairs" && s.Name != "pull request to confirm" {
			return "" // The rest differ only on the patch's page.
		}
		return drawn(t, "proposal", proposalPageOf(s))
	})
}

func TestPatchPages(t *testing.T) {
	states.Snapshot(t, "patches", func(s states.State) (html string) {
		for _, p := range s.Patches {
			html += drawn(t, "patch", &patchPage{Patch: view.OfPatch(p), Access: allowed, Approved: &proposalPage{Proposal: view.Of(s.Proposal)}})
		}
		return html
	})
}

func TestRows(t *testing.T) {
	approver := states.Named("waiting").Proposal.Status.Decisions[0].Who
	states.Snapshot(t, "rows", func(s states.State) string {
		rows := []*row{proposalRow(proposalPageOf(s), approver)}
		for _, p := range s.Patches {
			rows = append(rows, patchRow(&patchPage{Patch: view.OfPatch(p), Access: allowed}, approver))
		}
		_, html, _ := strings.Cut(drawn(t, "list", &listing{Sections: []section{{Rows: rows}}, Total: len(rows)}), `<ul class="rows">`)
		return html
	})
}
