package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/sandbox"
)

// ownProposer returns a scene without cards, and a user of its own whom its policy names.
func ownProposer() (*scene, client.Client) {
	s := newScene()
	s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
		spec.Proposers, spec.Slack = []v1alpha1.Subject{{Kind: "User", Name: s.name}}, nil
	})
	return s, s.allow(s.name, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}})
}

func (s *scene) proposals() []v1alpha1.Proposal {
	GinkgoHelper()
	var list v1alpha1.ProposalList
	Expect(admin.List(ctx, &list, client.InNamespace(s.name))).To(Succeed())
	return list.Items
}

func (s *scene) applied(change v1alpha1.ProposedPatch) (*v1alpha1.Proposal, v1alpha1.Patch) {
	GinkgoHelper()
	p := s.propose(change)
	approve(p)
	awaitPhase(p, v1alpha1.PhaseApplied)
	return p, patchOf(p)
}

var _ = Describe("One source", func() {
	It("cannot pass the cap at one instant, behind a finalizer or with a patch", func() {
		s, eager := ownProposer()
		var admitted atomic.Int32
		var group sync.WaitGroup
		for i := range 40 {
			group.Go(func() {
				p := s.draft(s.setting(fmt.Sprint("k", i), "v"))
				p.Finalizers = []string{"example.com/keep"}
				if eager.Create(ctx, p) == nil {
					admitted.Add(1)
				}
			})
		}
		group.Wait()
		Expect(admitted.Load()).To(BeEquivalentTo(25))
		withdrawn := &s.proposals()[0]
		Expect(eager.Delete(ctx, withdrawn)).To(Succeed())

		byHand := &v1alpha1.ObjectPatch{ObjectMeta: s.meta("by-hand"), Spec: s.setting("size", "large").PatchSpec}
		Expect(eager.Create(ctx, byHand)).To(Succeed())
		Eventually(kubectl).WithArguments("", "events", "-n", s.name, "--for", "objectpatch/by-hand").Should(ContainSubstring("once there is room"))
		Expect(eager.Create(ctx, s.draft(s.setting("more", "v")))).To(MatchError(ContainSubstring("has 25 open Proposals")))
		Expect(s.proposals()).To(HaveLen(25))

		for _, p := range s.proposals() {
			Expect(admin.Patch(ctx, &p, merge(`{"metadata":{"finalizers":null}}`))).To(Succeed())
		}
		Eventually(s.proposals).Should(ContainElement(HaveField("Spec.ForPatch", Not(BeNil()))))
	})

	It("that no policy names gets little of its text into the log", func() {
		s := newScene()
		p := s.draft(s.setting("size", "large"))
		p.Spec.Rationale = strings.Repeat("x", 250<<10)
		Expect(s.allow(s.name).Create(ctx, p)).To(Succeed())
		Expect(awaitPhase(p, v1alpha1.PhaseRefused).Reason).To(Equal(approvals.ReasonNotCovered))
		length := func(record audit.Record) int { return len(record.Message) }
		Expect(audit.About(ctx, admin, p.UID)).To(And(HaveLen(2), HaveEach(WithTransform(length, BeNumerically("<", 2<<10)))))
	})

	It("that proposes and withdraws is stopped at its allowance, and nobody else is", func() {
		s, restless := ownProposer()
		churn := func() string {
			p := s.draft(s.setting("size", "large"))
			p.Spec.Rationale = strings.Repeat("x", 250<<10)
			Expect(restless.Create(ctx, p)).To(Succeed())
			Eventually(func() v1alpha1.Phase { return reread(p).Status.Phase }).Should(BeElementOf(v1alpha1.PhaseAwaitingApproval, v1alpha1.PhaseRefused))
			Expect(restless.Delete(ctx, p)).To(Succeed())
			return ready(p.Status.Conditions).Reason
		}
		rounds := 0
		for ; churn() != "AllowanceSpent"; rounds++ {
			Expect(rounds).To(BeNumerically("<", 17))
		}
		Expect(rounds).To(BeNumerically(">", 14))
		other := newScene()
		other.propose(other.setting("size", "large"))
	})

	It("that is a flapping target has its drift counted", func() {
		s := newScene()
		_, patch := s.applied(s.setting("size", "large"))
		for range 13 {
			s.overwrite("size", "small")
			awaitReason(patch, v1alpha1.ReasonDrifted)
			s.overwrite("size", "large")
			awaitReason(patch, v1alpha1.ReasonApplied)
		}
		told := strings.Join(history(patch), "\n")
		Expect([]int{strings.Count(told, "drift Drifted"), strings.Count(told, "drift Counting")}).To(Equal([]int{10, 1}), told)
	})
})

