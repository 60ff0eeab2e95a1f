package e2e

import (
	"net/http"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

// approvalRepository is where a scene's policy sends pull requests for review. The specs use its first.
type approvalRepository string

func (s *scene) reviewOnGitHub() approvalRepository {
	GinkgoHelper()
	name := "approvals/" + s.name
	_, _, err := box.GitHub.Commit(name, map[string]string{"README.md": "Approvals\n"})
	Expect(err).NotTo(HaveOccurred())
	s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.GitHub = &v1alpha1.GitHubRoute{Repository: name} })
	return approvalRepository(name)
}

func (r approvalRepository) pull() (github.Pull, error) { return box.GitHub.Pull(string(r), 1) }

// awaitStatus waits for the latest commit status, and returns the pull request.
func (r approvalRepository) awaitStatus(description string) (pull github.Pull) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var err error
		pull, err = r.pull()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(pull.Statuses).NotTo(BeEmpty())
		g.Expect(pull.Statuses[len(pull.Statuses)-1].Description).To(Equal(description))
	}).Should(Succeed())
	return pull
}

func (r approvalRepository) awaitComment(pattern string) {
	GinkgoHelper()
	Eventually(r.pull).Should(HaveField("Comments", ContainElement(HaveField("Body", MatchRegexp(pattern)))))
}

// review links the account if need be, and returns the review's id once it is counted or answered.
func (r approvalRepository) review(user, state string) int64 {
	GinkgoHelper()
	Expect(box.Review(ctx, user, string(r), 1, state)).To(Succeed())
	pull, err := r.pull()
	Expect(err).NotTo(HaveOccurred())
	return pull.Reviews[len(pull.Reviews)-1].ID
}

func (r approvalRepository) comment(user, body string) {
	GinkgoHelper()
	Expect(box.GitHub.Comment(string(r), 1, user, body)).Error().NotTo(HaveOccurred())
}

func reviewPage(browser *oidc.Browser, user string, p *v1alpha1.Proposal) *oidc.Page {
	GinkgoHelper()
	page, err := browser.SignIn(ctx, box.URL+"/proposals/"+key(p), user)
	Expect(err).NotTo(HaveOccurred())
	return page
}

// decideOnPage signs in, sends one of the page's forms and returns the answer.
func decideOnPage(user string, p *v1alpha1.Proposal, form string, values url.Values) string {
	GinkgoHelper()
	browser := oidc.NewBrowser()
	page := reviewPage(browser, user, p)
	Expect(page.Form(form)).NotTo(BeNil(), page.Text())
	page, err := browser.Submit(ctx, page.Form(form), values)
	Expect(err).NotTo(HaveOccurred())
	return page.Message()
}

func notified(p *v1alpha1.Proposal) func() metav1.Condition {
	return func() metav1.Condition {
		if condition := meta.FindStatusCondition(reread(p).Status.Conditions, v1alpha1.ConditionNotified); condition != nil {
			return *condition
		}
		return metav1.Condition{}
	}
}

func votes(p *v1alpha1.Proposal) (cast []string) {
	for _, decision := range reread(p).Status.Decisions {
		cast = append(cast, decision.Who.Username+" "+string(decision.Channel))
	}
	return cast
}

