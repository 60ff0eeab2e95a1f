package approvals

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// maxMessage keeps a quoted server error well inside the API's limit for a condition.
const maxMessage = 16 << 10

// SetPhase moves a Proposal to a phase, with Ready and Approved conditions to match.
func SetPhase(p *v1alpha1.Proposal, phase v1alpha1.Phase, reason, message string) {
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	p.Status.Phase, p.Status.ObservedGeneration = phase, p.Generation
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: p.Generation}
	approved := ready
	approved.Type = v1alpha1.ConditionApproved
	if phase == v1alpha1.PhaseApplied {
		ready.Status = metav1.ConditionTrue
	}
	if grant := p.Status.Grant; grant != nil {
		approved.Status, approved.Reason, approved.Message = metav1.ConditionTrue, string(v1alpha1.PhaseApproved), "Approved by "+grant.ApprovedBy+"."
	}
	meta.SetStatusCondition(&p.Status.Conditions, ready)
	meta.SetStatusCondition(&p.Status.Conditions, approved)
}

// Await has a Proposal wait for decisions, and says whose are missing.
func Await(p *v1alpha1.Proposal, coverage *Coverage) {
	message := "The policies now ask for no more approvals than were given. One approver must confirm by approving again."
	if missing := coverage.missing(approvers(p.Status.Decisions, p.Status.Digest)); missing != "" {
		message = "Waiting for approval: " + missing + "."
	} else if len(Entailed(keptConsequences(p))) > 0 && len(votesFor(p.Status.Decisions, v1alpha1.ActionKeep)) == len(p.Status.Decisions) {
		message = "Waiting for approval: keeping the change also takes the quorum of the policies that cover its consequences."
	}
	SetPhase(p, v1alpha1.PhaseAwaitingApproval, v1alpha1.ReasonAwaitingApproval, message)
}

// Void discards a Proposal's decisions and grant, and sends it back to be previewed.
func Void(p *v1alpha1.Proposal, why string) {
	p.Status.Digest, p.Status.Decisions, p.Status.Grant, p.Status.Patches, p.Status.Changes = "", nil, nil, nil, nil
	if review := p.Status.Review; review != nil && review.AutoApproved {
		review.AutoApproved, review.NotAutoApproved = false, "The approval that the policies gave is void, so a person must decide. "+why
	}
	p.Status.Evictions = nil
	SetPhase(p, v1alpha1.PhasePending, ReasonTargetChanged, why)
}
