package proposals

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

// contextLines is how many unchanged lines stand on each side of a changed one, unless -o wide asks for all.
const contextLines = 3

func stamp(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

// field adds a labelled row, unless the value is empty.
func field(t *cli.Text, label, value string) {
	if value != "" {
		t.Row(cli.Plain, label+":", value)
	}
}

// quote marks each line of someone's own text, so that none can pass for part of the report.
func quote(t *cli.Text, label, text string) {
	if text == "" {
		return
	}
	for _, line := range cli.Lines(text) {
		t.Row(cli.Plain, label, "> "+line)
		label = ""
	}
}

func phaseColour(phase v1alpha1.Phase) cli.Colour {
	switch {
	case phase == v1alpha1.PhaseApplied:
		return cli.Green
	case phase.Final():
		return cli.Red
	}
	return cli.Yellow
}

// whereItStands says in one line where a Proposal stands, and why.
func whereItStands(p *view.Proposal) string {
	phase := string(p.Phase)
	if p.Waiting() {
		return withCause(phase, p.Tally(), p.Cause)
	}
	return withCause(phase, p.Cause.Reason, p.Cause)
}

func withCause(state, detail string, cause view.Cause) string {
	if detail != "" && detail != state {
		state += " (" + detail + ")"
	}
	return state + ". " + cause.Explanation()
}

func describeProposal(t *cli.Text, heading string, p *view.Proposal, wide bool) {
	t.Row(cli.Bold, "Proposal:", heading)
	field(t, "Title", p.Spec.Title)
	field(t, "Proposer", p.Spec.Proposer.Username)
	quote(t, "Rationale:", p.Spec.Rationale)
	if !p.CreatedAt.IsZero() {
		t.Row(phaseColour(p.Phase), "Phase:", whereItStands(p))
	}
	if p.Lapse != nil {
		field(t, "Since then", p.Lapse.Message)
	}
	quote(t, "To confirm:", p.ToConfirm)
	if review := p.Review; review != nil {
		field(t, "Policies", strings.Join(review.Policies, ", "))
		if p.Waiting() {
			field(t, "Expires", stamp(review.ExpiresAt))
		}
		field(t, "Review page", review.URL)
	}
	for _, sent := range p.Deliveries {
		if sent.Error != "" {
			t.Row(cli.Yellow, string(sent.Channel)+":", "Not delivered to "+sent.Destination+": "+sent.Error)
		} else {
			field(t, string(sent.Channel), sent.URL)
		}
	}
	if wide {
		field(t, "Digest", p.Digest)
	}
	for _, change := range p.Changes {
		t.Row(cli.Plain)
		t.Printf(cli.Bold, "%s %s", change.Verb, describeTarget(change.Target))
		describeFields(t, change.Fields, wide)
		describeTerms(t, change.Terms)
		describeOwnership(t, change.GitOps)
		for _, warning := range change.Warnings {
			t.Printf(cli.Yellow, "  Warning: %s", warning)
		}
	}
	if p.Keep != nil {
		t.Row(cli.Plain)
		t.Printf(cli.Bold, "Approve and keep")
		describeTerms(t, p.Keep.Lines())
	}
	if len(p.Changes) == 0 {
		describeRequest(t, &p.Spec)
	}
}

func describeTarget(ref v1alpha1.ObjectRef) string {
	if ref.Subresource != "" {
		return ref.String() + " (" + ref.Subresource + ")"
	}
	return ref.String()
}

// describeRequest shows what was asked for, where no preview shows what it would do.
func describeRequest(t *cli.Text, spec *v1alpha1.ProposalSpec) {
	for _, raw := range spec.Objects {
		t.Row(cli.Plain)
		if object, err := approvals.Manifest(raw); err == nil {
			t.Printf(cli.Bold, "%s %s (not previewed)", v1alpha1.VerbCreate, approvals.RefOf(object))
		}
		t.Printf(cli.Plain, "  %s", raw.Raw)
	}
	for i := range spec.Patches {
		t.Row(cli.Plain)
		t.Printf(cli.Bold, "%s %s (not previewed)", v1alpha1.VerbPatch, describeTarget(spec.Patches[i].Target()))
		describeSpec(t, &spec.Patches[i].PatchSpec)
	}
}

func describeSpec(t *cli.Text, spec *v1alpha1.PatchSpec) {
	if spec.Patch != nil {
		t.Printf(cli.Plain, "  %s", spec.Patch.Raw)
	}
	for _, operation := range spec.JSONPatch {
		encoded, _ := json.Marshal(operation) // It was decoded from JSON.
		t.Printf(cli.Plain, "  %s", encoded)
	}
	describeTerms(t, approvals.Terms(spec))
}

// describeTerms says what a patch goes on doing after its first write.
func describeTerms(t *cli.Text, terms []string) {
	for _, term := range terms {
		t.Printf(cli.Plain, "  %s", term)
	}
}

func describeOwnership(t *cli.Text, ownership *v1alpha1.Ownership) {
	if ownership == nil || ownership.Reason == gitops.ReasonNotManaged {
		return
	}
	colour := cli.Yellow
	if ownership.Conflict == metav1.ConditionFalse {
		colour = cli.Plain
	}
	t.Printf(colour, "  GitOps: %s", ownership.Message)
}

func describeFields(t *cli.Text, fields []v1alpha1.FieldChange, wide bool) {
	changed := func(line view.Line) bool { return line.Kind != view.Same }
	for _, change := range fields {
		note := ""
		switch {
		case change.SideEffect:
			note = " (side effect)"
		case change.Before == change.After:
			note = " (unchanged)"
		}
		t.Printf(cli.Plain, "  %s%s", change.Path, note)
		lines, skipping := view.Diff(change), false
		for i, line := range lines {
			near := wide || len(lines) == 1 || slices.ContainsFunc(lines[max(0, i-contextLines):min(len(lines), i+contextLines+1)], changed)
			switch {
			case line.Kind == view.Deleted:
				t.Printf(cli.Red, "    - %s", line.Text)
			case line.Kind == view.Inserted:
				t.Printf(cli.Green, "    + %s", line.Text)
			case near:
				t.Printf(cli.Plain, "      %s", line.Text)
			case !skipping:
				t.Printf(cli.Plain, "    …")
			}
			skipping = !near
		}
	}
}

func describeDecisions(t *cli.Text, decisions []v1alpha1.Decision) {
	for _, decision := range decisions {
		t.Printf(cli.Plain, "  %s", decided(decision))
		quote(t, "", decision.Reason)
	}
}

func decided(decision v1alpha1.Decision) string {
	verb := "approved"
	switch {
	case decision.Verdict == v1alpha1.VerdictReject:
		verb = "rejected"
	case decision.BreakGlass:
		verb = "broke glass"
	case decision.Action != v1alpha1.ActionApply:
		verb = "chose " + string(decision.Action)
	}
	return fmt.Sprintf("%s %s (%s)", cmp.Or(decision.Who.Email, decision.Who.Username), verb, decision.Channel)
}

// patchStanding says in one line where a patch stands, and why.
func patchStanding(p *view.Patch) string { return withCause(string(p.State), p.Cause.Reason, p.Cause) }

func describePatchStatus(t *cli.Text, p *view.Patch) {
	colours := map[v1alpha1.State]cli.Colour{v1alpha1.StateApplied: cli.Green, v1alpha1.StateNeedsUpdate: cli.Yellow, v1alpha1.StateError: cli.Red}
	t.Row(cli.Bold, "Patch:", patchName(p.Ref))
	t.Row(colours[p.State], "State:", patchStanding(p))
	if p.RepairsUsed > 0 {
		field(t, "Repairs", fmt.Sprint(p.RepairsUsed))
	}
	if !p.NextRepairAt.IsZero() {
		field(t, "Next repair", stamp(p.NextRepairAt))
	}
	if verdict := p.GitOps.Verdict; verdict != nil && !verdict.Unmanaged {
		field(t, "GitOps", verdict.Message)
	}
	field(t, "Hold", p.Hold.Line())
	field(t, "In Git", p.GitOps.KeptOut)
	for _, remedy := range p.GitOps.Possible {
		field(t, "Offers", string(remedy))
	}
	if remedy := p.GitOps.Latest(); remedy != nil {
		field(t, "Remedy", fmt.Sprintf("%s (%s). %s", remedy.Type, cmp.Or(string(remedy.State), "being prepared"), remedy.Message))
		field(t, "Link", remedy.URL)
		quote(t, "Make by hand:", remedy.Diff)
	}
}
