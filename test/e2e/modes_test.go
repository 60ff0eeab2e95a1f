package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
)

func decidedBy(user string) func(*v1alpha1.ApprovalPolicySpec) {
	return func(spec *v1alpha1.ApprovalPolicySpec) {
		spec.Approvers = []v1alpha1.Subject{{Kind: "User", Name: user}}
	}
}

func (s *scene) proposeAs(mode v1alpha1.Mode, patches ...v1alpha1.ProposedPatch) *v1alpha1.Proposal {
	GinkgoHelper()
	p := s.draft(patches...)
	p.Spec.Mode = mode
	return submit(p, v1alpha1.PhaseAwaitingApproval)
}

func tick(user string, p *v1alpha1.Proposal, button string, changes ...int) string {
	GinkgoHelper()
	reply, err := box.Choose(ctx, sandbox.Choice{User: user, Proposal: key(p), Button: button, Changes: changes, Reason: "not today"})
	Expect(err).NotTo(HaveOccurred())
	return reply
}

func partOf(p *v1alpha1.Proposal, change int) *v1alpha1.Proposal {
	GinkgoHelper()
	part := &v1alpha1.Proposal{}
	Expect(admin.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: p.Status.Parts[change-1].Name}, part)).To(Succeed())
	return part
}

func statesOf(p *v1alpha1.Proposal) func() string {
	return func() string {
		var all []string
		for _, change := range reread(p).Status.Changes {
			all = append(all, change.State)
		}
		return strings.Join(all, " ")
	}
}

func (s *scene) card(p *v1alpha1.Proposal) func() string {
	return func() (text string) {
		for _, message := range box.Slack.Cards(key(p)) {
			if message.Channel == s.policy.Spec.Slack.Channel {
				text += message.Plain()
			}
		}
		return text
	}
}

