package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// Patch is what is shown of a patch. It needs no Proposal: its grant says who asked and who approved.
type Patch struct {
	Ref       v1.PatchRef  `json:"ref"`
	Target    v1.ObjectRef `json:"target"`
	Spec      v1.PatchSpec `json:"spec"`
	CreatedAt time.Time    `json:"createdAt,omitzero"`

	Headline Headline `json:"headline"`
	// State is never empty.
	State v1.State `json:"state"`
	// Cause says why the patch is in its state. It is empty before the server's first look.
	Cause Cause `json:"cause,omitzero"`
	// Cycle tells one attempt to apply the patch from the next.
	Cycle         int32     `json:"cycle,omitempty"`
	LastAppliedAt time.Time `json:"lastAppliedAt,omitzero"`
	// RepairsUsed leaves out one that is only due. Repairs says it in words.
	RepairsUsed int32 `json:"repairsUsed,omitempty"`
	// NextRepairAt is zero unless only that time stands before a repair.
	NextRepairAt time.Time `json:"nextRepairAt,omitzero"`

	Grant *Grant `json:"grant,omitempty"`
	// Granted is false if there is no grant, or the spec has been edited since.
	Granted bool `json:"granted,omitempty"`
	// Proposal is the one that approved the spec as it stands, or else the one that asks for that.
	Proposal *v1.ProposalRef `json:"proposal,omitempty"`
	// Fields are the values that were written, or until then the ones that were approved. They outlast an edit.
	Fields []v1.FieldChange `json:"fields,omitempty"`
	// Live has the fields that have drifted. LiveValue reads it.
	Live []v1.LiveValue `json:"live,omitempty"`
	// SpecFields are the same for the spec as it stands, and empty until that is granted.
	SpecFields []v1.FieldChange `json:"specFields,omitempty"`
	// Terms say what the patch does after its first write. Breaking glass may have shortened its life.
	Terms []string `json:"terms,omitempty"`

	GitOps GitOps `json:"gitOps,omitzero"`
	Hold   Hold   `json:"hold,omitzero"`
	// Offers are what approvers can choose now.
	Offers []Offer `json:"offers,omitempty"`
	// ToConfirm has the consequences that its pull request waits for approvers to confirm, in words that a proposer may read.
	ToConfirm string        `json:"toConfirm,omitempty"`
	Decisions []v1.Decision `json:"decisions,omitempty"`
}

// OfPatch returns the view of a patch.
func OfPatch(p v1.Patch) *Patch {
	status := p.GetStatus()
	shown := &Patch{
		Ref: p.Ref(), Target: p.Target(), Spec: *p.GetSpec(), CreatedAt: p.GetCreationTimestamp().Time,
		State: cmp.Or(status.State, v1.StatePending), Cause: Cause{Reason: standing.Reason(p), Message: status.Reason},
		Cycle: status.Cycle, LastAppliedAt: timeOf(status.LastAppliedTime), RepairsUsed: status.DriftRetryCount,
		Grant: grantOf(status.Grant), Granted: standing.Granted(p), Fields: status.Undo, Live: status.Live, Terms: termsOf(p),
		GitOps: gitOpsOf(p), Hold: holdOf(p), Offers: offersOf(p), ToConfirm: toConfirm(status.Conditions), Decisions: status.Decisions,
	}
	if len(status.Undo) == 0 && status.Grant != nil {
		shown.Fields = status.Grant.Fields
	}
	switch {
	case shown.Granted && standing.Applied(p):
		shown.Proposal, shown.SpecFields = status.Grant.Proposal, status.Undo
	case shown.Granted:
		shown.Proposal, shown.SpecFields = status.Grant.Proposal, status.Grant.Fields
	case status.Request != nil:
		shown.Proposal = &status.Request.Proposal
	}
	shown.Headline = patchHeadline(p, shown)
	if status.NextDriftRetryTime != nil {
		shown.RepairsUsed = max(0, shown.RepairsUsed-1)
		if shown.Headline.State == headline.Repairing && shown.Cause.Reason == v1.ReasonDrifted {
			shown.NextRepairAt = status.NextDriftRetryTime.Time
		}
	}
	return shown
}

// Repairs says how many repairs are left of a limited number, once one has been needed.
func (p *Patch) Repairs() string {
	if p.Spec.Drift == nil || p.Spec.Drift.RetryAmount == nil || *p.Spec.Drift.RetryAmount == 0 || p.RepairsUsed == 0 || p.Stopped() {
		return ""
	}
	limit := *p.Spec.Drift.RetryAmount
	return fmt.Sprintf("Repairs left: %d of %d.", max(0, limit-p.RepairsUsed), limit)
}

// LiveValue returns what the target has in one of Fields, as JSON or "(absent)". It is empty where that is not known:
// before the write, and once the target is no longer watched. For a patch that is out of repairs, it is the value last seen.
func (p *Patch) LiveValue(field v1.FieldChange) string {
	if at := slices.IndexFunc(p.Live, func(live v1.LiveValue) bool { return live.Path == field.Path }); at >= 0 {
		return cmp.Or(p.Live[at].Value, "(absent)")
	}
	if p.Cause.Reason == v1.ReasonApplied && p.Granted && !field.SideEffect {
		return cmp.Or(field.After, "(absent)")
	}
	return ""
}

// Drift has a sentence for each field that has drifted, with its live value beside the approved one.
func (p *Patch) Drift() (sentences []string) {
	is := "is"
	if p.Stopped() {
		is = "was last seen as"
	}
	for _, field := range p.Fields {
		if slices.ContainsFunc(p.Live, func(live v1.LiveValue) bool { return live.Path == field.Path }) {
			sentences = append(sentences, fmt.Sprintf("%s %s %s, where %s was approved.", field.Path, is, p.LiveValue(field), cmp.Or(clip.Text(field.After, 300), "(absent)")))
		}
	}
	return sentences
}

func termsOf(p v1.Patch) []string {
	spec := *p.GetSpec()
	spec.RevertAfter = standing.RevertAfter(&spec, p.GetStatus().Grant)
	terms := approvals.Terms(&spec)
	if standing.Holding(p) && !standing.HoldIsForUndo(p) && spec.Drift == nil {
		terms[0] = "A revert by the owner that gets past the hold is repaired. Other drift is reported."
	}
	return terms
}

func timeOf(moment *metav1.MicroTime) time.Time {
	if moment == nil {
		return time.Time{}
	}
	return moment.Time
}

// Retired reports whether the patch has been undone, replaced or handed over.
func (p *Patch) Retired() bool { return p.State == v1.StateRetired }

// Stopped reports whether the patch has failed or retired.
func (p *Patch) Stopped() bool { return p.State == v1.StateError || p.Retired() }

// Passing is true in the states that a Proposal's patch leaves by itself within moments.
func (p *Patch) Passing() bool {
	return p.Cause.Reason == "" || p.Cause.Reason == v1.ReasonAwaitingApproval || p.Cause.Reason == v1.ReasonRetrying
}

// Settled reports whether the patch has an outcome, or waits for something other than the controller.
func (p *Patch) Settled() bool {
	switch p.Cause.Reason {
	case v1.ReasonAwaitingApproval, v1.ReasonAwaitingPullRequest, v1.ReasonWindowClosed, v1.ReasonPaused, v1.ReasonTargetNotFound:
		return true
	}
	return p.State != v1.StatePending
}

// Repairing reports whether the patch has drifted and will be written again.
func (p *Patch) Repairing() bool {
	return p.Cause.Reason == v1.ReasonDrifted && (p.Spec.Drift != nil || !p.NextRepairAt.IsZero())
}
