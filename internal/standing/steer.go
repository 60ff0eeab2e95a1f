package standing

import (
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// PauseLength is how long a pause lasts that an approver has chosen.
const PauseLength = 24 * time.Hour

// ChosenPause returns who has paused a patch through the gate and until when, which may be past. The time is zero without such a pause.
func ChosenPause(p v1alpha1.Patch) (by string, until time.Time) {
	order := p.GetStatus().SteerOrder
	if order == nil || order.Action != v1alpha1.ActionPause || len(order.Approvers) == 0 {
		return "", time.Time{}
	}
	return order.Approvers[0].Username, order.Time.Add(PauseLength)
}

// EndableRules returns the orders of the ignore rules that are on their owners, or may return there.
func EndableRules(p v1alpha1.Patch) (orders []string) {
	for _, rule := range GitOps(p).Rules {
		if rule.State == v1alpha1.RuleWritten || rule.State == v1alpha1.RuleActive || rule.State == v1alpha1.RuleMissing {
			orders = append(orders, rule.Order)
		}
	}
	return orders
}
