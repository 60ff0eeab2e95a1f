package approvals

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Retreats reports whether an action only has Countersign do less. A slip in a policy must not stand in the way of those.
func Retreats(action v1alpha1.Action) bool {
	return action == v1alpha1.ActionRevert || action == v1alpha1.ActionPause || action == v1alpha1.ActionEndRule
}

// Ordered reports whether an order, which may be nil, names the patch as it stands, and so has yet to be carried out. It checks no signature.
func Ordered(p v1alpha1.Patch, order *v1alpha1.Order) bool {
	return order != nil && order.Digest == ActionDigest(p, order.Action)
}

// steering returns the ways to steer a granted patch, each only where it would help.
func steering(p v1alpha1.Patch) (actions []v1alpha1.Action) {
	status, reason := p.GetStatus(), standing.CurrentReason(p)
	if standing.Undoing(p) || p.GetDeletionTimestamp() != nil {
		return nil
	}
	_, pausedUntil := standing.ChosenPause(p)
	unrepaired := reason == v1alpha1.ReasonDriftRetryLimitExceeded || reason == v1alpha1.ReasonDrifted && p.GetSpec().Drift == nil && status.NextDriftRetryTime == nil
	inVain := standing.Conflict(p).Status == metav1.ConditionTrue && !standing.Holding(p)
	insisting := standing.Holding(p) || status.DriftRetryCount > 0
	switch {
	case Ordered(p, status.SteerOrder):
	case reason == v1alpha1.ReasonPaused && !pausedUntil.IsZero(), unrepaired && !inVain && !p.GetSpec().Once:
		actions = append(actions, v1alpha1.ActionReapply)
	case insisting && slices.Contains([]string{v1alpha1.ReasonApplied, v1alpha1.ReasonDrifted}, reason):
		actions = append(actions, v1alpha1.ActionPause)
	}
	if len(standing.EndableRules(p)) > 0 && !Ordered(p, status.EndRuleOrder) {
		actions = append(actions, v1alpha1.ActionEndRule)
	}
	return actions
}
