package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/standins/github"
)

var _ = Describe("A team without Slack", func() {
	var (
		s          *scene
		repository approvalRepository
		p          *v1alpha1.Proposal
		opened     github.Pull
	)
	BeforeEach(func() {
		s = newScene(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Slack = nil })
		repository = s.reviewOnGitHub()
		p = s.propose(s.setting("size", "large"))
		opened = repository.awaitStatus("0 of 1 approvals")
	})

	It("approves by review after linking, and undoes by comment, with no webhook", func() {
		box.GitHub.SetWebhook("")
		DeferCleanup(box.GitHub.SetWebhook, box.URL+"/github/webhook")
		box.OIDC.SetGroups("newcomer", "sre")
		Expect(opened.Body).To(ContainSubstring("/data/size\n- \"small\"\n+ \"large\""))
		Expect(opened.Diff).To(ContainSubstring("+digest: " + p.Status.Digest))

		Expect(box.GitHub.Review(string(repository), 1, "helper[bot]", github.Approved, "")).Error().NotTo(HaveOccurred())
		repository.review("newcomer", github.Approved)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(votes(p)).To(Equal([]string{"newcomer GitHub"}))
		Expect(audit.About(ctx, admin, p.UID)).To(ContainElement(And(
			HaveField("Type", audit.TypeDecision), HaveField("Links", ConsistOf(opened.URL)), HaveField("Target", Equal(&p.Status.Preview[0].Target)))))
		repository.awaitComment("@newcomer .*Sign in")
		repository.awaitComment("`/countersign revert`")
		Expect(repository.pull()).To(And(HaveField("State", github.Closed), HaveField("Merged", false)))

		repository.comment("newcomer", "/countersign revert\nIt did not help.")
		awaitReason(patchOf(p), v1alpha1.ReasonReverted)
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
		repository.awaitComment(": Undone")
	})

	It("rejects by a request for changes, which an outsider cannot", func() {
		repository.review("outsider", github.ChangesRequested)
		repository.awaitComment("@outsider .*not an approver")
		Expect(reread(p).Status.Phase).To(Equal(v1alpha1.PhaseAwaitingApproval))
		repository.review("approver1", github.ChangesRequested)
		awaitPhase(p, v1alpha1.PhaseRejected)
		Eventually(repository.pull).Should(HaveField("State", github.Closed))
		Expect(s.patches()).To(BeEmpty())
	})

	It("approves nothing by reviewing someone else's commit, or by merging", func() {
		Expect(box.GitHub.CommitTo(string(repository), opened.Head, map[string]string{"note": "harmless\n"})).Error().NotTo(HaveOccurred())
		Expect(box.GitHub.Review(string(repository), 1, "approver1", github.Approved, "")).Error().NotTo(HaveOccurred())
		repository.awaitComment("no review here counts")
		Expect(box.GitHub.Merge(string(repository), 1, github.Squash)).Error().NotTo(HaveOccurred())
		repository.awaitComment("Merging or closing this pull request decides nothing")
		Expect(votes(p)).To(BeEmpty())
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("reviews again when the target has changed under the pull request", func() {
		s.overwrite("size", "medium")
		repository.review("approver1", github.Approved)
		Eventually(repository.pull).Should(And(HaveField("Body", ContainSubstring(`- "medium"`)), Not(HaveField("HeadSHA", opened.HeadSHA))))
		repository.awaitStatus("0 of 1 approvals")
		Expect(s.values()).To(HaveKeyWithValue("size", "medium"))
		repository.review("approver1", github.Approved)
		awaitPhase(p, v1alpha1.PhaseApplied)
	})
})
