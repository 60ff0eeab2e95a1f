package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

var _ = Describe("Admission", func() {
	var s *scene
	BeforeEach(func() { s = newScene() })

	It("stamps the proposer, whatever the client sent, and keeps the spec as it is", func() {
		p := s.draft(s.setting("size", "large"))
		p.Spec.Proposer = v1alpha1.Proposer{Username: "admin", Groups: []string{"system:masters"}}
		Expect(agent.Create(ctx, p)).To(Succeed())
		Expect(p.Spec.Proposer.Username).To(Equal("system:serviceaccount:agents:agent"))
		Expect(p.Spec.Proposer.Groups).NotTo(ContainElement("system:masters"))

		Expect(admin.Patch(ctx, p, merge(`{"spec":{"title":"Something else"}}`))).To(MatchError(ContainSubstring("immutable")))
		Expect(admin.Patch(ctx, p, merge(`{"metadata":{"labels":{"a":"b"}},"spec":{"proposer":{"username":"x"}}}`))).To(Succeed())
		Expect(p.Spec.Proposer.Username).To(Equal("system:serviceaccount:agents:agent"))
		Expect(p.Generation).To(BeEquivalentTo(1))
	})

	It("refuses a malformed Proposal and names the cause", func() {
		p := s.draft(s.setting("size", "large"))
		p.Spec.Patches[0].Drift = &v1alpha1.DriftPolicy{RetryInterval: "1d"}
		Expect(agent.Create(ctx, p)).To(MatchError(ContainSubstring("spec.patches[0].drift.retryInterval")))
	})

	It("caps one proposer's open Proposals", func() {
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Proposers, spec.Slack = []v1alpha1.Subject{{Kind: "User", Name: "eager"}}, nil
		})
		eager := s.allow("eager", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}})
		var last *v1alpha1.Proposal
		for i := range 25 {
			last = s.draft(s.setting(fmt.Sprint("k", i), "v"))
			Expect(eager.Create(ctx, last)).To(Succeed())
		}
		awaitPhase(last, v1alpha1.PhaseAwaitingApproval)
		Expect(eager.Create(ctx, s.draft(s.setting("more", "v")))).To(MatchError(ContainSubstring("the limit is 25")))
		Expect(eager.Delete(ctx, last)).To(Succeed())
		Eventually(func() error { return eager.Create(ctx, s.draft(s.setting("more", "v"))) }).Should(Succeed())
	})

	It("refuses a malformed patch by its field, and a change of target", func() {
		patch := &v1alpha1.ObjectPatch{ObjectMeta: s.meta("by-hand"), Spec: s.setting("size", "large").PatchSpec}
		patch.Spec.RevertAfter = "soon"
		Expect(admin.Create(ctx, patch)).To(MatchError(ContainSubstring("spec.revertAfter")))
		patch.Spec.RevertAfter = ""
		Expect(admin.Create(ctx, patch)).To(Succeed())
		Expect(admin.Patch(ctx, patch, merge(`{"spec":{"targetRef":{"name":"other"}}}`))).To(MatchError(ContainSubstring("spec.targetRef")))
	})

	It("keeps a null, and warns when kubectl has dropped one", func() {
		manifest := func(name string) string {
			return fmt.Sprintf(`{"apiVersion":"countersign.dev/v1alpha1","kind":"ObjectPatch","metadata":{"name":%q,"namespace":%q},
				"spec":{"targetRef":{"apiVersion":"v1","kind":"ConfigMap","name":"settings"},"patch":{"data":{"size":"large","colour":null}}}}`, name, s.name)
		}
		Expect(kubectl(manifest("kept"), "apply", "--server-side", "-f", "-")).NotTo(ContainSubstring("Warning"))
		Expect(reread(&v1alpha1.ObjectPatch{ObjectMeta: s.meta("kept")}).Spec.Patch.Raw).To(MatchJSON(`{"data":{"size":"large","colour":null}}`))
		Expect(kubectl(manifest("lost"), "apply", "-f", "-")).To(ContainSubstring("dropped the null at spec.patch.data.colour"))
	})

	It("lets nobody edit, delete or forge an audit segment", func() {
		segment := &v1alpha1.AuditSegment{}
		Eventually(func() error { return admin.Get(ctx, client.ObjectKey{Name: "000000000001"}, segment) }).Should(Succeed())
		Expect(admin.Delete(ctx, segment)).To(MatchError(ContainSubstring("cannot be edited or deleted")))
		Expect(admin.Patch(ctx, segment, merge(`{"spec":{"records":["{}"]}}`))).NotTo(Succeed())
		forged := &v1alpha1.AuditSegment{ObjectMeta: metav1.ObjectMeta{Name: "999999999999"}, Spec: segment.Spec}
		Expect(admin.Create(ctx, forged)).To(MatchError(ContainSubstring("not one that Countersign signed")))
		pack := &v1alpha1.AuditPack{ObjectMeta: forged.ObjectMeta, Spec: v1alpha1.AuditPackSpec{Data: []byte("x"), Signature: segment.Spec.Signature}}
		Expect(admin.Create(ctx, pack)).To(MatchError(ContainSubstring("the pack is not one that Countersign signed")))
	})

	It("explains a bad policy, which then blocks what it governs", func() {
		Eventually(func() metav1.ConditionStatus { return ready(reread(s.policy).Status.Conditions).Status }).Should(Equal(metav1.ConditionTrue))
		Expect(admin.Patch(ctx, s.policy.DeepCopy(), merge(`{"spec":{"expiresAfter":"1d"}}`))).To(MatchError(ContainSubstring("spec.expiresAfter")))
		s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
			spec.Windows = []v1alpha1.Window{{Kind: "deny", Schedule: "0 0 31 4 *", Duration: "1h"}}
		})
		Eventually(func() metav1.Condition { return ready(reread(s.policy).Status.Conditions) }).
			Should(And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", ContainSubstring("a date that never comes"))))
		p := submit(s.draft(s.setting("size", "large")), v1alpha1.PhaseRefused)
		Expect(ready(p.Status.Conditions).Reason).To(Equal("PolicyInvalid"))
	})
})
