package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

// approveButton prepares a click on Approve without sending it.
func approveButton(user string, p *v1alpha1.Proposal) slack.Interaction {
	GinkgoHelper()
	Eventually(card(p)).ShouldNot(BeEmpty())
	message, _ := box.Slack.Card(key(p))
	buttons := message.Buttons()
	interaction, err := box.Slack.Interaction(user, message, buttons[slices.Index(message.Actions(), "approve")])
	Expect(err).NotTo(HaveOccurred())
	return interaction
}

// unlinkAll makes the next click ask for a sign-in.
func unlinkAll() {
	GinkgoHelper()
	Expect(kubectl("", "delete", "secrets", "-n", "countersign", "-l", "countersign.dev/identity=link")).Error().NotTo(HaveOccurred())
}

var _ = Describe("No write without approval", func() {
	It("refuses a click that Slack did not sign, or signed long ago", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		for secret, age := range map[string]time.Duration{"guessed": 0, slack.SigningSecret: 10 * time.Minute} {
			request, err := slack.SignedRequest(ctx, box.URL+"/slack/interactions", secret, time.Now().Add(-age), approveButton("approver1", p).Payload)
			Expect(err).NotTo(HaveOccurred())
			response, err := http.DefaultClient.Do(request)
			Expect(err).NotTo(HaveOccurred())
			Expect(response.Body.Close()).To(Succeed())
			Expect(response).To(HaveHTTPStatus(http.StatusUnauthorized))
		}
		Expect(reread(p).Status.Decisions).To(BeEmpty())
	})

	It("refuses a status written by the agent, even with the RBAC for it", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		empowered := s.allow("system:serviceaccount:agents:agent")
		for _, c := range []client.Client{empowered, admin} {
			Expect(c.Status().Patch(ctx, p, merge(`{"status":{"phase":"Approved"}}`))).To(MatchError(ContainSubstring("only Countersign writes the status")))
		}
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("does not act on an approval that is not signed, even if it gets past the webhook", func() {
		s := newScene()
		other := s.propose(s.setting("colour", "blue"))
		approve(other)
		awaitPhase(other, v1alpha1.PhaseApplied)
		p := s.propose(s.setting("size", "large"))
		Eventually(func() error {
			reread(p).Status.Phase, p.Status.Grant = v1alpha1.PhaseApproved, other.Status.Grant.DeepCopy()
			p.Status.Grant.Digest = p.Status.Digest
			return controller.Status().Update(ctx, p)
		}).Should(Succeed())
		awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
		Expect(s.patches()).To(HaveLen(1))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("gives a copied grant no force", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		original := patchOf(p).(*v1alpha1.ObjectPatch)
		Expect(admin.Delete(ctx, original)).To(Succeed())
		Eventually(s.patches).Should(BeEmpty())
		s.overwrite("size", "small")

		restored := &v1alpha1.ObjectPatch{ObjectMeta: s.meta(original.Name), Spec: original.Spec}
		restored.Annotations = original.Annotations
		Expect(admin.Create(ctx, restored)).To(Succeed())
		Expect(restored.Annotations).NotTo(HaveKey(v1alpha1.AnnotationProposal))
		Expect(admin.Status().Patch(ctx, restored, merge(`{"status":{"state":"Applied"}}`))).NotTo(Succeed())
		Eventually(func() error {
			reread(restored).Status.Grant, restored.Status.Conditions = original.Status.Grant, nil
			return controller.Status().Update(ctx, restored)
		}).Should(Succeed())
		awaitReason(restored, v1alpha1.ReasonAwaitingApproval)
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})
})

var _ = Describe("What you saw is what is applied", func() {
	It("voids the votes and redraws the card when the target changes after it was drawn", func() {
		s := newScene(quorumOfTwo)
		p := s.propose(s.setting("size", "large"))
		Expect(click("approver1", p, "approve")).To(ContainSubstring("needs 1 more"))
		stale := approveButton("approver1", p)
		s.overwrite("size", "medium")
		Expect(click("approver2", p, "approve")).To(ContainSubstring("changed after the preview"))

		Eventually(card(p)).Should(ContainSubstring("medium"))
		Expect(box.Slack.Send(ctx, stale)).To(HaveField("Text", ContainSubstring("preview has changed")))
		Expect(reread(p).Status.Decisions).To(BeEmpty())
		Expect(s.patches()).To(BeEmpty())

		click("approver1", p, "approve")
		click("approver2", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))
	})

	It("voids an approval whose target changes while it waits for its window", func() {
		s := newScene(alwaysClosed)
		p := s.propose(s.setting("size", "large"))
		approve(p)
		awaitReason(patchOf(p), v1alpha1.ReasonWindowClosed)
		s.overwrite("size", "medium")
		s.openWindow()
		awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
		Expect(p.Status.Preview[0].Fields[0].Before).To(Equal(`"medium"`))
		Expect(s.values()).To(HaveKeyWithValue("size", "medium"))

		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(s.values()).To(HaveKeyWithValue("size", "large"))
		Expect(s.patches()).To(HaveLen(1))
	})

	It("writes none of a Proposal's changes if a later one's target moves while the first waits", func() {
		s := newScene()
		settings := &corev1.ConfigMap{ObjectMeta: s.meta("settings")}
		Expect(admin.Patch(ctx, settings, merge(`{"metadata":{"annotations":{%q:"2999-01-01"}}}`, v1alpha1.AnnotationPauseUntil))).To(Succeed())
		p := s.propose(s.setting("size", "large"), s.setting("colour", "blue"))
		approve(p)
		awaitReason(patchOf(p), v1alpha1.ReasonPaused)
		Expect(admin.Patch(ctx, settings, merge(`{"metadata":{"annotations":null},"data":{"colour":"green"}}`))).To(Succeed())
		awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
		Expect(s.values()).To(Equal(map[string]string{"size": "small", "colour": "green"}))
	})

	It("is not disturbed by a change to another field", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		s.overwrite("colour", "green")
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(s.values()).To(Equal(map[string]string{"size": "large", "colour": "green"}))
	})
})

