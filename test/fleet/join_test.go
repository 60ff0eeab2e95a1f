package fleet

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fleet"
)

var _ = It("makes a single installation a member and single again, with its patches, its waiting Proposals and its log", func() {
	s := sceneIn(late, quorumOfTwo)
	repaired := s.setting("size", "large")
	repaired.Drift = &v1alpha1.DriftPolicy{RetryInterval: "1s"}
	applied, waiting := s.submit("size", v1alpha1.ProposalSpec{Patches: []v1alpha1.ProposedPatch{repaired}}), s.propose("colour", "blue")
	s.click("approver1", applied, "approve")
	s.click("approver2", applied, "approve")
	s.await(applied, v1alpha1.PhaseApplied)
	Expect(s.click("approver1", waiting, "approve")).To(ContainSubstring("is counted"))
	Expect(s.reread(waiting).Finalizers).NotTo(BeEmpty())
	oldLink := waiting.Status.Review.URL

	Expect(late.Join(ctx)).To(Succeed())
	Eventually(text("/clusters")).Should(ContainSubstring("member-2 Stale It does not run with --fleet-role=member"))
	Expect(late.RestartAs(ctx, fleet.RoleMember)).To(Succeed())
	Eventually(s.card(waiting)).Should(And(ContainSubstring("1 of 2"), ContainSubstring("approver1")))
	Eventually(func() *v1alpha1.Proposal { return s.reread(waiting) }).Should(And(
		HaveField("Finalizers", BeEmpty()), HaveField("Status.Review.URL", box.URL+"/clusters/member-2/proposals/"+key(waiting))))
	page, err := box.Browser().SignIn(ctx, oldLink, "approver2")
	Expect(err).NotTo(HaveOccurred())
	Expect(page).To(And(HaveField("Status", http.StatusOK), HaveField("Body", ContainSubstring("In cluster <strong>member-2"))))
	Expect(s.click("approver1", waiting, "approve")).To(ContainSubstring("already counted"))
	Expect(s.click("approver2", waiting, "approve")).To(ContainSubstring("Cluster member-2: Approved."))
	s.await(waiting, v1alpha1.PhaseApplied)
	Expect(s.Cards(key(applied))).To(BeEmpty(), "what had ended before the join is not announced again")
	Expect(s.Cluster.Client.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, client.RawPatch(types.MergePatchType, []byte(`{"data":{"size":"tiny"}}`)))).To(Succeed())
	Eventually(s.values).Should(Equal(map[string]string{"size": "large", "colour": "blue"}))

	By("seeing all clusters from the hub")
	Expect(box.AwaitMember(ctx, one.Name, true)).To(Succeed())
	Expect(visit("approver1", "/clusters").Text()).To(MatchRegexp(`sandbox Hub Version \S+ member-1 Up Version \S+ .*member-2 Up Version`))
	Expect(must(box.Kubeconfig, "list", "--all-clusters")).To(MatchRegexp(`member-2 +` + key(applied) + ` +Applied`))
	Expect(must(box.Kubeconfig, "audit", "export", "--all-clusters", "--format=csv", "--proposal="+key(applied))).To(MatchRegexp(`member-2,write,outcome`))
	Expect(must(box.Kubeconfig, "history", "--all-clusters", "cm/"+s.name+"/settings")).To(ContainSubstring("member-2"))
	Expect(must(box.Kubeconfig, "doctor")).To(MatchRegexp(`OK +Fleet +Member member-2 is up`))
	Expect(must(late.Kubeconfig, "doctor")).To(And(MatchRegexp(`OK +Fleet +The hub's key is pinned`), Not(ContainSubstring("OK  OIDC"))))

	By("leaving")
	last := s.shown(s.propose("shape", "round"))
	must(box.Kubeconfig, "fleet", "leave", late.Name, "--member-kubeconfig="+late.Kubeconfig)
	Eventually(text("/clusters")).ShouldNot(ContainSubstring("member-2"))
	Expect(s.click("approver1", last, "approve")).To(ContainSubstring("not a member of this fleet"))
	Expect(late.RestartAs(ctx, "")).To(Succeed())
	Eventually(s.card(last)).Should(ContainSubstring(late.URL))
	s.click("approver1", last, "approve")
	Expect(s.click("approver2", last, "approve")).To(HavePrefix("Approved."))
	Eventually(s.values).Should(Equal(map[string]string{"size": "large", "colour": "blue", "shape": "round"}))
	log := must(late.Kubeconfig, "audit", "export", "--format=csv")
	Expect(log).To(And(ContainSubstring(key(applied)), ContainSubstring(key(waiting)), ContainSubstring(",fleet,")))
})
