package view

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// GitOps is how a patch stands with the tool that manages its target.
type GitOps struct {
	Owner     *v1.GitOpsOwner `json:"owner,omitempty"`
	OwnerName string          `json:"ownerName,omitempty"`
	// Verdict is nil until the owner has been looked for.
	Verdict *Verdict `json:"verdict,omitempty"`
	// Possible are the remedies that fit. Whether one can be chosen now is for the patch's Offers to say.
	Possible []v1.RemedyType `json:"possible,omitempty"`
	// Remedy is the last one that had an outcome, and Preparing a later one that has none yet.
	Remedy    *v1.Remedy      `json:"remedy,omitempty"`
	Preparing *v1.Remedy      `json:"preparing,omitempty"`
	Rules     []v1.IgnoreRule `json:"rules,omitempty"`
	// KeptOut says what Git has changed since the approval, while ignore rules let the patch go on.
	// A change that has stopped the patch is its Cause.
	KeptOut string `json:"keptOut,omitempty"`
}

// Verdict says whether a GitOps tool puts a change back.
type Verdict struct {
	Reverts metav1.ConditionStatus `json:"reverts"`
	// Unmanaged is true if no tool claims the target.
	Unmanaged bool              `json:"unmanaged,omitempty"`
	Message   string            `json:"message"`
	Fields    []v1.FieldVerdict `json:"fields,omitempty"`
}

func gitOpsOf(p v1.Patch) GitOps {
	status := standing.GitOps(p)
	shown := GitOps{
		Owner: status.Owner, OwnerName: status.OwnerName, Possible: status.Offers,
		Remedy: status.Remedy, Preparing: status.Preparing, Rules: slices.Clone(status.Rules),
	}
	for i, rule := range shown.Rules {
		// The stored message is kept for the rule's return.
		if rule.State == v1.RuleMissing {
			shown.Rules[i].Message = gitops.Name(rule.Owner) + " does not have the rule in force, so Git controls these fields."
		}
	}
	if conflict := standing.Conflict(p); conflict.Type != "" {
		shown.Verdict = &Verdict{
			Reverts: conflict.Status, Unmanaged: conflict.Reason == gitops.ReasonNotManaged, Message: conflict.Message, Fields: status.Fields,
		}
		held := standing.Holding(p) && p.GetStatus().Hold.State == v1.HoldActive && standing.CurrentReason(p) == v1.ReasonApplied
		if held && conflict.Status != metav1.ConditionFalse {
			shown.Verdict.Message = "Without the hold: " + conflict.Message
		}
	}
	if changed := standing.Condition(p.GetStatus().Conditions, v1.ConditionSourceChanged); changed.Reason == v1.ReasonIgnored {
		shown.KeptOut = changed.Message
	}
	return shown
}

// RemedyState says a remedy's state in words.
func RemedyState(r *v1.Remedy) string {
	if r.State == v1.RemedyAwaitingConfirmation {
		return "Awaiting confirmation"
	}
	if standing.TakenOut(r) {
		return "Left by this change"
	}
	if r.State == v1.RemedyMerged && (r.URL == "" || strings.HasPrefix(r.Message, standing.NeedlessPrefix)) {
		return "Not needed"
	}
	return cmp.Or(string(r.State), "Being prepared")
}

// TakenOut reports whether a change has left a shared pull request, which went on without it.
func TakenOut(r *v1.Remedy) bool { return standing.TakenOut(r) }

// Latest returns the remedy that was chosen last, or nil.
func (g GitOps) Latest() *v1.Remedy { return cmp.Or(g.Preparing, g.Remedy) }

// Contested reports whether the GitOps owner will, or may, put back a change that is still wanted.
func (p *Patch) Contested() bool {
	return p.GitOps.Verdict != nil && p.GitOps.Verdict.Reverts != metav1.ConditionFalse && !p.Retired()
}

// Tolerated reports whether a GitOps owner leaves alone a change that is still wanted.
func (p *Patch) Tolerated() bool {
	return p.GitOps.Verdict != nil && p.GitOps.Verdict.Reverts == metav1.ConditionFalse && p.GitOps.Owner != nil && !p.Retired()
}
