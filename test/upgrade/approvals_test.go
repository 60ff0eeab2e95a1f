package upgrade

import (
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/slack"
)

func beginLink() func() {
	before := newScene("link-before", 1)
	before.apply(v1alpha1.PatchSpec{})

	return func() {
		s := newScene("link-after", 1)
		s.propose(v1alpha1.PatchSpec{})
		Eventually(s.proposal).Should(HaveField("Status.Notifications", ContainElement(HaveField("ID", Not(BeEmpty())))))
		// The stand-in's own click follows no sign-in link.
		reply := must(box.Slack.Click(ctx, slack.Click{User: "approver1", Proposal: s.key(), Action: "approve"}))
		Expect(reply.SignInURL).To(BeEmpty(), reply.Text)
		s.awaitApplied()
		Expect(s.proposal().Status.Decisions).To(ConsistOf(HaveField("Who", before.proposal().Status.Decisions[0].Who)))
	}
}

func beginQuorum() func() {
	s := newScene("quorum", 2)
	s.propose(v1alpha1.PatchSpec{})
	s.approve("approver1")
	half := s.proposal().Status
	Expect(half.Decisions).To(HaveLen(1))

	return func() {
		Expect(s.size()).To(Equal("small"))
		s.approve("approver2")
		s.awaitApplied()
		whole := s.proposal().Status
		Expect(whole.Digest).To(Equal(half.Digest))
		Expect(whole.Decisions).To(ConsistOf(half.Decisions[0], HaveField("Who.Username", "approver2")))
		Expect(box.Slack.Cards(s.key())).To(HaveLen(1))
	}
}
