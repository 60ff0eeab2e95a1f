package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/test/standins/github"
)

const serviceFile = "app/service.yaml"

func (m *managed) service(spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  namespace: %s\nspec:\n%s", m.name, spec)
}

func (m *managed) sticky(seconds int) string {
	return m.service(fmt.Sprintf("  ports: [{port: 80}]\n  sessionAffinity: ClientIP\n  sessionAffinityConfig:\n    clientIP: {timeoutSeconds: %d}\n", seconds))
}

func (s *scene) change(apiVersion, kind, name, patch string) v1alpha1.ProposedPatch {
	return v1alpha1.ProposedPatch{Namespace: s.name, PatchSpec: v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: apiVersion, Kind: kind, Name: name}, Patch: raw("%s", patch),
	}}
}

// asked waits until a pull request's consequences can be confirmed, and returns what a confirmation hands the gate.
func (c contest) asked(user string, groups ...string) approvals.Request {
	GinkgoHelper()
	Eventually(func() *approvals.Confirmation {
		return approvals.ConfirmationFor(reread(c.patch), v1alpha1.ActionPullRequest)
	}).ShouldNot(BeNil(), func() string {
		return fmt.Sprintf("%+v", c.gitOps().Remedy)
	})
	request := approval(c.proposal, user, groups...)
	request.Proposal, request.Patch, request.Action, request.Digest = nil, new(c.patch.Ref()), v1alpha1.ActionPullRequest, approvals.ActionDigest(c.patch, v1alpha1.ActionPullRequest)
	return request
}

func toConfirm(p *v1alpha1.Proposal) func() string {
	return func() string {
		if condition := meta.FindStatusCondition(reread(p).Status.Conditions, v1alpha1.ConditionAwaitingConfirmation); condition != nil {
			return condition.Message
		}
		return ""
	}
}

