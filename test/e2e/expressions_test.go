package e2e

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/test/standins/oidc"
)

func (s *scene) label(key, value string) {
	GinkgoHelper()
	Expect(admin.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}, merge(`{"metadata":{"labels":{%q:%q}}}`, key, value))).To(Succeed())
}

func (s *scene) relabel(key, value string) v1alpha1.ProposedPatch {
	change := s.change("v1", "Namespace", s.name, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, key, value))
	change.Namespace = ""
	return change
}

func rule(expression string) func(*v1alpha1.ApprovalPolicySpec) {
	return func(spec *v1alpha1.ApprovalPolicySpec) {
		spec.Rules = []v1alpha1.PolicyRule{{Expression: expression, Message: "Not that large."}}
	}
}

func automatic(when string, perHour int32) func(*v1alpha1.ApprovalPolicySpec) {
	return func(spec *v1alpha1.ApprovalPolicySpec) {
		spec.Targets[0].Paths, spec.Targets[1].Paths = []string{"/data"}, []string{"/metadata/labels"}
		spec.AutoApprove = &v1alpha1.AutoApprove{When: when, MaxPerHour: perHour}
	}
}

func refusalOf(p *v1alpha1.Proposal) metav1.Condition {
	GinkgoHelper()
	return ready(submit(p, v1alpha1.PhaseRefused).Status.Conditions)
}

func needsPerson(why string) OmegaMatcher {
	return HaveField("Status.Review.NotAutoApproved", ContainSubstring(why))
}

const notHuge = `object.data.size != 'huge'`

