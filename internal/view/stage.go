package view

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Stage is where a Proposal stands once its deletion and its patches are taken into account, which its phase leaves out.
type Stage string

// The stages. The first that fits is the Proposal's.
const (
	// StageWithdrawn is for a Proposal that was deleted before it ended.
	StageWithdrawn Stage = "Withdrawn"
	// StageOpen takes decisions.
	StageOpen Stage = "Open"
	// StagePreviewing waits for a preview, the first or a new one.
	StagePreviewing Stage = "Previewing"
	// StageConfirming has a pull request that waits for its consequences to be confirmed.
	StageConfirming Stage = "Confirming"
	// StageNeedsAttention was applied, and one of its patches has since failed.
	StageNeedsAttention Stage = "NeedsAttention"
	// StageReverted was applied, and all of its changes have since been undone.
	StageReverted Stage = "Reverted"
	// StageDecided has nothing to add to its phase.
	StageDecided Stage = "Decided"
)

func stageOf(p *v1.Proposal, patches []v1.Patch) Stage {
	stays := func(patch v1.Patch) bool {
		return standing.Reason(patch) != v1.ReasonReverted && !standing.RevertedInGit(patch) && !standing.UndoHeld(patch)
	}
	deleted := 0
	for _, object := range p.Status.CreatedObjects {
		if standing.Deleted(object) {
			deleted++
		}
	}
	switch {
	case standing.Withdrawn(p):
		return StageWithdrawn
	case standing.Open(p):
		return StageOpen
	case !standing.Previewed(p):
		return StagePreviewing
	case standing.AwaitsConfirmation(p.Status.Conditions):
		return StageConfirming
	case p.Status.Phase != v1.PhaseApplied || len(patches) == 0 && (len(p.Status.Patches) > 0 || len(p.Status.Created) == 0):
		return StageDecided
	case slices.ContainsFunc(patches, standing.Failed):
		return StageNeedsAttention
	case !slices.ContainsFunc(patches, stays) && deleted == len(p.Status.Created):
		return StageReverted
	}
	return StageDecided
}

// Open reports whether the Proposal takes decisions. It then has a Review.
func (p *Proposal) Open() bool { return p.Stage == StageOpen }

// Waiting reports whether the Proposal has a preview that is not decided. Unlike Open, it stays true after a withdrawal.
func (p *Proposal) Waiting() bool { return p.Phase == v1.PhaseAwaitingApproval && p.Review != nil }

// Decided reports whether the Proposal has been approved or has ended.
func (p *Proposal) Decided() bool { return p.Phase.Final() || p.Phase == v1.PhaseApproved }

// Withdrawn reports whether the Proposal was deleted before it ended.
func (p *Proposal) Withdrawn() bool { return p.Stage == StageWithdrawn }

// Over reports whether the Proposal has ended or was withdrawn.
func (p *Proposal) Over() bool { return p.Phase.Final() || p.Deleted }

// Outcome is the phase, or "Withdrawn".
func (p *Proposal) Outcome() string {
	if p.Withdrawn() {
		return string(StageWithdrawn)
	}
	return string(p.Phase)
}

// Cause says why something is so.
type Cause struct {
	// Reason is one word.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

func causeOf(condition metav1.Condition) Cause {
	return Cause{Reason: condition.Reason, Message: condition.Message}
}

// Known is false until the server has looked at the object.
func (c Cause) Known() bool { return c != Cause{} }

// Explanation is the message, or says why there is none.
func (c Cause) Explanation() string {
	if !c.Known() {
		return "Countersign has not looked at it yet."
	}
	return c.Message
}

func toConfirm(conditions []metav1.Condition) string {
	return standing.Condition(conditions, v1.ConditionAwaitingConfirmation).Message
}
