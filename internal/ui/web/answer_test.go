package web_test

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	standin "github.com/countersign/countersign/test/standins/oidc"
)

// firstResponse sends a form, and does not follow the answer.
func (v *visitor) firstResponse(ctx context.Context, form *standin.Form, values url.Values) *standin.Page {
	GinkgoHelper()
	v.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	defer func() { v.Client.CheckRedirect = nil }()
	return must(v.Submit(ctx, form, values))
}

// poll asks as the script of the current page does.
func (v *visitor) poll(ctx context.Context) *standin.Page {
	GinkgoHelper()
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, v.page.URL.String(), nil))
	request.Header.Set("Countersign-Seen", regexp.MustCompile(`data-version="(\w+)"`).FindStringSubmatch(v.page.Body)[1])
	return must(v.Do(request))
}

// remake replaces a Proposal with another of its name.
func remake(ctx context.Context, p *v1alpha1.Proposal) *v1alpha1.Proposal {
	GinkgoHelper()
	Expect(k8s.Delete(ctx, p)).To(Succeed())
	return propose(ctx, func(namesake *v1alpha1.Proposal) { namesake.Name, namesake.Spec.Title = p.Name, "Something else" })
}

var _ = Describe("A form", func() {
	var p *v1alpha1.Proposal
	BeforeEach(func(ctx context.Context) { p = propose(ctx) })

	It("is answered by a redirect, whichever it is", func(ctx context.Context) {
		v := visit(ctx, invite(slack("approver1"), approval(p)), "approver1")
		follow := func(form *standin.Form, to, message string) {
			GinkgoHelper()
			Expect(v.firstResponse(ctx, form, nil)).To(And(HaveField("Status", http.StatusSeeOther), HaveField("Header", HaveKeyWithValue("Location", []string{strings.TrimPrefix(to, site)}))))
			Expect(v.open(ctx, to).Message()).To(ContainSubstring(message))
		}
		follow(v.page.Form("confirm"), pageOf(p), "Approved")
		Expect(v.page).To(show("is linked to approver1"))
		Expect(v.open(ctx, pageOf(p))).To(And(HaveField("Message()", BeEmpty()), HaveField("Status", http.StatusOK)), "an answer is shown once")

		patch := patchPageOf(applied(ctx, "shop"))
		undo := v.open(ctx, patch).Form("Revert")
		follow(undo, patch, "Counted")
		follow(v.open(ctx, site+"/account").FormWith("unlink"), site+"/account", "unlinked")
		Expect(v.open(ctx, site+"/account").Status).To(Equal(http.StatusOK))
		follow(v.page.Form("sign-out"), site+"/answer", "signed out")
		follow(undo, site+"/answer", "session has ended")
	})

	It("keeps a reason that is too long for a cookie, at an address where a reload decides nothing", func(ctx context.Context) {
		reason := strings.Repeat("界<", approvals.MaxReason/2)
		v := visit(ctx, pageOf(p), "oncall")
		form := *v.page.Form("BreakGlass")
		page := v.submit(ctx, "BreakGlass", "reason", reason, "revertAfter", "soon")
		Expect(page).To(say(http.StatusForbidden, "such as 2h"))
		Expect(page.Form("BreakGlass").Values.Get("reason")).To(Equal(reason))

		form.Action = page.URL
		Expect(v.Submit(ctx, &form, url.Values{"reason": {reason}, "revertAfter": {"1h"}})).To(HaveField("Message()", BeEmpty()))
		Expect(latest(ctx, p)).To(beUndecided())
		Expect(v.submit(ctx, "BreakGlass", "revertAfter", "1h")).To(say(http.StatusOK, "Approved"))
	})

	It("keeps its reason when the form itself is gone", func(ctx context.Context) {
		late := visit(ctx, pageOf(p), "approver2")
		visit(ctx, pageOf(p), "approver1").submit(ctx, "Apply")
		Expect(late.submit(ctx, "Reject", "reason", "Second thoughts")).To(And(say(http.StatusForbidden, "already approved"), show("What you wrote: Second thoughts")))
	})

	It("is not answered above a preview that is void", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		approvals.Void(p, "The target has changed.")
		Expect(k8s.Status().Update(ctx, p)).To(Succeed())
		Expect(v.submit(ctx, "Apply")).To(And(say(http.StatusForbidden, "decide again"), Not(HaveField("Body", ContainSubstring("<ins>")))))
	})

	It("is not answered above the buttons of a namesake", func(ctx context.Context) {
		v := visit(ctx, pageOf(p), "approver1")
		namesake := remake(ctx, p)
		Expect(v.submit(ctx, "Apply")).To(And(say(http.StatusForbidden, "withdrawn"), show("under the same name"), Not(show("Something else"))))
		Expect(v.page.FormWith("verdict")).To(BeNil())
		Expect(latest(ctx, namesake)).To(beUndecided())
	})
})

var _ = Describe("A visitor", func() {
	It("is led back to their address after a sign-in that was refused", func(ctx context.Context) {
		address := pageOf(propose(ctx))
		v := visit(ctx, address, "nobody")
		Expect(v.open(ctx, v.page.URL.String())).To(And(say(http.StatusForbidden, "cancelled or refused"), HaveField("Body", ContainSubstring(`href="`+address+`"`))))
	})

	It("is told who they are and whom to ask, if no policy names them", func(ctx context.Context) {
		Expect(visit(ctx, pageOf(propose(ctx)), "outsider").page).To(And(say(http.StatusNotFound, "does not exist"), show("signed in as outsider"), show("ask an administrator")))
	})

	It("has a script that is sent nothing until the object changes, takes no answer away, and starts no sign-in", func(ctx context.Context) {
		p := propose(ctx)
		v := visit(ctx, pageOf(p), "approver1")
		Eventually(v.poll).WithArguments(ctx).Should(HaveField("Status", http.StatusNoContent))
		v.firstResponse(ctx, v.page.Form("Apply"), nil)
		Eventually(v.poll).WithArguments(ctx).Should(And(show("approver1 via Web"), HaveField("Message()", BeEmpty())))
		Expect(v.open(ctx, pageOf(p))).To(say(http.StatusOK, "Approved"))
		v.firstResponse(ctx, v.page.Form("sign-out"), nil)
		Expect(v.poll(ctx).Status).To(Equal(http.StatusUnauthorized))
	})
})
