package github_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
	standin "github.com/countersign/countersign/test/standins/github"
)

// applied returns a world whose Proposal was approved in Slack and applied before GitHub heard of it.
func applied(quorum int32, adjust ...func(*v1alpha1.Proposal)) *world {
	w := newWorld(quorum, adjust...)
	for i := range quorum {
		w.approveInSlack(fmt.Sprint("approver", i+1))
	}
	w.update(func(p *v1alpha1.Proposal) {
		for i, proposed := range p.Spec.Patches {
			patch := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprintf("%s-%d", w.name, i)}, Spec: proposed.PatchSpec}
			Expect(server.Client.Create(ctx, patch)).To(Succeed())
			grant := p.Status.Grant.DeepCopy()
			Expect(gate.Grants.Sign(ctx, patch, grant)).To(Succeed())
			w.updatePatch(i, func(s *v1alpha1.PatchStatus) {
				s.Grant, s.AppliedGeneration, s.Undo = grant, 1, p.Status.Preview[0].Fields
				ready(v1alpha1.StateApplied, v1alpha1.ReasonApplied)(s)
			})
			p.Status.Patches = append(p.Status.Patches, patch.Ref())
		}
		approvals.SetPhase(p, v1alpha1.PhaseApplied, "Applied", "Every change is applied.")
	})
	w.poll()
	return w
}

func ready(state v1alpha1.State, reason string) func(*v1alpha1.PatchStatus) {
	return func(s *v1alpha1.PatchStatus) {
		s.State, s.ObservedGeneration = state, 1
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason})
	}
}

func conflicted(s *v1alpha1.PatchStatus) {
	s.GitOps = &v1alpha1.GitOpsStatus{
		Owner:  &v1alpha1.GitOpsOwner{Tool: v1alpha1.ToolFlux, Kind: "Kustomization", Namespace: "flux-system", Name: "apps"},
		Offers: []v1alpha1.RemedyType{v1alpha1.RemedyPullRequest, v1alpha1.RemedyIgnoreRule},
	}
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionGitOpsConflict, Status: metav1.ConditionTrue, Reason: "Reverts", Message: "Flux puts it back.",
	})
}

