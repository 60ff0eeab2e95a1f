package github_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/links"
	standin "github.com/countersign/countersign/test/standins/github"
)

// invite opens the sign-in link in the one comment that has one.
func (w *world) invite() links.Invite {
	GinkgoHelper()
	comments := w.said(links.InvitePath + "?")
	Expect(comments).To(HaveLen(1))
	return must(w.channel.Invites.Open(regexp.MustCompile(links.InviteParameter + `=([^)]+)\)`).FindStringSubmatch(comments[0])[1]))
}

// approveInSlack is a vote from another channel.
func (w *world) approveInSlack(login string) { w.voteInSlack(login, v1alpha1.ActionApply) }

func (w *world) voteInSlack(login string, action v1alpha1.Action) {
	p := w.proposal()
	must(gate.Decide(ctx, approvals.Request{
		Who: person(login), Channel: v1alpha1.ChannelSlack, Action: action, Verdict: v1alpha1.VerdictApprove, Proposal: new(p.Ref()), Digest: p.Status.Digest,
	}))
}

var _ = Describe("Reviews", func() {
	It("count each person once across channels, up to the quorum", func() {
		w := open(2)
		w.approveInSlack("approver1")
		w.review("approver1", standin.Approved)
		w.poll()
		Expect(w.status()).To(Equal("pending: 1 of 2 approvals"))
		id := w.review("approver2", standin.Approved)
		w.review("approver2", standin.Commented)
		w.poll()
		Expect(w.status()).To(Equal("pending: Being applied; 2 of 2 approvals"))
		Expect(w.proposal().Status.Decisions[1].Source).To(Equal(strconv.FormatInt(id, 10)))
		Expect(w.proposal().Status.Grant.Action).To(Equal(v1alpha1.ActionApply))
		Expect(w.said("")).To(BeEmpty())

		By("telling those who come too late")
		Expect(w.hub.Dismiss(repo, 1, id)).To(Succeed())
		w.review("approver3", standin.ChangesRequested)
		w.poll()
		Expect(w.said("too late to withdraw")).To(HaveLen(1))
		Expect(w.said("@approver3 Your review was not counted. This Proposal is already approved.")).To(HaveLen(1))
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	It("reject from the second page, ahead of an approval on the first", func() {
		w := open(1)
		w.review("approver1", standin.Approved)
		for range 120 {
			w.review("outsider", standin.Commented)
		}
		must(w.hub.Review(repo, 1, "approver2", standin.ChangesRequested, "Not @today"))
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseRejected))
		Expect(w.pull().State).To(Equal(standin.Closed))
		Expect(w.said("**Rejected** by approver2: Not @\u200btoday")).To(HaveLen(1))
		Expect(w.status()).To(HavePrefix("failure: Rejected"))
	})

	It("are found on a new page behind one that has not changed", func() {
		w := open(1)
		for range 100 {
			w.review("outsider", standin.Commented)
		}
		w.poll()
		w.review("approver1", standin.Approved)
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	It("do not count from outsiders, the proposer, bots, drafts or deleted accounts, and people are told why once", func() {
		w := open(1)
		w.accounts["crowded"] = approvals.Refuse("Overage", "You are in too many groups.")
		for _, login := range []string{"outsider", "agent", "helper[bot]", "crowded"} {
			w.review(login, standin.Approved)
		}
		w.review("approver1", standin.Pending)
		Expect(w.hub.AlterReview(repo, 1, w.review("approver2", standin.Approved), func(r *standin.Review) { r.User = nil })).To(Succeed())
		w.hub.LoseAnswer("POST .*/comments")
		Expect(w.sync()).Error().To(HaveOccurred())
		w.restart()
		w.poll()
		Expect(w.voters()).To(BeEmpty())
		Expect(w.said("")).To(ConsistOf(
			MatchRegexp("@outsider .* not an approver"), MatchRegexp("@agent .* You proposed this"), MatchRegexp("@crowded .* too many groups")))
		w.review("outsider", standin.ChangesRequested)
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseAwaitingApproval))
	})

	It("count once their author has linked, after one invitation", func() {
		w := open(1)
		w.accounts["approver1"] = links.ErrNotLinked
		for range 2 {
			w.review("approver1", standin.Approved)
			w.poll()
		}
		Expect(w.voters()).To(BeEmpty())
		Expect(w.invite().Account.ID).To(Equal(fmt.Sprint(w.hub.User("approver1").ID)))
		Expect(w.invite().Decides()).To(BeFalse())
		delete(w.accounts, "approver1")
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	It("get another invitation if their author's link has lapsed before a rejection", func() {
		w := open(2)
		for _, state := range []string{standin.Approved, standin.ChangesRequested} {
			w.accounts["approver1"] = links.ErrNotLinked
			w.review("approver1", state)
			w.poll()
			delete(w.accounts, "approver1")
			w.poll()
		}
		Expect(w.said(links.InvitePath + "?")).To(HaveLen(2))
		Expect(w.phase()).To(Equal(v1alpha1.PhaseRejected))
	})

	It("that reject too late are answered, even if the change is applied before the next poll", func() {
		w := open(1)
		w.review("approver1", standin.ChangesRequested)
		w.approveInSlack("approver2")
		w.update(func(p *v1alpha1.Proposal) { p.Status.Phase = v1alpha1.PhaseApplied })
		w.poll()
		Expect(w.said("@approver1 Your review was not counted.")).To(HaveLen(1))
	})

	It("take no vote with them that their author has also cast in Slack", func() {
		w := open(2)
		id := w.review("approver1", standin.Approved)
		w.poll()
		w.approveInSlack("approver1")
		Expect(w.hub.Dismiss(repo, 1, id)).To(Succeed())
		w.poll()
		Expect(w.voters()).To(ConsistOf("approver1"))
	})

	It("wait while a rejection cannot be checked with the identity provider", func() {
		w := open(1)
		w.accounts["approver2"] = errors.New("the provider is down")
		w.review("approver1", standin.Approved)
		w.review("approver2", standin.ChangesRequested)
		Expect(w.sync()).Error().To(MatchError(ContainSubstring("the provider is down")))
		Expect(w.voters()).To(BeEmpty())
		delete(w.accounts, "approver2")
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseRejected))
	})

	It("are withdrawn by a dismissal before a later one can complete the quorum, even after an unlink", func() {
		w := open(2)
		first := w.review("approver1", standin.Approved)
		w.poll()
		w.accounts["approver1"] = links.ErrNotLinked
		w.review("approver2", standin.Approved)
		Expect(w.hub.Dismiss(repo, 1, first)).To(Succeed())
		w.poll()
		Expect(w.voters()).To(ConsistOf("approver2"))
		delete(w.accounts, "approver1")
		w.review("approver1", standin.Approved)
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	It("are needed anew for a new digest, even if GitHub moves an old one to the new head", func() {
		w := open(1)
		w.accounts["approver1"] = links.ErrNotLinked
		old, oldHead := w.review("approver1", standin.Approved), w.pull().HeadSHA
		w.poll()
		w.comment("approver2", "/countersign approve-as-pr")
		w.redraw()
		w.hub.Fail("PATCH .*/pulls", http.StatusBadGateway, 1)
		Expect(w.sync()).Error().To(HaveOccurred())
		w.review("approver3", standin.Approved) // On the new commit, under the old description.
		head := w.pull().HeadSHA
		Expect(head).NotTo(Equal(oldHead))
		Expect(w.hub.AlterReview(repo, 1, old, func(r *standin.Review) { r.CommitID = head })).To(Succeed())
		delete(w.accounts, "approver1")
		w.poll()
		Expect(w.voters()).To(BeEmpty())
		Expect(w.said("was not counted")).To(HaveLen(3))
		Expect(audit.About(ctx, server.Client, w.proposal().UID)).To(ContainElement(And(HaveField("Result", "Refused"), HaveField("Actor.Username", "approver3"))))
		Expect(w.hub.Pulls()).To(ConsistOf(HaveField("Body", ContainSubstring("Drawn again."))))

		By("refusing one from a page that was loaded before")
		Expect(w.hub.AlterReview(repo, 1, w.review("approver2", standin.Approved), func(r *standin.Review) { r.CommitID = oldHead })).To(Succeed())
		w.review("approver1", standin.Approved)
		w.poll()
		Expect(w.proposal().Status.Decisions).To(ConsistOf(And(HaveField("Digest", "sha256:second"), HaveField("Who.Username", "approver1"))))
	})

	It("count only while the head is Countersign's commit", func() {
		w := open(2)
		w.review("approver1", standin.Approved)
		w.poll()
		ours := w.pull()
		must(w.hub.CommitTo(repo, ours.Head, map[string]string{"other.yaml": "harmless: true\n"}))
		moved := w.review("approver2", standin.Approved)
		w.poll()
		Expect(w.voters()).To(BeEmpty())
		Expect(w.said("no review here counts")).To(HaveLen(1))
		Expect(w.status()).To(HavePrefix("error"))

		must(w.hub.Git(repo, "update-ref", "refs/heads/"+ours.Head, ours.HeadSHA))
		Expect(w.hub.AlterReview(repo, 1, moved, func(r *standin.Review) { r.CommitID = ours.HeadSHA })).To(Succeed())
		w.poll()
		Expect(w.voters()).To(BeEmpty())
		w.review("approver1", standin.Approved)
		w.poll()
		Expect(w.voters()).To(ConsistOf("approver1"))
	})

	It("do not count under a description that someone edited", func() {
		w := open(2)
		w.review("approver1", standin.Approved)
		w.poll()
		body := w.pull().Body
		Expect(w.hub.EditPull(repo, 1, "Only fixes a typo.")).To(Succeed())
		w.review("approver2", standin.Approved)
		w.poll()
		Expect(w.voters()).To(ConsistOf("approver1"))
		Expect(w.pull().Body).To(Equal(body))
		Expect(w.said("Someone edited")).To(HaveLen(1))
	})

	It("keep counting when only a warning in the description changes", func() {
		w := open(1)
		w.review("approver1", standin.Approved)
		w.update(func(p *v1alpha1.Proposal) { p.Status.Preview[0].Warnings = []string{"A window is closed."} })
		w.poll()
		Expect(w.pull().Body).To(ContainSubstring("A window is closed."))
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	DescribeTable("are not replaced by", func(end func(*world)) {
		w := open(1)
		end(w)
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseAwaitingApproval))
		Expect(w.said("decides nothing")).To(HaveLen(1))

		By("opening another pull request for a new preview")
		w.redraw()
		w.poll()
		Expect(w.number()).To(Equal(2))
		w.review("approver1", standin.Approved)
		must(w.hub.Merge(repo, 2, standin.Squash))
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	},
		Entry("a merge", func(w *world) { must(w.hub.Merge(repo, 1, standin.Squash)) }),
		Entry("closing", func(w *world) { Expect(w.hub.ClosePull(repo, 1)).To(Succeed()) }))

	DescribeTable("never lead to a live write if their author asked for a pull request", func(ask func(*world)) {
		w := open(2)
		ask(w)
		w.review("approver2", standin.Approved)
		w.poll()
		Expect(w.proposal().Status.Grant).To(HaveField("Action", v1alpha1.ActionApproveAsPullRequest))
	},
		Entry("in the review", func(w *world) {
			must(w.hub.Review(repo, 1, "approver1", standin.Approved, "LGTM\r\n/countersign approve-as-pr"))
		}),
		Entry("in a comment", func(w *world) { w.comment("approver1", "/countersign approve-as-pr") }),
		Entry("in Slack, after a plain review that was still unread", func(w *world) {
			id := w.review("approver1", standin.Approved)
			Expect(w.hub.AlterReview(repo, 1, id, func(r *standin.Review) { r.SubmittedAt = r.SubmittedAt.Add(-time.Minute) })).To(Succeed())
			w.voteInSlack("approver1", v1alpha1.ActionApproveAsPullRequest)
		}),
		Entry("in a comment before a plain review", func(w *world) {
			w.comment("approver1", "/countersign approve-as-pr")
			w.poll()
			w.review("approver1", standin.Approved)
		}))

	It("given for a pull request alone do not turn into a live write when that becomes possible", func() {
		w := open(1, func(p *v1alpha1.Proposal) { p.Status.Review.Actions = p.Status.Review.Actions[1:] })
		Expect(w.pull().Body).To(ContainSubstring("The live object is not written."))
		w.review("approver1", standin.Approved)
		w.update(func(p *v1alpha1.Proposal) {
			p.Status.Review.Actions = append(p.Status.Review.Actions, v1alpha1.ActionApply)
		})
		w.poll()
		Expect(w.voters()).To(BeEmpty())
	})
})
