package approvals

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestSteeringIsOfferedWhereItHelps(t *testing.T) {
	type change func(*v1.ObjectPatch)
	held := func(p *v1.ObjectPatch) { p.Status.Hold = &v1.Hold{State: v1.HoldActive} }
	repaired := func(p *v1.ObjectPatch) { p.Spec.Drift, p.Status.DriftRetryCount = &v1.DriftPolicy{}, 1 }
	reverted := func(p *v1.ObjectPatch) {
		p.Status.Conditions = append(p.Status.Conditions, metav1.Condition{Type: v1.ConditionGitOpsConflict, Status: metav1.ConditionTrue})
	}
	rule := func(state v1.RuleState) change {
		return func(p *v1.ObjectPatch) {
			p.Status.GitOps = &v1.GitOpsStatus{Rules: []v1.IgnoreRule{{Order: "first", State: state}}}
		}
	}
	chosen := func(action v1.Action) change {
		return func(p *v1.ObjectPatch) {
			order := &v1.Order{Action: action, Digest: ActionDigest(p, action), Approvers: []v1.Identity{{Username: "approver1"}}, Time: metav1.Unix(1, 0)}
			if action == v1.ActionEndRule {
				p.Status.EndRuleOrder = order
			} else {
				p.Status.SteerOrder = order
			}
		}
	}
	for _, c := range []struct {
		name, reason string
		changes      []change
		want         []v1.Action
	}{
		{"at rest", v1.ReasonApplied, nil, nil},
		{"held", v1.ReasonApplied, []change{held, reverted}, []v1.Action{v1.ActionPause}},
		{"being repaired", v1.ReasonDrifted, []change{repaired}, []v1.Action{v1.ActionPause}},
		{"out of repairs", v1.ReasonDriftRetryLimitExceeded, []change{repaired}, []v1.Action{v1.ActionReapply}},
		{"out of repairs against its owner", v1.ReasonDriftRetryLimitExceeded, []change{repaired, reverted}, nil},
		{"drifted without repairs", v1.ReasonDrifted, nil, []v1.Action{v1.ActionReapply}},
		{"drifted past its hold", v1.ReasonDrifted, []change{held, reverted}, []v1.Action{v1.ActionReapply}},
		{"about to be reapplied", v1.ReasonDrifted, []change{chosen(v1.ActionReapply)}, nil},
		{"drifted again", v1.ReasonDrifted, []change{chosen(v1.ActionReapply), func(p *v1.ObjectPatch) { p.Status.Cycle++ }}, []v1.Action{v1.ActionReapply}},
		{"paused by an approver", v1.ReasonPaused, []change{held, chosen(v1.ActionPause)}, []v1.Action{v1.ActionReapply}},
		{"paused by an annotation", v1.ReasonPaused, []change{held}, nil},
		{"after a pause", v1.ReasonApplied, []change{held, chosen(v1.ActionPause)}, []v1.Action{v1.ActionPause}},
		{"stopped by Git", v1.ReasonSourceChanged, []change{repaired}, nil},
		{"under a rule", v1.ReasonApplied, []change{rule(v1.RuleActive)}, []v1.Action{v1.ActionEndRule}},
		{"under a rule that is to end", v1.ReasonApplied, []change{rule(v1.RuleActive), chosen(v1.ActionEndRule)}, nil},
		{"with a rule on its way into Git", v1.ReasonApplied, []change{rule(v1.RuleRequested)}, nil},
	} {
		p := &v1.ObjectPatch{}
		p.Status.Conditions = []metav1.Condition{{Type: v1.ConditionReady, Reason: c.reason}}
		for _, change := range c.changes {
			change(p)
		}
		NewWithT(t).Expect(steering(p)).To(Equal(c.want), c.name)
	}
}