var _ = Describe("A policy's rules", func() {
	It("are compiled at admission, told to the proposer, and hold for new objects, trusted authors and broken glass", func() {
		s := newScene(rule(notHuge), alwaysClosed, func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.TrustedAuthors, spec.BreakGlass = spec.Proposers[1:], spec.Approvers
		})
		Expect(admin.Patch(ctx, s.policy.DeepCopy(), merge(`{"spec":{"rules":[{"expression":"objet.a"}]}}`))).To(MatchError(ContainSubstring("spec.rules[0]: Invalid value: column 1")))
		Expect(gate.Policies.Allowances(ctx, v1alpha1.Proposer{Username: "admin"}, s.policy.CreationTimestamp.Time)).To(ContainElement(HaveField("Rules", s.policy.Spec.Rules)))
		broken := And(HaveField("Reason", approvals.ReasonRuleFailed), HaveField("Message", HaveSuffix("breaks rule 1 of ApprovalPolicy %s: Not that large.", s.name)))
		Expect(refusalOf(s.draft(s.setting("size", "huge")))).To(broken)
		created := s.draft()
		created.Spec.Objects = []runtime.RawExtension{*raw(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":"new"},"data":{"size":"huge"}}`, s.name)}
		Expect(refusalOf(created)).To(broken)

		By("judging an approved change again before its first write")
		waiting := s.propose(s.setting("size", "large"))
		approve(waiting)
		awaitReason(patchOf(waiting), v1alpha1.ReasonWindowClosed)
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			rule(`object.data.size in ['small', 'medium']`)(spec)
			spec.Windows = nil
		})
		Expect(awaitPhase(waiting, v1alpha1.PhaseFailed).Message).To(ContainSubstring("Not that large."))

		trusted := &v1alpha1.ObjectPatch{ObjectMeta: s.meta("trusted"), Spec: s.setting("size", "huge").PatchSpec}
		Expect(admin.Delete(ctx, patchOf(waiting))).To(Succeed())
		Expect(admin.Create(ctx, trusted)).To(Succeed())
		awaitReason(trusted, v1alpha1.ReasonNotApproved)
		Expect(trusted.Status.Reason).To(ContainSubstring("Not that large."))
		Expect(admin.Delete(ctx, trusted)).To(Succeed())

		By("letting no broken glass past a rule that a neighbouring field has since broken")
		s.editPolicy(rule(`object.data.size == 'small' || object.data.colour == 'red'`))
		urgent := s.propose(s.setting("size", "large"))
		s.overwrite("colour", "blue")
		glass := approval(urgent, "approver1", "sre")
		glass.BreakGlass, glass.Reason, glass.RevertAfter = true, "The shop is down.", "1h"
		_, _ = gate.Decide(ctx, glass) // A new preview may have refused it first.
		Eventually(func() string { return ready(reread(urgent).Status.Conditions).Reason }).Should(Equal(approvals.ReasonRuleFailed))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("see two changes to one object together, and let an undo through", func() {
		s := newScene(rule(`object.data.size == 'small' || object.data.colour == 'red'`))
		Expect(refusalOf(s.draft(s.setting("size", "large"), s.setting("colour", "blue"))).Reason).To(Equal(approvals.ReasonRuleFailed))
		p := s.propose(s.setting("size", "large"))
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		s.editPolicy(rule(`false`))
		contest{p, patchOf(p)}.choose(v1alpha1.ActionRevert)
		Eventually(s.values).Should(HaveKeyWithValue("size", "small"))
	})

	It("can ask for the proposer's rights", func() {
		s := newScene(rule(`request.resource.resource == 'configmaps' && authorizer.path('/version').check('get').allowed() && authorizer.requestResource.check('patch').allowed()`))
		Expect(refusalOf(s.draft(s.setting("size", "large"))).Message).To(HaveSuffix("Not that large."))
		p := s.draft(s.setting("size", "large"))
		Expect(admin.Create(ctx, p)).To(Succeed())
		awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
		s.editPolicy(rule(`['get', 'list', 'watch'].all(verb, authorizer.requestResource.check(verb).allowed())`))
		Expect(awaitPhase(p, v1alpha1.PhaseRefused).Message).To(HaveSuffix("costs too much to evaluate."))
	})

	It("tell nothing of a target that the proposer may not read", func() {
		s := newScene(rule(notHuge), func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Proposers = []v1alpha1.Subject{{Kind: "User", Name: "blind"}}
			spec.Targets[0].Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"absent": "label"}}
		})
		p := s.draft(s.setting("size", "huge"))
		Expect(s.allow("blind").Create(ctx, p)).To(Succeed())
		Expect(awaitPhase(p, v1alpha1.PhaseRefused).Reason).To(Equal("ProposerCannotRead"))
	})

	It("hold for the consequences of a pull request", func() {
		m := newRepository()
		m.commit(serviceFile, m.sticky(60))
		c := m.underArgo().apply(m.change("v1", "Service", "web", `{"spec":{"sessionAffinity":"None"}}`))
		m.editPolicy(rule(`object.spec.?sessionAffinityConfig.?clientIP.?timeoutSeconds.hasValue()`))
		c.choose(v1alpha1.ActionPullRequest)
		Expect(c.await(v1alpha1.RemedyFailed).Message).To(ContainSubstring("Not that large."))
		Expect(m.branches()).To(HaveLen(1))
	})

	It("as shipped judge what the API server makes of a change", func() {
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Proposers = nil })
		Expect(kubectl("", "apply", "--dry-run=server", "-f", "../../config/samples/policies")).Error().NotTo(HaveOccurred())
		sample, err := os.ReadFile("../../config/samples/policies/requests.yaml")
		Expect(err).NotTo(HaveOccurred())
		own := strings.NewReplacer("name: requests", "name: requests-"+s.name, "kind: Deployment", "kind: Deployment\n      namespaces: ["+s.name+"]").Replace(string(sample))
		Expect(kubectl(own, "create", "-f", "-")).Error().NotTo(HaveOccurred())
		DeferCleanup(func() { Expect(kubectl(own, "delete", "-f", "-")).Error().NotTo(HaveOccurred()) })
		Expect(kubectl("", "create", "deployment", "web", "--image=web", "-n", s.name)).Error().NotTo(HaveOccurred())
		Expect(kubectl("", "set", "resources", "deployment", "web", "--requests=cpu=500m", "-n", s.name)).Error().NotTo(HaveOccurred())
		cpu := func(value string) *v1alpha1.Proposal {
			change := s.change("apps/v1", "Deployment", "web", "")
			change.Patch = nil
			Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `[{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: "true", value: %s}]`, value), &change.JSONPatch)).To(Succeed())
			return s.draft(change)
		}
		Expect(refusalOf(cpu("64")).Message).To(HaveSuffix("A request may move by at most half of its present value."))
		p := submit(cpu("0.75"), v1alpha1.PhaseAwaitingApproval)
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
	})
})

