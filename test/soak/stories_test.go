package soak

import (
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

// story is what people do with one Proposal, and what must have come of it when the storm is over.
type story struct {
	// name starts with the policy's.
	name string
	// inGit has Flux own the dial.
	inGit       bool
	revertAfter v1alpha1.Duration
	play        func(dial)

	phase v1alpha1.Phase
	dial  reading
	// deciders are those whose decisions were acknowledged.
	deciders []string
	// patches, approvalPulls and remedyPulls count what may exist for the Proposal.
	patches, approvalPulls, remedyPulls int
}

var stories = []story{
	{
		name: "one-approved", phase: v1alpha1.PhaseApplied, dial: raised, deciders: []string{"approver1"}, patches: 1,
		play: func(d dial) { d.decide("approver1", "approve") },
	},
	{
		name: "one-rejected", phase: v1alpha1.PhaseRejected, dial: untouched, deciders: []string{"approver2"},
		play: func(d dial) { d.decide("approver2", "reject") },
	},
	{
		name: "two-agree", phase: v1alpha1.PhaseApplied, dial: raised, deciders: []string{"approver1", "approver2"}, patches: 1,
		play: func(d dial) {
			d.decide("approver1", "approve")
			Expect(d.read()).To(Equal(untouched), d.String)
			d.decide("approver2", "approve")
		},
	},
	{
		name: "two-short", phase: v1alpha1.PhaseAwaitingApproval, dial: untouched, deciders: []string{"approver1"},
		play: func(d dial) {
			d.decide("approver1", "approve")
			d.decide("approver1", "approve")
			d.clickUntil("outsider", "approve", "is not an approver")
		},
	},
	{
		name: "review-approved", phase: v1alpha1.PhaseApplied, dial: raised, deciders: []string{"approver1"}, patches: 1, approvalPulls: 1,
		play: func(d dial) {
			d.review("approver1")
		},
	},
	{
		name: "one-drifting", phase: v1alpha1.PhaseApplied, deciders: []string{"approver2"}, patches: 1,
		dial: reading{Level: "odd", Turns: repairLimit + 1, Writes: repairLimit + 1},
		play: func(d dial) {
			d.decide("approver2", "approve")
			for writes := range int64(repairLimit + 1) {
				// A turn between a write and the note of it would be part of the same drift.
				Eventually(d.read).Should(HaveField("Writes", writes+1), d.String)
				Eventually(d.patch).Should(HaveField("Status.State", v1alpha1.StateApplied), d.String)
				d.turn()
			}
			Eventually(d.patch).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", v1alpha1.ReasonDriftRetryLimitExceeded))), d.String)
		},
	},
	{
		name: "one-to-git", inGit: true, phase: v1alpha1.PhaseApproved, dial: untouched, deciders: []string{"approver1"}, patches: 1, remedyPulls: 1,
		play: func(d dial) {
			d.decide("approver1", "approve-as-pr")
			awaitRemedy(d)
		},
	},
	{
		name: "one-remedied", inGit: true, phase: v1alpha1.PhaseApplied, dial: raised, deciders: []string{"approver2"}, patches: 1, remedyPulls: 1,
		play: func(d dial) {
			d.decide("approver2", "approve")
			Eventually(func() []v1alpha1.Decision {
				if answer, _ := d.click("approver1", "pull-request"); acknowledges.MatchString(answer) {
					Expect(d.patch().Status.RemedyOrder).NotTo(BeNil(), "%s lost an acknowledged decision", d)
				}
				return d.patch().Status.Decisions
			}).ShouldNot(BeEmpty(), d.String)
			awaitRemedy(d)
		},
	},
}

func awaitRemedy(d dial) {
	Eventually(func() *v1alpha1.GitOpsStatus { return d.patch().Status.GitOps }).
		Should(HaveValue(HaveField("Remedy", HaveValue(HaveField("State", v1alpha1.RemedyOpen)))), d.String)
}
