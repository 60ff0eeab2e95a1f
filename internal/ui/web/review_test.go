package web_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	standin "github.com/countersign/countersign/test/standins/oidc"
)

var _ = Describe("The review page", func() {
	var p *v1alpha1.Proposal
	BeforeEach(func(ctx context.Context) { p = propose(ctx) })

	It("signs a visitor in, and returns them to the full change", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		Expect(v.page.URL.String()).To(Equal(pageOf(p)))
		for _, part := range []string{
			clusterName, title, agent, "Orders have been queueing", "Patch ConfigMap shop/checkout", "/data/limit", `"100" "` + newValue + `"`,
			"Managed by Argo CD Application argocd/shop", "Self-heal will put the field back.", "repaired up to 3 times", "0 of 1",
		} {
			Expect(v.page).To(show(part))
		}
	})

	It("shows a diff too large for any card in full", func(ctx context.Context) {
		large := propose(ctx, func(p *v1alpha1.Proposal) {
			p.Status.Preview[0].Fields = nil
			for i := range 500 {
				p.Status.Preview[0].Fields = append(p.Status.Preview[0].Fields, v1alpha1.FieldChange{Path: fmt.Sprint("/data/", i), After: fmt.Sprintf(`"%0200d"`, i)})
			}
		})
		v := visit(ctx, pageOf(large), "approver1")
		Expect(strings.Count(v.page.Body, "<ins>")).To(Equal(500))
		Expect(v.page).To(show(fmt.Sprintf(`"%0200d"`, 499)))
	})

	It("shows objects to create, and a Proposal that has no preview yet", func(ctx context.Context) {
		provider.SetGroups("approver1", "sre", "oncall")
		manifest := `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"shop","name":"flags"},"data":{"beta":"on"}}`
		both := propose(ctx, func(p *v1alpha1.Proposal) { p.Spec.Objects = []runtime.RawExtension{{Raw: []byte(manifest)}} })
		both.Status.Preview = slices.Insert(both.Status.Preview, 0, v1alpha1.ChangePreview{
			Verb: v1alpha1.VerbCreate, Target: v1alpha1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "flags"},
			TargetMissing: true, Fields: []v1alpha1.FieldChange{{Path: "/data/beta", After: `"on"`}},
		})
		Expect(k8s.Status().Update(ctx, both)).To(Succeed())
		v := visit(ctx, pageOf(both), "approver1")
		Expect(v.page).To(And(show(`Create ConfigMap shop/flags v1 /data/beta new "on" 2. Patch ConfigMap`), show("repaired up to 3 times"), show(`beta: "on"`)))
		Expect(v.page.Form("Apply")).NotTo(BeNil())
		Expect(v.page.Form("BreakGlass")).To(BeNil(), "creation is not undone")

		p.Status = v1alpha1.ProposalStatus{}
		Expect(k8s.Status().Update(ctx, p)).To(Succeed())
		Expect(v.open(ctx, pageOf(p))).To(And(show("Being previewed"), show("There is no preview yet.")))
		Expect(v.page.FormWith("verdict")).To(BeNil())
	})

	DescribeTable("takes a decision, and shows it in the history",
		func(ctx context.Context, user, form string, fields []string, phase v1alpha1.Phase, decision OmegaMatcher) {
			page := visit(ctx, pageOf(p), user).submit(ctx, form, fields...)
			Expect(page).To(And(say(http.StatusOK, string(phase)), show(user+" via Web"), show("History"), show("Decision:")))
			Expect(page.Form(form)).To(BeNil())
			Expect(latest(ctx, p).Status.Phase).To(Equal(phase))
			Expect(p.Status.Decisions).To(ConsistOf(And(decision, HaveField("Channel", v1alpha1.ChannelWeb), HaveField("Who.Subject", user))))
		},
		Entry("approve", "approver1", "Apply", nil, v1alpha1.PhaseApproved, HaveField("Action", v1alpha1.ActionApply)),
		Entry("approve as pull request", "approver1", "ApproveAsPullRequest", nil, v1alpha1.PhaseApproved, HaveField("Action", v1alpha1.ActionApproveAsPullRequest)),
		Entry("reject", "approver1", "Reject", []string{"reason", " Not today.\r\nAsk again.\r\n"}, v1alpha1.PhaseRejected, HaveField("Reason", "Not today.\nAsk again.")),
		Entry("break glass", "oncall", "BreakGlass", []string{"reason", "Outage", "revertAfter", "1d"}, v1alpha1.PhaseApproved,
			And(HaveField("BreakGlass", true), HaveField("RevertAfter", v1alpha1.Duration("24h")), HaveField("Reason", "Outage"))),
	)

	It("offers each person only what they may do, and the gate refuses the rest", func(ctx context.Context) {
		approver, oncall := visit(ctx, pageOf(p), "approver1"), visit(ctx, pageOf(p), "oncall")
		Expect(approver.page.Form("BreakGlass")).To(BeNil())
		Expect(oncall.page.Form("Apply")).To(BeNil())
		Expect(oncall.Submit(ctx, approver.page.Form("Apply"), nil)).To(say(http.StatusForbidden, "not an approver"))
		Expect(approver.Submit(ctx, oncall.page.Form("BreakGlass"), url.Values{"reason": {"now"}})).To(say(http.StatusForbidden, "may not break glass"))
		Expect(latest(ctx, p)).To(beUndecided())

		own := propose(ctx, func(p *v1alpha1.Proposal) { p.Spec.Proposer.Username = "approver1" })
		Expect(approver.open(ctx, pageOf(own))).To(show("someone else must decide"))
		Expect(approver.page.FormWith("verdict")).To(BeNil())
	})

	It("says what is wrong with a form, and keeps what was typed", func(ctx context.Context) {
		Expect(visit(ctx, pageOf(p), "approver1").submit(ctx, "Reject", "reason", " ")).To(say(http.StatusBadRequest, "Say why"))
		page := visit(ctx, pageOf(p), "oncall").submit(ctx, "BreakGlass", "reason", "Checkout is down", "revertAfter", "soon")
		Expect(page).To(say(http.StatusForbidden, "such as 2h"))
		Expect(page.Form("BreakGlass").Values).To(And(HaveKeyWithValue("reason", []string{"Checkout is down"}), HaveKeyWithValue("revertAfter", []string{"soon"})))
		Expect(latest(ctx, p)).To(beUndecided())
	})

	It("counts nothing for a preview other than the one on the page", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		p.Status.Digest = "sha256:redrawn"
		Expect(k8s.Status().Update(ctx, p)).To(Succeed())
		Expect(v.submit(ctx, "Apply")).To(say(http.StatusForbidden, "preview has changed"))
		Expect(latest(ctx, p)).To(beUndecided())
	})

	It("records each change of a person's vote, also back to an earlier one", func(ctx context.Context) {
		requireApprovals(ctx, 2)
		v := visit(ctx, pageOf(p), "approver1")
		for _, form := range []string{"Apply", "ApproveAsPullRequest", "Apply"} {
			Expect(v.submit(ctx, form)).To(say(http.StatusOK, "needs 1 more"))
		}
		outcomes := slices.DeleteFunc(must(audit.About(ctx, k8s, p.UID)), func(r audit.Record) bool { return r.Stage != audit.Outcome })
		Expect(outcomes).To(HaveExactElements(HaveField("Result", "Approve"), HaveField("Result", "ApproveAsPullRequest"), HaveField("Result", "Approve")))
	})

	It("counts a form that is sent twice once", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		form := v.page.Form("Apply")
		Expect(v.Submit(ctx, form, nil)).To(say(http.StatusOK, "Approved"))
		Expect(v.Submit(ctx, form, nil)).To(say(http.StatusOK, "already counted"))
		Expect(latest(ctx, p).Status.Decisions).To(HaveLen(1))
	})

	It("notices a removed group at a decision, and within a minute in what it shows", func(ctx context.Context) {
		v, reader := visit(ctx, pageOf(p), "approver1"), visit(ctx, pageOf(p), newUser("reader"))
		provider.SetGroups("approver1")
		provider.SetGroups("reader")
		Expect(v.submit(ctx, "Apply")).To(And(say(http.StatusForbidden, "not an approver"), Not(show(newValue))))
		Expect(latest(ctx, p)).To(beUndecided())
		now.skip(time.Minute)
		Expect(reader.open(ctx, pageOf(p))).To(And(HaveField("Status", http.StatusNotFound), Not(show(newValue))))
	})

	It("counts nothing while the provider is down", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		provider.Set(standin.Behaviour{Outage: standin.Failing})
		Expect(v.submit(ctx, "Reject", "reason", "Long thoughts")).To(And(say(http.StatusServiceUnavailable, "Try again"), show("Long thoughts")))
		Expect(latest(ctx, p)).To(beUndecided())
	})

	It("lists and shows only what a person's policies cover", func(ctx context.Context) {
		foreign, ours, theirs := propose(ctx, forAnotherTeam), applied(ctx, "shop"), applied(ctx, "agents")
		provider.SetGroups("both-teams", "sre", "other-team")
		both, v, outsider := visit(ctx, site, "both-teams"), visit(ctx, site, "approver1"), visit(ctx, site, "outsider")
		lists := func(name string) OmegaMatcher { return HaveField("Body", ContainSubstring(name)) }
		Eventually(both.open).WithArguments(ctx, site).Should(And(lists(p.Name), lists(foreign.Name), lists(ours.GetName()), lists(theirs.GetName())))

		Expect(v.open(ctx, site)).To(And(lists(p.Name), lists(ours.GetName()), Not(lists(foreign.Name)), Not(lists(theirs.GetName()))))
		Expect(v.open(ctx, site+"/proposals")).To(And(lists(p.Name), Not(lists(foreign.Name))))
		Expect(v.open(ctx, site+"/patches")).To(And(lists(ours.GetName()), Not(lists(theirs.GetName()))))
		Expect(outsider.open(ctx, site)).To(And(show("Nothing is waiting for you."), show("signed in as outsider"), show("ask an administrator")))

		absent := v.open(ctx, site+"/proposals/agents/absent")
		Expect(absent.Status).To(Equal(http.StatusNotFound))
		for _, address := range []string{pageOf(foreign), patchPageOf(theirs), site + "/proposals/agents/a%25b", site + "/patches/%2e%2e%2f"} {
			Expect(v.open(ctx, address).Body).To(Equal(absent.Body))
		}
	})

	It("takes a decided Proposal out of the inbox, and pages a long list", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		v.submit(ctx, "Apply")
		for range 51 {
			propose(ctx)
		}
		count := func(address string) int { return strings.Count(v.open(ctx, site+address).Body, title) }
		Eventually(count).WithArguments("/proposals?proposals=50").Should(Equal(2))
		Expect(count("/?proposals=50")).To(Equal(1))
		Expect(count("/?proposals=500")).To(Equal(1), "past the end is the last page")
		Expect(count("/?proposals=-3")).To(Equal(50))
		Expect(v.page.Body).To(ContainSubstring(`href="?proposals=50" rel="next"`))
	})

	DescribeTable("offers remedies and undo for a patch whose Proposal is gone",
		func(ctx context.Context, namespace string, action v1alpha1.Action, order string) {
			patch := applied(ctx, namespace)
			v := visit(ctx, patchPageOf(patch), "approver1")
			Expect(v.page).To(And(show(newValue), show("Approved by approver2"), show("Managed by Argo CD")))
			Expect(v.submit(ctx, string(action), "reason", "Git is behind")).To(And(say(http.StatusOK, "Counted"), show("Git is behind")))
			Expect(v.page.Form(string(action))).To(BeNil())
			Expect(latest(ctx, patch).GetStatus()).To(And(HaveField(order+".Action", action), HaveField(order+".Reason", "Git is behind")))
		},
		Entry("a pull request", "shop", v1alpha1.ActionPullRequest, "RemedyOrder"),
		Entry("an ignore rule", "shop", v1alpha1.ActionIgnoreRule, "RemedyOrder"),
		Entry("undo, cluster-scoped", "", v1alpha1.ActionRevert, "RevertOrder"),
	)

	It("shows where a remedy stands, and what choosing the ignore rule accepts", func(ctx context.Context) {
		patch := applied(ctx, "shop")
		gitOps := patch.GetStatus().GitOps
		gitOps.Remedy = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyFailed, Message: "The file is generated.", Diff: "-limit: <100>"}
		gitOps.Preparing = &v1alpha1.Remedy{Type: v1alpha1.RemedyIgnoreRule, Message: "GitHub is down."}
		gitOps.Confirm = []string{"Another rule wakes."}
		gitOps.Rules = []v1alpha1.IgnoreRule{{Owner: *argoCD, Paths: []string{"/data/limit"}, State: v1alpha1.RuleMissing, ApprovedBy: "approver2", Since: patch.GetCreationTimestamp()}}
		Expect(k8s.Status().Update(ctx, patch)).To(Succeed())
		Expect(visit(ctx, patchPageOf(patch), "approver1").page).To(And(
			show("Pull request: Failed. The file is generated."), show("-limit: <100>"), show("Ignore rule: being prepared. GitHub is down."),
			show("Another rule wakes."), show("Ignore rule on Argo CD Application argocd/shop: Missing."), show("For /data/limit, chosen by approver2")))
	})

	It("offers undo for a trusted author's patch, which never had a Proposal", func(ctx context.Context) {
		patch := applied(ctx, "shop")
		grant := patch.GetStatus().Grant
		grant.Proposal, grant.Fields, grant.Trusted = nil, nil, true
		patch.GetStatus().GitOps, patch.GetStatus().Conditions = nil, nil
		Expect(gate.Grants.Sign(ctx, patch, grant)).To(Succeed())
		Expect(k8s.Status().Update(ctx, patch)).To(Succeed())
		v := visit(ctx, patchPageOf(patch), "approver1")
		Expect(v.page).To(And(show("trusted author"), show(newValue)))
		Expect(v.submit(ctx, "Revert")).To(say(http.StatusOK, "undoing"))
	})

	It("refuses a form from another site, one that is too large, and one without a session", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		form := *v.page.Form("Apply")
		Expect(v.Submit(ctx, &form, url.Values{"reason": {strings.Repeat("x", 65<<10)}})).To(say(http.StatusRequestEntityTooLarge, "64 KiB"))
		Expect(standin.NewBrowser().Submit(ctx, &form, nil)).To(say(http.StatusUnauthorized, "session has ended"))
		form.Origin = "https://other.example"
		Expect(v.Submit(ctx, &form, nil)).To(say(http.StatusForbidden, "another site"))
		Expect(v.Get(ctx, pageOf(p)+"?"+form.Values.Encode())).To(HaveField("Message()", BeEmpty()), "a GET decides nothing")
		Expect(latest(ctx, p)).To(beUndecided())
	})

	It("ends a session at sign-out, also for a copy of its cookie, and after 12 hours", func(ctx context.Context) {
		v, copied, other, address := visit(ctx, site, "approver1"), standin.NewBrowser(), visit(ctx, site, "approver1"), must(url.Parse(site))
		atProvider := HaveField("URL.String()", HavePrefix(provider.URL))
		copied.Client.Jar.SetCookies(address, v.Client.Jar.Cookies(address))
		Expect(copied.Get(ctx, site)).NotTo(atProvider)
		Expect(v.submit(ctx, "sign-out")).To(say(http.StatusOK, "signed out"))
		Expect(copied.Get(ctx, site)).To(atProvider)
		Expect(other.Get(ctx, site)).NotTo(atProvider)
		now.skip(12 * time.Hour)
		Expect(other.Get(ctx, site)).To(atProvider)
	})

	It("guards its cookies and pages over HTTPS", func(ctx context.Context) {
		recorder := httptest.NewRecorder()
		must(newReplica(ctx, "https://countersign.example").Handler()).ServeHTTP(recorder, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		Expect(http.ParseSetCookie(recorder.Header().Get("Set-Cookie"))).To(And(
			HaveField("Name", HavePrefix("__Host-")), HaveField("Secure", true), HaveField("HttpOnly", true), HaveField("SameSite", http.SameSiteLaxMode)))
		Expect(recorder.Header().Get("Content-Security-Policy")).To(And(HavePrefix("default-src 'none'"), ContainSubstring("frame-ancestors 'none'"), Not(ContainSubstring("unsafe"))))
		Expect(recorder.Header().Get("Cache-Control")).To(Equal("no-store"))
	})
})
