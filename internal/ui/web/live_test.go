package web_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/batch"
)

// requireApprovals sets the quorum of shop's policy, until the spec ends.
func requireApprovals(ctx context.Context, n int32) {
	GinkgoHelper()
	set := func(ctx context.Context, n int32) error {
		policy := latest(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
		policy.Spec.RequiredApprovals = &n
		return k8s.Update(ctx, policy)
	}
	Expect(set(ctx, n)).To(Succeed())
	DeferCleanup(set, int32(1))
}

func (t tab) signIn(address string) {
	GinkgoHelper()
	t.load(chromedp.Navigate(address))
	t.click("button[value=approver1]")
}

func (t tab) awaitText(selector, text string) {
	GinkgoHelper()
	Eventually(t.text).WithArguments(selector).Should(ContainSubstring(text))
}

// beginRejecting types a reason, and leaves the cursor there.
func (t tab) beginRejecting(reason string) {
	GinkgoHelper()
	t.do(chromedp.Click(chromedp.CSS("details:has(#Reject) summary")), chromedp.SendKeys(chromedp.CSS("#Reject textarea"), reason))
}

var _ = Describe("A page in Chromium", Ordered, func() {
	var t tab
	BeforeAll(func() { t = openChromium() })

	It("does not overturn a later vote when it is reloaded", func(ctx context.Context) {
		requireApprovals(ctx, 2)
		p := propose(ctx)
		t.signIn(pageOf(p))
		t.click("#Apply button")
		Expect(t.text("#message")).To(ContainSubstring("needs 1 more"))
		visit(ctx, pageOf(p), "approver1").submit(ctx, "ApproveAsPullRequest")
		t.load(chromedp.Reload())
		Expect(t.text("#message")).To(BeEmpty())
		Expect(latest(ctx, p).Status.Decisions).To(ConsistOf(HaveField("Action", v1alpha1.ActionApproveAsPullRequest)))
	})

	It("ticks all of an owner's changes, and takes the tick off one whose preview is drawn again", func(ctx context.Context) {
		whole, parts := proposeIndependent(ctx, 3)
		ticked := func() []string {
			return evaluate[[]string](t, "[...document.querySelectorAll(':checked')].map(box => box.value)")
		}
		t.signIn(pageOf(whole))
		t.do(chromedp.Click(chromedp.CSS("[data-all]")), chromedp.KeyEvent(kb.Enter))
		Expect(ticked()).To(Equal([]string{"1 2 3", "1", "2", "3"}))

		parts[1].Status.Digest = "sha256:another"
		Expect(k8s.Status().Update(ctx, parts[1])).To(Succeed())
		batch.Gather(whole, parts, "")
		Expect(k8s.Status().Update(ctx, whole)).To(Succeed())
		t.awaitText("#live", "has changed since")
		t.do(chromedp.Click(chromedp.CSS("#live-show")))
		Expect(ticked()).To(Equal([]string{"1", "3"}))
		Eventually(func() bool { return evaluate[bool](t, "document.querySelector('[value=Apply]').disabled") }).Should(BeFalse())
		t.click("[value=Apply]")
		Expect(t.text("#message")).To(HaveSuffix("2 of 2 chosen. Changes 1, 3: Approved."))
		Expect(latest(ctx, parts[1])).To(beUndecided())
	})

	It("follows its Proposal, and keeps what is being typed", func(ctx context.Context) {
		requireApprovals(ctx, 2)
		provider.SetGroups("third", "sre")
		p := propose(ctx)
		t.signIn(pageOf(p))
		t.beginRejecting("Not before")
		visit(ctx, pageOf(p), "approver2").submit(ctx, "Apply")
		t.awaitText("#page", "approver2 via Web")
		t.do(chromedp.KeyEvent(" Monday"))
		Expect(evaluate[string](t, "document.activeElement.value")).To(Equal("Not before Monday"))

		visit(ctx, pageOf(p), "third").submit(ctx, "Apply")
		t.awaitText("#unsent", "Not before Monday")
		Expect(t.text("#Apply")).To(BeEmpty())
	})

	It("takes up a new preview only when asked, even after a time without any", func(ctx context.Context) {
		p := propose(ctx)
		t.signIn(pageOf(p))
		t.beginRejecting("Too much")
		approvals.Void(p, "The target has changed.")
		Expect(k8s.Status().Update(ctx, p)).To(Succeed())
		t.awaitText("#page", "no preview yet")

		p.Status.Preview[0].Fields = []v1alpha1.FieldChange{{Path: "/data/limit", Before: `"100"`, After: `"a million"`}}
		p.Status.Digest = "sha256:redrawn"
		approvals.SetPhase(p, v1alpha1.PhaseAwaitingApproval, "AwaitingApproval", "Waiting for 1 approval.")
		Expect(k8s.Status().Update(ctx, p)).To(Succeed())
		t.awaitText("#live", "has changed")
		Expect(t.text("#page")).NotTo(ContainSubstring("a million"))
		t.inspect("changed")

		t.do(chromedp.Click(chromedp.CSS("#live-show")), chromedp.WaitEnabled(chromedp.CSS("#Reject button")))
		Expect(t.text("#page")).To(ContainSubstring("a million"))
		t.click("#Reject button")
		Expect(latest(ctx, p).Status.Decisions).To(ConsistOf(And(HaveField("Reason", "Too much"), HaveField("Digest", "sha256:redrawn"))))
	})

	It("does not put a namesake under its buttons", func(ctx context.Context) {
		p := propose(ctx)
		t.signIn(pageOf(p))
		remake(ctx, p)
		t.awaitText("#live", "has changed")
		Expect(t.text("h1")).To(Equal(title))
		Expect(evaluate[int](t, "document.querySelectorAll('#page button:enabled').length")).To(BeZero())
	})

	It("adds to the inbox, and says when the session has ended", func(ctx context.Context) {
		t.signIn(site)
		t.awaitText("#page", propose(ctx).Name)
		now.skip(13 * time.Hour)
		t.awaitText("#live", "session has ended")
	})
})

var _ = Describe("Chromium", func() {
	It("searches and decides without scripts", func(ctx context.Context) {
		t := openChromium(chromedp.Flag("blink-settings", "scriptEnabled=false"))
		p, other := propose(ctx), propose(ctx)
		Eventually(visit(ctx, site, "approver2").open).WithArguments(ctx, site).Should(And(show(p.Name), show(other.Name)))
		t.signIn(site)
		Expect(t.text("noscript p")).To(ContainSubstring("Without scripts"))
		t.do(chromedp.SendKeys(chromedp.CSS("[name=q]"), p.Name))
		t.click(".search button")
		Expect(t.text("#count")).To(HavePrefix("1 of "))
		t.click(".rows a")
		t.beginRejecting("Not now")
		t.click("#Reject button")
		Expect(t.text("#message")).To(HavePrefix("Rejected"))
		t.load(chromedp.Reload())
		Expect(t.text("#message")).To(BeEmpty())
		Expect(latest(ctx, p).Status.Decisions).To(ConsistOf(HaveField("Reason", "Not now")))
	})

	It("links, approves and follows over HTTPS, behind a proxy that rewrites the Host header", func(ctx context.Context) {
		proxy := httptest.NewUnstartedServer(nil)
		site = "https://" + strings.Replace(proxy.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
		replicas[0] = newReplica(ctx, site)
		behind := httptest.NewServer(must(replicas[0].Handler()))
		DeferCleanup(behind.Close)
		target := must(url.Parse(behind.URL))
		proxy.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
		proxy.StartTLS()
		DeferCleanup(proxy.Close)
		key := sha256.Sum256(proxy.Certificate().RawSubjectPublicKeyInfo)
		t := openChromium(chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))

		p := propose(ctx)
		t.signIn(invite(slack("approver1"), approval(p)))
		t.click("button[value=approver1]")
		t.click("#relay")
		t.click("#confirm button")
		Expect(t.text("#message")).To(Equal("Approved."))
		Expect(evaluate[string](t, "location.href")).To(Equal(pageOf(p)))

		approvals.SetPhase(latest(ctx, p), v1alpha1.PhaseFailed, v1alpha1.ReasonLivePatchRejected, "A webhook refused the write.")
		Expect(k8s.Status().Update(ctx, p)).To(Succeed())
		t.awaitText("#page", "A webhook refused the write.")
		Expect(t.text("main")).NotTo(ContainSubstring("Approved."))
		t.click("#sign-out button")
		Expect(t.text("#message")).To(ContainSubstring("signed out"))
	})
})