var _ = Describe("Routing by labels", func() {
	It("asks the namespace's team, follows a relabelling, and leaves the undo with those who approved", func() {
		box.OIDC.SetGroups("bo", "team-b")
		s := newScene(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Approvers, spec.ApproversFrom = nil, "['team-' + namespaceObject.metadata.labels.team]"
			spec.Slack = &v1alpha1.SlackRoute{ChannelFrom: "'CTEAM' + namespaceObject.metadata.labels.team.upperAscii()"}
		})
		Expect(refusalOf(s.draft(s.setting("size", "large"))).Reason).To(Equal(approvals.ReasonNotRouted))
		s.label("team", "a")
		Expect(refusalOf(s.draft(s.relabel("team", "b"), s.setting("size", "large"))).Message).To(ContainSubstring("Put that one last"))
		Expect(gate.Decide(ctx, approval(s.propose(s.relabel("team", "b")), "bo", "team-b"))).Error().To(HaveField("Reason", approvals.ReasonNotAnApprover))

		p := s.propose(s.setting("size", "large"))
		Expect(p.Status.Review.SlackChannels).To(ConsistOf("CTEAMA"))
		s.label("team", "b")
		Expect(gate.Decide(ctx, approval(p, "ann", "team-a"))).Error().To(HaveField("Reason", approvals.ReasonNotAnApprover))
		decideOnPage("bo", p, "Apply", nil)
		awaitPhase(p, v1alpha1.PhaseApplied)

		s.label("team", "c")
		patch := patchOf(p)
		undo := approval(p, "ann", "team-a")
		undo.Proposal, undo.Patch, undo.Action, undo.Digest = nil, new(patch.Ref()), v1alpha1.ActionRevert, approvals.ActionDigest(patch, v1alpha1.ActionRevert)
		Expect(gate.Decide(ctx, undo)).Error().To(HaveField("Reason", approvals.ReasonNotAnApprover))
		Expect(gate.PatchAccess(ctx, approval(p, "cy", "team-c").Who, patch)).To(HaveField("Approve", true))
		undo.Who = approval(p, "bo", "team-b").Who
		Expect(gate.Decide(ctx, undo)).To(HaveField("Quorum", true))
		Eventually(s.values).Should(HaveKeyWithValue("size", "small"))
	})
})

