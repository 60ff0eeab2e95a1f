package e2e

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

func switchFault(service, mode, match string) int {
	GinkgoHelper()
	body := fmt.Sprintf(`{"service":%q,"mode":%q,"match":%q}`, service, mode, match)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, box.Control+"/faults", strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode
}

// breakService makes a stand-in fail until the result is called, or the spec ends.
func breakService(service, mode, match string) (heal func()) {
	GinkgoHelper()
	Expect(switchFault(service, mode, match)).To(Equal(http.StatusOK))
	heal = func() { Expect(switchFault(service, "none", "")).To(Equal(http.StatusOK)) }
	DeferCleanup(heal)
	return heal
}

var _ = Describe("A fault in mid-flow", func() {
	It("is refused by the control API if it is unknown", func() {
		for _, fault := range [][3]string{{"gitlab", "fail"}, {"slack", "late"}, {"github", "hang", "("}, {"oidc", "fail", "/token"}} {
			Expect(switchFault(fault[0], fault[1], fault[2])).To(Equal(http.StatusUnprocessableEntity), "%v", fault)
		}
	})

	It("of the provider, whose answer to a refresh comes too late, costs neither the session nor the link", func() {
		s, browser := newScene(), oidc.NewBrowser()
		click("approver1", s.propose(s.setting("colour", "blue")), "reject")
		p := s.propose(s.setting("size", "large"))
		reviewPage(browser, "approver1", p)

		heal := breakService("oidc", "late", "")
		Expect(click("approver1", p, "approve")).To(ContainSubstring("could not complete"))
		Expect(votes(p)).To(BeEmpty())
		heal()
		Expect(box.Slack.Click(ctx, slack.Click{User: "approver1", Proposal: key(p), Action: "approve"})).To(HaveField("SignInURL", ""))
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(browser.Get(ctx, box.URL+"/proposals/"+key(p))).To(HaveField("Text()", ContainSubstring("Signed in as approver1")))
	})

	It("of Slack, which hangs between a click and its answer, loses no vote, and the card catches up", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		Eventually(card(p)).ShouldNot(BeEmpty())
		heal := breakService("slack", "hang", "chat.update")
		click("approver1", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(card(p)()).NotTo(ContainSubstring("approver1"))
		heal()
		Eventually(card(p)).Should(ContainSubstring("approver1"))
		Expect(box.Slack.Cards(key(p))).To(HaveLen(1))
	})

	It("of GitHub, which loses its answers as a pull request opens, opens no second one", func() {
		m := newRepository().underFlux()
		c := m.apply(m.setting("size", "large"))
		heal := breakService("github", "lose", m.repository+"/pulls$")
		c.choose(v1alpha1.ActionPullRequest)
		Eventually(func() any { return box.GitHub.Requests("POST .*" + m.repository + "/pulls$") }).Should(ContainElement(HaveField("Status", http.StatusBadGateway)))
		heal()
		c.await(v1alpha1.RemedyOpen)
		Expect(m.pulls()).To(HaveLen(1))
	})
})
