package view

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Stage says whether a Proposal takes decisions, which its phase does not once it is deleted.
type Stage string

// The stages. The first that fits is the Proposal's.
const (
	// StageWithdrawn is for a Proposal that was deleted before it ended.
	StageWithdrawn Stage = "Withdrawn"
	// StageOpen takes decisions.
	StageOpen Stage = "Open"
	// StagePreviewing waits for a preview, the first or a new one.
	StagePreviewing Stage = "Previewing"
	// StageDecided has nothing to add to its phase.
	StageDecided Stage = "Decided"
)

func stageOf(p *v1.Proposal) Stage {
	switch {
	case standing.Withdrawn(p):
		return StageWithdrawn
	case standing.Open(p):
		return StageOpen
	case !standing.Previewed(p):
		return StagePreviewing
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