var _ = Describe("An independent Proposal", func() {
	It("applies one team's changes while the other's wait, move and are rejected, with a kill in between", func() {
		shop, bank := newScene(decidedBy("approver1")), newScene(decidedBy("approver2"))
		uncovered := shop.setting("size", "large")
		uncovered.Namespace = "kube-public"
		p := shop.proposeAs(v1alpha1.ModeIndependent, shop.setting("size", "large"), bank.setting("size", "large"), shop.setting("colour", "blue"), bank.setting("colour", "blue"), uncovered)
		Expect(statesOf(p)()).To(Equal("AwaitingApproval AwaitingApproval AwaitingApproval AwaitingApproval Refused"))
		Eventually(bank.card(p)).Should(And(containAll("2. ConfigMap "+bank.name, "not for this channel: 3"), Not(ContainSubstring("ConfigMap "+shop.name))))

		By("counting a vote only for the voter's own changes, as they were shown")
		Expect(gate.Decide(ctx, approval(p, "approver1"))).Error().To(MatchError(ContainSubstring("decided alone")))
		vote := approval(p, "approver1")
		for change := 1; change <= 3; change++ {
			vote.Changes = append(vote.Changes, approvals.Chosen{Change: change, Digest: partOf(p, change).Status.Digest})
		}
		shop.overwrite("colour", "green")
		Expect(gate.Decide(ctx, vote)).To(HaveField("Message", containAll("counts for 1 of 3", "Change 1: Approved", "Change 2: Not counted. approver1 is not an approver", "Change 3: Not counted")))
		Expect(box.Restart(ctx)).To(Succeed())
		Eventually(statesOf(p)).Should(Equal("InForce AwaitingApproval AwaitingApproval AwaitingApproval Refused"))
		Eventually(func() int32 { return reread(p).Status.Parts[2].PreviewCount }).Should(BeEquivalentTo(2))

		Expect(tick("approver2", p, "reject")).To(ContainSubstring("Changes 2, 4: Rejected."))
		Expect(tick("approver1", p, "approve")).To(HaveSuffix("Change 3: Approved."))
		Expect(awaitPhase(p, v1alpha1.PhasePartlyApplied).Message).To(ContainSubstring("2 applied, 2 rejected, 1 refused"))
		Expect(shop.values()).To(Equal(map[string]string{"size": "large", "colour": "blue"}))
		Expect(bank.values()).To(Equal(map[string]string{"size": "small", "colour": "red"}))
		Expect(shop.patches()).To(HaveLen(2))
		Expect(history(partOf(p, 2))).To(And(ContainElement("decision outcome Reject"), Not(ContainElement("decision outcome Approve"))))
		Eventually(shop.card(p)).Should(HavePrefix("In force"))
		Eventually(bank.card(p)).Should(HavePrefix("Rejected"))
		Expect(kubectl("", "get", "proposal", "-n", p.Namespace, p.Name)).To(containAll("PartlyApplied", "Partly in force (2 of 5 changes)"))

		By("undoing one, and taking the parts along when it is deleted")
		Expect(tick("approver1", p, "revert", 3)).To(ContainSubstring("undoing the change"))
		Eventually(statesOf(p)).Should(Equal("InForce Rejected Undone Rejected Refused"))
		Expect(shop.values()).To(Equal(map[string]string{"size": "large", "colour": "green"}))
		Expect(agent.Delete(ctx, p)).To(Succeed())
		Eventually(kubectl).WithArguments("", "get", "proposals", "-n", p.Namespace, "-o", "name").Should(BeEmpty())
	})

	It("is proposed, awaited and withdrawn from the command line, and reviewed on GitHub a change at a time", func() {
		s := newScene()
		reviews, bot := s.reviewOnGitHub(), s.leastAgent()
		p := s.draft(s.setting("size", "large"), s.setting("colour", "blue"))
		p.APIVersion, p.Kind, p.Namespace = v1alpha1.GroupVersion.String(), v1alpha1.KindProposal, ""
		manifest, err := yaml.Marshal(p)
		Expect(err).NotTo(HaveOccurred())
		file := filepath.Join(GinkgoT().TempDir(), "both.yaml")
		Expect(os.WriteFile(file, manifest, 0o600)).To(Succeed())
		propose := []string{"propose", "-f", file, "--name=both", "--mode=independent"}
		Expect(bot.run(append(propose, "--dry-run")...)).To(toPrint("Independent", "/data/size", "/data/colour"))
		waiting := bot.waitFor(append(propose, "--wait")...)
		Eventually(waiting.Out).Should(gbytes.Say("Change 2, in Proposal both-"))
		p = bot.proposal("both")
		Expect(bot.run("list").Out).To(MatchRegexp(`^NAME .*\n%s .*\n$`, key(p)))

		first := reviews.awaitStatus("0 of 1 approvals")
		approved := 1
		if strings.Contains(first.Body, "change 2 of 2") {
			approved = 2
		}
		reviews.review("approver1", github.Approved)
		awaitPhase(partOf(p, approved), v1alpha1.PhaseApplied)
		Expect(bot.run("withdraw", "both")).To(exitWith(3, fmt.Sprintf("Change %d: decided already", approved)))
		Eventually(waiting).Should(gexec.Exit(3))
		Expect(string(waiting.Out.Contents())).To(containAll("Partly in force (1 of 2 changes)", "Withdrawn"))
		Expect(s.patches()).To(HaveLen(1))
	})

	It("keeps changes that were approved at different times in one pull request for their owner", func() {
		m := newRepository()
		p := m.proposeAs(v1alpha1.ModeIndependent, m.addOwner("shop", 3)...)
		for change := 1; change <= 3; change++ {
			Eventually(func() []v1alpha1.Action { return partOf(p, change).Status.Review.Actions }).Should(ContainElement(v1alpha1.ActionKeep))
		}
		Expect(tick("approver1", p, "approve-and-keep", 1)).To(ContainSubstring("It will be held"))
		contest{p, patchOf(partOf(p, 1))}.await(v1alpha1.RemedyOpen)
		tick("approver2", p, "reject", 2)
		tick("approver2", p, "approve-as-pr", 3)
		branch := contest{p, patchOf(partOf(p, 3))}.await(v1alpha1.RemedyOpen).PullRequest.Branch
		Expect(strings.Count(m.file(branch, "shop/all.yaml"), "size: large")).To(Equal(2))
		Expect(m.pulls()).To(ConsistOf(HaveField("Body", containAll("/proposals/"+key(p)+")", "approver1 (ConfigMap", "approver2 (ConfigMap"))))
	})
})