var _ = Describe("One gate", func() {
	It("does not tell someone who approves again that it counts, once the Proposal has been rejected", func() {
		s := newScene(quorumOfTwo)
		p := s.propose(s.setting("size", "large"))
		again, rejection := approval(p, "approver1", "sre"), approval(p, "approver2", "sre")
		rejection.Verdict = v1alpha1.VerdictReject
		Expect(gate.Decide(ctx, again)).To(HaveField("Quorum", false))
		Expect(gate.Decide(ctx, rejection)).To(HaveField("Message", HavePrefix("Rejected")))
		Expect(gate.Decide(ctx, again)).Error().To(MatchError(ContainSubstring("already rejected")))
		Expect(gate.Decide(ctx, rejection)).To(HaveField("Message", ContainSubstring("already counted")))
	})

	It("counts a person once, across a replayed click and across channels", func() {
		s := newScene(quorumOfTwo)
		repository := "example/" + s.name
		Expect(box.GitHub.Commit(repository, map[string]string{"README.md": "Approvals\n"})).Error().NotTo(HaveOccurred())
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.GitHub = &v1alpha1.GitHubRoute{Repository: repository} })
		p := s.propose(s.setting("size", "large"))
		click("approver1", p, "approve")
		Expect(box.Slack.Send(ctx, approveButton("approver1", p))).To(HaveField("Text", ContainSubstring("already counted")))
		Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).To(HaveField("Quorum", false))
		Eventually(func() (github.Pull, error) { return box.GitHub.Pull(repository, 1) }).Should(HaveField("State", github.Open))
		Expect(box.Review(ctx, "approver1", repository, 1, github.Approved)).To(Succeed())
		Expect(box.Review(ctx, "outsider", repository, 1, github.Approved)).To(Succeed())
		Expect(reread(p).Status.Decisions).To(HaveLen(1))

		Expect(box.Review(ctx, "approver2", repository, 1, github.Approved)).To(Succeed())
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(p.Status.Decisions).To(HaveExactElements(HaveField("Channel", v1alpha1.ChannelSlack), HaveField("Channel", v1alpha1.ChannelGitHub)))
		Eventually(func() (github.Pull, error) { return box.GitHub.Pull(repository, 1) }).Should(HaveField("State", github.Closed))
	})

	It("never counts a person for their own proposal, and tells an outsider why not", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Proposers = []v1alpha1.Subject{{Kind: "User", Name: "approver1"}}
		})
		self := s.allow("approver1", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}})
		p := s.draft(s.setting("size", "large"))
		Expect(self.Create(ctx, p)).To(Succeed())
		Expect(click("approver1", p, "approve")).To(ContainSubstring("someone else must decide"))
		Expect(click("outsider", p, "approve")).To(ContainSubstring("not an approver"))
		Expect(reread(p).Status.Decisions).To(BeEmpty())
		Expect(history(p)).To(ContainElement("decision outcome Refused"))
	})

	It("gives nothing for a forwarded link, or for an expired or misdirected token", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		unlinkAll()
		DeferCleanup(box.OIDC.Set, oidc.Behaviour{})
		for clicker, fault := range map[string]oidc.Behaviour{"outsider": {}, "approver1": {Expired: true}, "approver2": {WrongAudience: true}} {
			reply, err := box.Slack.Send(ctx, approveButton(clicker, p))
			Expect(err).NotTo(HaveOccurred())
			Expect(reply.SignInURL).NotTo(BeEmpty())
			box.OIDC.Set(fault)
			opener := map[string]string{"outsider": "approver1", "approver1": "approver1", "approver2": "approver2"}[clicker]
			Expect(oidc.NewBrowser().Follow(ctx, reply.SignInURL, opener)).NotTo(ContainSubstring("Approved"))
			Expect(box.Slack.Send(ctx, approveButton(clicker, p))).To(HaveField("SignInURL", Not(BeEmpty())), "the account is still not linked")
		}
		Expect(reread(p).Status.Decisions).To(BeEmpty())
	})

	It("lets exactly one of a simultaneous approval and rejection stand", func() {
		s := newScene()
		for i := range 5 {
			field := fmt.Sprint("k", i)
			p := s.propose(s.setting(field, "v"))
			rejection := approval(p, "approver2", "sre")
			rejection.Verdict = v1alpha1.VerdictReject
			rejected := make(chan error)
			go func() {
				_, err := gate.Decide(ctx, rejection)
				rejected <- err
			}()
			_, approveErr := gate.Decide(ctx, approval(p, "approver1", "sre"))
			if rejectErr := <-rejected; rejectErr == nil {
				Expect(approveErr).To(HaveField("Reason", approvals.ReasonClosed))
				awaitPhase(p, v1alpha1.PhaseRejected)
				Expect(s.values()).NotTo(HaveKey(field))
			} else {
				Expect(rejectErr).To(HaveField("Reason", approvals.ReasonClosed))
				awaitPhase(p, v1alpha1.PhaseApplied)
			}
		}
	})
})

