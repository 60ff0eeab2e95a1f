package web_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
	standin "github.com/countersign/countersign/test/standins/oidc"
)

var _ = Describe("An invite", func() {
	var p *v1alpha1.Proposal
	BeforeEach(func(ctx context.Context) { p = propose(ctx) })

	expectNothing := func(ctx context.Context, user string) {
		GinkgoHelper()
		Expect(latest(ctx, p)).To(beUndecided())
		Expect(identity(ctx, slack(user))).Error().To(MatchError(links.ErrNotLinked))
	}

	// signInOnly answers the provider's page, and returns the callback's address without following it.
	signInOnly := func(ctx context.Context, browser *standin.Browser) string {
		GinkgoHelper()
		form := must(browser.Get(ctx, invite(slack("approver1"), approval(p)))).FormWith("user")
		browser.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		defer func() { browser.Client.CheckRedirect = nil }()
		return must(browser.Submit(ctx, form, url.Values{"user": {"approver1"}})).Header.Get("Location")
	}

	It("names both accounts and shows the change, and one POST links and decides", func(ctx context.Context) {
		user := newUser("first-click")
		v := visit(ctx, invite(slack(user), approval(p)), user)
		Expect(v.page).To(And(show("Slack account first-click U-first-click"), show("will decide as first-click"), show(title), show(`"100" "`+newValue+`"`), show(clusterName)))
		expectNothing(ctx, user)

		Expect(v.submit(ctx, "confirm")).To(say(http.StatusOK, "Approved"))
		Expect(latest(ctx, p).Status.Phase).To(Equal(v1alpha1.PhaseApproved))
		Expect(p.Status.Decisions).To(ConsistOf(And(HaveField("Who.Subject", user), HaveField("Channel", v1alpha1.ChannelSlack), HaveField("Digest", p.Status.Digest))))
		Expect(identity(ctx, slack(user))).To(Equal(v1alpha1.Identity{Issuer: provider.URL, Subject: user, Username: user, Email: user + "@example.com", Groups: []string{"sre"}}))
		Expect(linkRecords(ctx, user)).To(Equal([]string{"intent Linked", "outcome Linked"}))
	})

	It("carries a GitHub review's rejection, with a reason that its author can complete", func(ctx context.Context) {
		request := approval(p)
		request.Channel, request.Source, request.Verdict, request.Reason = v1alpha1.ChannelGitHub, "42", v1alpha1.VerdictReject, strings.Repeat("Too risky. ", 500)
		v := visit(ctx, invite(account(v1alpha1.ChannelGitHub, "approver1"), request), "approver1")
		Expect(v.page).To(show("your reviews of open approval pull requests count"))
		Expect(v.page.Form("confirm").Values.Get("reason")).To(And(HavePrefix("Too risky."), HaveSuffix("…")))
		Expect(v.submit(ctx, "confirm", "reason", "Too risky.")).To(say(http.StatusOK, "Rejected"))
		Expect(latest(ctx, p).Status.Decisions).To(ConsistOf(And(HaveField("Reason", "Too risky."), HaveField("Source", "42"), HaveField("Channel", v1alpha1.ChannelGitHub))))
	})

	It("completes a remedy", func(ctx context.Context) {
		patch := applied(ctx, "shop")
		v := visit(ctx, invite(slack("approver1"), approvals.Request{
			Action: v1alpha1.ActionPullRequest, Verdict: v1alpha1.VerdictApprove, Patch: new(patch.Ref()), Digest: approvals.ActionDigest(patch, v1alpha1.ActionPullRequest),
		}), "approver1")
		Expect(v.page).To(And(show(newValue), show("Link and open pull request")))
		Expect(v.submit(ctx, "confirm")).To(say(http.StatusOK, "pull request"))
		Expect(latest(ctx, patch).GetStatus().RemedyOrder.Action).To(Equal(v1alpha1.ActionPullRequest))
	})

	It("gains nothing by being forwarded to an approver", func(ctx context.Context) {
		Expect(standin.NewBrowser().Follow(ctx, invite(slack("outsider"), approval(p)), "approver1")).To(ContainSubstring("made for another Slack account"))
		expectNothing(ctx, "outsider")
		expectNothing(ctx, "approver1")
	})

	It("gains nothing in the hands of someone who has the URL but not the account", func(ctx context.Context) {
		Expect(standin.NewBrowser().Follow(ctx, invite(slack("approver1"), approval(p)), "outsider")).To(ContainSubstring("made for another Slack account"))
		expectNothing(ctx, "approver1")
	})

	It("is not finished by forwarding its last page to a signed-in approver", func(ctx context.Context) {
		form := visit(ctx, invite(slack("outsider"), approval(p)), "outsider").page.Form("confirm")
		Expect(visit(ctx, site, "approver1").Submit(ctx, form, nil)).To(say(http.StatusBadRequest, "another browser"))
		expectNothing(ctx, "outsider")
	})

	It("cannot skip the proof of the account", func(ctx context.Context) {
		browser := standin.NewBrowser()
		proof := must(browser.Get(ctx, signInOnly(ctx, browser)))
		Expect(browser.Get(ctx, site+"/link/confirm?state="+proof.URL.Query().Get("state"))).To(say(http.StatusBadRequest, "Start again"))
	})

	It("is not confirmed by someone else who has since signed in at that browser", func(ctx context.Context) {
		v := visit(ctx, invite(slack("outsider"), approval(p)), "outsider")
		form := v.page.Form("confirm")
		v.submit(ctx, "sign-out")
		Expect(v.SignIn(ctx, site, "approver1")).To(show("Signed in as approver1"))
		Expect(v.Submit(ctx, form, nil)).To(say(http.StatusUnauthorized, "nothing was linked"))
		expectNothing(ctx, "outsider")
	})

	It("takes a callback once, and only in the browser that started it", func(ctx context.Context) {
		browser, copied, address := standin.NewBrowser(), standin.NewBrowser(), must(url.Parse(site))
		callback := signInOnly(ctx, browser)
		Expect(copied.Get(ctx, callback)).To(say(http.StatusBadRequest, "another browser"))
		copied.Client.Jar.SetCookies(address, browser.Client.Jar.Cookies(address))

		Expect(must(browser.Get(ctx, callback)).URL.String()).To(HavePrefix(accounts.URL))
		Expect(browser.Get(ctx, callback)).To(say(http.StatusBadRequest, "already used"))
		Expect(copied.Get(ctx, callback)).To(say(http.StatusBadGateway, "invalid_grant"))
	})

	DescribeTable("links and decides nothing after a bad sign-in",
		func(ctx context.Context, ours, theirs standin.Behaviour, why string) {
			provider.Set(ours)
			accounts.Set(theirs)
			Expect(standin.NewBrowser().Follow(ctx, invite(slack("approver1"), approval(p)), "approver1")).To(ContainSubstring(why))
			expectNothing(ctx, "approver1")
		},
		Entry("an expired token", standin.Behaviour{Expired: true}, standin.Behaviour{}, "token is expired"),
		Entry("a wrong audience", standin.Behaviour{WrongAudience: true}, standin.Behaviour{}, "expected audience"),
		Entry("a wrong nonce", standin.Behaviour{WrongNonce: true}, standin.Behaviour{}, "nonce"),
		Entry("group overage", standin.Behaviour{Overage: true}, standin.Behaviour{}, "too many groups"),
		Entry("an outage", standin.Behaviour{Outage: standin.Failing}, standin.Behaviour{}, "Try again"),
		Entry("a bad token from the channel", standin.Behaviour{}, standin.Behaviour{WrongNonce: true}, "Signing in with Slack failed"),
	)

	It("says so when the provider refuses the sign-in", func(ctx context.Context) {
		Expect(standin.NewBrowser().Follow(ctx, invite(slack("nobody"), approval(p)), "nobody")).To(ContainSubstring("access_denied"))
	})

	It("expires, as does a confirmation that is left open", func(ctx context.Context) {
		address := invite(slack("approver1"), approval(p))
		v := visit(ctx, address, "approver1")
		now.skip(time.Hour)
		Expect(v.submit(ctx, "confirm")).To(say(http.StatusBadRequest, "expired"))
		Expect(v.open(ctx, address)).To(say(http.StatusBadRequest, "expired"))
		expectNothing(ctx, "approver1")
	})

	It("tells an outsider why, shows them nothing of the change, and keeps their link", func(ctx context.Context) {
		v := visit(ctx, invite(slack("outsider"), approval(p)), "outsider")
		Expect(v.page).To(And(say(http.StatusOK, "You cannot decide"), Not(show(title)), Not(show(newValue))))
		Expect(v.submit(ctx, "confirm")).To(And(say(http.StatusForbidden, "outsider is not an approver"), Not(show(newValue))))
		Expect(latest(ctx, p)).To(beUndecided())
		Expect(identity(ctx, slack("outsider"))).To(HaveField("Username", "outsider"))
	})

	It("shows the change first to someone who became an approver while the page was open", func(ctx context.Context) {
		provider.SetGroups("approver1")
		v := visit(ctx, invite(slack("approver1"), approval(p)), "approver1")
		provider.SetGroups("approver1", "sre")
		Expect(v.submit(ctx, "confirm")).To(And(show(newValue), show("Link and approve")))
		Expect(latest(ctx, p)).To(beUndecided())
	})

	It("refuses the proposer", func(ctx context.Context) {
		own := propose(ctx, func(p *v1alpha1.Proposal) { p.Spec.Proposer.Username = "approver1" })
		Expect(standin.NewBrowser().Follow(ctx, invite(slack("approver1"), approval(own)), "approver1")).To(ContainSubstring("You proposed this change"))
		Expect(latest(ctx, own)).To(beUndecided())
	})

	It("does not count for a preview that was drawn after the click", func(ctx context.Context) {
		address := invite(slack("approver1"), approval(p))
		p.Status.Digest = "sha256:redrawn"
		Expect(k8s.Status().Update(ctx, p)).To(Succeed())
		v := visit(ctx, address, "approver1")
		Expect(v.page).To(say(http.StatusOK, "no longer as you saw it"))
		Expect(v.submit(ctx, "confirm")).To(say(http.StatusForbidden, "preview has changed"))
		Expect(latest(ctx, p)).To(beUndecided())
	})

	It("approves nothing while the provider is down, and can be confirmed once it is back", func(ctx context.Context) {
		v := visit(ctx, invite(slack("approver1"), approval(p)), "approver1")
		form := v.page.Form("confirm")
		provider.Set(standin.Behaviour{Outage: standin.Failing})
		Expect(v.Submit(ctx, form, nil)).To(say(http.StatusServiceUnavailable, "Try again"))
		expectNothing(ctx, "approver1")
		provider.Set(standin.Behaviour{})
		Expect(v.Submit(ctx, form, nil)).To(say(http.StatusOK, "Approved"))
	})

	It("leaves few cookies behind however often it is abandoned", func(ctx context.Context) {
		browser := standin.NewBrowser()
		for range 20 {
			must(browser.Get(ctx, invite(slack("approver1"), approval(p))))
		}
		Expect(len(browser.Client.Jar.Cookies(must(url.Parse(site))))).To(BeNumerically("<=", 4))
	})
})
