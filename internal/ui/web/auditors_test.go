package web_test

import (
	"context"
	"fmt"
	"net/http"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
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

var _ = Describe("The history page", func() {
	// record logs a change to a ConfigMap in shop, whose Proposal and patch are long gone.
	record := func(ctx context.Context, name, title string) {
		records := []audit.Record{
			{Type: audit.TypeProposal, Result: "Proposed", Message: title + "\n\nOrders have been queueing for 40 minutes.", Actor: &audit.Actor{Username: agent}},
			{Type: audit.TypeDecision, Stage: audit.Outcome, Result: "Approve", Message: "The workers can take it.", Actor: &audit.Actor{Username: "approver2"}},
			{Type: audit.TypeGrant, Result: "Apply", Message: "Approved by approver2.", Fields: limit},
			{Type: audit.TypeWrite, Stage: audit.Outcome, Result: "Applied"},
			{Type: audit.TypeMerge, Stage: audit.Outcome, Result: "Merged", Links: []string{"https://git.example/shop/config/pull/7"}, MergedBy: "maintainer"},
			{Type: audit.TypeGrant, Stage: audit.Outcome, Result: "HandedOver", Message: "Git declares the change as of revision 4f2a9c1."},
		}
		uid := types.UID(audit.ID(name, title))
		for i, r := range records {
			r.ID, r.Digest, r.Proposal = fmt.Sprint(uid, i), "seen", &v1alpha1.ProposalRef{Namespace: "agents", Name: "raise-limit", UID: uid}
			if i > 1 {
				r.Patch = &v1alpha1.PatchRef{UID: uid}
			}
			records[i] = r.About(v1alpha1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: name})
		}
		Expect(gate.Audit.Append(ctx, records...)).To(Succeed())
	}

	It("shows a change to auditors and to its policy's approvers, and to nobody else", func(ctx context.Context) {
		record(ctx, "queue", title)
		address := site + "/history?target=cm/shop/queue&since=30d"
		for _, user := range []string{anAuditor(), "approver1"} {
			Expect(visit(ctx, address, user).page).To(And(show(title), show(newValue), show(agent), show("approver2"), show("merged by maintainer"), show("Handed over to Git")))
		}
		v := visit(ctx, address, "outsider")
		Expect(v.page).To(And(show("No recorded change that you may see matches cm/shop/queue"), Not(show(newValue))))
		Expect(v.open(ctx, site+"/history?target=queue")).To(say(http.StatusBadRequest, "KIND/NAME"))
		Expect(v.open(ctx, site+"/history?target=cm/queue&since=lately")).To(say(http.StatusBadRequest, "30d"))
	})

	It("shows hostile text as text in Chromium, within a phone's width", func(ctx context.Context) {
		record(ctx, "shown", title)
		record(ctx, "shown", hostile)
		t := openChromium()
		t.load(chromedp.Navigate(site + "/history?target=cm/shown"))
		t.click("button[value=approver1]")
		Expect(t.text("#changes li")).To(ContainSubstring(`<script>document.title="ran"</script>`))
		t.inspect("history")
	})

	It("has pages of 50 changes", func(ctx context.Context) {
		for i := range 51 {
			record(ctx, "busy", fmt.Sprintf("Change %d.", i))
		}
		v := visit(ctx, site+"/history?target=cm/busy", anAuditor())
		Expect(v.page).To(And(show("51 changes"), show("Change 1."), Not(show("Change 0.")), show("Older")))
		Expect(v.open(ctx, site+"/history?target=cm/busy&from=50")).To(And(show("Change 0."), Not(show("Change 1.")), Not(show("Older"))))
	})
})