var _ = Describe("Comments on the closed pull request", func() {
	It("follow a patch from the conflict through a remedy to its undo", func() {
		w := applied(1)
		Expect(w.pull().State).To(Equal(standin.Closed))
		Expect(w.said("**In force")).To(ConsistOf(ContainSubstring("Approved by `approver1`")))

		w.updatePatch(0, conflicted)
		w.poll()
		Expect(w.said("Flux puts it back.")).To(ConsistOf(And(ContainSubstring("`/countersign pull-request`"), ContainSubstring("`/countersign ignore-rule`"))))

		By("keeping quiet about single repairs")
		before := len(w.said(""))
		w.updatePatch(0, ready(v1alpha1.StateNeedsUpdate, v1alpha1.ReasonDrifted))
		w.poll()
		Expect(w.said("")).To(HaveLen(before))
		w.updatePatch(0, ready(v1alpha1.StateError, v1alpha1.ReasonDriftRetryLimitExceeded))
		w.poll()
		Expect(w.said("out of repairs")).To(HaveLen(1))

		w.comment("outsider", "/countersign pull-request")
		w.comment("approver1", " `/Countersign  pull-request` \r\nIt should last.\r\n")
		w.poll()
		Expect(w.said("@outsider")).To(ConsistOf(ContainSubstring("not an approver")))
		Expect(w.patch(0).Status.RemedyOrder).To(And(HaveField("Action", v1alpha1.ActionPullRequest), HaveField("Reason", "It should last.")))
		w.updatePatch(0, func(s *v1alpha1.PatchStatus) {
			s.GitOps.Remedy = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyOpen, Order: s.RemedyOrder.Digest, URL: "https://git.example.com/a/b/pull/3"}
		})
		w.comment("approver2", "/countersign revert")
		w.poll()
		Expect(w.said("[Pull request](https://git.example.com/a/b/pull/3): **Open**")).To(HaveLen(1))
		Expect(w.patch(0).Status.RevertOrder).NotTo(BeNil())

		w.updatePatch(0, ready(v1alpha1.StateRetired, v1alpha1.ReasonReverted))
		Expect(w.sync()).To(BeZero())
		Expect(w.said(": Undone")).To(HaveLen(1))
	})

	It("count once, also across a crash and when the offer returns", func() {
		w := applied(1)
		w.updatePatch(0, conflicted)
		w.poll()
		w.comment("approver1", "/countersign pull-request")
		w.saveErr, w.savesLeft = errors.New("killed"), 0
		Expect(w.sync()).Error().To(MatchError("killed"))
		w.restart()
		w.updatePatch(0, func(s *v1alpha1.PatchStatus) {
			s.GitOps.Remedy = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyFailed, Order: s.RemedyOrder.Digest, Diff: "+cpu: 200"}
		})
		w.poll()
		Expect(w.said("```diff\n+cpu: 200")).To(ConsistOf(ContainSubstring("`/countersign pull-request`")))
		Expect(w.patch(0).Status.Decisions).To(HaveLen(1))
		Expect(w.said("@approver1")).To(HaveLen(1))
	})

	It("count only for what had been shown when they were written", func() {
		w := applied(2)
		w.comment("approver1", "/countersign ignore-rule")
		w.updatePatch(0, conflicted)
		w.poll()
		Expect(w.said("not on offer here when you wrote it")).To(HaveLen(1))

		w.comment("approver1", "/countersign ignore-rule")
		w.updatePatch(0, func(s *v1alpha1.PatchStatus) { s.GitOps.Confirm = []string{"It wakes another rule."} })
		release := w.hub.Hang("POST .*/comments")
		done := make(chan error)
		go func() {
			defer GinkgoRecover()
			_, err := w.sync()
			done <- err
		}()
		w.comment("approver2", "/countersign ignore-rule") // Before the new offer can be posted.
		release()
		Expect(<-done).To(Succeed())
		w.poll()
		Expect(w.patch(0).Status.Decisions).To(BeEmpty())
		Expect(w.said("It wakes another rule.")).To(HaveLen(1))

		By("taking the quorum for an ignore rule")
		w.comment("approver1", "/countersign ignore-rule")
		w.poll()
		Expect(w.patch(0).Status.RemedyOrder).To(BeNil())
		w.comment("approver2", "/countersign ignore-rule")
		w.poll()
		Expect(w.patch(0).Status.RemedyOrder.Confirmed).To(ConsistOf("It wakes another rule."))
	})

	It("vote for an ignore rule for as long as a Proposal would wait, and no longer", func() {
		w := applied(2)
		w.updatePatch(0, conflicted)
		w.poll()
		w.comment("approver1", "/countersign ignore-rule")
		w.poll()
		w.updatePatch(0, func(s *v1alpha1.PatchStatus) {
			s.Decisions[0].Time.Time = s.Decisions[0].Time.Add(-approvals.DefaultExpiry)
		})
		w.comment("approver2", "/countersign ignore-rule")
		w.poll()
		Expect(w.patch(0).Status.RemedyOrder).To(BeNil())

		By("counting a repeated vote once the policy asks for no more")
		w.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.RequiredApprovals = new(int32(1)) })
		w.comment("approver2", "/countersign ignore-rule")
		w.poll()
		Expect(w.patch(0).Status.RemedyOrder.Approvers).To(ConsistOf(person("approver2")))
	})

	It("choose no remedy under a broken policy, but can still undo", func() {
		w := applied(1)
		w.updatePatch(0, conflicted)
		w.poll()
		w.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.IgnorablePaths = []string{"data"} })
		w.comment("approver1", "/countersign pull-request")
		w.comment("approver1", "/countersign revert")
		w.poll()
		Expect(w.said("must be mended first")).To(HaveLen(1))
		Expect(w.patch(0).Status).To(And(HaveField("RemedyOrder", BeNil()), HaveField("RevertOrder", Not(BeNil()))))
	})

	It("do not count if they, or the offer, were edited", func() {
		w := applied(1)
		offer := w.pull().Comments[1]
		read := w.comment("approver1", "Thanks!")
		w.poll()
		Expect(w.hub.EditComment(repo, 1, read, "/countersign revert")).To(Succeed())
		Expect(w.hub.EditComment(repo, 1, w.comment("approver1", "Thanks again!"), "/countersign revert")).To(Succeed())
		w.poll()
		Expect(w.said("It was edited")).To(HaveLen(1))

		Expect(w.hub.EditComment(repo, 1, offer.ID, strings.Replace(offer.Body, "undo", "keep", 1))).To(Succeed())
		w.comment("approver1", "/countersign revert")
		w.poll()
		Expect(w.patch(0).Status.Decisions).To(BeEmpty())
		Expect(w.said("to undo this change")).To(HaveLen(1))
	})

	It("run nothing that is quoted, malformed, talked about or written by a bot", func() {
		w := applied(1)
		w.comment("helper[bot]", "/countersign revert")
		for _, body := range []string{"> /countersign revert", "Should we /countersign revert?", "/countersigned revert"} {
			w.comment("approver1", body)
		}
		malformed := []string{"/countersign", "/countersign revert later", "/countersign revert 0", "/countersign approve", "Do not:\n/countersign revert"}
		for _, body := range malformed {
			w.comment("approver1", body)
		}
		w.poll()
		Expect(w.patch(0).Status.Decisions).To(BeEmpty())
		Expect(w.said("@")).To(And(HaveLen(len(malformed)), HaveEach(ContainSubstring("A command is the first line"))))
	})

	It("name the change where there are several", func() {
		w := applied(1, func(p *v1alpha1.Proposal) {
			p.Spec.Patches, p.Status.Preview = append(p.Spec.Patches, p.Spec.Patches[0]), append(p.Status.Preview, p.Status.Preview[0])
		})
		Expect(w.said("`/countersign revert 1`")).To(ConsistOf(ContainSubstring("`/countersign revert 2`")))
		for _, number := range []string{"", " 3", " 2"} {
			w.comment("approver1", "/countersign revert"+number)
		}
		w.poll()
		Expect(w.patch(0).Status.RevertOrder).To(BeNil())
		Expect(w.patch(1).Status.RevertOrder).NotTo(BeNil())
	})

	It("leave an unlinked person's command to the sign-in page", func() {
		w := applied(1)
		w.accounts["approver2"] = links.ErrNotLinked
		w.comment("approver2", "/countersign revert")
		w.poll()
		delete(w.accounts, "approver2")
		w.poll()
		Expect(w.patch(0).Status.RevertOrder).To(BeNil())
		request := w.invite().Request
		request.Who = person("approver2")
		Expect(gate.Decide(ctx, request)).To(HaveField("Quorum", true))
	})

	It("do not reach a patch that was edited and granted anew", func() {
		w := applied(1)
		w.updatePatch(0, func(s *v1alpha1.PatchStatus) { s.Grant.Proposal.UID = "another" })
		w.comment("approver1", "/countersign revert")
		Expect(w.sync()).To(BeZero())
		Expect(w.patch(0).Status.Decisions).To(BeEmpty())
	})

	It("are watched with one conditional request for the whole repository, and not lost in a flood", func() {
		w, other := applied(1), applied(1)
		other.service, other.channel = w.service, w.channel
		other.update(func(p *v1alpha1.Proposal) { p.Status.Notifications = nil })
		other.poll()
		w.poll()
		before := len(w.hub.Requests(""))
		must(w.sync())
		must(other.syncNow())
		Expect(w.hub.Requests("")[before:]).To(ConsistOf(HaveField("Status", http.StatusNotModified)))

		w.comment("approver1", "/countersign revert")
		for range 110 {
			other.comment("outsider", "+1")
		}
		w.hub.Fail("GET .*/issues/1/comments", http.StatusBadGateway, 1)
		Expect(w.sync()).Error().To(HaveOccurred())
		w.poll()
		Expect(w.patch(0).Status.RevertOrder).NotTo(BeNil())
	})
})

