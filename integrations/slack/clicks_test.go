package slack_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/integrations/slack"
	"github.com/countersign/countersign/internal/links"
	standin "github.com/countersign/countersign/test/standins/slack"
)

// gateFunc stands in front of the real gate.
type gateFunc func(context.Context, approvals.Request) (approvals.Result, error)

func (f gateFunc) Decide(ctx context.Context, r approvals.Request) (approvals.Result, error) {
	return f(ctx, r)
}

func status(request *http.Request) int {
	GinkgoHelper()
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode
}

var _ = Describe("A click", func() {
	var (
		w     *world
		p     *v1alpha1.Proposal
		card  standin.Message
		drain func()
	)
	approve := func(user string) standin.Interaction { return w.interaction(user, card, card.Buttons()[0]) }
	decisions := func() []v1alpha1.Decision { return w.stored(p).Status.Decisions }
	BeforeEach(func() {
		w = newWorld()
		p = w.propose("raise")
		w.lead()
		drain = w.replica()
		card = w.card(p)
	})

	It("counts each person once, and approves at quorum", func() {
		Expect(w.click("approver1", p, "approve")).To(ContainSubstring("Your approval is counted"))
		Expect(decisions()).To(ConsistOf(And(HaveField("Channel", v1alpha1.ChannelSlack), HaveField("Digest", p.Status.Digest))))
		w.card(p, "Approvals 1 of 2", "approver1@example.com approved (Slack)")
		Expect(w.click("approver1", p, "approve")).To(ContainSubstring("already counted"))
		Expect(w.click("approver2", p, "approve-as-pr")).To(ContainSubstring("Approved as a pull request"))
		Expect(w.card(p, "Being applied · prod-eu", "approver2@example.com approved as a pull request").Actions()).To(BeEmpty())
	})

	It("rejects with the dialog's reason, kept as text", func() {
		reason := "Not during the sale <!channel> & *after*"
		reply, err := w.slack.Click(w.ctx, standin.Click{User: "approver1", Proposal: key(p), Action: "reject", Reason: reason})
		Expect(err).NotTo(HaveOccurred())
		Expect(reply.Text).To(HavePrefix("Rejected."))
		Expect(decisions()).To(ConsistOf(And(HaveField("Verdict", v1alpha1.VerdictReject), HaveField("Reason", reason))))
		Expect(w.card(p, "Rejected · prod-eu", reason).Actions()).To(BeEmpty())
	})

	It("chooses remedies and an undo for a patch", func() {
		patch := w.apply(p)
		setStatus(w, patch, outOfRepairs)
		w.card(p, "Add ignore rule")
		Expect(w.click("approver1", p, "ignore-rule")).To(ContainSubstring("Your vote for an ignore rule is counted"))
		w.card(p, "Votes for an ignore rule: approver1@example.com (1 of at least 2)")
		Expect(w.click("approver2", p, "pull-request")).To(ContainSubstring("preparing the pull request"))
		Expect(w.click("approver2", p, "revert")).To(ContainSubstring("undoing the change"))
		Expect(api.Client.Get(w.ctx, client.ObjectKeyFromObject(patch), patch)).To(Succeed())
		Expect(patch.Status.RemedyOrder).To(HaveField("Action", v1alpha1.ActionPullRequest))
		Expect(patch.Status.RevertOrder).To(HaveField("Action", v1alpha1.ActionRevert))
	})

	It("sends an unlinked person to sign in, with their decision in the link", func() {
		w.link("approver1", links.ErrNotLinked)
		reply, err := w.slack.Click(w.ctx, standin.Click{User: "approver1", Proposal: key(p), Action: "reject", Reason: "Too much."})
		Expect(err).NotTo(HaveOccurred())
		Expect(reply.Text).To(HavePrefix("Not counted yet."))
		address, err := url.Parse(reply.SignInURL)
		Expect(err).NotTo(HaveOccurred())
		Expect(w.invites.Open(address.Query().Get(links.InviteParameter))).To(And(
			HaveField("Account", links.Account{Channel: v1alpha1.ChannelSlack, Realm: standin.TeamID, ID: "U0APPROVER1", Name: "approver1"}),
			HaveField("Request.Proposal", new(p.Ref())), HaveField("Request.Digest", p.Status.Digest),
			HaveField("Request.Verdict", v1alpha1.VerdictReject), HaveField("Request.Reason", "Too much.")))
		Expect(decisions()).To(BeEmpty())
		Expect(w.slack.Messages()).To(HaveLen(1), "the link is for that person alone")
	})

	It("tells whoever may not decide why not", func() {
		for user, why := range map[string]string{
			"outsider": "is not an approver", "guest": "guest account", "partner": "members of this workspace", "robot": "A bot", "departed": "deactivated",
		} {
			w.link(user, nil)
			Expect(w.click(user, p, "approve")).To(containing("Not counted.", why), user)
			Expect(w.click(user, p, "reject")).To(containing("Not counted.", why), user)
		}
		w.link("approver1", approvals.Refuse("Overage", "You are in too many groups."))
		Expect(w.click("approver1", p, "approve")).To(containing("Not counted.", "too many groups"))
		Expect(decisions()).To(BeEmpty())
	})

	It("is refused from another app or workspace, or from a button that is not ours", func() {
		for member, value := range map[string]any{"api_app_id": "A0OTHER", "team": map[string]string{"id": "T0OTHER"}} {
			interaction := approve("approver1")
			interaction.Payload[member] = value
			Expect(w.send(interaction)).To(containing("Not counted.", "another Slack app or workspace"))
		}
		ours := card.Buttons()[0].Value
		for _, button := range []standin.Button{
			{ActionID: "delete", Value: ours}, {ActionID: "approve", Value: "nonsense"}, {ActionID: "approve", Value: strings.Replace(ours, string(p.UID), "", 1)},
		} {
			Expect(w.send(w.interaction("approver1", card, button))).To(containing("Not counted.", "not one that Countersign knows"))
		}
		Expect(decisions()).To(BeEmpty())
	})

	It("does not approve a change that the card had to cut", func() {
		large := w.propose("large", func(p *v1alpha1.Proposal) {
			p.Status.Preview[0].Fields[0].After = `"` + strings.Repeat("x", 20_000) + `"`
		})
		cut := w.card(large, "Cut: the change is too large", "Approve on the review page ("+reviewURL+"/proposals/"+key(large))
		Expect(cut.Actions()).To(Equal([]string{"reject"}))
		forged := cut.Buttons()[0]
		for _, forged.ActionID = range []string{"approve", "approve-as-pr"} {
			Expect(w.send(w.interaction("approver1", cut, forged))).To(containing("Not counted.", "/proposals/"+key(large)))
		}
		Expect(w.stored(large).Status.Decisions).To(BeEmpty())
		Expect(w.click("approver1", large, "reject")).To(HavePrefix("Rejected."))
	})

	It("does not accept consequences of an ignore rule that the card left out", func() {
		patch := w.apply(p)
		setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
			outOfRepairs(patch)
			patch.Status.GitOps.Confirm = []string{strings.Repeat("It wakes a rule. ", 500)}
		})
		card = w.card(p, "more consequences than a card can show")
		Expect(card.Actions()).To(Equal([]string{"pull-request", "revert"}))
		value := strings.Replace(card.Buttons()[0].Value,
			approvals.ActionDigest(patch, v1alpha1.ActionPullRequest), approvals.ActionDigest(patch, v1alpha1.ActionIgnoreRule), 1)
		Expect(w.send(w.interaction("approver1", card, standin.Button{ActionID: "ignore-rule", Value: value}))).To(containing("Not counted.", "too large"))
	})

	It("does not accept consequences of a pull request that the card left out", func() {
		patch := w.apply(p)
		setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
			outOfRepairs(patch)
			patch.Status.GitOps.Confirm = []string{strings.Repeat("A label changes. ", 500), "sha256:0"}
			patch.Status.GitOps.Remedy = &v1alpha1.Remedy{
				Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyAwaitingConfirmation, Edit: &v1alpha1.GitEdit{Consequences: []v1alpha1.Consequence{{}}},
			}
		})
		card = w.card(p, "The pull request has more consequences than a card can show")
		Expect(card.Actions()).To(Equal([]string{"ignore-rule", "revert"}))
		value := strings.Replace(card.Buttons()[0].Value,
			approvals.ActionDigest(patch, v1alpha1.ActionIgnoreRule), approvals.ActionDigest(patch, v1alpha1.ActionPullRequest), 1)
		Expect(w.send(w.interaction("approver1", card, standin.Button{ActionID: "pull-request", Value: value}))).To(containing("Not counted.", "too large"))
	})

	It("is turned away unless it is signed, recent and small", func() {
		signed := func(secret string, at time.Time, change func(map[string]any)) *http.Request {
			payload := approve("approver1").Payload
			if change != nil {
				change(payload)
			}
			request, err := standin.SignedRequest(w.ctx, w.requestURL, secret, at, payload)
			Expect(err).NotTo(HaveOccurred())
			return request
		}
		now := time.Now()
		Expect(status(signed("guessed", now, nil))).To(Equal(http.StatusUnauthorized))
		Expect(status(signed("", now, nil))).To(Equal(http.StatusUnauthorized))
		Expect(status(signed(standin.SigningSecret, now.Add(-6*time.Minute), nil))).To(Equal(http.StatusUnauthorized))
		Expect(status(signed(standin.SigningSecret, now.Add(time.Hour), nil))).To(Equal(http.StatusUnauthorized))

		unsigned := signed(standin.SigningSecret, now, nil)
		unsigned.Header.Del("X-Slack-Signature")
		Expect(status(unsigned)).To(Equal(http.StatusUnauthorized))

		swapped := signed(standin.SigningSecret, now, nil)
		body, err := io.ReadAll(swapped.Body)
		Expect(err).NotTo(HaveOccurred())
		swapped.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), "U0APPROVER1", "U0APPROVER2")))
		Expect(status(swapped)).To(Equal(http.StatusUnauthorized))

		Expect(status(signed(standin.SigningSecret, now, func(p map[string]any) { p["padding"] = strings.Repeat("x", 1<<20) }))).To(Equal(http.StatusRequestEntityTooLarge))
		Expect(status(signed(standin.SigningSecret, now, func(p map[string]any) { p["user"] = 7 }))).To(Equal(http.StatusBadRequest))
		drain()
		Expect(decisions()).To(BeEmpty())
	})

	It("changes nothing when it is replayed, to the same replica or another", func() {
		first := approve("approver1")
		Expect(w.send(first)).To(ContainSubstring("counted"))
		Expect(w.click("approver1", p, "approve-as-pr")).To(ContainSubstring("counted"))
		Expect(w.slack.Deliver(w.ctx, first.Payload)).To(Succeed())
		drain()
		Expect(w.slack.Ephemerals("approver1")).To(HaveLen(2))

		drain = w.replica()
		Expect(w.slack.Deliver(w.ctx, first.Payload)).To(Succeed())
		drain()
		Expect(w.slack.Ephemerals("approver1")[2].Plain()).To(containing("Not counted.", "decided again"))
		Expect(decisions()).To(ConsistOf(HaveField("Action", v1alpha1.ActionApproveAsPullRequest)))
	})

	It("is acknowledged before the gate answers, and called counted only after", func() {
		reached, release := make(chan struct{}), make(chan struct{})
		drain = w.replica(func(in *slack.Interactions) {
			in.Gate = gateFunc(func(ctx context.Context, r approvals.Request) (approvals.Result, error) {
				close(reached)
				<-release
				return gate.Decide(ctx, r)
			})
		})
		Expect(w.slack.Deliver(w.ctx, approve("approver1").Payload)).To(Succeed())
		Eventually(reached).Should(BeClosed())
		Expect(w.slack.Ephemerals("approver1")).To(BeEmpty())
		close(release)
		drain()
		Expect(w.slack.Ephemerals("approver1")).To(ConsistOf(HaveField("Plain()", ContainSubstring("is counted"))))
	})

	It("asks for another try while something is down, and approves nothing", func() {
		w.slack.Fail("users.info", standin.Fault{Status: http.StatusBadGateway, Times: 1})
		Expect(w.click("approver1", p, "approve")).To(ContainSubstring("try again"))
		w.slack.Fail("views.open", standin.Fault{Error: "expired_trigger_id", Times: 1})
		Expect(w.click("approver1", p, "reject")).To(ContainSubstring("try again"))
		w.link("approver1", errors.New("idp.internal refused the connection"))
		Expect(w.click("approver1", p, "approve")).To(And(ContainSubstring("try again"), Not(ContainSubstring("idp.internal"))))
		Expect(w.logged()).To(ContainSubstring("idp.internal"))
		Expect(decisions()).To(BeEmpty())
	})

	It("is answered through the Web API if its response URL fails or is not Slack's", func() {
		w.slack.Fail(standin.ResponseURL, standin.Fault{Status: http.StatusNotFound})
		Expect(w.click("approver1", p, "approve")).To(ContainSubstring("is counted"))

		var requests atomic.Int32
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		defer elsewhere.Close()
		interaction := approve("approver2")
		interaction.Payload["response_url"] = elsewhere.URL + "/"
		Expect(w.send(interaction)).To(And(HavePrefix("Approved."), HaveSuffix("This answers your click on %s", p.Name)))
		Expect(requests.Load()).To(BeZero())
	})

	It("arrives through Socket Mode at any replica, also after Slack has reconnected them", func() {
		w.slack.SetInteractionsURL("")
		var served [2]atomic.Int32
		for i := range served {
			w.replica(func(in *slack.Interactions) {
				in.SigningSecret, in.AppToken = "", secret(standin.AppToken)
				in.Gate = gateFunc(func(ctx context.Context, r approvals.Request) (approvals.Result, error) {
					served[i].Add(1)
					return gate.Decide(ctx, r)
				})
			})
		}
		Eventually(w.slack.Sockets).Should(Equal(2))
		Expect(w.click("approver1", p, "approve")).To(ContainSubstring("is counted"))
		Expect(w.click("outsider", p, "approve")).To(ContainSubstring("not an approver"))
		Expect([]int32{served[0].Load(), served[1].Load()}).To(HaveEach(int32(1)))

		w.slack.Disconnect()
		Eventually(w.slack.Sockets).Should(Equal(2))
		Expect(w.click("approver2", p, "reject")).To(HavePrefix("Rejected."))
	})
})
