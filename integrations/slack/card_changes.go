package slack

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/view"
)

// fitsCard reports whether an open Proposal's card shows everything that an approver must see for an action.
func fitsCard(p *view.Proposal, action v1alpha1.Action) bool {
	changes := drawChanges(p, changesRoom)
	return !changes.cut && (action != v1alpha1.ActionKeep || !drawKeep(p, changes).cut)
}

// drawChanges shows each change with its diff, its GitOps owner and its warnings.
func drawChanges(p *view.Proposal, room int) *sheet {
	changes, gitOps := &sheet{room: room}, bold("GitOps: ")
	if !p.Open() { // a remedy may have changed the verdict since
		gitOps = bold("GitOps at the preview: ")
	}
	if p.Terms != "" {
		changes.line(bold(p.Terms))
	}
	var all remarks
	for _, change := range p.Changes {
		all.add(change.Number, remarksOn(change, gitOps))
	}
	firstWith := map[string]int{}
	for _, change := range p.Changes {
		changes.line(bold(numbered(p, change.Number)+change.Action()+" "), code(change.Target.String()), plain(" (%s)", strings.TrimSpace(change.Target.APIVersion+" "+change.Target.Subresource)))
		lines := diff(change.Fields)
		switch text := strings.Join(lines, "\n"); {
		case !change.HasFields():
		case firstWith[text] > 0:
			changes.line(plain("The same fields and values as %d.", firstWith[text]))
		default:
			firstWith[text] = change.Number
			changes.preformatted(lines)
		}
		all.drawOwn(changes, remarksOn(change, gitOps))
	}
	all.drawShared(changes, len(p.Changes))
	return changes
}

func numbered(p *view.Proposal, number int) string {
	if !p.Several() {
		return ""
	}
	return fmt.Sprintf("%d. ", number)
}

func remarksOn(change view.Change, gitOps span) (list []remark) {
	if change.Predicted {
		list = append(list, remark{bold("No dry run: "), plain("the new values come from the Proposal alone.")})
	}
	if change.Patch != nil {
		list = append(list, afterwards(change.Patch))
	} else if len(change.Terms) > 0 {
		list = append(list, remark{plain("%s", strings.Join(change.Terms, " "))})
	}
	list = append(list, ownership(gitOps, change.GitOps))
	for _, warning := range change.Warnings {
		list = append(list, remark{bold("⚠ Warning: "), plain("%s", warning)})
	}
	return list
}

// diff gives each field its path, then what differs. Each line of a value has a mark, so none can pass for a path.
func diff(fields []v1alpha1.FieldChange) []string {
	if len(fields) == 0 {
		return []string{"(no field changes)"}
	}
	var lines []string
	for _, field := range view.Diffs(fields) {
		lines = append(lines, field.Heading())
		for _, line := range field.Compact() {
			lines = append(lines, line.Marked())
		}
	}
	return lines
}

// afterwards names the later writes that an approval also allows.
func afterwards(spec *v1alpha1.PatchSpec) []span {
	var parts []string
	if spec.Once {
		parts = append(parts, "does not write the change again, to this object or to a namesake")
	}
	if limit, repairs := repairLimit(spec); repairs && limit == 0 {
		parts = append(parts, "repairs drift without limit")
	} else if repairs {
		parts = append(parts, fmt.Sprintf("repairs drift (limit: %d)", limit))
	}
	if spec.Verify.Enabled() {
		parts = append(parts, fmt.Sprintf("undoes the change unless the target is healthy within %s", spec.Verify.Timeout))
	}
	if spec.RevertAfter != "" {
		parts = append(parts, fmt.Sprintf("undoes the change after %s", spec.RevertAfter))
	}
	if wait := approvals.HurriedRetries(spec); wait > 0 {
		parts = append(parts, fmt.Sprintf("tries a failing write again within %s", wait))
	}
	if len(parts) == 0 {
		return nil
	}
	return []span{bold("Afterwards: "), plain("Countersign %s.", strings.Join(parts, ", and "))}
}

// repairLimit returns how many repairs a streak may have, where 0 is no limit, and whether there are any.
func repairLimit(spec *v1alpha1.PatchSpec) (limit int32, repairs bool) {
	if spec.Drift == nil || spec.Drift.RetryAmount == nil { // the API server fills in the default
		return 0, false
	}
	return *spec.Drift.RetryAmount, true
}

func ownership(heading span, o *v1alpha1.Ownership) []span {
	if o == nil {
		return nil
	}
	if o.Owner == nil && o.Conflict == metav1.ConditionFalse {
		return []span{heading, plain("%s", cmp.Or(o.Message, "No tool manages this object."))}
	}
	spans := []span{heading}
	if o.Owner != nil {
		spans = append(spans, plain("%s %s ", toolName(o.Owner.Tool), o.Owner.Kind), code(path.Join(o.Owner.Namespace, o.Owner.Name)), plain(" "))
	} else {
		spans = append(spans, plain("a tool "))
	}
	verdict := map[metav1.ConditionStatus]string{metav1.ConditionTrue: "will revert this change.", metav1.ConditionFalse: "will not revert this change."}
	why := o.Message
	if len(o.Fields) == 1 && o.Conflict != metav1.ConditionUnknown {
		// The whole message would name the owner and the field again.
		why = o.Fields[0].Message
	}
	if o.Owner != nil && strings.HasPrefix(why, gitops.Name(*o.Owner)) {
		why = "It" + strings.TrimPrefix(why, gitops.Name(*o.Owner))
	}
	spans = append(spans, bold(cmp.Or(verdict[o.Conflict], "may revert this change.")), plain(" %s", why))
	if len(o.Windows) > 0 {
		spans = append(spans, plain(" Sync windows: %s.", strings.Join(o.Windows, "; ")))
	}
	return spans
}

func toolName(tool v1alpha1.Tool) string {
	return cmp.Or(map[v1alpha1.Tool]string{v1alpha1.ToolArgoCD: "Argo CD", v1alpha1.ToolConfigSync: "Config Sync"}[tool], string(tool))
}
