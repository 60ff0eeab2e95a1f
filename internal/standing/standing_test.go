package standing

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func TestTheUndoIsDueAtTheEarlierTime(t *testing.T) {
	for _, c := range []struct {
		spec, grant v1alpha1.Duration
		want        time.Time
	}{
		{"", "", time.Time{}},
		{"0s", "soon", time.Time{}},
		{"2h", "", noon.Add(2 * time.Hour)},
		{"", "2h", noon.Add(2 * time.Hour)},
		{"0s", "2h", noon.Add(2 * time.Hour)},
		{"2h", "90m", noon.Add(90 * time.Minute)},
		{"90m", "2h", noon.Add(90 * time.Minute)},
	} {
		g, p, grant := NewWithT(t), &v1alpha1.ObjectPatch{}, &v1alpha1.Grant{RevertAfter: c.grant}
		p.GetSpec().RevertAfter = c.spec
		g.Expect(RevertAt(p, grant)).To(BeZero(), "before it takes effect")
		p.Status.FirstAppliedTime = new(metav1.NewMicroTime(noon))
		g.Expect(RevertAt(p, grant)).To(Equal(c.want), "%q in the spec and %q in the grant", c.spec, c.grant)
	}
}

func TestAHealthCheckRunsFromTheFirstEffect(t *testing.T) {
	g, p := NewWithT(t), &v1alpha1.ObjectPatch{}
	p.GetSpec().Verify = &v1alpha1.Verify{Timeout: "5m"}
	g.Expect(Provisional(p)).To(BeTrue())
	g.Expect(VerifyBy(p)).To(BeZero())
	p.Status.FirstAppliedTime = new(metav1.NewMicroTime(noon))
	g.Expect(VerifyBy(p)).To(Equal(noon.Add(5 * time.Minute)))
	p.Status.Verified = true
	g.Expect(Provisional(p)).To(BeFalse())
	g.Expect(VerifyBy(p)).To(BeZero())
}

func TestAnEditOutdatesTheStatus(t *testing.T) {
	g := NewWithT(t)
	p := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Status: v1alpha1.PatchStatus{
		ObservedGeneration: 1, AppliedGeneration: 1, Grant: &v1alpha1.Grant{Generation: 1},
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonApplied}},
	}}
	g.Expect(Applied(p) && Granted(p)).To(BeTrue())
	g.Expect(CurrentReason(p)).To(Equal(v1alpha1.ReasonApplied))
	p.Generation++
	g.Expect(Applied(p) || Granted(p)).To(BeFalse())
	g.Expect(CurrentReason(p)).To(BeEmpty())
	g.Expect(Reason(p)).To(Equal(v1alpha1.ReasonApplied))
}

func TestApproversApproveThisDigest(t *testing.T) {
	decided := func(name, digest string, verdict v1alpha1.Verdict) v1alpha1.Decision {
		return v1alpha1.Decision{Who: v1alpha1.Identity{Username: name}, Digest: digest, Verdict: verdict}
	}
	NewWithT(t).Expect(Approvers([]v1alpha1.Decision{
		decided("approver1", "old", v1alpha1.VerdictApprove), decided("approver2", "new", v1alpha1.VerdictReject), decided("approver3", "new", v1alpha1.VerdictApprove),
	}, "new")).To(ConsistOf(HaveField("Username", "approver3")))
}
