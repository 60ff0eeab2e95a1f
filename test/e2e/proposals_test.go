package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
)

func configMap(namespace, name string) runtime.RawExtension {
	return *raw(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":%q},"data":{"size":"tiny"}}`, namespace, name)
}

var _ = Describe("A Proposal", func() {
	It("is applied as a ClusterObjectPatch that kubectl can show and wait for", func() {
		s := newScene()
		p := s.draft(v1alpha1.ProposedPatch{PatchSpec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Namespace", Name: s.name}, Patch: raw(`{"metadata":{"labels":{"tier":"gold"}}}`),
		}})
		p.Spec.Rationale = "<!channel> *now*"
		submit(p, v1alpha1.PhaseAwaitingApproval)
		Eventually(card(p)).Should(And(ContainSubstring("sandbox"), ContainSubstring("agents:agent"), ContainSubstring("<!channel> *now*"), ContainSubstring("gold")))
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
		Expect(reread(namespace).Labels).NotTo(HaveKey("tier"))

		click("approver1", p, "approve")
		patch := patchOf(p)
		Expect(kubectl("", "wait", "--for=condition=Ready", "clusterobjectpatch/"+patch.GetName())).To(ContainSubstring("condition met"))
		Expect(reread(namespace).Labels).To(HaveKeyWithValue("tier", "gold"))
		Expect(patch.GetOwnerReferences()).To(BeEmpty())
		Expect(kubectl("", "get", "clusterobjectpatches", patch.GetName(), "-o", "wide")).To(MatchRegexp(
			`NAME +TARGET +STATE +REASON +REPAIRS +OWNER +AGE +APPROVER +REMEDY +LINK +NOW\n\S+ +Namespace/%s +Applied +Applied +0 +\S+ +approver1 +In force`, s.name))
		Eventually(card(p)).Should(ContainSubstring("In force"))
		Eventually(func(g Gomega) []eventsv1.Event {
			var events eventsv1.EventList
			g.Expect(admin.List(ctx, &events, client.InNamespace(s.name))).To(Succeed())
			return events.Items
		}).Should(ContainElements(HaveField("Reason", "AwaitingApproval"), HaveField("Reason", "Applied")))

		By("undoing it from the card")
		Expect(click("approver2", p, "revert")).To(ContainSubstring("undoing"))
		awaitReason(patch, v1alpha1.ReasonReverted)
		Expect(reread(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}).Labels).NotTo(HaveKey("tier"))
	})

	It("creates objects first, and can patch what it created", func() {
		s := newScene()
		change := s.setting("size", "large")
		change.TargetRef.Name = "new"
		p := s.draft(change)
		p.Spec.Objects = []runtime.RawExtension{*raw(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"%s-new"}}`, s.name), configMap(s.name+"-new", "first"), configMap(s.name, "new")}
		approve(submit(p, v1alpha1.PhaseAwaitingApproval))
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(p.Status.Created).To(HaveLen(3))
		Expect(reread(&corev1.ConfigMap{ObjectMeta: s.meta("new")}).Data).To(HaveKeyWithValue("size", "large"))
	})

	It("never overwrites an object, even one that appears after the approval", func() {
		s := newScene(alwaysClosed)
		p := s.draft()
		p.Spec.Objects = []runtime.RawExtension{configMap(s.name, "late")}
		approve(submit(p, v1alpha1.PhaseAwaitingApproval))
		Eventually(func() string { return ready(reread(p).Status.Conditions).Reason }).Should(Equal(v1alpha1.ReasonWindowClosed))
		late := &corev1.ConfigMap{ObjectMeta: s.meta("late"), Data: map[string]string{"size": "theirs"}}
		Expect(admin.Create(ctx, late)).To(Succeed())
		s.openWindow()
		Expect(awaitPhase(p, v1alpha1.PhaseFailed).Message).To(And(ContainSubstring("already exists"), ContainSubstring("Applied: nothing")))
		Expect(reread(late).Data).To(HaveKeyWithValue("size", "theirs"))
	})

	It("stops at the first change that fails, and names what was and was not applied", func() {
		s := newScene()
		second := s.setting("size", "large")
		second.TargetRef.Name = "late"
		p := s.propose(s.setting("size", "large"), second, s.setting("colour", "blue"))
		approve(p)
		Eventually(func() string { return ready(reread(p).Status.Conditions).Reason }).Should(Equal(v1alpha1.ReasonTargetNotFound))
		Expect(admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("late"), Immutable: new(true)})).To(Succeed())
		Expect(awaitPhase(p, v1alpha1.PhaseFailed).Message).To(MatchRegexp(`Applied: patch ConfigMap \S+/settings\. Not applied: patch ConfigMap \S+/late, patch ConfigMap \S+/settings\.`))
		Expect(s.values()).To(Equal(map[string]string{"size": "large", "colour": "red"}))
	})

	DescribeTable("is refused if its dry run is",
		func(spoil func(*v1alpha1.ProposedPatch), reason string) {
			s := newScene()
			Expect(admin.Create(ctx, &corev1.ServiceAccount{ObjectMeta: s.meta("settings")})).To(Succeed())
			change := s.setting("size", "large")
			spoil(&change)
			Expect(ready(submit(s.draft(change), v1alpha1.PhaseRefused).Status.Conditions).Reason).To(Equal(reason))
		},
		Entry("an invalid value", func(p *v1alpha1.ProposedPatch) { p.Patch = raw(`{"data":{"bad key":"v"}}`) }, v1alpha1.ReasonPreflightRejected),
		Entry("a misspelt field", func(p *v1alpha1.ProposedPatch) { p.Patch = raw(`{"dta":{"a":"v"}}`) }, v1alpha1.ReasonPatchNotApplied),
		Entry("an unknown kind", func(p *v1alpha1.ProposedPatch) { p.TargetRef.Kind = "Gadget" }, v1alpha1.ReasonUnsupportedTarget),
		Entry("a misspelt namespace", func(p *v1alpha1.ProposedPatch) { p.Namespace += "x" }, v1alpha1.ReasonTargetNotFound),
		Entry("a kind that is not opted in", func(p *v1alpha1.ProposedPatch) { p.TargetRef.Kind = "ServiceAccount" }, v1alpha1.ReasonTargetAccessDenied),
	)

	It("expires, and then takes no decision", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.ExpiresAfter = "1s" })
		awaitPhase(p, v1alpha1.PhaseExpired)
		Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).Error().To(MatchError(ContainSubstring("already expired")))
		Expect(s.patches()).To(BeEmpty())
	})

	It("is deleted seven days after it finished, and its patch stays", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		Eventually(func() error {
			reread(p).Status.FinishedAt = new(metav1.NewTime(time.Now().AddDate(0, 0, -7)))
			return controller.Status().Update(ctx, p)
		}).Should(Succeed())
		Eventually(func() error { return admin.Get(ctx, p.Ref().Key(), p) }).Should(MatchError(ContainSubstring("not found")))
		Expect(s.patches()).To(ConsistOf(HaveField("Status.State", v1alpha1.StateApplied)))
	})

	It("cannot come back at once after a rejection, even padded and with the first one deleted", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		Expect(click("approver1", p, "reject")).To(ContainSubstring("Rejected"))
		Expect(awaitPhase(p, v1alpha1.PhaseRejected).Message).To(Equal("Rejected by approver1: not today"))
		Expect(agent.Delete(ctx, p)).To(Succeed())
		again := submit(s.draft(s.setting("colour", "blue"), s.setting("size", "large")), v1alpha1.PhaseRefused)
		Expect(ready(again.Status.Conditions).Reason).To(Equal("RecentlyRejected"))
		s.propose(s.setting("size", "medium"))

		By("taking it once as a temporary change")
		temporary := s.setting("size", "large")
		temporary.RevertAfter = "2h"
		click("approver1", s.propose(temporary), "reject")
		temporary.RevertAfter = "1h"
		submit(s.draft(temporary), v1alpha1.PhaseRefused)
	})

	It("gives way to a newer one for the same fields, and then retires the older patch", func() {
		s := newScene()
		older, other := s.propose(s.setting("size", "medium")), s.propose(s.setting("colour", "blue"))
		newer := s.propose(s.setting("size", "large"))
		Expect(awaitPhase(older, v1alpha1.PhaseSuperseded).Message).To(ContainSubstring(newer.Name))
		Expect(reread(other).Status.Phase).To(Equal(v1alpha1.PhaseAwaitingApproval))
		approve(newer)
		awaitPhase(newer, v1alpha1.PhaseApplied)

		newest := s.propose(s.setting("size", "huge"))
		Expect(newest.Status.Preview[0].Supersedes).To(Equal(newer.Status.Patches))
		approve(newest)
		awaitPhase(newest, v1alpha1.PhaseApplied)
		awaitReason(patchOf(newer), v1alpha1.ReasonSuperseded)
		Expect(s.values()).To(HaveKeyWithValue("size", "huge"))
	})

	It("that is approved and waiting gives way to an approved correction, and is never written", func() {
		s := newScene(alwaysClosed)
		typo := s.propose(s.setting("size", "lrage"))
		approve(typo)
		awaitReason(patchOf(typo), v1alpha1.ReasonWindowClosed)
		correction := s.propose(s.setting("size", "large"))
		Expect(correction.Status.Preview[0].Warnings).To(ContainElement(ContainSubstring("none of it will be")))
		approve(correction)
		awaitPhase(typo, v1alpha1.PhaseSuperseded)
		s.openWindow()
		awaitPhase(correction, v1alpha1.PhaseApplied)
		Expect(history(patchOf(typo))).NotTo(ContainElement(HavePrefix("write")))
	})

	It("that is approved and waiting is called off by its deletion", func() {
		s := newScene(alwaysClosed)
		p := s.propose(s.setting("size", "large"))
		Eventually(card(p)).ShouldNot(BeEmpty())
		approve(p)
		patch := patchOf(p)
		awaitReason(patch, v1alpha1.ReasonWindowClosed)
		Expect(agent.Delete(ctx, p)).To(Succeed())
		s.openWindow()
		awaitReason(patch, v1alpha1.ReasonNotApproved)
		Eventually(card(p)).Should(ContainSubstring("the rest is called off"))
		Expect(history(patch)).NotTo(ContainElement(HavePrefix("write")))
	})

	It("says that its change is not in effect while the repair waits for a window", func() {
		s := newScene()
		change := s.setting("size", "large")
		change.Drift = &v1alpha1.DriftPolicy{RetryInterval: "1ms"}
		p := s.propose(change)
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		conditions := func() []metav1.Condition { return reread(p).Status.Conditions }
		s.editPolicy(alwaysClosed)
		s.overwrite("size", "small")
		Eventually(conditions).Should(ContainElement(And(HaveField("Type", v1alpha1.ConditionInEffect), HaveField("Reason", v1alpha1.ReasonWindowClosed))))
		s.openWindow()
		Eventually(conditions).ShouldNot(ContainElement(HaveField("Type", v1alpha1.ConditionInEffect)))
	})

	It("names its targets in each of its records, refusals too", func() {
		s := newScene()
		object := configMap(s.name, "extra")
		p := s.draft(s.setting("size", "large"))
		p.Spec.Objects = append(p.Spec.Objects, object)
		submit(p, v1alpha1.PhaseAwaitingApproval)
		Expect(gate.Decide(ctx, approval(p, "outsider"))).Error().To(HaveOccurred())
		approve(p)
		awaitPhase(p, v1alpha1.PhaseApplied)
		records, err := audit.About(ctx, admin, p.UID)
		Expect(err).NotTo(HaveOccurred())
		Expect(records).To(HaveEach(WithTransform(audit.Record.AllTargets, Not(BeEmpty()))))
		Expect(records).To(ContainElements(
			And(HaveField("Result", "Refused"), HaveField("Targets", HaveExactElements(HaveField("Name", "extra"), HaveField("Name", "settings")))),
			And(HaveField("Type", audit.TypeGrant), HaveField("Message", ContainSubstring("Drift is reported, not repaired.")))))
	})

	It("records who withdrew it", func() {
		s := newScene()
		p := s.propose(s.setting("size", "large"))
		Eventually(card(p)).ShouldNot(BeEmpty())
		Expect(agent.Delete(ctx, p)).To(Succeed())
		Expect(history(p)).To(ContainElement("proposal intent Withdrawn"))
		Expect(gate.Decide(ctx, approval(p, "approver1", "sre"))).Error().To(HaveField("Reason", approvals.ReasonGone))
		Eventually(card(p)).Should(MatchRegexp("(?i)withdrawn"))
	})

	It("needs the quorum of every covering policy", func() {
		s := newScene()
		strict := &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.name + "-strict"}, Spec: *s.policy.Spec.DeepCopy()}
		strict.Spec.Approvers, strict.Spec.Targets[0].Paths = []v1alpha1.Subject{{Kind: "Group", Name: "security"}}, []string{"/data/size"}
		Expect(admin.Create(ctx, strict)).To(Succeed())
		p := s.propose(s.setting("size", "large"))
		for _, name := range []string{"approver1", "approver2"} {
			Expect(gate.Decide(ctx, approval(p, name, "sre"))).To(HaveField("Message", ContainSubstring("needs 1 more from group security")))
		}
		Expect(gate.Decide(ctx, approval(p, "auditor", "security"))).To(HaveField("Quorum", true))
		awaitPhase(p, v1alpha1.PhaseApplied)
	})

	It("lets break-glass act alone and outside windows, with a reason and for a time", func() {
		s := newScene(quorumOfTwo, alwaysClosed, func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.BreakGlass = []v1alpha1.Subject{{Kind: "User", Name: "oncall"}}
		})
		p := s.propose(s.setting("size", "large"))
		request := approval(p, "oncall")
		Expect(gate.Decide(ctx, request)).Error().To(HaveField("Reason", approvals.ReasonNotAnApprover))
		request.BreakGlass = true
		Expect(gate.Decide(ctx, request)).Error().To(MatchError(ContainSubstring("needs a reason")))
		request.Reason, request.RevertAfter = "The shop is down.", "1s"
		ordinary := request
		ordinary.Who = approval(p, "approver1", "sre").Who
		Expect(gate.Decide(ctx, ordinary)).Error().To(MatchError(ContainSubstring("may not break glass")))

		Expect(gate.Decide(ctx, request)).To(HaveField("Quorum", true))
		awaitPhase(p, v1alpha1.PhaseApplied)
		awaitReason(patchOf(p), v1alpha1.ReasonReverted)
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
		Expect(history(p)).To(ContainElement("decision outcome BreakGlass"))
	})
})
