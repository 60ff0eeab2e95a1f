package drain

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestTimersThatWillNotFireComeSoonestFirst(t *testing.T) {
	g, applied := NewWithT(t), metav1.NewMicroTime(time.Unix(0, 0))
	p := &v1alpha1.ObjectPatch{Spec: v1alpha1.PatchSpec{RevertAfter: "2h", Verify: &v1alpha1.Verify{Timeout: "5m"}}}
	p.Status.FirstAppliedTime, p.Status.Grant = &applied, &v1alpha1.Grant{}
	p.Status.Grant.RevertAfter, p.Status.NextDriftRetryTime = "1h", new(metav1.NewMicroTime(applied.Add(10*time.Minute)))
	timers := func() (all []string) {
		for _, timer := range (&state{patches: []v1alpha1.Patch{p}}).remaining().Timers {
			all = append(all, fmt.Sprint(timer.Action, " after ", timer.Due.Sub(applied.Time)))
		}
		return all
	}
	g.Expect(timers()).To(Equal([]string{"undo unless healthy after 5m0s", "repair after 10m0s", "undo after 1h0m0s"}))
	p.Generation, p.Status.FirstAppliedTime, p.Status.NextDriftRetryTime = 2, nil, nil
	p.Status.Owed = &v1alpha1.OwedUndo{Grant: v1alpha1.Grant{Generation: 1}, Due: metav1.NewMicroTime(applied.Add(time.Hour))}
	g.Expect(timers()).To(Equal([]string{"undo the change from before its edit after 1h0m0s"}))
	p.Status.State = v1alpha1.StateRetired
	g.Expect(timers()).To(BeEmpty())
}

func TestARetiredPatchCanStillLeaveRulesAndPullRequests(t *testing.T) {
	g, p := NewWithT(t), &v1alpha1.ObjectPatch{}
	p.Status.State, p.Status.GitOps = v1alpha1.StateRetired, &v1alpha1.GitOpsStatus{Rules: []v1alpha1.IgnoreRule{
		{State: v1alpha1.RuleMissing},
		{State: v1alpha1.RuleRemoving, Removal: &v1alpha1.PullRequest{URL: "https://github.example.com/example/deploy/pull/2"}},
	}}
	report := (&state{patches: []v1alpha1.Patch{p}}).remaining()
	g.Expect(report.Rules).To(ConsistOf(HaveField("State", v1alpha1.RuleRemoving)))
	g.Expect(report.PullRequests).To(ConsistOf(And(HaveField("URL", HaveSuffix("/pull/2")), HaveField("Purpose", "removes an ignore rule"))))
}

func TestOnlyAHoldInForceIsListed(t *testing.T) {
	g, held, ended := NewWithT(t), &v1alpha1.ObjectPatch{}, &v1alpha1.ObjectPatch{}
	held.Name, held.Status.Hold, ended.Status.Hold = "held", &v1alpha1.Hold{State: v1alpha1.HoldActive}, &v1alpha1.Hold{State: v1alpha1.HoldEnded}
	g.Expect((&state{patches: []v1alpha1.Patch{held, ended}}).remaining().Holds).To(ConsistOf(HaveField("Patch.Name", "held")))
}