var _ = Describe("A vote by comment", func() {
	It("is withdrawn when the comment is edited", func() {
		w := open(2)
		id := w.comment("approver1", "/countersign approve-as-pr")
		must(w.hub.Review(repo, 1, "approver2", standin.Commented, "/countersign approve-as-pr"))
		w.poll()
		Expect(w.voters()).To(ConsistOf("approver1"))
		Expect(w.said("@approver2")).To(ConsistOf(ContainSubstring("as a plain comment")))
		Expect(w.hub.EditComment(repo, 1, id, "On second thought, no.")).To(Succeed())
		w.poll()
		Expect(w.voters()).To(BeEmpty())
	})
})

var _ = Describe("A comment whose update time is after its creation", func() {
	It("counts, and is not said twice, unless it was edited", func() {
		w := open(2)
		w.hub.LagComments()
		id := w.comment("approver1", "/countersign approve-as-pr")
		w.poll()
		Expect(w.voters()).To(ConsistOf("approver1"))

		must(w.hub.Review(repo, 1, "approver2", standin.Commented, "/countersign approve-as-pr"))
		w.poll()
		w.poll()
		Expect(w.said("@approver2")).To(HaveLen(1))
		Expect(w.hub.Requests("graphql")).To(HaveLen(len(w.pull().Comments)), "each comment is asked about once")

		Expect(w.hub.EditComment(repo, 1, id, "/countersign approve-as-pr\nSomeone else's reason.")).To(Succeed())
		w.poll()
		Expect(w.voters()).To(BeEmpty())
	})

	It("waits while GitHub cannot tell, and counts as edited if it will not", func() {
		w := open(2)
		w.hub.LagComments()
		w.comment("approver1", "/countersign approve-as-pr")
		w.hub.Fail("graphql", http.StatusBadGateway, 1)
		Expect(w.sync()).Error().To(MatchError(ContainSubstring("was edited: GitHub answered 502")))
		Expect(w.said("@approver1")).To(BeEmpty())

		w.hub.Fail("graphql", http.StatusForbidden, -1)
		w.review("approver2", standin.Approved)
		w.poll()
		Expect(w.said("It was edited")).To(HaveLen(1))
		Expect(w.voters()).To(ConsistOf("approver2"))
	})
})