var _ = Describe("An all-or-nothing Proposal", func() {
	It("is undone by a failed health check, and never makes the change that was still waiting", func() {
		s := newScene()
		s.install(autoscaledWeb)
		web, late := s.setting("", ""), s.setting("size", "large")
		web.TargetRef, web.Patch, web.Verify = v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, raw(`{"spec":{"replicas":3}}`), &v1alpha1.Verify{Timeout: "5s"}
		late.TargetRef.Name = "late"
		p := s.proposeAs(v1alpha1.ModeAllOrNothing, s.setting("size", "large"), web, late)
		Eventually(card(p)).Should(ContainSubstring("All or nothing"))
		approve(p)
		Expect(awaitPhase(p, v1alpha1.PhaseFailed).Message).To(containAll("was not healthy within 5s", "to be undone"))
		Eventually(func() string { return reread(p).Status.Headline }).Should(Equal("Failed, and undone"))
		Eventually(statesOf(p)).Should(BeElementOf("Undone Unhealthy NotApproved", "Undone Unhealthy"))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
		Expect(kubectl("", "get", "-n", s.name, "deployment/web", "-o", "jsonpath={.spec.replicas}")).To(Equal("1"))
	})

	It("opens no pull request for kept changes before it is whole, and ends their holds with their undo", func() {
		m := newRepository()
		p := m.proposeAs(v1alpha1.ModeAllOrNothing, append(m.addOwner("shop", 2), m.change("v1", "ConfigMap", "late", `{"data":{"a":"b"}}`))...)
		Eventually(func() []v1alpha1.Action { return reread(p).Status.Review.Actions }).Should(Equal([]v1alpha1.Action{v1alpha1.ActionKeep, v1alpha1.ActionApply}))
		click("approver1", p, "approve-and-keep")
		Eventually(statesOf(p)).Should(Equal("Held Held AwaitingTarget"))
		Expect(admin.Delete(ctx, m.contests(p)[1].patch)).To(Succeed())
		Eventually(statesOf(p)).Should(Equal("Undone Untracked NotApproved"))
		Eventually(kubectl).WithArguments("", "get", "-n", m.name, "cm/shop0", "-o", "jsonpath={.data.size} {.metadata.labels}").Should(And(HavePrefix("small"), Not(ContainSubstring("held"))))
		Expect(m.pulls()).To(BeEmpty())
	})

	It("is undone if it is deleted on the way, and says which change it could not take back", func() {
		s := newScene()
		late := s.setting("size", "large")
		late.TargetRef.Name = "late"
		begin := func(changes ...v1alpha1.ProposedPatch) *v1alpha1.Proposal {
			p := s.proposeAs(v1alpha1.ModeAllOrNothing, append(changes, late)...)
			approve(p)
			Eventually(statesOf(p)).Should(HaveSuffix("InForce AwaitingTarget"))
			return p
		}
		p := begin(s.setting("size", "large"))
		Expect(agent.Delete(ctx, p)).To(Succeed())
		Eventually(s.values).Should(HaveKeyWithValue("size", "small"))
		Eventually(kubectl).WithArguments("", "get", "proposals", "-n", p.Namespace, "-o", "name").Should(BeEmpty())

		p = begin(s.setting("size", "huge"), s.setting("colour", "blue"))
		Expect(admin.Delete(ctx, patchOf(p))).To(Succeed())
		Eventually(card(p)).Should(containAll("Failed, and not all undone", "/settings may still have its change"))
		Eventually(s.values).Should(Equal(map[string]string{"size": "huge", "colour": "red"}))
	})
})
