package proposals

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fielddiff"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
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

func phaseOf(p *v1alpha1.Proposal) string {
	return string(cmp.Or(p.Status.Phase, v1alpha1.PhasePending))
}

// standing says in one line where a Proposal stands, and why.
func standing(p *v1alpha1.Proposal) string {
	phase, ready := phaseOf(p), proposer.Ready(p.Status.Conditions)
	if waiting(p) {
		phase += " (" + proposer.Approvals(p) + ")"
	} else if ready.Reason != "" && ready.Reason != phase {
		phase += " (" + ready.Reason + ")"
	}
	return phase + ". " + ready.Message
}

func describeProposal(t *cli.Text, heading string, p *v1alpha1.Proposal, wide bool) {
	t.Row(cli.Bold, "Proposal:", heading)
	field(t, "Title", p.Spec.Title)
	field(t, "Proposer", p.Spec.Proposer.Username)
	quote(t, "Rationale:", p.Spec.Rationale)
	if !p.CreationTimestamp.IsZero() {
		t.Row(phaseColour(p.Status.Phase), "Phase:", standing(p))
	}
	if ended := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionInEffect); ended != nil {
		field(t, "Since then", ended.Message)
	}
	describeConfirmation(t, p.Status.Conditions)
	if review := p.Status.Review; review != nil {
		field(t, "Policies", strings.Join(review.Policies, ", "))
		if waiting(p) {
			field(t, "Expires", stamp(review.ExpiresAt.Time))
		}
		field(t, "Review page", review.URL)
	}
	for _, sent := range p.Status.Notifications {
		if sent.Error != "" {
			t.Row(cli.Yellow, string(sent.Channel)+":", "Not delivered to "+sent.Destination+": "+sent.Error)
		} else {
			field(t, string(sent.Channel), sent.URL)
		}
	}
	if wide {
		field(t, "Digest", p.Status.Digest)
	}
	for i, change := range p.Status.Preview {
		t.Row(cli.Plain)
		t.Printf(cli.Bold, "%s %s", change.Verb, describeTarget(change.Target))
		describeFields(t, change.Fields, wide)
		if at := i - len(p.Spec.Objects); at >= 0 && at < len(p.Spec.Patches) {
			describeTerms(t, &p.Spec.Patches[at].PatchSpec)
		}
		describeOwnership(t, change.GitOps)
		for _, warning := range change.Warnings {
			t.Printf(cli.Yellow, "  Warning: %s", warning)
		}
	}
	if len(p.Status.Preview) == 0 {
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
	describeTerms(t, spec)
}

// describeTerms says what a patch goes on doing after its first write.
func describeTerms(t *cli.Text, spec *v1alpha1.PatchSpec) {
	for _, term := range approvals.Terms(spec) {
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
	changed := func(line fielddiff.Line) bool { return line.Kind != fielddiff.Same }
	for _, change := range fields {
		note := ""
		switch {
		case change.SideEffect:
			note = " (side effect)"
		case change.Before == change.After:
			note = " (unchanged)"
		}
		t.Printf(cli.Plain, "  %s%s", change.Path, note)
		lines, skipping := fielddiff.Lines(change), false
		for i, line := range lines {
			near := wide || len(lines) == 1 || slices.ContainsFunc(lines[max(0, i-contextLines):min(len(lines), i+contextLines+1)], changed)
			switch {
			case line.Kind == fielddiff.Deleted:
				t.Printf(cli.Red, "    - %s", line.Text)
			case line.Kind == fielddiff.Inserted:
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
func patchStanding(p v1alpha1.Patch) string {
	status := p.GetStatus()
	state, ready := string(cmp.Or(status.State, v1alpha1.StatePending)), proposer.Ready(status.Conditions)
	if ready.Reason != "" && ready.Reason != state {
		state += " (" + ready.Reason + ")"
	}
	return state + ". " + cmp.Or(status.Reason, ready.Message)
}

func describePatchStatus(t *cli.Text, p v1alpha1.Patch) {
	status := p.GetStatus()
	colours := map[v1alpha1.State]cli.Colour{v1alpha1.StateApplied: cli.Green, v1alpha1.StateNeedsUpdate: cli.Yellow, v1alpha1.StateError: cli.Red}
	t.Row(cli.Bold, "Patch:", nameOf(p))
	t.Row(colours[status.State], "State:", patchStanding(p))
	if status.DriftRetryCount > 0 {
		field(t, "Repairs", fmt.Sprint(status.DriftRetryCount))
	}
	if status.NextDriftRetryTime != nil {
		field(t, "Next repair", stamp(status.NextDriftRetryTime.Time))
	}
	for _, condition := range status.Conditions {
		if condition.Type == v1alpha1.ConditionGitOpsConflict && condition.Reason != gitops.ReasonNotManaged {
			field(t, "GitOps", condition.Message)
		}
	}
	if status.GitOps == nil {
		return
	}
	for _, offer := range status.GitOps.Offers {
		field(t, "Offers", string(offer))
	}
	if remedy := cmp.Or(status.GitOps.Preparing, status.GitOps.Remedy); remedy != nil {
		field(t, "Remedy", fmt.Sprintf("%s (%s). %s", remedy.Type, cmp.Or(string(remedy.State), "being prepared"), remedy.Message))
		field(t, "Link", remedy.URL)
		quote(t, "Make by hand:", remedy.Diff)
	}
}

func describeConfirmation(t *cli.Text, conditions []metav1.Condition) {
	if asked := meta.FindStatusCondition(conditions, v1alpha1.ConditionAwaitingConfirmation); asked != nil {
		quote(t, "To confirm:", asked.Message)
	}
}