var _ = Describe("The status of the closed pull request", func() {
	It("follows the headline to the undo, but not through single repairs", func() {
		w := applied(1)
		Expect(w.status()).To(Equal("success: In force; 1 of 1 approvals"))
		w.updatePatch(0, func(s *v1alpha1.PatchStatus) {
			ready(v1alpha1.StateNeedsUpdate, v1alpha1.ReasonDrifted)(s)
			s.NextDriftRetryTime = new(metav1.NowMicro())
		})
		w.poll()
		Expect(w.pull().Statuses).To(HaveLen(1))

		w.updatePatch(0, ready(v1alpha1.StateRetired, v1alpha1.ReasonReverted))
		w.hub.Fail("statuses", http.StatusBadGateway, 1)
		Expect(w.sync()).Error().To(MatchError(ContainSubstring("commit status")))
		w.poll()
		Expect(w.status()).To(Equal("failure: Undone; 1 of 1 approvals"))
		Expect(w.pull().Statuses).To(HaveLen(2))
	})

	It("is asked for once where the permission is missing", func() {
		w := applied(1)
		w.hub.Fail("statuses", http.StatusForbidden, -1)
		w.updatePatch(0, ready(v1alpha1.StateRetired, v1alpha1.ReasonReverted))
		w.poll()
		Expect(w.hub.Requests("statuses")).To(HaveExactElements(HaveField("Status", http.StatusCreated), HaveField("Status", http.StatusForbidden)))
	})
})
