package proposal

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

func TestWhereAnUnappliedPatchLeavesItsProposal(t *testing.T) {
	const pending, stopped = v1alpha1.StatePending, v1alpha1.StateError
	pull := func(state v1alpha1.RemedyState, edits ...func(*v1alpha1.ObjectPatch)) *v1alpha1.ObjectPatch {
		object := patchIn(pending, "AwaitingPullRequest", edits...)
		object.Status.GitOps = &v1alpha1.GitOpsStatus{Remedy: &v1alpha1.Remedy{State: state}}
		return object
	}
	askedAgain := pull(v1alpha1.RemedyClosed)
	askedAgain.Status.GitOps.Preparing = &v1alpha1.Remedy{}
	asked := holding(metav1.Condition{Type: v1alpha1.ConditionAwaitingConfirmation, LastTransitionTime: metav1.NewTime(noon.Add(3 * time.Hour))})
	grant := &v1alpha1.Grant{IssuedAt: metav1.NewMicroTime(noon), Deadline: new(metav1.NewTime(noon.Add(time.Hour)))}

	for name, c := range map[string]struct {
		patch        v1alpha1.Patch
		after, again time.Duration
		want         string
	}{
		"not yet judged":                    {patch: &v1alpha1.ObjectPatch{}, want: "Approved Applying"},
		"has not seen its grant":            {patch: patchIn(pending, "AwaitingApproval"), want: "Approved Applying"},
		"its reason is of an earlier spec":  {patch: patchIn(pending, "WindowClosed", edited), want: "Approved Applying"},
		"waits for a window":                {patch: patchIn(pending, "WindowClosed"), want: "Approved WindowClosed"},
		"may still write at the deadline":   {patch: patchIn(pending, "Retrying"), after: time.Hour, want: "Approved Retrying"},
		"not approved before the deadline":  {patch: patchIn(pending, "NotApproved"), want: "Approved NotApproved"},
		"not approved at the deadline":      {patch: patchIn(pending, "NotApproved"), after: time.Hour, want: "Expired Expired"},
		"waits for another's claim":         {patch: patchIn(stopped, "TargetAlreadyClaimed"), want: "Approved TargetAlreadyClaimed"},
		"stopped":                           {patch: patchIn(stopped, "LivePatchRejected"), want: "Failed LivePatchRejected"},
		"Git has moved on":                  {patch: patchIn(stopped, "SourceChanged"), want: "Failed SourceChanged"},
		"replaced":                          {patch: patchIn(v1alpha1.StateRetired, "Superseded"), want: "Superseded Superseded"},
		"an open pull request has no end":   {patch: pull(v1alpha1.RemedyOpen), after: 1000 * time.Hour, want: "Approved AwaitingPullRequest"},
		"a closed one can be asked again":   {patch: pull(v1alpha1.RemedyClosed), after: 10 * time.Minute, again: 50 * time.Minute, want: "Approved AwaitingPullRequest"},
		"a failed one runs out":             {patch: pull(v1alpha1.RemedyFailed), after: time.Hour, want: "Expired Expired"},
		"one that was asked again does not": {patch: askedAgain, after: time.Hour, want: "Approved AwaitingPullRequest"},
		"a confirmation not yet asked for":  {patch: pull(v1alpha1.RemedyAwaitingConfirmation), after: 3 * time.Hour, want: "Approved AwaitingPullRequest"},
		"a confirmation gets its own time":  {patch: pull(v1alpha1.RemedyAwaitingConfirmation, asked), after: 3 * time.Hour, again: time.Hour, want: "Approved AwaitingPullRequest"},
		"a confirmation that nobody gave":   {patch: pull(v1alpha1.RemedyAwaitingConfirmation, asked), after: 4 * time.Hour, want: "Expired Expired"},
	} {
		t.Run(name, func(t *testing.T) {
			g, p, now := NewWithT(t), previewed(v1alpha1.PhaseApproved, patching("a")), noon.Add(c.after)
			g.Expect(conclude(p, tally{}, progress(p, grant, c.patch, now), now)).To(Equal(c.again))
			g.Expect(string(p.Status.Phase) + " " + standing.Ready(p.Status.Conditions).Reason).To(Equal(c.want))
		})
	}
}

func TestOnlyAProposalThatChangedNothingStartsOver(t *testing.T) {
	moved := approvals.Refuse(approvals.ReasonTargetChanged, "It moved.")
	const a, b = "patch ConfigMap shop/a", "patch ConfigMap shop/b"
	for name, c := range map[string]struct {
		made    tally
		end     error
		phase   v1alpha1.Phase
		message string
	}{
		"all made":             {tally{done: 2, successions: " Git did it."}, nil, v1alpha1.PhaseApplied, "Applied: " + a + ", " + b + ". Git did it."},
		"nothing made":         {tally{}, moved, v1alpha1.PhasePending, "It moved."},
		"the first made":       {tally{done: 1}, moved, v1alpha1.PhaseFailed, "It moved. Applied: " + a + ". Not applied: " + b + "."},
		"the last handed over": {tally{handedOver: []int{1}}, moved, v1alpha1.PhaseFailed, "It moved. Applied: " + b + ". Not applied: " + a + "."},
		"a Pod went by itself": {tally{done: 1, gone: []int{0}}, approvals.Refuse(approvals.ReasonNotCovered, "No."), v1alpha1.PhaseFailed, "No. Applied: nothing. Not applied: " + b + ". ConfigMap shop/a was gone before an eviction was confirmed."},
		"refused at once":      {tally{}, approvals.Refuse(reasonPatchGone, "Gone."), v1alpha1.PhaseFailed, "Gone. Its change may have been made: the audit log tells. Seen to be applied: nothing. Not seen to be applied: " + a + ", " + b + "."},
	} {
		t.Run(name, func(t *testing.T) {
			g, p := NewWithT(t), previewed(v1alpha1.PhaseApproved, patching("a"), patching("b"))
			g.Expect(conclude(p, c.made, c.end, noon)).To(BeZero())
			g.Expect(p.Status.Phase).To(Equal(c.phase))
			g.Expect(standing.Ready(p.Status.Conditions).Message).To(Equal(c.message))
			void := p.Status.Digest == ""
			g.Expect(void).To(Equal(c.phase == v1alpha1.PhasePending), "whether the approval is void")
		})
	}
}

func TestAPassingErrorDecidesNothing(t *testing.T) {
	g, p, outage := NewWithT(t), previewed(v1alpha1.PhaseApproved), errors.New("no answer")
	g.Expect(conclude(p, tally{}, outage, noon)).Error().To(MatchError(outage))
	g.Expect(p).To(Equal(previewed(v1alpha1.PhaseApproved)))
}
