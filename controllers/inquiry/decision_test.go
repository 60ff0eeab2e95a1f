package inquiry

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestAPersonCanOnlyUndoOrBreakGlassLocally(t *testing.T) {
	g, now := NewWithT(t), time.Unix(2e9, 0)
	asked := func(user string, action v1alpha1.LocalAction, ref v1alpha1.ProposalRef) *v1alpha1.Inquiry {
		return &v1alpha1.Inquiry{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now)}, Spec: v1alpha1.InquirySpec{
			Asker: v1alpha1.Proposer{Username: user, Groups: []string{"sre"}}, Decision: &v1alpha1.LocalDecision{Action: action, Proposal: &ref},
		}}
	}
	ref := v1alpha1.ProposalRef{Name: "raise", UID: "1"}
	g.Expect(requestOf(asked("on-call", v1alpha1.LocalBreakGlass, ref), now)).To(And(
		HaveField("Action", v1alpha1.ActionApply), HaveField("BreakGlass", true),
		HaveField("Who", v1alpha1.Identity{Issuer: Issuer, Subject: "on-call", Username: "on-call", Groups: []string{"sre"}})))
	for _, action := range []v1alpha1.LocalAction{v1alpha1.LocalUndo, "Apply", ""} {
		g.Expect(requestOf(asked("on-call", action, ref), now)).To(And(HaveField("Action", v1alpha1.ActionRevert), HaveField("BreakGlass", false)))
	}
	refused := func(inquiry *v1alpha1.Inquiry, at time.Time) error {
		_, err := requestOf(inquiry, at)
		return err
	}
	g.Expect(refused(asked("system:serviceaccount:agents:agent", v1alpha1.LocalUndo, ref), now)).To(MatchError(ContainSubstring("only people")))
	g.Expect(refused(asked("on-call", v1alpha1.LocalUndo, v1alpha1.ProposalRef{Name: "raise"}), now)).To(MatchError(ContainSubstring("UID")))
	g.Expect(refused(asked("on-call", v1alpha1.LocalUndo, ref), now.Add(2*time.Minute))).To(MatchError(ContainSubstring("a minute old")))
}