var _ = Describe("A standing approval", func() {
	It("applies a change, says everywhere that no person approved, and does not redo what a person undid", func() {
		s := newScene(automatic(notHuge, 1))
		foreseen := s.draft(s.setting("size", "large"))
		asked := &v1alpha1.Inquiry{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "dry-run"}, Spec: v1alpha1.InquirySpec{Proposal: &foreseen.Spec}}
		Expect(admin.Create(ctx, asked)).To(Succeed())
		Eventually(func() *v1alpha1.InquiryStatus { return reread(asked).Status }).ShouldNot(BeNil())
		Expect(asked.Status.Review.AutoApproved).To(BeTrue())
		Expect(s.propose(s.setting("size", "huge"))).To(needsPerson("outside autoApprove.when"))
		Expect(admin.DeleteAllOf(ctx, &v1alpha1.Proposal{}, client.InNamespace(s.name))).To(Succeed())
		reviews := s.reviewOnGitHub()
		p := submit(s.draft(s.setting("size", "large")), v1alpha1.PhaseApplied)
		Expect(patchOf(p).GetStatus().Grant).To(And(HaveField("AutoApprovedBy", ConsistOf(s.name)), HaveField("Approvers", BeEmpty())))
		Expect(history(p)).To(ContainElements("decision intent AutoApproved", "decision outcome AutoApproved", "grant AutoApproved"))
		said := "policy " + s.name + ", without a person"
		Eventually(card(p)).Should(ContainSubstring("Approved by " + said))
		Expect(reviews.awaitStatus("In force; approved by policy, without a person").Body).To(And(ContainSubstring(said), Not(ContainSubstring("How to decide"))))
		Expect(administrator().run("show", "-n", s.name, p.Name)).To(toPrint(said))
		Expect(administrator().run("history", "cm/settings", "-n", s.name, "--since=1h")).To(toPrint("without a person"))
		Expect(reviewPage(oidc.NewBrowser(), "approver1", p).Text()).To(ContainSubstring("without a person"))

		By("having taken nothing from the rate for the dry run, and offering the undo")
		contest{p, patchOf(p)}.press("revert")
		awaitReason(patchOf(p), v1alpha1.ReasonReverted)
		again := s.propose(s.setting("size", "larger"))
		Eventually(card(again)).Should(ContainSubstring("a person undid"))

		By("taking no field from a person")
		chosen := s.propose(s.setting("colour", "green"), s.setting("size", "huge"))
		approve(chosen)
		awaitPhase(chosen, v1alpha1.PhaseApplied)
		Expect(s.propose(s.setting("colour", "blue"))).To(needsPerson("which a person chose"))
	})

	It("cannot be reached by relabelling, by a lax policy beside a strict one, or after the labels have changed", func() {
		s := newScene(automatic("", 10), alwaysClosed, func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Targets[0].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"env": "staging"}}
		})
		s.label("env", "production")
		Expect(refusalOf(s.draft(s.relabel("env", "staging"), s.setting("size", "large"))).Reason).To(Equal(approvals.ReasonNotCovered))
		Expect(s.propose(s.relabel("env", "staging"))).To(needsPerson("selects or routes by"))

		s.label("env", "staging")
		strict := s.addPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.AutoApprove, spec.Targets = nil, spec.Targets[:1]
			spec.Targets[0].Paths = []string{"/data/colour"}
		})
		asked := s.propose(s.setting("colour", "blue"))
		Expect(asked).To(needsPerson(strict.policy.Name + " has no autoApprove"))
		Expect(admin.Delete(ctx, strict.policy)).To(Succeed())
		Eventually(func() []string { return reread(asked).Status.Review.Policies }).Should(HaveLen(1))
		Expect(asked).To(And(HaveField("Status.Phase", v1alpha1.PhaseAwaitingApproval), needsPerson("has no autoApprove")))
		Expect(admin.Delete(ctx, asked)).To(Succeed())

		By("keeping windows, and asking people once it no longer holds")
		p := submit(s.draft(s.setting("size", "large")), v1alpha1.PhaseApproved)
		awaitReason(patchOf(p), v1alpha1.ReasonWindowClosed)
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.Windows, spec.AutoApprove.When = nil, "false" })
		awaitPhase(p, v1alpha1.PhaseAwaitingApproval)
		Expect(p).To(And(needsPerson("is void"), HaveField("Status.Review.AutoApproved", false)))
		Expect(admin.Delete(ctx, p)).To(Succeed())

		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { alwaysClosed(spec); spec.AutoApprove.When = "" })
		p = submit(s.draft(s.setting("shape", "round")), v1alpha1.PhaseApproved)
		awaitReason(patchOf(p), v1alpha1.ReasonWindowClosed)
		s.label("env", "production")
		s.openWindow()
		awaitPhase(p, v1alpha1.PhaseFailed)
		Expect(s.values()).To(Equal(map[string]string{"size": "small", "colour": "red"}))
	})

	It("gives way to the person who breaks glass while it waits for its window", func() {
		s := newScene(automatic("", 10), alwaysClosed, func(spec *v1alpha1.ApprovalPolicySpec) { spec.BreakGlass = spec.Approvers })
		p := submit(s.draft(s.setting("size", "large")), v1alpha1.PhaseApproved)
		Eventually(func() string { return reread(p).Status.Headline }).Should(Equal("Waiting for its window"))
		decideOnPage("approver1", p, "BreakGlass", url.Values{"reason": {"The shop is down."}, "revertAfter": {"2h"}})
		awaitPhase(p, v1alpha1.PhaseApplied)
		Eventually(card(p)).Should(And(ContainSubstring("approver1 broke glass"), Not(ContainSubstring("without a person"))))
	})

	It("takes the changes of an independent Proposal one by one, and the whole says which", func() {
		s := newScene(automatic(notHuge, 10))
		p := s.proposeAs(v1alpha1.ModeIndependent, s.setting("colour", "blue"), s.setting("size", "huge"))
		Eventually(statesOf(p)).Should(Equal("InForce AwaitingApproval"))
		said := "by policy " + s.name + ", without a person"
		Eventually(s.card(p)).Should(ContainSubstring(said))
		Expect(administrator().run("show", "-n", s.name, p.Name)).To(toPrint(said))
		Expect(reviewPage(oidc.NewBrowser(), "approver1", p).Text()).To(ContainSubstring(said))
	})

	It("does not redo what a person undid while it waited, nor what a person rejected", func() {
		s := newScene(automatic(notHuge, 10), alwaysClosed, func(spec *v1alpha1.ApprovalPolicySpec) { spec.BreakGlass = spec.Approvers })
		waiting := submit(s.draft(s.setting("colour", "blue"), s.setting("size", "large")), v1alpha1.PhaseApproved)
		urgent := s.propose(s.setting("size", "huge"))
		decideOnPage("approver1", urgent, "BreakGlass", url.Values{"reason": {"The shop is down."}, "revertAfter": {"2h"}})
		awaitPhase(urgent, v1alpha1.PhaseApplied)
		contest{urgent, patchOf(urgent)}.press("revert")
		awaitReason(patchOf(urgent), v1alpha1.ReasonReverted)
		s.openWindow()
		awaitPhase(waiting, v1alpha1.PhaseAwaitingApproval)
		Expect(s.values()).To(Equal(map[string]string{"size": "small", "colour": "red"}))

		By("leaving it to a person whether revertAfter meets an objection")
		change := s.setting("shape", "round")
		change.Drift = &v1alpha1.DriftPolicy{}
		rejected := s.propose(change)
		click("approver1", rejected, "reject")
		awaitPhase(rejected, v1alpha1.PhaseRejected)
		change.Drift, change.RevertAfter = nil, "87600h"
		Expect(s.propose(change)).To(needsPerson("rejected these values"))
	})

	It("gives exactly its rate to Proposals that race, and remembers that after a restart", func() {
		s := newScene(automatic("", 4))
		racers := make([]*v1alpha1.Proposal, 10)
		var started sync.WaitGroup
		for i := range racers {
			racers[i] = s.draft(s.setting(fmt.Sprint("key", i), "set"))
			started.Go(func() {
				defer GinkgoRecover()
				Expect(agent.Create(ctx, racers[i])).To(Succeed())
			})
		}
		started.Wait()
		Eventually(func() map[v1alpha1.Phase]int {
			phases := map[v1alpha1.Phase]int{}
			for _, p := range racers {
				phases[reread(p).Status.Phase]++
			}
			return phases
		}).Should(Equal(map[v1alpha1.Phase]int{v1alpha1.PhaseApplied: 4, v1alpha1.PhaseAwaitingApproval: 6}))
		Expect(box.Restart(ctx)).To(Succeed())
		Expect(s.propose(s.setting("late", "set"))).To(needsPerson("at most 4 changes an hour"))
		Expect(s.values()).To(HaveLen(2 + 4))
	})
})

