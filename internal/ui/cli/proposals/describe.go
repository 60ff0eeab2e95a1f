package proposals

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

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

var toneColours = map[view.Tone]cli.Colour{view.ToneGood: cli.Green, view.ToneWaiting: cli.Yellow, view.ToneAttention: cli.Red}

// whereItStands says in one line where a Proposal stands, and why.
func whereItStands(p *view.Proposal) string {
	h := p.Headline
	if p.Open() && !p.Independent() && !p.Review.AutoApproved {
		h.Words += " (" + p.Count() + ")"
	}
	return h.Sentence()
}

// withReason gives a phase or a state as scripts and kubectl know it.
func withReason(state string, cause view.Cause) string {
	if cause.Reason != "" && cause.Reason != state {
		return state + " (" + cause.Reason + ")"
	}
	return state
}

func describeProposal(t *cli.Text, heading string, p *view.Proposal, wide bool) {
	t.Row(cli.Bold, "Proposal:", heading)
	field(t, "Title", p.Spec.Title)
	field(t, "Proposer", p.Spec.Proposer.Username)
	field(t, "Mode", cmp.Or(p.Terms, string(p.Spec.Mode)))
	if of := p.Spec.PartOf; of != nil {
		field(t, "Part of", of.Key().String())
	}
	quote(t, "Rationale:", p.Spec.Rationale)
	if !p.CreatedAt.IsZero() {
		t.Row(toneColours[p.Headline.Tone], "Now:", whereItStands(p))
		field(t, "Next", p.Headline.Next.Words)
		field(t, "Phase", withReason(string(p.Phase), p.Cause))
	}
	if p.UndoRequest != nil {
		quote(t, "Undo because:", p.UndoRequest.Reason)
	}
	quote(t, "To confirm:", p.ToConfirm)
	if review := p.Review; review != nil {
		field(t, "Policies", strings.Join(review.Policies, ", "))
		if p.AutoApproved() {
			field(t, "Approved by", p.Grant.ApprovedBy)
		}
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
		for _, outcome := range p.Outcomes {
			if int(outcome.Change) == change.Number && (p.Several() || outcome.PullRequest != "") {
				t.Printf(cli.Plain, "  Now: %s", strings.TrimSpace(outcome.Headline+". "+outcome.PullRequest))
			}
		}
		if i := change.Number - 1; p.Independent() {
			describeTerms(t, []string{strings.TrimSpace(fmt.Sprintf("Change %d, in Proposal %s. %s", change.Number, p.Parts[i].Name, p.Outcomes[i].Message))})
		}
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
	if ref.Subresource != "" && ref.Subresource != v1alpha1.SubresourceEviction {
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
	for _, eviction := range spec.Evictions {
		t.Row(cli.Plain)
		t.Printf(cli.Bold, "%s %s (not previewed)", v1alpha1.VerbEvict, eviction.Target())
	}
}

func describeSpec(t *cli.Text, spec *v1alpha1.PatchSpec) {
	if spec.StrategicMerge != nil {
		t.Printf(cli.Plain, "  %s", spec.StrategicMerge.Raw)
	}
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

// describeFields folds what is unchanged, unless -o wide asks for all.
func describeFields(t *cli.Text, fields []v1alpha1.FieldChange, wide bool) {
	colours := map[string]cli.Colour{view.Deleted: cli.Red, view.Inserted: cli.Green}
	diffs := view.Diffs(fields)
	if wide {
		diffs = nil
		for _, whole := range fields {
			diffs = append(diffs, view.FieldDiff{FieldChange: whole, Lines: view.Diff(whole)})
		}
	}
	for _, diff := range diffs {
		t.Printf(cli.Plain, "  %s", diff.Heading())
		for _, line := range diff.Lines {
			t.Printf(colours[line.Kind], "    %s", line.Marked())
		}
	}
}

func describeDecisions(t *cli.Text, decisions []v1alpha1.Decision) {
	for _, decision := range decisions {
		t.Printf(cli.Plain, "  %s", decided(decision))
		quote(t, "", decision.Reason)
	}
}

var choices = map[v1alpha1.Action]string{
	v1alpha1.ActionKeep: "keep it", v1alpha1.ActionApproveAsPullRequest: "approve it as a pull request", v1alpha1.ActionPullRequest: "open a pull request",
	v1alpha1.ActionIgnoreRule: "add an ignore rule", v1alpha1.ActionRevert: "undo it", v1alpha1.ActionExtendHold: "extend the hold",
	v1alpha1.ActionReapply: "reapply it", v1alpha1.ActionPause: "pause it", v1alpha1.ActionEndRule: "end the ignore rule",
}

func decided(decision v1alpha1.Decision) string {
	verb := "approved"
	switch {
	case decision.Verdict == v1alpha1.VerdictReject:
		verb = "rejected"
	case decision.BreakGlass:
		verb = "broke glass"
	case decision.Action != v1alpha1.ActionApply:
		verb = "chose to " + cmp.Or(choices[decision.Action], string(decision.Action))
	}
	return fmt.Sprintf("%s %s (%s)", cmp.Or(decision.Who.Email, decision.Who.Username), verb, decision.Channel)
}

// patchStanding says in one line where a patch stands, and why.
func patchStanding(p *view.Patch) string { return p.Headline.Sentence() }

func describePatchStatus(t *cli.Text, p *view.Patch) {
	t.Row(cli.Bold, "Patch:", patchName(p.Ref))
	t.Row(toneColours[p.Headline.Tone], "Now:", patchStanding(p))
	field(t, "Next", p.Headline.Next.Words)
	field(t, "State", withReason(string(p.State), p.Cause))
	for _, drift := range p.Drift() {
		field(t, "Live", drift)
	}
	if label, left, limited := strings.Cut(p.Repairs(), ": "); limited {
		field(t, label, left)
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
