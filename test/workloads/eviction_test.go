package workloads

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/test/sandbox"
)

func (s *scene) evicting(names ...string) *v1alpha1.Proposal {
	p := decode[v1alpha1.Proposal](`{metadata: {namespace: %s, generateName: p-}, spec: {title: Evict web}}`, s.home)
	for _, name := range names {
		p.Spec.Evictions = append(p.Spec.Evictions, v1alpha1.Eviction{Namespace: s.name, Name: name})
	}
	return p
}

// uids gives the UID of each Pod that is not terminating, by its name.
func (s *scene) uids() map[string]types.UID {
	uids := map[string]types.UID{}
	for _, pod := range s.podList() {
		if pod.DeletionTimestamp == nil {
			uids[pod.Name] = pod.UID
		}
	}
	return uids
}

var _ = Describe("An eviction", func() {
	It("waits for the disruption budget, and spares a Pod's namesake", func() {
		s := newScene()
		s.run("StatefulSet", "podManagementPolicy: Parallel")
		budget := s.create(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}`)
		Eventually(field(budget, "status", "currentHealthy")).Should(BeEquivalentTo(2))
		before := s.uids()

		p := submit(s.evicting("web-0", "web-1"), v1alpha1.PhaseAwaitingApproval)
		Eventually(card(p)).Should(And(ContainSubstring("Evict Pod "+s.name+"/web-0"), ContainSubstring("up to StatefulSet web"),
			ContainSubstring("needs 2 healthy pods"), ContainSubstring("cannot be undone")))
		click(p, "approve")
		Eventually(said(p)).Should(And(HavePrefix("AwaitingBudget"), ContainSubstring("needs 2 healthy pods")))
		Expect(s.uids()).To(Equal(before))

		By("replacing the second Pod, and then making room in the budget")
		second := decode[corev1.Pod](`{metadata: {namespace: %s, name: web-1}}`, s.name)
		Expect(admin.Delete(ctx, second, client.GracePeriodSeconds(0))).To(Succeed())
		Eventually(s.uids).Should(HaveKeyWithValue("web-1", Not(Equal(before["web-1"]))))
		namesake := s.uids()["web-1"]
		Expect(admin.Patch(ctx, budget, merge(`{spec: {minAvailable: 0}}`))).To(Succeed())
		awaitPhase(p, v1alpha1.PhaseApplied)
		Expect(p.Status.Changes).To(HaveExactElements(HaveField("State", "Evicted"), HaveField("State", "PodGone")))
		Expect(p.Status.Headline).To(Equal("Done"))
		Expect(p.Status.Conditions).To(ContainElement(HaveField("Message",
			"Applied: evict Pod "+s.name+"/web-0. Pod "+s.name+"/web-1 was gone before an eviction was confirmed.")))
		Eventually(s.uids).Should(And(HaveKeyWithValue("web-0", Not(Equal(before["web-0"]))), HaveKeyWithValue("web-1", namesake)))

		var writes []string
		for _, record := range must(audit.About(ctx, admin, p.UID)) {
			if record.Type == audit.TypeWrite {
				writes = append(writes, record.Target.Name+" "+string(record.Stage)+" "+record.Result)
			}
		}
		Expect(writes).To(HaveExactElements("web-0 intent ", "web-0 outcome Blocked", "web-0 outcome Evicted", "web-1 outcome Gone"))
	})

	It("is decided Pod by Pod in an independent Proposal, where one that was replaced stops no other", func() {
		s := newScene()
		s.run("StatefulSet", "podManagementPolicy: Parallel")
		p := s.evicting("web-0", "web-1", "web-2")
		p.Spec.Mode = v1alpha1.ModeIndependent
		before := s.uids()
		submit(p, v1alpha1.PhaseAwaitingApproval)
		Eventually(func() []v1alpha1.ChangeStatus { return reread(p).Status.Changes }).Should(HaveExactElements(
			HaveField("State", "AwaitingApproval"), HaveField("State", "AwaitingApproval"), HaveField("Message", ContainSubstring("does not exist"))))
		Expect(admin.Delete(ctx, decode[corev1.Pod](`{metadata: {namespace: %s, name: web-1}}`, s.name), client.GracePeriodSeconds(0))).To(Succeed())
		Eventually(s.uids).Should(HaveKeyWithValue("web-1", Not(Equal(before["web-1"]))))
		namesake := s.uids()["web-1"]

		must(box.Choose(ctx, sandbox.Choice{User: "approver1", Proposal: p.Ref().Key().String(), Button: "approve"}))
		awaitPhase(p, v1alpha1.PhasePartlyApplied)
		Expect(p.Status.Changes).To(HaveExactElements(HaveField("State", "Evicted"), HaveField("Message", ContainSubstring("namesake")), HaveField("State", "Refused")))
		Eventually(s.uids).Should(And(HaveKeyWithValue("web-0", Not(Equal(before["web-0"]))), HaveKeyWithValue("web-1", namesake)))
	})
})