var _ = Describe("Deny by default", func() {
	It("answers alike for an uncovered target that exists and one that does not", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Targets[0].Paths = []string{"/data/colour"} })
		missing := s.setting("size", "large")
		missing.TargetRef.Name = "missing"
		for _, change := range []v1alpha1.ProposedPatch{s.setting("size", "large"), missing} {
			p := submit(s.draft(change), v1alpha1.PhaseRefused)
			Expect(ready(p.Status.Conditions)).To(And(HaveField("Reason", "NotCovered"), HaveField("Message", ContainSubstring("/data/size"))))
			Expect(p.Status.Preview).To(BeEmpty())
			Expect(history(p)).To(Equal([]string{"proposal Proposed", "proposal outcome Refused"}))
		}
	})

	It("refuses a Secret whatever the policy says, and a target that the proposer may not read", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Proposers = append(spec.Proposers, v1alpha1.Subject{Kind: "User", Name: "blind"})
		})
		secret := s.setting("password", "eA==")
		secret.TargetRef.Kind = "Secret"
		Expect(ready(submit(s.draft(secret), v1alpha1.PhaseRefused).Status.Conditions).Reason).To(Equal("ProtectedTarget"))

		p := s.draft(s.setting("size", "large"))
		Expect(s.allow("blind").Create(ctx, p)).To(Succeed())
		Expect(awaitPhase(p, v1alpha1.PhaseRefused).Reason).To(Equal("ProposerCannotRead"))
		Expect(p.Status.Preview).To(BeEmpty())
	})

	It("stops an approved change whose policy has gone", func() {
		s := newScene(alwaysClosed)
		p := s.propose(s.setting("size", "large"))
		approve(p)
		awaitReason(patchOf(p), v1alpha1.ReasonWindowClosed)
		Expect(admin.Delete(ctx, s.policy)).To(Succeed())
		Expect(awaitPhase(p, v1alpha1.PhaseFailed).Message).To(ContainSubstring("No ApprovalPolicy"))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})
})

