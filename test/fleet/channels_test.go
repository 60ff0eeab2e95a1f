package fleet

import (
	"net/http"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/slack"
)

var _ = Describe("One Slack app and one inbox", func() {
	It("keeps namesakes in two clusters apart, from the card to the history", func() {
		both := scenesIn(nil, box.Installation, one.Installation)
		here, there := both[0], both[1]
		ours, theirs := here.propose("size", "medium"), there.propose("size", "large")
		page := "/clusters/member-1/proposals/" + key(theirs)
		Expect(theirs.Status.Review.URL).To(Equal(box.URL + page))
		Eventually(there.card(theirs)).Should(And(ContainSubstring("· member-1"), ContainSubstring("large"), ContainSubstring(box.URL+page)))

		search := "?q=" + here.name
		Eventually(text("/" + search)).Should(And(ContainSubstring("2 of "), ContainSubstring("member-1 "+key(theirs)), ContainSubstring("sandbox "+key(ours))))
		Expect(visit("approver1", "/"+search+"&cluster=member-1").Body).To(And(ContainSubstring(`href="`+page+`"`), Not(ContainSubstring(`href="/proposals/`+key(ours)))))
		Expect(visit("outsider", page).Status).To(Equal(http.StatusNotFound))
		Expect(there.click("outsider", theirs, "approve")).To(ContainSubstring("not an approver"))

		Expect(there.click("approver1", theirs, "approve")).To(ContainSubstring("Cluster member-1: Approved."))
		there.await(theirs, v1alpha1.PhaseApplied)
		Expect(there.values()).To(HaveKeyWithValue("size", "large"))
		Expect(here.reread(ours).Status.Decisions).To(BeEmpty())
		Expect(here.click("approver1", ours, "approve")).To(HavePrefix("Approved."), "one link serves both clusters")
		here.await(ours, v1alpha1.PhaseApplied)

		history := "/history?target=cm/" + here.name + "/settings"
		Eventually(text(history)).Should(And(ContainSubstring("2 changes"), MatchRegexp(`member-1 Applied .*"large"`), MatchRegexp(`sandbox Applied .*"medium"`)))
		Expect(visit("approver1", history+"&cluster=sandbox").Text()).To(And(ContainSubstring("1 change,"), Not(ContainSubstring("large"))))

		Expect(there.click("approver1", theirs, "revert")).To(HavePrefix("Cluster member-1: Counted."))
		Eventually(there.values).Should(HaveKeyWithValue("size", "small"))
		Expect(here.values()).To(HaveKeyWithValue("size", "medium"))
		Eventually(func() []slack.Message { return box.Slack.Thread(there.Cards(key(theirs))[0]) }).Should(ContainElement(HaveField("Plain()", HavePrefix("member-1 · "))))
		Expect(there.Cards(key(theirs))).To(HaveLen(1))
	})

	It("takes a quorum from a GitHub review and the hub's page, under a policy that goes by labels which the hub cannot read", func() {
		const repository = "acme/approvals"
		_, _, err := box.GitHub.Commit(repository, map[string]string{"README.md": "Approvals\n"})
		Expect(err).NotTo(HaveOccurred())
		s := sceneIn(one, func(spec *v1alpha1.ApprovalPolicySpec) {
			quorumOfTwo(spec)
			spec.Approvers, spec.ApproversFrom, spec.GitHub = nil, "[namespaceObject.metadata.labels.team]", &v1alpha1.GitHubRoute{Repository: repository}
		})
		p := s.shown(s.propose("size", "large"))
		var number int
		for _, n := range p.Status.Notifications {
			if n.Channel == v1alpha1.ChannelGitHub {
				number, _ = strconv.Atoi(n.ID)
			}
		}
		Expect(box.GitHub.Pull(repository, number)).To(And(HaveField("Title", HavePrefix("[member-1]")), HaveField("Head", HavePrefix("countersign/member-1/"))))
		Expect(box.Review(ctx, "approver2", repository, number, github.Approved)).To(Succeed())
		Expect(s.reread(p).Status.Decisions).To(ConsistOf(HaveField("Channel", v1alpha1.ChannelGitHub)))
		Eventually(func() map[string]string { return s.reread(p).Annotations }).Should(HaveKey(v1alpha1.AnnotationGitHubHint), "GitHub's webhook reaches the member through the hub")

		browser := box.Browser()
		page, err := browser.SignIn(ctx, p.Status.Review.URL, "approver1")
		Expect(err).NotTo(HaveOccurred())
		Expect(page.Text()).To(ContainSubstring("In cluster member-1"))
		page, err = browser.Submit(ctx, page.Form("Apply"), nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(page.Message()).To(Equal("Cluster member-1: Approved."))
		s.await(p, v1alpha1.PhaseApplied)
		Eventually(func() (github.Pull, error) { return box.GitHub.Pull(repository, number) }).ShouldNot(HaveField("State", github.Open))
		Expect(visit("approver1", "/clusters/member-1/proposals/"+key(p)).Body).To(ContainSubstring(`href="/clusters/member-1/patches/` + s.name + "/"))
	})

	It("counts a vote for exactly the chosen changes of a member's batch", func() {
		s := sceneIn(one, nil)
		p := s.submit("batch", v1alpha1.ProposalSpec{Mode: v1alpha1.ModeIndependent, Patches: []v1alpha1.ProposedPatch{s.setting("size", "large"), s.setting("colour", "blue")}})
		Expect(box.Choose(ctx, sandbox.Choice{User: "approver1", Cluster: s.Name, Proposal: key(p), Button: "approve", Changes: []int{2}})).To(ContainSubstring("counts for 1 of 1"))
		Eventually(s.values).Should(Equal(map[string]string{"size": "small", "colour": "blue"}))
	})
})
