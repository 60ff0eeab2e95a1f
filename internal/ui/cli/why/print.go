package why

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli"
)

// Print writes the report for a terminal.
func (r *Report) Print(text *cli.Text) {
	row := func(label, value string) {
		if value != "" {
			text.Row(cli.Plain, label+":", value)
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
		text.Row(cli.Plain)
		row("Patch", p.String())
		row("  State", string(p.State))
		for _, offer := range p.Offers {
			row("  Offers", string(offer))
		}
		if p.Remedy != nil {
			row("  Remedy", strings.TrimSpace(fmt.Sprintf("%s %s %s", p.Remedy.Type, p.Remedy.State, p.Remedy.URL)))
		}
		for _, rule := range p.Rules {
			row("  Ignore rule", fmt.Sprintf("%s over %s, approved by %s", rule.State, strings.Join(rule.Paths, ", "), rule.ApprovedBy))
		}
	}
	answers := map[metav1.ConditionStatus]string{metav1.ConditionTrue: "Yes", metav1.ConditionFalse: "No", metav1.ConditionUnknown: "Unknown"}
	for _, field := range r.Fields {
		text.Row(cli.Plain)
		row("Field", field.Path)
		row("  Value", cmp.Or(field.Value, "absent"))
		row("  Written by", cmp.Or(strings.Join(field.Writers, ", "), "nobody"))
		row("  Patched by", field.Patch)
		row("  Reverted", answers[field.Reverts]+". "+field.Message)
	}
	if len(r.Remedies)+len(r.Warnings) > 0 {
		text.Row(cli.Plain)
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
}
