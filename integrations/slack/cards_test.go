package slack_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/controllers/notify"
	standin "github.com/countersign/countersign/test/standins/slack"
)

func (w *world) gone(p *v1alpha1.Proposal) {
	GinkgoHelper()
	Eventually(func() error { return api.Client.Get(w.ctx, p.Ref().Key(), &v1alpha1.Proposal{}) }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

var _ = Describe("A card", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("shows the change itself, who asks, and what GitOps will do", func() {
		w.lead()
		p := w.propose("raise")
		card := w.card(p, "Waiting for approval · prod-eu", p.Spec.Proposer.Username, p.Spec.Title, p.Spec.Rationale,
			"Change ConfigMap "+w.namespace+"/limits", "/data/cpu\n- \"100\"\n+ \"200\"", "repairs drift (limit: 3)", "An autoscaler sets this field.",
			"Argo CD Application argocd/platform will revert this change.", "Approvals 0 of 2",
			"Expires "+p.Status.Review.ExpiresAt.UTC().Format("2 Jan 2006 15:04"), reviewURL+"/proposals/"+key(p))
		Expect(card.Actions()).To(Equal([]string{"approve", "approve-as-pr", "reject"}))
		w.notified(p, notify.ReasonDelivered, standin.Channel)
		Expect(w.stored(p).Status.Notifications).To(ConsistOf(And(
			HaveField("ID", card.TS), HaveField("Digest", p.Status.Digest), HaveField("URL", ContainSubstring("/archives/"+standin.Channel+"/p")))))
	})

	It("follows its patch in place, and tells its thread each event once across a restart", func() {
		stop := w.lead()
		p := w.propose("raise")
		first := w.card(p)
		patch := w.apply(p)
		Expect(w.card(p, "In force · prod-eu", reviewURL+"/patches/").Actions()).To(Equal([]string{"revert"}))
		Eventually(func() []string { return w.stored(p).Finalizers }).Should(BeEmpty())

		setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
			outOfRepairs(patch)
			patch.Status.GitOps.Confirm = []string{"It wakes the rule for /spec/replicas."}
		})
		card := w.card(p, "out of repairs · prod-eu", "Next: Open a pull request", "put back four times",
			"GitOps at the preview: Argo CD", "GitOps now: Argo CD puts the field back.", "It wakes the rule for /spec/replicas.")
		Expect(card.Buttons()).To(HaveExactElements(HaveField("Label", "Open pull request"), HaveField("Label", "Add ignore rule"), HaveField("Label", "Undo")))
		Eventually(w.thread(card)).Should(HaveLen(1))
		stop()
		w.lead()

		setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
			patch.Status.GitOps.Preparing = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, Order: "0", Message: "GitHub is down."}
		})
		w.card(p, "Pull request: Being prepared GitHub is down.")
		setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
			patch.Status.GitOps.Preparing = nil
			patch.Status.GitOps.Remedy = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyFailed, Order: "0", Diff: "-cpu: 100\r\n+cpu: 200\r\n"}
		})
		w.card(p, "To change by hand:\n-cpu: 100\n+cpu: 200\n")
		Eventually(w.thread(card)).Should(HaveLen(2))
		setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
			patch.Status.GitOps.Remedy = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyOpen, Order: "1", URL: "https://git.example/pull/7"}
		})
		Expect(w.card(p, "Pull request: Open", "https://git.example/pull/7").Actions()).To(Equal([]string{"revert"}))
		setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
			setState(patch, v1alpha1.StateRetired, v1alpha1.ReasonReverted, "Undone, as the target was not healthy in time.")
		})
		Expect(w.card(p, "Undone · prod-eu").Actions()).To(BeEmpty())
		Eventually(w.thread(card)).Should(ConsistOf(
			ContainSubstring("out of repairs"), ContainSubstring("Pull request: Failed"),
			ContainSubstring("https://git.example/pull/7"), containing("Undone", "not healthy in time")))
		Expect(w.slack.Cards(key(p))).To(ConsistOf(HaveField("TS", first.TS)))

		Expect(api.Client.Delete(w.ctx, p)).To(Succeed())
		w.card(p, "Last seen: Undone", "no longer updated")
	})

	It("offers nothing for a patch that has since been approved elsewhere", func() {
		w.lead()
		p := w.propose("raise")
		setStatus(w, w.apply(p), func(patch *v1alpha1.ObjectPatch) { patch.Status.Grant.Proposal.UID = "another" })
		Expect(w.card(p, "approved anew").Actions()).To(BeEmpty())
	})

	It("is drawn again after a void, and its old buttons count for nothing", func() {
		w.lead()
		w.replica()
		p := w.propose("raise")
		old := w.card(p)
		setStatus(w, p, func(p *v1alpha1.Proposal) { approvals.Void(p, "The target changed.") })
		Expect(w.card(p, "The target changed.").Actions()).To(BeEmpty())
		setStatus(w, p, func(p *v1alpha1.Proposal) {
			p.Status.Digest, p.Status.Preview[0].Fields[0].After = "sha256:second", `"250"`
			approvals.SetPhase(p, v1alpha1.PhaseAwaitingApproval, "AwaitingApproval", "Waiting.")
		})
		Eventually(w.thread(w.card(p, `+ "250"`))).Should(ConsistOf(ContainSubstring("earlier decisions are void")))
		Expect(w.send(w.interaction("approver1", old, old.Buttons()[0]))).To(containing("Not counted.", "preview has changed"))
		Expect(w.stored(p).Status.Decisions).To(BeEmpty())
	})

	It("gets one reminder before it expires", func() {
		stop := w.lead()
		p := w.propose("raise")
		card := w.card(p)
		stop()
		// The Proposal's age cannot be set, but the time that is left to it can.
		aged := w.stored(p)
		aged.Spec.SubmittedAt = new(metav1.NewMicroTime(time.Now().Add(-23 * time.Hour)))
		Expect(api.Client.Update(w.ctx, aged)).To(Succeed())
		setStatus(w, p, func(p *v1alpha1.Proposal) { p.Status.Review.ExpiresAt.Time = time.Now().Add(time.Hour + 2*time.Second) })
		stop = w.lead()
		Eventually(w.thread(card)).Should(ConsistOf(containing("Reminder", key(p))))
		stop()

		w.lead()
		setStatus(w, p, func(p *v1alpha1.Proposal) { p.Status.Digest = "sha256:second" })
		Eventually(w.thread(card)).Should(HaveExactElements(ContainSubstring("Reminder"), ContainSubstring("drawn again")))
	})

	It("is posted again if someone deletes it while it is needed", func() {
		w.lead()
		p := w.propose("raise")
		w.notified(p, notify.ReasonDelivered)
		w.slack.Delete(w.card(p))
		setStatus(w, p, func(p *v1alpha1.Proposal) { p.Status.Review.RequiredApprovals = 3 })
		Expect(w.card(p, "0 of 3").Actions()).To(ContainElement("approve"))
	})

	It("goes to each channel of the policies, and not out for a Proposal refused without a review", func() {
		refused := w.propose("refused", func(p *v1alpha1.Proposal) { p.Status = v1alpha1.ProposalStatus{Phase: v1alpha1.PhaseRefused} })
		p := w.propose("raise", func(p *v1alpha1.Proposal) { p.Status.Review.SlackChannels = []string{"C1", "C2"} })
		stop := w.lead()
		w.notified(p, notify.ReasonDelivered)
		stop()
		Expect(w.slack.Messages()).To(ConsistOf(HaveField("Channel", "C1"), HaveField("Channel", "C2")))
		Expect(w.stored(refused).ResourceVersion).To(Equal(refused.ResourceVersion))
		Expect(w.slack.Calls("chat.update")).To(BeZero())
	})

	It("is marked as withdrawn before an open Proposal goes", func() {
		w.lead()
		w.replica()
		p := w.propose("raise")
		old := w.card(p)
		Expect(api.Client.Delete(w.ctx, p)).To(Succeed())
		w.gone(p)
		Expect(w.card(p, "Withdrawn").Actions()).To(BeEmpty())
		Expect(w.send(w.interaction("approver1", old, old.Buttons()[0]))).To(containing("Not counted.", "withdrawn"))
	})

	It("holds up a deletion for a short while only", func() {
		w.lead()
		p := w.propose("raise")
		w.notified(p, notify.ReasonDelivered)
		w.slack.Fail(standin.Everything, standin.Fault{RetryAfter: time.Hour})
		Expect(api.Client.Delete(w.ctx, p)).To(Succeed())
		w.gone(p)
		Expect(w.slack.Calls("chat.update")).To(Equal(1))
	})

	It("holds up no deletion once Slack is switched off, and Notified says that it is", func() {
		stop := w.lead()
		p := w.propose("raise")
		w.notified(p, notify.ReasonDelivered)
		stop()
		w.leadWith()
		w.notified(p, notify.ReasonChannelNotConfigured, "Slack")
		Eventually(func() []string { return w.stored(p).Finalizers }).Should(BeEmpty())
	})
})
