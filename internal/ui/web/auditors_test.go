package web_test

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// auditors is the group that the suite's gate lets see everything.
const auditors = "auditors"

func anAuditor() string {
	provider.SetGroups("auditor", auditors)
	return "auditor"
}

var _ = Describe("An auditor", func() {
	It("sees every team's Proposals and patches, gets no buttons, and cannot decide", func(ctx context.Context) {
		ours, theirs, patch := propose(ctx), propose(ctx, forAnotherTeam), applied(ctx, "shop")
		v := visit(ctx, site, anAuditor())
		Eventually(func() string { return v.open(ctx, site+"/proposals").Text() }).Should(And(ContainSubstring(title), ContainSubstring(theirs.Spec.Title)))
		for _, address := range []string{pageOf(ours), pageOf(theirs), patchPageOf(patch)} {
			Expect(v.open(ctx, address)).To(And(HaveField("Status", http.StatusOK), show(newValue)))
			Expect(v.page.FormWith("digest")).To(BeNil(), address)
		}
		form := visit(ctx, pageOf(ours), "approver1").page.Form("Apply")
		Expect(must(v.Submit(ctx, form, nil)).Message()).To(ContainSubstring("not an approver"))
		Expect(latest(ctx, ours)).To(beUndecided())
	})
})

var _ = Describe("A change whose policy is deleted", func() {
	It("stays in sight of auditors and of those who decided on it, without buttons", func(ctx context.Context) {
		p, patch := propose(ctx), applied(ctx, "shop")
		v := visit(ctx, pageOf(p), "approver2")
		v.submit(ctx, "Apply")
		patch.GetStatus().Grant.Approvers = latest(ctx, p).Status.Grant.Approvers
		Expect(k8s.Status().Update(ctx, patch)).To(Succeed())

		policy := &v1alpha1.ApprovalPolicy{}
		Expect(k8s.Get(ctx, client.ObjectKey{Name: "shop"}, policy)).To(Succeed())
		Expect(k8s.Delete(ctx, policy)).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			policy.ResourceVersion = ""
			Expect(k8s.Create(ctx, policy)).To(Succeed())
			Eventually(func() error { return cached.Get(ctx, client.ObjectKeyFromObject(policy), policy) }).Should(Succeed())
		})
		for _, address := range []string{pageOf(p), patchPageOf(patch)} {
			for _, reader := range []*visitor{v, visit(ctx, site, anAuditor())} {
				Expect(reader.open(ctx, address)).To(And(HaveField("Status", http.StatusOK), show(newValue)))
				Expect(reader.page.FormWith("digest")).To(BeNil())
			}
			Expect(visit(ctx, address, "outsider").page.Status).To(Equal(http.StatusNotFound))
		}
	})
})
