package e2e

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/oidc"
)

var _ = Describe("A comment on GitHub", func() {
	var (
		m          *managed
		repository approvalRepository
		p          *v1alpha1.Proposal
	)
	BeforeEach(func() {
		m = newRepository(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Slack = nil }).underFlux()
		repository = m.reviewOnGitHub()
		p = m.propose(m.setting("size", "large"))
		Expect(repository.awaitStatus("0 of 1 approvals").Body).To(ContainSubstring("will revert"))
	})

	It("chooses a pull request, and an ignore rule once that is closed", func() {
		repository.review("approver1", github.Approved)
		c := contest{p, patchOf(p)}
		repository.awaitComment("`/countersign pull-request`")
		repository.comment("approver1", "/countersign pull-request")
		repository.awaitComment(regexp.QuoteMeta("(" + c.await(v1alpha1.RemedyOpen).URL + "): **Open**"))
		Expect(m.file(m.pulls()[0].Head, settingsFile)).To(Equal(m.manifest("large")))

		Expect(box.GitHub.ClosePull(m.repository, 1)).To(Succeed())
		repository.awaitComment(`(?s)\*\*Closed\*\*.*/countersign ignore-rule`)
		repository.comment("approver1", "/countersign ignore-rule\nThe size changes by the hour.")
		Eventually(func() string { return field(m.owner, "/spec/ignore") }).Should(ContainSubstring("/data/size"))
	})

	It("approves as a pull request, after a sign-in that completes it", func() {
		box.OIDC.SetGroups("commenter", "sre")
		repository.comment("commenter", "/countersign approve-as-pr")
		repository.awaitComment("@commenter .*Sign in")
		pull, err := repository.pull()
		Expect(err).NotTo(HaveOccurred())
		link := regexp.MustCompile(`http[^)]+`).FindString(pull.Comments[len(pull.Comments)-1].Body)
		Expect(oidc.NewBrowser().Follow(ctx, link, "commenter")).To(HavePrefix("Approved as a pull request"))
		contest{p, patchOf(p)}.await(v1alpha1.RemedyOpen)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))

		m.merge(1, github.Squash)
		m.sync(m.owner)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Eventually(repository.pull).Should(HaveField("State", github.Closed))
	})
})