var _ = Describe("Across channels", func() {
	It("three people make a quorum in Slack, on GitHub and on the page, and a dismissed review is missed", func() {
		box.OIDC.SetGroups("approver3", "sre")
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) { spec.RequiredApprovals = new(int32(3)) })
		repository := s.reviewOnGitHub()
		p := s.propose(s.setting("size", "large"))

		click("approver1", p, "approve")
		Expect(decideOnPage("approver1", p, "Apply", nil)).To(ContainSubstring("already counted"))
		repository.awaitStatus("1 of 3 approvals")
		review := repository.review("approver2", github.Approved)
		Eventually(card(p)).Should(And(ContainSubstring("2 of 3"), ContainSubstring("approver2 approved (GitHub)")))
		repository.awaitStatus("2 of 3 approvals")

		Expect(box.GitHub.Dismiss(string(repository), 1, review)).To(Succeed())
		repository.awaitStatus("1 of 3 approvals")
		Expect(ready(reread(p).Status.Conditions).Message).To(ContainSubstring("needs 2 more from group sre"))
		Expect(decideOnPage("approver3", p, "Apply", nil)).To(ContainSubstring("needs 1 more"))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))

		repository.review("approver2", github.Approved)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(votes(p)).To(Equal([]string{"approver1 Slack", "approver3 Web", "approver2 GitHub"}))
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))
		Expect(history(p)).To(ContainElement("decision outcome Withdraw"))
		repository.awaitStatus("In force; 3 of 3 approvals")
	})

	It("the gate refuses the same people everywhere and says why, whatever their rights in the cluster", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Proposers = []v1alpha1.Subject{{Kind: "User", Name: "approver1"}}
		})
		repository, p := s.reviewOnGitHub(), s.draft(s.setting("size", "large"))
		everything := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}
		s.allow("outsider", everything)
		Expect(s.allow("approver1", everything).Create(ctx, p)).To(Succeed())
		repository.awaitStatus("0 of 1 approvals")
		form := reviewPage(oidc.NewBrowser(), "approver2", p).Form("Apply")

		for user, why := range map[string]string{"approver1": "someone else must decide", "outsider": "not an approver"} {
			Expect(click(user, p, "approve")).To(ContainSubstring(why))
			repository.review(user, github.Approved)
			repository.awaitComment("@" + user + " .*" + why)
			browser := oidc.NewBrowser()
			Expect(reviewPage(browser, user, p).Form("Apply")).To(BeNil())
			Expect(browser.Submit(ctx, form, nil)).To(HaveField("Message()", ContainSubstring(why)))
		}
		Expect(votes(p)).To(BeEmpty())
	})

	It("a change too large for a card is approved on the page, which an outsider cannot open", func() {
		s := newScene()
		value := strings.Repeat("<&>", 3000) + "the end"
		p := s.propose(s.setting("size", value))
		Eventually(card(p)).Should(ContainSubstring("Cut: the change is too large"))
		message, _ := box.Slack.Card(key(p))
		Expect(message.Actions()).To(ConsistOf("reject"))

		Expect(reviewPage(oidc.NewBrowser(), "outsider", p).Status).To(Equal(http.StatusNotFound))
		Expect(reviewPage(oidc.NewBrowser(), "approver1", p).Text()).To(ContainSubstring(value))
		Expect(decideOnPage("approver1", p, "Apply", nil)).To(HavePrefix("Approved"))
		awaitPhase(p, v1alpha1.PhaseApplied)
	})
})

var _ = Describe("An outage", func() {
	It("of Slack and GitHub shows in Notified, leaves the page working, and loses no Proposal", func() {
		s := newScene(quorumOfTwo)
		repository := s.reviewOnGitHub()
		DeferCleanup(box.Slack.Heal)
		DeferCleanup(box.GitHub.Recover)
		box.Slack.Fail(slack.Everything, slack.Fault{Status: http.StatusServiceUnavailable})
		box.GitHub.Fail(string(repository), http.StatusBadGateway, -1)

		p := s.propose(s.setting("size", "large"))
		Eventually(notified(p)).Should(And(HaveField("Reason", "DeliveryFailed"), HaveField("Message", MatchRegexp("Slack .*503.*GitHub .*502"))))
		Expect(decideOnPage("approver1", p, "Apply", nil)).To(ContainSubstring("needs 1 more"))
		stored, err := kubectl("", "get", "proposals,events", "-n", s.name, "-o", "yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(stored).NotTo(Or(ContainSubstring(box.GitHub.Token), ContainSubstring(slack.BotToken)))

		box.Slack.Heal()
		box.GitHub.Recover()
		Eventually(notified(p)).Should(HaveField("Status", metav1.ConditionTrue))
		repository.awaitStatus("1 of 2 approvals")
		Expect(box.Slack.Cards(key(p))).To(HaveLen(1))
		Expect(box.GitHub.Pull(string(repository), 2)).Error().To(HaveOccurred())
		click("approver2", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
	})

	It("of the identity provider counts nothing, and a waiting review then meets its author's groups as they are", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Approvers = []v1alpha1.Subject{{Kind: "Group", Name: "owners"}}
		})
		repository := s.reviewOnGitHub()
		p := s.propose(s.setting("size", "large"))
		repository.awaitStatus("0 of 1 approvals")
		By("linking two accounts while their owners may not approve")
		repository.review("approver2", github.Approved)
		DeferCleanup(func() { box.OIDC.SetGroups("approver2", "sre") })
		Expect(click("approver1", p, "approve")).To(Or(ContainSubstring("not an approver"), ContainSubstring("cannot decide")))

		DeferCleanup(box.OIDC.Set, oidc.Behaviour{})
		box.OIDC.Set(oidc.Behaviour{Outage: oidc.Failing})
		box.OIDC.SetGroups("approver2", "sre", "owners")
		Expect(click("approver1", p, "approve")).To(ContainSubstring("could not complete"))
		Expect(box.GitHub.Review(string(repository), 1, "approver2", github.Approved, "")).Error().NotTo(HaveOccurred())
		Eventually(notified(p)).Should(HaveField("Message", ContainSubstring("the identity provider does not answer")))
		Expect(votes(p)).To(BeEmpty())

		box.OIDC.Set(oidc.Behaviour{})
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(votes(p)).To(Equal([]string{"approver2 GitHub"}))
	})
})
