package why

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/internal/gitops"
)

// String returns the report for a terminal.
func (r *Report) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(label, value string) {
		if value != "" {
			fmt.Fprintf(table, "%s:\t%s\n", label, printable(value))
		}
	}
	row("Object", r.Target.String())
	if r.Owner != nil {
		row("Owner", gitops.Name(*r.Owner))
		row("  Repository", r.Owner.RepoURL)
		row("  Path", r.Owner.Path)
		row("  Revision", r.Owner.Revision)
	}
	for _, link := range r.Chain {
		row("  Managed by", link)
	}
	for _, window := range r.Windows {
		row("  Sync window", window)
	}
	row("Verdict", r.Message)
	for _, p := range r.Patches {
		fmt.Fprintln(table)
		row("Patch", p.String())
		row("  State", string(p.State))
		for _, offer := range p.Offers {
			row("  Offers", string(offer))
		}
		if p.Remedy != nil {
			row("  Remedy", strings.TrimSpace(fmt.Sprintf("%s %s %s", p.Remedy.Type, p.Remedy.State, p.Remedy.URL)))
		}
	}
	answers := map[metav1.ConditionStatus]string{metav1.ConditionTrue: "Yes", metav1.ConditionFalse: "No", metav1.ConditionUnknown: "Unknown"}
	for _, field := range r.Fields {
		fmt.Fprintln(table)
		row("Field", field.Path)
		row("  Value", cmp.Or(field.Value, "absent"))
		row("  Written by", cmp.Or(strings.Join(field.Writers, ", "), "nobody"))
		row("  Patched by", field.Patch)
		row("  Reverted", answers[field.Reverts]+". "+field.Message)
	}
	if len(r.Remedies)+len(r.Warnings) > 0 {
		fmt.Fprintln(table)
	}
	for _, remedy := range r.Remedies {
		if !remedy.Possible {
			remedy.Message = "Not possible. " + remedy.Message
		}
		row(string(remedy.Type), remedy.Message)
	}
	for _, warning := range r.Warnings {
		row("Warning", warning)
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return text.String()
}

// printable keeps text from the cluster from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