var _ = Describe("Countersign's own RBAC", func() {
	It("is guarded at the preview and before the write, and other roles can be changed", func() {
		s := newScene()
		bind := func(role string, subject rbacv1.Subject) {
			Expect(admin.Create(ctx, &rbacv1.RoleBinding{ObjectMeta: s.meta(role), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role}, Subjects: []rbacv1.Subject{subject}})).To(Succeed())
		}
		propose := func(p *v1alpha1.Proposal, phase v1alpha1.Phase) string {
			Expect(admin.Create(ctx, p)).To(Succeed())
			return awaitPhase(p, phase).Reason
		}
		label := func(role, value string) *v1alpha1.Proposal {
			change := s.setting("", "")
			change.TargetRef, change.Patch = v1alpha1.TargetRef{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "Role", Name: role}, raw(`{"metadata":{"labels":{"team":%q}}}`, value)
			return s.draft(change)
		}
		create := func(role string) *v1alpha1.Proposal {
			p := s.draft()
			p.Spec.Objects = []runtime.RawExtension{*raw(`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","metadata":{"namespace":%q,"name":%q}}`, s.name, role)}
			return p
		}
		Expect(admin.Create(ctx, &rbacv1.Role{ObjectMeta: s.meta("editor"), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"roles"}, Verbs: []string{"get", "create", "patch"}},
		}})).To(Succeed())
		bind("editor", rbacv1.Subject{Kind: "ServiceAccount", Namespace: sandbox.Namespace, Name: "countersign"})
		everyone := rbacv1.Subject{Kind: "Group", Name: "system:authenticated"}
		bind("named", everyone)
		Eventually(func() error {
			return controller.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "editor"}, &rbacv1.Role{})
		}).Should(Succeed())
		for _, p := range []*v1alpha1.Proposal{label("editor", "web"), label("named", "web"), create("named")} {
			Expect(propose(p, v1alpha1.PhaseRefused)).To(Equal(approvals.ReasonProtectedTarget))
		}

		ordinary := create("reader")
		propose(ordinary, v1alpha1.PhaseAwaitingApproval)
		approve(ordinary)
		awaitPhase(ordinary, v1alpha1.PhaseApplied)

		s.editPolicy(alwaysClosed)
		overtaken := label("reader", "web")
		propose(overtaken, v1alpha1.PhaseAwaitingApproval)
		approve(overtaken)
		awaitReason(patchOf(overtaken), v1alpha1.ReasonWindowClosed)
		bind("reader", everyone)
		s.openWindow()
		Expect(awaitPhase(overtaken, v1alpha1.PhaseFailed).Message).To(ContainSubstring("is bound to Countersign"))
		Expect(reread(&rbacv1.Role{ObjectMeta: s.meta("reader")}).Labels).To(BeEmpty())
	})
})

var _ = Describe("A patch that a Proposal made", func() {
	It("lapses by an expiresAfter that was shortened while it waited", func() {
		s := newScene(alwaysClosed)
		p := s.propose(s.setting("size", "large"))
		approve(p)
		awaitReason(patchOf(p), v1alpha1.ReasonWindowClosed)
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) { spec.ExpiresAfter = "1s" })
		Expect(awaitPhase(p, v1alpha1.PhaseExpired).Message).To(ContainSubstring("The approval lapsed"))
		Expect(s.values()).To(HaveKeyWithValue("size", "small"))
	})

	It("is found by its labels, and deleted 30 days after it has retired", func() {
		s := newScene()
		first, retired := s.applied(s.setting("size", "large"))
		Expect(kubectl("", "get", "objectpatches", "-A", "-o", "name", "-l", "countersign.dev/target-name=settings,countersign.dev/proposal="+first.Name)).To(HaveSuffix(retired.GetName() + "\n"))
		_, successor := s.applied(s.setting("size", "huge"))
		Eventually(func() map[string]string { return reread(retired).GetAnnotations() }).Should(HaveKey(v1alpha1.AnnotationRetiredAt))
		Eventually(func() any { return reread(first).Status.Conditions }).Should(ContainElement(HaveField("Type", v1alpha1.ConditionInEffect)))

		Expect(admin.Patch(ctx, retired, merge(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationRetiredAt, time.Now().Add(-720*time.Hour).Format(time.RFC3339)))).To(Succeed())
		Eventually(s.patches).Should(ConsistOf(HaveField("Name", successor.GetName())))
		Expect(history(retired)).To(ContainElement("grant intent Deleted"))
		Expect(s.values()).To(HaveKeyWithValue("size", "huge"))
	})
})
