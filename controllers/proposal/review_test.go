package proposal

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestAWaitingProposalsClock(t *testing.T) {
	g, p := NewWithT(t), previewed(v1alpha1.PhaseAwaitingApproval)
	for age, want := range map[time.Duration]time.Duration{
		0: 20 * time.Second, 4 * time.Minute: time.Minute, 30 * time.Minute: 2 * time.Minute, time.Hour - time.Second: time.Second,
	} {
		g.Expect(expire(p, deadline(p), noon.Add(age))).To(BeFalse())
		g.Expect(nextLook(p, noon.Add(age))).To(Equal(want), "at the age of %s", age)
	}
	g.Expect(expire(p, deadline(p), noon.Add(time.Hour))).To(BeTrue())
	g.Expect(p.Status.Phase).To(Equal(v1alpha1.PhaseExpired))

	p.Status = v1alpha1.ProposalStatus{}
	g.Expect(expire(p, deadline(p), noon.Add(23*time.Hour))).To(BeFalse(), "one that was never previewed has a day")
	g.Expect(expire(p, deadline(p), noon.Add(24*time.Hour))).To(BeTrue())
}

func TestSupersedes(t *testing.T) {
	type proposal = v1alpha1.Proposal
	for name, c := range map[string]struct {
		edit func(newer, older *proposal)
		want bool
	}{
		"the same fields":         {func(_, _ *proposal) {}, true},
		"their parent":            {func(newer, _ *proposal) { newer.Status.Preview[0] = patching("a", "/data") }, true},
		"only some":               {func(newer, _ *proposal) { newer.Status.Preview[0] = patching("a", "/data/x") }, false},
		"of another target":       {func(newer, _ *proposal) { newer.Status.Preview[0].Target.Name = "b" }, false},
		"not each target":         {func(_, older *proposal) { older.Status.Preview = append(older.Status.Preview, patching("b")) }, false},
		"made at the same moment": {func(newer, older *proposal) { newer.CreationTimestamp = older.CreationTimestamp }, false},
		"the newer was refused":   {func(newer, _ *proposal) { newer.Status.Review = nil }, false},
		"the older is approved":   {func(_, older *proposal) { older.Status.Phase = v1alpha1.PhaseApproved }, false},
		"the older is by hand":    {func(_, older *proposal) { older.Spec.ForPatch = &v1alpha1.PatchRevision{} }, false},
		"all but a side effect": {func(newer, older *proposal) {
			newer.Status.Preview[0], older.Status.Preview[0].Fields[1].SideEffect = patching("a", "/data/x"), true
		}, true},
	} {
		older := previewed(v1alpha1.PhaseAwaitingApproval, patching("a", "/data/x", "/data/y"))
		newer := older.DeepCopy()
		newer.CreationTimestamp = metav1.NewTime(noon.Add(time.Second))
		c.edit(newer, older)
		NewWithT(t).Expect(supersedes(newer, older)).To(Equal(c.want), name)
	}
}

func TestWhenAPullRequestIsOffered(t *testing.T) {
	owned := func(conflicts ...metav1.ConditionStatus) (changes []v1alpha1.ChangePreview) {
		for _, conflict := range conflicts {
			changes = append(changes, v1alpha1.ChangePreview{GitOps: &v1alpha1.Ownership{Conflict: conflict, Owner: &v1alpha1.GitOpsOwner{}}})
		}
		return changes
	}
	temporary := gitObstacle(&v1alpha1.PatchSpec{RevertAfter: "1h"}, nil, nil)
	for name, c := range map[string]struct {
		drawing drawing
		want    bool
		warning string
	}{
		"one change would be put back": {drawing: drawing{gitAllowed: true, preview: owned("False", "True")}, want: true},
		"none would":                   {drawing: drawing{gitAllowed: true, preview: owned("False")}},
		"only Git can be written":      {drawing: drawing{gitAllowed: true, gitOnly: true, preview: owned("False")}, want: true},
		"one owner is in doubt":        {drawing: drawing{gitAllowed: true, preview: owned("True", "Unknown")}},
		"one change has no owner":      {drawing: drawing{gitAllowed: true, preview: append(owned("True"), patching("a"))}},
		"pull requests are off":        {drawing: drawing{preview: owned("True"), gitObstacle: temporary}},
		"the change is temporary": {
			drawing: drawing{gitAllowed: true, preview: owned("True"), gitObstacle: temporary},
			warning: "No pull request is offered. The change is meant for a limited time, and Git would keep it for good.",
		},
	} {
		g := NewWithT(t)
		g.Expect(c.drawing.offersPullRequest()).To(Equal(c.want), name)
		g.Expect(c.drawing.offerWarning(&v1alpha1.ProposalSpec{})).To(Equal(c.warning), name)
	}
}