var _ = Describe("Record first", func() {
	It("records each step once, intents before outcomes", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		click("approver1", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(history(p)).To(HaveExactElements(
			"proposal Proposed", "preview Drawn", "decision intent Approve", "decision outcome Approve", "grant Apply",
			HavePrefix("write intent"), HavePrefix("write outcome"), "proposal outcome Applied"))
	})

	It("counts no decision and writes nothing while the log cannot be written", func() {
		s, waiting := newScene(), newScene(alwaysClosed)
		p, approved := s.propose(s.setting("size", "large")), waiting.propose(waiting.setting("size", "large"))
		click("approver1", approved, "approve")
		awaitReason(patchOf(approved), v1alpha1.ReasonWindowClosed)

		role := &rbacv1.ClusterRole{}
		Expect(admin.Get(ctx, client.ObjectKey{Name: "countersign"}, role)).To(Succeed())
		rules := slices.Clone(role.Rules)
		restore := func() error {
			role.Rules = rules
			return admin.Update(ctx, role)
		}
		DeferCleanup(restore)
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "auditsegments") })
		Expect(admin.Update(ctx, role)).To(Succeed())
		Eventually(func() error { return controller.List(ctx, &v1alpha1.AuditSegmentList{}, client.Limit(1)) }).ShouldNot(Succeed())

		logged := len(box.Log())
		waiting.openWindow()
		Expect(click("approver1", p, "approve")).NotTo(ContainSubstring("Approved"))
		Eventually(func() string { return box.Log()[logged:] }).Should(MatchRegexp(patchOf(approved).GetName() + `.*writing the audit log`))
		Expect(reread(p).Status.Decisions).To(BeEmpty())
		Expect(waiting.values()).To(HaveKeyWithValue("size", "small"))
		Expect(restore()).To(Succeed())
		awaitPhase(approved, v1alpha1.PhaseApplied)
	})
})

var _ = Describe("Restart anywhere", func() {
	It("loses no acknowledged decision, and makes no second patch or card", func() {
		s := newScene(quorumOfTwo)
		p := s.propose(s.setting("size", "large"), s.setting("colour", "blue"), s.setting("shape", "round"))
		click("approver1", p, "approve")
		Expect(box.Restart(ctx)).To(Succeed())
		Expect(click("approver2", p, "approve")).To(ContainSubstring("Approved"))
		Expect(box.Restart(ctx)).To(Succeed())
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(s.values()).To(Equal(map[string]string{"size": "large", "colour": "blue", "shape": "round"}))
		Expect(s.patches()).To(HaveLen(3))
		Expect(box.Slack.Cards(key(p))).To(HaveLen(1))
	})
})
