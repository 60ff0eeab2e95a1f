package proposal

import (
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

func TestWhetherAnAppliedProposalIsInEffect(t *testing.T) {
	failed := func(object *v1alpha1.ObjectPatch) { object.Status.Outcome = v1alpha1.OutcomeFailure }
	namesake := func(object *v1alpha1.ObjectPatch) { object.UID = "other" }
	for name, c := range map[string]struct {
		patch v1alpha1.Patch
		// want is the condition's reason afterwards. It was Earlier before.
		want string
	}{
		"applied again": {patchIn(v1alpha1.StateApplied, "Applied"), ""},
		"handed over":   {patchIn(v1alpha1.StateRetired, "HandedOver"), ""},
		"undone":        {patchIn(v1alpha1.StateRetired, "Reverted"), "Reverted"},
		"stopped":       {patchIn(v1alpha1.StateError, "RetryLimitExceeded", failed), "RetryLimitExceeded"},
		"drifted":       {patchIn(v1alpha1.StatePending, "Paused", holding(metav1.Condition{Type: v1alpha1.ConditionDrifted})), "Paused"},
		"edited since":  {patchIn(v1alpha1.StateError, "RetryLimitExceeded", failed, edited), ""},
		"deleted":       {&v1alpha1.ObjectPatch{}, "Earlier"},
		"a namesake":    {patchIn(v1alpha1.StateRetired, "Reverted", namesake), "Earlier"},
	} {
		g, p := NewWithT(t), previewed(v1alpha1.PhaseApplied)
		p.Status.Patches = []v1alpha1.PatchRef{patchIn("", "").Ref()}
		p.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionFalse, Reason: "Earlier"}}
		g.Expect(noteEffect(p, []v1alpha1.Patch{c.patch})).To(Equal(c.want != "Earlier"), name)
		g.Expect(standing.Condition(p.Status.Conditions, v1alpha1.ConditionInEffect).Reason).To(Equal(c.want), name)
		g.Expect(noteEffect(p, []v1alpha1.Patch{c.patch})).To(BeFalse(), name)
	}
}

func TestConfirmationsFitInACondition(t *testing.T) {
	g, p := NewWithT(t), previewed(v1alpha1.PhaseApproved)
	asking := func(text string, grantor v1alpha1.ProposalRef) v1alpha1.Patch {
		object := patchIn(v1alpha1.StatePending, "AwaitingPullRequest", holding(metav1.Condition{Type: v1alpha1.ConditionAwaitingConfirmation, Message: text}))
		object.Status.Grant = &v1alpha1.Grant{Proposal: &grantor}
		return object
	}
	long := asking("x"+strings.Repeat("é", 15<<10), p.Ref())
	g.Expect(noteConfirmations(p, []v1alpha1.Patch{long, long})).To(BeTrue())
	message := standing.Confirmation(p.Status.Conditions).Message
	g.Expect(len(message)).To(BeNumerically("<", 32<<10))
	g.Expect(utf8.ValidString(message)).To(BeTrue())
	g.Expect(strings.Count(message, "(cut short)")).To(Equal(2))

	g.Expect(noteConfirmations(p, []v1alpha1.Patch{asking("Granted anew.", v1alpha1.ProposalRef{UID: "other"})})).To(BeTrue())
	g.Expect(p.Status.Conditions).To(BeEmpty())
}