var _ = Describe("The consequences of an edit", func() {
	const unstick = `{"spec":{"sessionAffinity":"None"}}`

	It("are shown everywhere, and reach Git once a quorum of two has confirmed them", func() {
		m := newRepository(quorumOfTwo)
		reviews := m.reviewOnGitHub()
		m.commit(serviceFile, m.service("  type: NodePort\n  ports:\n    - port: 80\n      nodePort: 30081\n"))
		c := m.underFlux().apply(m.change("v1", "Service", "web", `{"spec":{"type":"ClusterIP"}}`))
		c.choose(v1alpha1.ActionPullRequest)
		Expect(c.await(v1alpha1.RemedyAwaitingConfirmation).Message).To(HavePrefix("Nothing has been pushed."))
		const consequence, removal = "/spec/ports/[port=80]/nodePort goes from 30081 to unset", "-      nodePort: 30081"
		shown := containAll(consequence, serviceFile, removal)
		Eventually(card(c.proposal)).Should(And(shown, containAll("needs confirming", "Awaiting confirmation")))
		Eventually(toConfirm(c.proposal)).Should(shown)
		reviews.awaitComment(`(?s)/countersign pull-request. to confirm.*nodePort goes from 30081.*` + removal)
		Expect(administrator().run("show", "-n", m.name, c.proposal.Name)).To(toPrint("To confirm:", consequence, removal))

		Expect(click("approver1", c.proposal, "pull-request")).To(ContainSubstring("needs 1 more"))
		Expect(gate.Decide(ctx, c.asked("approver1", "sre"))).To(HaveField("Quorum", false))
		Eventually(card(c.proposal)).Should(ContainSubstring("Confirmed so far by: approver1"))
		Expect(m.branches()).To(HaveLen(1))
		Expect(gate.Decide(ctx, c.asked("approver2", "sre"))).To(HaveField("Quorum", true))

		c.await(v1alpha1.RemedyOpen)
		Expect(c.patch.GetStatus().RemedyOrder.Confirmed).To(HaveExactElements(ContainSubstring(consequence), HavePrefix("sha256:")))
		pull := m.pulls()[0]
		Expect(m.file(pull.Head, serviceFile)).To(Equal(m.service("  type: ClusterIP\n  ports:\n    - port: 80\n")))
		Expect(pull.Body).To(And(containAll(consequence, "confirmed by `approver1, approver2`", "accepted a dry run"), Not(ContainSubstring("Nothing else"))))
		Expect(history(c.patch)).To(ContainElements("remedy outcome AwaitingConfirmation", "remedy intent Consequences", "remedy intent Push"))
		Eventually(toConfirm(c.proposal)).Should(BeEmpty())

		m.merge(1, github.Squash)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
	})

	It("are asked about again when the base changes them, and a stale confirmation does not count", func() {
		m := newRepository()
		m.commit(serviceFile, m.sticky(60))
		p := m.underArgo().propose(m.change("v1", "Service", "web", unstick))
		click("approver1", p, "approve-as-pr")
		c := contest{p, patchOf(p)}
		stale := c.asked("approver2", "sre")
		Eventually(func() string { return ready(reread(p).Status.Conditions).Message }).Should(ContainSubstring("have not confirmed"))
		Expect(gate.Decide(ctx, c.asked("approver1", "sre"))).To(HaveField("Quorum", true))
		c.await(v1alpha1.RemedyOpen)
		confirmed := m.pulls()[0].HeadSHA

		m.move(serviceFile, m.sticky(90))
		Expect(c.await(v1alpha1.RemedyAwaitingConfirmation).Message).To(ContainSubstring("were not confirmed"))
		Expect(m.pulls()).To(ConsistOf(And(HaveField("State", BeEquivalentTo("closed")), HaveField("HeadSHA", confirmed))))
		fresh := c.asked("approver2", "sre")
		Expect(gate.Decide(ctx, stale)).Error().To(HaveField("Reason", approvals.ReasonStale))
		Expect(gate.Decide(ctx, fresh)).To(HaveField("Quorum", true))
		c.await(v1alpha1.RemedyOpen)
		Expect(m.pulls()[1].Body).To(ContainSubstring(`"timeoutSeconds":90`))

		m.merge(2, github.Squash)
		m.sync(m.owner)
		awaitPhase(p, v1alpha1.PhaseApplied)
	})

	It("need a policy that covers them", func() {
		m := newRepository(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Targets[0].Paths = []string{"/spec/sessionAffinity", "/spec/sessionAffinityConfig/clientIP/timeoutSeconds"}
		})
		m.commit(serviceFile, m.sticky(60))
		c := m.underFlux().apply(m.change("v1", "Service", "web", unstick))
		c.choose(v1alpha1.ActionPullRequest)
		remedy := c.await(v1alpha1.RemedyFailed)
		Expect(remedy.Message).To(containAll("consequence that is not allowed", "change /spec/sessionAffinityConfig of Service"))
		Expect(remedy.Diff).To(ContainSubstring("-  sessionAffinityConfig:"))
	})

	It("are no longer asked about once the patch is undone", func() {
		m := newRepository()
		m.commit(serviceFile, m.sticky(60))
		c := m.underFlux().apply(m.change("v1", "Service", "web", unstick))
		c.choose(v1alpha1.ActionPullRequest)
		Eventually(toConfirm(c.proposal)).ShouldNot(BeEmpty())
		c.choose(v1alpha1.ActionRevert)
		Expect(c.await(v1alpha1.RemedyClosed).Edit).To(BeNil())
		Eventually(toConfirm(c.proposal)).Should(BeEmpty())
		Expect(m.pulls()).To(BeEmpty())
	})

	Describe("that renames a generated ConfigMap", func() {
		const file = "app/kustomization.yaml"
		var m *managed
		var c contest
		var old, successor string
		generator := func(colour string) string {
			return fmt.Sprintf("namespace: %s\nconfigMapGenerator:\n  - name: flags\n    literals:\n      - size=small\n      - colour=%s\n", m.name, colour)
		}
		BeforeEach(func() {
			m = newRepository()
			old = m.render(m.commit(file, generator("red")), "app")[0].GetName()
			p := m.underArgo().propose(m.change("v1", "ConfigMap", old, `{"data":{"size":"large"}}`))
			click("approver1", p, "approve-as-pr")
			c = contest{p, patchOf(p)}
			Expect(gate.Decide(ctx, c.asked("approver1", "sre"))).To(HaveField("Quorum", true))
			c.await(v1alpha1.RemedyOpen)
			successor = m.render(m.merge(1, github.Squash), "app")[0].GetName()
			m.hint()
			Eventually(func() string { return c.await(v1alpha1.RemedyMerged).PullRequest.ProvenAt }).Should(Equal(m.branches()["main"]))
		})

		It("hand it over under its new name, also if the old one is pruned", func() {
			Expect(c.gitOps().Remedy.Message).To(ContainSubstring("replace the target with ConfigMap " + m.name + "/" + successor))
			Expect(admin.Delete(ctx, &corev1.ConfigMap{ObjectMeta: m.meta(old)})).To(Succeed())
			m.sync(m.owner)
			awaitReason(c.patch, v1alpha1.ReasonHandedOver)
			Expect(c.patch.GetStatus().Reason).To(ContainSubstring(successor))
			Expect(awaitPhase(c.proposal, v1alpha1.PhaseApplied).Message).To(containAll(old+" itself was not changed", successor))
		})

		It("stop waiting once Git has given it yet another name", func() {
			m.move(file, generator("blue"))
			Expect(c.await(v1alpha1.RemedyClosed).Message).To(containAll("no longer renders", successor))
			Expect(c.gitOps().HandedOverAt).To(BeEmpty())
		})
	})
})
