package slack_test

import (
	"fmt"
	"net/http"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/controllers/notify"
	standin "github.com/countersign/countersign/test/standins/slack"
)

var _ = Describe("Delivery", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	DescribeTable("says what is wrong, and posts one card once it is mended",
		func(method string, fault standin.Fault, cause string) {
			w.slack.Fail(method, fault)
			w.lead()
			p := w.propose("raise")
			w.notified(p, notify.ReasonDeliveryFailed, cause)
			w.slack.Heal()
			w.notified(p, notify.ReasonDelivered)
			Expect(w.slack.Messages()).To(HaveLen(1))
			Expect(w.stored(p).Status.Phase).To(Equal(v1alpha1.PhaseAwaitingApproval))
		},
		Entry("Slack is down", standin.Everything, standin.Fault{Status: http.StatusServiceUnavailable}, "HTTP 503"),
		Entry("an error after the post took effect", "chat.postMessage", standin.Fault{Error: "fatal_error", AfterEffect: true}, "fatal_error"),
		Entry("ok: false without an error", "chat.postMessage", standin.Fault{Status: http.StatusOK}, "incomplete"),
		Entry("the blocks are refused", "chat.postMessage", standin.Fault{Error: "invalid_blocks"}, "invalid_blocks"),
	)

	DescribeTable("says how to mend a wrong channel",
		func(channel, advice string) {
			w.lead()
			w.notified(w.propose("raise", func(p *v1alpha1.Proposal) { p.Status.Review.SlackChannels = []string{channel} }), notify.ReasonDeliveryFailed, advice)
		},
		Entry("the app is not in it", standin.ClosedChannel, "invite the app"),
		Entry("it is given by name", "#approvals", "an id such as C0123456"),
	)

	It("backs off while a send keeps failing", func() {
		w.slack.Fail("chat.postMessage", standin.Fault{Error: "is_archived"})
		w.lead()
		start := time.Now()
		w.propose("raise")
		Eventually(w.slack.Calls).WithArguments("chat.postMessage").Should(BeNumerically(">=", 3))
		Expect(time.Since(start)).To(BeNumerically(">=", 750*time.Millisecond))
	})

	It("picks up a rotated token without a restart", func() {
		w.botToken = secret("revoked")
		w.lead()
		p := w.propose("raise")
		w.notified(p, notify.ReasonDeliveryFailed, "invalid_auth", "check the bot token")
		Expect(os.WriteFile(string(w.botToken), []byte(standin.BotToken), 0o600)).To(Succeed())
		w.notified(p, notify.ReasonDelivered)
	})

	It("finds its own card, pages back, after a kill between post and save", func() {
		w.slack.Fail("chat.postMessage", standin.Fault{Hang: true, AfterEffect: true})
		stop := w.lead()
		p := w.propose("raise")
		card := w.card(p)
		stop()
		Expect(w.stored(p).Status.Notifications).To(ConsistOf(HaveField("ID", "")))
		w.slack.Heal()
		for range 450 {
			w.slack.Add(standin.Message{Channel: card.Channel, User: "U0OUTSIDER", Text: "chatter"})
		}
		w.slack.Add(standin.Message{Channel: card.Channel, BotID: "B0OTHER", Text: "a copy", Metadata: card.Metadata})

		w.lead()
		w.notified(p, notify.ReasonDelivered)
		Expect(w.stored(p).Status.Notifications).To(ConsistOf(HaveField("ID", card.TS)))
		Expect(w.slack.Cards(key(p))).To(HaveLen(1))
	})

	It("repeats no thread reply after a kill between post and save", func() {
		stop := w.lead()
		p := w.propose("raise")
		w.notified(p, notify.ReasonDelivered)
		w.slack.Fail("chat.postMessage", standin.Fault{Hang: true, AfterEffect: true})
		setStatus(w, w.apply(p), outOfRepairs)
		Eventually(w.thread(w.card(p))).Should(HaveLen(1))
		stop()
		w.slack.Heal()
		w.lead()
		Eventually(func() []v1alpha1.Notification { return w.stored(p).Status.Notifications }).Should(
			ConsistOf(And(HaveField("Sending", ""), HaveField("Handled", HaveLen(2)))))
		Expect(w.thread(w.card(p))()).To(HaveLen(1))
	})

	It("draws a card again whose state came back while an update's answer was lost", func() {
		stop := w.lead()
		p := w.propose("raise")
		w.notified(p, notify.ReasonDelivered)
		w.slack.Fail("chat.update", standin.Fault{Hang: true, AfterEffect: true})
		setStatus(w, p, func(p *v1alpha1.Proposal) { p.Status.Review.RequiredApprovals = 3 })
		w.card(p, "0 of 3")
		stop()
		w.slack.Heal()
		setStatus(w, p, func(p *v1alpha1.Proposal) { p.Status.Review.RequiredApprovals = 2 })
		w.lead()
		w.card(p, "0 of 2")
	})

	It("posts nothing until Retry-After has passed, and updates cards meanwhile", func() {
		w.lead()
		posted := w.propose("posted")
		w.notified(posted, notify.ReasonDelivered)
		w.slack.Fail("chat.postMessage", standin.Fault{RetryAfter: time.Hour, Times: 1})
		w.notified(w.propose("limited"), notify.ReasonDeliveryFailed, "rate limit")
		var last *v1alpha1.Proposal
		for i := range 10 {
			last = w.propose(fmt.Sprint("queued-", i))
		}
		w.notified(last, notify.ReasonDeliveryFailed, "rate limit")
		w.apply(posted)
		w.card(posted, "In force")
		Expect(w.slack.Calls("chat.postMessage")).To(Equal(2))
	})

	It("drains a burst through the rate limit, with one card each", func() {
		const burst = 50
		var proposals []*v1alpha1.Proposal
		for i := range burst {
			proposals = append(proposals, w.propose(fmt.Sprint("burst-", i)))
		}
		w.slack.Fail("chat.postMessage", standin.Fault{RetryAfter: time.Second, Times: 1})
		w.lead()
		for _, p := range proposals {
			w.notified(p, notify.ReasonDelivered)
			Expect(w.slack.Cards(key(p))).To(HaveLen(1))
		}
		Expect(w.slack.Calls("ratelimited")).To(BeNumerically("<", burst))
	})
})
