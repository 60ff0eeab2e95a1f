package fleet

import (
	"net/http"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
)

var _ = Describe("An outage", func() {
	AfterEach(func() {
		one.Mend()
		Expect(box.AwaitMember(ctx, one.Name, true)).To(Succeed())
	})

	It("shows a member that is cut off as stale, counts nothing for it, and catches up", func() {
		both := scenesIn(nil, box.Installation, one.Installation)
		here, there := both[0], both[1]
		ours, theirs, dropped := here.propose("size", "medium"), there.shown(there.propose("size", "large")), there.shown(there.propose("colour", "blue"))
		Expect(here.click("approver1", here.propose("colour", "green"), "reject")).To(ContainSubstring("Rejected."))
		one.Cut()
		Eventually(text("/?q=" + here.name)).Should(And(ContainSubstring("Cluster member-1 is stale since"), ContainSubstring("member-1 · stale "+key(theirs))))
		page := visit("approver1", "/clusters/member-1/proposals/"+key(theirs))
		Expect(page.Text()).To(And(ContainSubstring("is stale since"), ContainSubstring("large"), Not(ContainSubstring("someone else"))))
		Expect(page.Form("Apply")).To(BeNil())
		Expect(there.click("approver1", theirs, "approve")).To(And(HavePrefix("Not counted."), ContainSubstring("nothing was counted")))
		Expect(here.click("approver1", ours, "approve")).To(HavePrefix("Approved."))
		Expect(visit("approver1", "/history?target=cm/"+here.name+"/settings").Text()).To(And(ContainSubstring("medium"), ContainSubstring("nothing of it is shown")))
		Expect(os.ReadFile("../../config/chart/monitoring/alerts.yaml")).To(ContainSubstring("by (cluster) (" + sandbox.MemberUp + ") == 0"))
		metrics, err := sandbox.ReadMetrics(ctx, http.DefaultClient, box.Metrics)
		Expect(err).NotTo(HaveOccurred())
		Expect(metrics[sandbox.MemberUp].GetMetric()[0]).To(And(HaveField("GetGauge().GetValue()", 0.0), HaveField("Label", ConsistOf(HaveField("GetName()", "cluster")))))
		output, err := run(box.Kubeconfig, "doctor")
		Expect(err).To(HaveOccurred())
		Expect(output).To(MatchRegexp(`Failed +Fleet +Member member-1: it is stale`))

		By("letting a withdrawal through without the hub")
		card := there.card(dropped)
		must(there.AgentKubeconfig, "withdraw", key(dropped))
		Expect(there.Cluster.Client.Get(ctx, dropped.Ref().Key(), dropped)).To(MatchError(ContainSubstring("not found")))
		Expect(one.Join(ctx)).To(Succeed(), "a new Secret must not make the hub forget what it has shown")
		one.Mend()
		Eventually(card).Should(ContainSubstring("Withdrawn"))
		Expect(there.reread(theirs).Status.Decisions).To(BeEmpty())
		Expect(there.click("approver1", theirs, "approve")).To(ContainSubstring("Approved."))
	})

	It("lets an approver undo and break glass from the command line, only where a flag allows it", func() {
		s := sceneIn(one, func(spec *v1alpha1.ApprovalPolicySpec) { spec.BreakGlass = spec.Approvers })
		applied, waiting := s.propose("size", "large"), s.shown(s.propose("colour", "blue"))
		Expect(s.click("approver1", applied, "approve")).To(ContainSubstring("Approved."))
		s.await(applied, v1alpha1.PhaseApplied)
		approver := []string{"--yes", "--as=on-call", "--as-group=sre", "--as-group=system:masters"}
		undo := append([]string{"undo", key(applied)}, approver...)
		output, _ := run(s.Kubeconfig, undo...)
		Expect(output).To(ContainSubstring("--fleet-local-decisions"))

		By("counting no click while the member's own server is down")
		one.Kill()
		Expect(s.click("approver1", waiting, "approve")).To(And(HavePrefix("Not counted."), ContainSubstring("Countersign there does not")))
		Expect(box.AwaitMember(ctx, one.Name, false)).To(Succeed())
		box.Kill()
		Expect(one.Restart(ctx, "--fleet-local-decisions")).To(Succeed())
		Expect(s.reread(waiting).Status.Decisions).To(BeEmpty())
		output, _ = run(s.Kubeconfig, "undo", key(applied), "--yes")
		Expect(output).To(ContainSubstring("admin is not an approver"))
		output, _ = run(s.AgentKubeconfig, "break-glass", key(waiting), "--yes", "--reason=outage", "--revert-after=1h")
		Expect(output).To(ContainSubstring("only people decide"))
		Expect(s.values()).To(Equal(map[string]string{"size": "large", "colour": "red"}))

		must(s.Kubeconfig, undo...)
		must(s.Kubeconfig, append([]string{"break-glass", key(waiting), "--reason=outage", "--revert-after=1h"}, approver...)...)
		Eventually(s.values).Should(Equal(map[string]string{"size": "small", "colour": "blue"}))
		Expect(s.reread(waiting).Status.Decisions).To(ConsistOf(And(HaveField("Channel", v1alpha1.ChannelCLI), HaveField("Who.Username", "on-call"), HaveField("BreakGlass", true))))
		Expect(box.Restart(ctx)).To(Succeed())
		Eventually(s.card(waiting)).Should(ContainSubstring("on-call"))
	})
})
