package view

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
)

// Proposal is what is shown of a Proposal.
type Proposal struct {
	Ref v1.ProposalRef `json:"ref"`
	// Spec is the request as it was written. Of the proposer it has only the name.
	Spec        v1.ProposalSpec `json:"spec"`
	CreatedAt   time.Time       `json:"createdAt,omitzero"`
	SubmittedAt time.Time       `json:"submittedAt,omitzero"`
	FinishedAt  time.Time       `json:"finishedAt,omitzero"`

	Headline Headline `json:"headline"`
	// Outcomes say where each change that has been begun stands. They need no patches to have been read.
	Outcomes []v1.ChangeStatus `json:"outcomes,omitempty"`
	// Parts are those of an independent Proposal. Others counts the changes that Only has left out.
	Parts  []v1.PartStatus `json:"parts,omitempty"`
	Others int             `json:"others,omitempty"`
	// Terms say what an approval allows for the sake of the mode.
	Terms string `json:"terms,omitempty"`
	// UndoRequest is set while the proposer asks for an undo, and there is something to undo.
	UndoRequest *v1.UndoRequest `json:"undoRequest,omitempty"`

	// Phase is never empty.
	Phase v1.Phase `json:"phase"`
	Stage Stage    `json:"stage"`
	// AwaitsWindow is set if it is approved, and a window holds all of it back.
	AwaitsWindow bool `json:"awaitsWindow,omitempty"`
	// Cause says why the Proposal is in its phase. It is empty before the server's first look.
	Cause Cause `json:"cause,omitzero"`
	// Lapse says why a change that was made is not in effect now.
	Lapse *Cause `json:"lapse,omitempty"`
	// ToConfirm has the consequences that a pull request waits for approvers to confirm, in words that a proposer may read.
	ToConfirm string `json:"toConfirm,omitempty"`
	Deleted   bool   `json:"deleted,omitempty"`

	// Digest names Changes. A decision counts only with it.
	Digest  string   `json:"digest,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Review is nil before the first preview.
	Review *Review `json:"review,omitempty"`
	// Keep is nil unless the Proposal is open, and its changes can be kept.
	Keep      *Keep         `json:"keep,omitempty"`
	Decisions []v1.Decision `json:"decisions,omitempty"`
	Grant     *Grant        `json:"grant,omitempty"`

	Created []v1.ObjectRef `json:"created,omitempty"`
	// Made names every patch that the Proposal made. Patches are those that the caller has read.
	Made    []v1.PatchRef   `json:"made,omitempty"`
	Patches []ProposalPatch `json:"patches,omitempty"`
	// Undo is whole only if the caller has read them all.
	Undo Undo `json:"undo,omitzero"`

	Deliveries []Delivery `json:"deliveries,omitempty"`
	// Undelivered says why a card or a pull request is missing, if one is.
	Undelivered string `json:"undelivered,omitempty"`
}

// Change is one preview, joined with the part of the spec that asks for it.
type Change struct {
	v1.ChangePreview
	// Number counts from 1. People name a change by it.
	Number int `json:"number"`
	// Patch is nil for an object that is created.
	Patch *v1.PatchSpec `json:"patch,omitempty"`
	// Terms say what the patch does after its first write.
	Terms []string `json:"terms,omitempty"`
}

// ProposalPatch is a patch as one of a Proposal's changes.
type ProposalPatch struct {
	Patch
	// Number is that of its Change.
	Number int `json:"number"`
	// AsApproved is true while the patch holds this Proposal's grant and has not been edited.
	AsApproved bool `json:"asApproved,omitempty"`
	// GrantedAnew is true once it holds a later grant. Its offers then act on a change that this Proposal does not show.
	GrantedAnew bool `json:"grantedAnew,omitempty"`
}

// Delivery is a card or an approval pull request, or the reason why there is none.
type Delivery struct {
	Channel     v1.Channel `json:"channel"`
	Destination string     `json:"destination"`
	URL         string     `json:"url,omitempty"`
	Error       string     `json:"error,omitempty"`
}

// Of returns the view of a Proposal, with as many of its patches as the caller has read.
func Of(p *v1.Proposal, patches ...v1.Patch) *Proposal {
	status := &p.Status
	shown := &Proposal{
		Ref: p.Ref(), Spec: p.Spec, CreatedAt: p.CreationTimestamp.Time, SubmittedAt: approvals.Submitted(p),
		Phase: cmp.Or(status.Phase, v1.PhasePending), Stage: stageOf(p), Cause: causeOf(standing.Ready(status.Conditions)),
		ToConfirm: toConfirm(status.Conditions), Deleted: p.DeletionTimestamp != nil,
		Digest: status.Digest, Changes: changesOf(p), Review: reviewOf(status), Decisions: status.Decisions, Grant: grantOf(status.Grant),
		Created: status.Created, Made: status.Patches, Undo: undoOf(p, patches), AwaitsWindow: headline.AwaitsWindow(p),
		Parts: status.Parts, Terms: approvals.ModeTerms(&p.Spec),
	}
	if shown.Keep = keepOf(p); shown.Review != nil && shown.DigestFor(v1.ActionKeep) == "" {
		shown.Review.Actions = slices.DeleteFunc(slices.Clone(shown.Review.Actions), func(action v1.Action) bool { return action == v1.ActionKeep })
	}
	shown.Spec.Proposer = v1.Proposer{Username: p.Spec.Proposer.Username}
	if status.FinishedAt != nil {
		shown.FinishedAt = status.FinishedAt.Time
	}
	if effect := standing.Condition(status.Conditions, v1.ConditionInEffect); effect.Status == metav1.ConditionFalse {
		shown.Lapse = new(causeOf(effect))
	}
	if notified := standing.Condition(status.Conditions, v1.ConditionNotified); notified.Status == metav1.ConditionFalse {
		shown.Undelivered = notified.Message
	}
	for _, n := range status.Notifications {
		shown.Deliveries = append(shown.Deliveries, Delivery{Channel: n.Channel, Destination: n.Destination, URL: n.URL, Error: n.Error})
	}
	for _, patch := range patches {
		shown.Patches = append(shown.Patches, patchOf(p, patch))
	}
	if shown.Outcomes = headline.Changes(p, patches...); shown.Independent() || headline.UndoAsked(p, shown.Outcomes) {
		shown.UndoRequest = status.UndoRequest
	}
	shown.Headline = proposalHeadline(p, shown)
	return shown
}

// Action names the verb as a heading does.
func (c Change) Action() string {
	return map[v1.Verb]string{v1.VerbPatch: "Change", v1.VerbCreate: "Create", v1.VerbEvict: "Evict"}[c.Verb]
}

// HasFields is false for an eviction, which has no values to show.
func (c Change) HasFields() bool { return c.Verb != v1.VerbEvict }

// changesOf relies on a preview's order: the created objects, then the patches.
func changesOf(p *v1.Proposal) []Change {
	var changes []Change
	for i, preview := range p.Status.Preview {
		change := Change{ChangePreview: preview, Number: i + 1}
		if n := i - len(p.Spec.Objects); n >= 0 && n < len(p.Spec.Patches) {
			change.Patch = &p.Spec.Patches[n].PatchSpec
			change.Terms, change.Warnings = approvals.Terms(change.Patch), slices.Concat(listWarnings(change.Patch, preview.Fields), preview.Warnings)
		} else if preview.Verb == v1.VerbEvict {
			change.Terms = []string{approvals.EvictionTerms}
		}
		changes = append(changes, change)
	}
	return changes
}

func patchOf(p *v1.Proposal, patch v1.Patch) ProposalPatch {
	place := slices.IndexFunc(p.Status.Patches, func(ref v1.PatchRef) bool { return ref.Key() == patch.Ref().Key() })
	ours := standing.GrantedBy(patch, p)
	return ProposalPatch{
		Patch: *OfPatch(patch), Number: len(p.Spec.Objects) + place + 1,
		AsApproved: ours && standing.Granted(patch), GrantedAnew: !ours && patch.GetStatus().Grant != nil,
	}
}

// Several reports whether the Proposal asks for more than one change.
func (p *Proposal) Several() bool { return p.size() > 1 }

func (p *Proposal) size() int { return max(len(p.Parts), p.Spec.Size()) }

// Previews returns the changes as the API has them.
func (p *Proposal) Previews() []v1.ChangePreview {
	var previews []v1.ChangePreview
	for _, change := range p.Changes {
		previews = append(previews, change.ChangePreview)
	}
	return previews
}

// Final reports whether the phase is final, and no health check or undo is about to change what came of it.
func (p *Proposal) Final() bool {
	return p.Phase.Final() && p.Headline.State != headline.Undoing && !slices.ContainsFunc(p.Outcomes, func(c v1.ChangeStatus) bool {
		return c.Verifying || headline.Situation(c.State) == headline.Undoing
	})
}

// Lasts says how long a break-glass change stays: the approver's time, unless every patch has a shorter one of its own.
func (p *Proposal) Lasts(chosen v1.Duration) v1.Duration {
	var longest v1.Duration
	for i := range p.Spec.Patches {
		if own := standing.RevertAfter(&p.Spec.Patches[i].PatchSpec, &v1.Grant{RevertAfter: chosen}); own.Or(0) > longest.Or(0) {
			longest = own
		}
	}
	return cmp.Or(longest, chosen)
}
