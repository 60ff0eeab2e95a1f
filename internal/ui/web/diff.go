package web

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/view"
)

// changeGroup is neighbouring changes of which the same is to be said. The page says it once.
type changeGroup struct {
	Changes []shownChange
	GitOps  *v1alpha1.Ownership
	Terms   []string
}

type shownChange struct {
	view.Change
	// Outcome is nil until the change has been begun, and Patch until it has one that still exists.
	Outcome *v1alpha1.ChangeStatus
	Patch   *view.ProposalPatch
	// Repeats is the number of an earlier change that differs from this one only in its target, or 0.
	Repeats int
}

// Groups has every change of the preview, unless that is void.
func (p *proposalPage) Groups() (groups []changeGroup) {
	if p.Previewing() {
		return nil
	}
	for _, change := range p.Changes {
		shown, group := shownChange{Change: change}, changeGroup{GitOps: change.GitOps, Terms: change.Terms}
		if at := slices.IndexFunc(p.Outcomes, func(c v1alpha1.ChangeStatus) bool { return int(c.Change) == change.Number }); at >= 0 {
			// What the preview foretold is no longer news, and may no longer be so.
			shown.Outcome, group = &p.Outcomes[at], changeGroup{}
		}
		if at := slices.IndexFunc(p.Patches, func(patch view.ProposalPatch) bool { return patch.Number == change.Number }); at >= 0 {
			if shown.Patch = &p.Patches[at]; shown.Patch.AsApproved && !shown.Patch.Stopped() {
				group.Terms = shown.Patch.Terms
			}
		}
		if n := len(groups); n == 0 || !groups[n-1].saysTheSame(group) {
			groups = append(groups, group)
		}
		last := &groups[len(groups)-1]
		if n := len(last.Changes); n > 0 && last.Changes[n-1].readsAs(shown) {
			shown.Repeats = cmp.Or(last.Changes[n-1].Repeats, last.Changes[n-1].Number)
		}
		last.Changes = append(last.Changes, shown)
	}
	return groups
}

func (g changeGroup) saysTheSame(other changeGroup) bool {
	return slices.Equal(g.Terms, other.Terms) && reflect.DeepEqual(withoutFields(g.GitOps), withoutFields(other.GitOps))
}

// readsAs reports whether two changes differ in nothing but their targets.
func (c shownChange) readsAs(other shownChange) bool {
	ours, theirs := c.ChangePreview, other.ChangePreview
	ours.Target, theirs.Target = v1alpha1.ObjectRef{}, v1alpha1.ObjectRef{}
	return reflect.DeepEqual(ours, theirs) && reflect.DeepEqual(c.ShownFields(), other.ShownFields()) && c.Trouble() == other.Trouble() &&
		(c.Outcome == nil) == (other.Outcome == nil) && (c.Outcome == nil || c.Outcome.Headline == other.Outcome.Headline)
}

// Trouble says why a change needs attention, if it does.
func (c shownChange) Trouble() string {
	if c.Outcome == nil || headline.Situation(c.Outcome.State).Tone() != view.ToneAttention {
		return ""
	}
	return c.Outcome.Message
}

func withoutFields(ownership *v1alpha1.Ownership) (rest v1alpha1.Ownership) {
	if ownership != nil {
		rest = *ownership
		rest.Fields = nil
	}
	return rest
}

// shownField is a field's diff, with what the target has there if that is known.
type shownField struct {
	v1alpha1.FieldChange
	// Live is empty if it is not known. LastSeen is set if the target has not been read since.
	Live     string
	LastSeen bool
}

// AsApproved reports whether the target has the approved value.
func (f shownField) AsApproved() bool {
	return f.Live == f.After || f.After == "" && f.Live == "(absent)"
}

// Diffs are the parts of the field that differ.
func (f shownField) Diffs() []view.FieldDiff {
	return view.Diffs([]v1alpha1.FieldChange{f.FieldChange})
}

// shownFields takes the live values from a patch, which may be nil.
func shownFields(fields []v1alpha1.FieldChange, patch *view.Patch) []shownField {
	shown := make([]shownField, len(fields))
	for i, field := range fields {
		shown[i].FieldChange = field
		if patch == nil || patch.Retired() {
			continue
		}
		// A field that a newer patch has taken over is no longer among the patch's own.
		if slices.ContainsFunc(patch.Fields, func(own v1alpha1.FieldChange) bool { return own.Path == field.Path && own.After == field.After }) {
			shown[i].Live, shown[i].LastSeen = patch.LiveValue(field), patch.Stopped()
		}
	}
	return shown
}

// ShownFields says of a Proposal's change only where the target differs from it. Its tag says the rest.
func (c shownChange) ShownFields() []shownField {
	if c.Patch == nil || !c.Patch.AsApproved || len(c.Patch.Live) == 0 {
		return shownFields(c.Fields, nil)
	}
	return shownFields(c.Fields, &c.Patch.Patch)
}

// ShownFields has the patch's values beside the live ones.
func (p *patchPage) ShownFields() []shownField { return shownFields(p.Fields, p.Patch) }

// managedBy names an owner, unless the message that follows does.
func managedBy(owner *v1alpha1.GitOpsOwner, message string) string {
	if owner == nil || strings.Contains(message, gitops.Name(*owner)) {
		return ""
	}
	return "Managed by " + gitops.Name(*owner) + "."
}