var _ = Describe("A policy with gitOnly", func() {
	gitOnly := func(spec *v1alpha1.ApprovalPolicySpec) { spec.GitOnly = true }

	It("offers only a pull request, also where the owner would leave a live write alone", func() {
		m := newRepository(gitOnly).underArgo()
		Expect(admin.Patch(ctx, m.owner, merge(`{"spec":{"syncPolicy":{"syncOptions":["RespectIgnoreDifferences=true"]},"ignoreDifferences":[{"kind":"ConfigMap","jsonPointers":["/data"]}]}}`))).To(Succeed())
		var p *v1alpha1.Proposal
		Eventually(func() metav1.ConditionStatus {
			p = m.propose(m.setting("size", "large"))
			return p.Status.Preview[0].GitOps.Conflict
		}).Should(Equal(metav1.ConditionFalse))
		Expect(p.Status.Review.Actions).To(ConsistOf(v1alpha1.ActionApproveAsPullRequest))
		Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).Error().To(HaveField("Reason", approvals.ReasonGitOnly))
		click("approver1", p, "approve-as-pr")
		contest{p, patchOf(p)}.await(v1alpha1.RemedyOpen)
		Expect(m.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("leaves only breaking glass where no pull request is possible", func() {
		s := newScene(gitOnly)
		Expect(refusalOf(s.draft(s.setting("size", "large"))).Reason).To(Equal(approvals.ReasonGitOnly))
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.BreakGlass = spec.Approvers })
		p := s.propose(s.setting("size", "large"))
		Eventually(card(p)).Should(ContainSubstring("Only breaking glass can approve this."))
		Expect(decideOnPage("approver1", p, "BreakGlass", url.Values{"reason": {"The shop is down."}, "revertAfter": {"2h"}})).To(HavePrefix("Approved"))
		awaitPhase(p, v1alpha1.PhaseApplied)
	})
})
