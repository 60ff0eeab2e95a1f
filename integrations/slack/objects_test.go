package slack_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	standin "github.com/countersign/countersign/test/standins/slack"
)

var argo = &v1alpha1.GitOpsOwner{Tool: v1alpha1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "platform"}

// awaiting returns a Proposal as the proposal controller leaves it for approvers.
func awaiting(namespace, name string) *v1alpha1.Proposal {
	change := v1alpha1.ProposedPatch{Namespace: namespace, PatchSpec: v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "limits"},
		Patch:     &runtime.RawExtension{Raw: []byte(`{"data":{"cpu":"200"}}`)},
		Drift:     &v1alpha1.DriftPolicy{RetryAmount: new(int32(3))},
	}}
	p := &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: v1alpha1.ProposalSpec{
			Title: "Raise the batch pool's CPU limit", Rationale: "Pods have been pending for 40 minutes.",
			Patches:  []v1alpha1.ProposedPatch{change},
			Proposer: v1alpha1.Proposer{Username: "system:serviceaccount:" + namespace + ":agent"},
		},
		Status: v1alpha1.ProposalStatus{
			Digest: "sha256:first", PreviewCount: 1,
			Preview: []v1alpha1.ChangePreview{{
				Verb: v1alpha1.VerbPatch, Target: change.Target(), Warnings: []string{"An autoscaler sets this field."},
				Fields: []v1alpha1.FieldChange{{Path: "/data/cpu", Before: `"100"`, After: `"200"`}},
				GitOps: &v1alpha1.Ownership{Owner: argo, Conflict: metav1.ConditionTrue, Reason: "SelfHeal", Message: "Self-heal is on."},
			}},
			Review: &v1alpha1.Review{
				Policies: []string{namespace}, RequiredApprovals: 2, ExpiresAt: metav1.NewTime(time.Now().Add(24 * time.Hour)),
				Actions: []v1alpha1.Action{v1alpha1.ActionApply, v1alpha1.ActionApproveAsPullRequest}, SlackChannels: []string{standin.Channel},
			},
		},
	}
	approvals.SetPhase(p, v1alpha1.PhaseAwaitingApproval, "AwaitingApproval", "Waiting for approval.")
	return p
}

func (w *world) propose(name string, changes ...func(*v1alpha1.Proposal)) *v1alpha1.Proposal {
	GinkgoHelper()
	p := awaiting(w.namespace, name)
	for _, change := range changes {
		change(p)
	}
	status := *p.Status.DeepCopy()
	Expect(api.Client.Create(w.ctx, p)).To(Succeed())
	setStatus(w, p, func(p *v1alpha1.Proposal) { p.Status = *status.DeepCopy() })
	return p
}

func setStatus[T any, P interface {
	*T
	client.Object
}](w *world, object P, change func(P)) {
	GinkgoHelper()
	Eventually(func() error {
		fresh := P(new(T))
		if err := api.Client.Get(w.ctx, client.ObjectKeyFromObject(object), fresh); err != nil {
			return err
		}
		change(fresh)
		err := api.Client.Status().Update(w.ctx, fresh)
		*object = *fresh
		return err
	}).Should(Succeed())
}

// apply gives a Proposal its granted and applied patch.
func (w *world) apply(p *v1alpha1.Proposal) *v1alpha1.ObjectPatch {
	GinkgoHelper()
	patch := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: p.Name + "-0"}, Spec: p.Spec.Patches[0].PatchSpec}
	Expect(api.Client.Create(w.ctx, patch)).To(Succeed())
	grant := &v1alpha1.Grant{
		Action: v1alpha1.ActionApply, Digest: p.Status.Digest, Proposal: new(p.Ref()), Proposer: p.Spec.Proposer,
		Fields: p.Status.Preview[0].Fields, IssuedAt: metav1.NowMicro(),
	}
	Expect(gate.Grants.Sign(w.ctx, patch, grant)).To(Succeed())
	setStatus(w, patch, func(patch *v1alpha1.ObjectPatch) {
		patch.Status.Grant, patch.Status.Undo, patch.Status.AppliedGeneration = grant, grant.Fields, patch.Generation
		setState(patch, v1alpha1.StateApplied, v1alpha1.ReasonApplied, "The patch is applied.")
	})
	setStatus(w, p, func(p *v1alpha1.Proposal) {
		p.Status.Patches = []v1alpha1.PatchRef{patch.Ref()}
		approvals.SetPhase(p, v1alpha1.PhaseApplied, "Applied", "Every change is applied.")
	})
	return patch
}

func setState(patch *v1alpha1.ObjectPatch, state v1alpha1.State, reason, message string) {
	patch.Status.State, patch.Status.Reason, patch.Status.Outcome, patch.Status.ObservedGeneration = state, message, "", patch.Generation
	if state == v1alpha1.StateError {
		patch.Status.Outcome = v1alpha1.OutcomeFailure
	}
	meta.SetStatusCondition(&patch.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message})
}

// outOfRepairs is a patch that Argo CD keeps putting back.
func outOfRepairs(patch *v1alpha1.ObjectPatch) {
	setState(patch, v1alpha1.StateError, v1alpha1.ReasonDriftRetryLimitExceeded, "The field was put back four times.")
	patch.Status.DriftRetryCount = 3
	meta.SetStatusCondition(&patch.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionGitOpsConflict, Status: metav1.ConditionTrue, Reason: "SelfHeal", Message: "Argo CD puts the field back.",
	})
	patch.Status.GitOps = &v1alpha1.GitOpsStatus{Owner: argo, Offers: []v1alpha1.RemedyType{v1alpha1.RemedyPullRequest, v1alpha1.RemedyIgnoreRule}}
}

func key(p *v1alpha1.Proposal) string { return p.Ref().Key().String() }

func (w *world) stored(p *v1alpha1.Proposal) *v1alpha1.Proposal {
	GinkgoHelper()
	fresh := &v1alpha1.Proposal{}
	Expect(api.Client.Get(w.ctx, p.Ref().Key(), fresh)).To(Succeed())
	return fresh
}

func containing(parts ...string) types.GomegaMatcher {
	var matchers []types.GomegaMatcher
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}

// card waits until a Proposal's card shows all the given parts.
func (w *world) card(p *v1alpha1.Proposal, parts ...string) (card standin.Message) {
	GinkgoHelper()
	Eventually(func() string { card, _ = w.slack.Card(key(p)); return card.Plain() }).Should(And(Not(BeEmpty()), containing(parts...)))
	return card
}

func (w *world) thread(card standin.Message) func() []string {
	return func() (texts []string) {
		for _, reply := range w.slack.Thread(card) {
			texts = append(texts, reply.Plain())
		}
		return texts
	}
}

// notified waits for the Notified condition to have a reason, and a message with all the given parts.
func (w *world) notified(p *v1alpha1.Proposal, reason string, parts ...string) {
	GinkgoHelper()
	Eventually(func() []metav1.Condition { return w.stored(p).Status.Conditions }).Should(ContainElement(And(
		HaveField("Type", v1alpha1.ConditionNotified), HaveField("Reason", reason), HaveField("Message", containing(parts...)))))
}

func (w *world) click(user string, p *v1alpha1.Proposal, action string) string {
	GinkgoHelper()
	reply, err := w.slack.Click(w.ctx, standin.Click{User: user, Proposal: key(p), Action: action})
	Expect(err).NotTo(HaveOccurred())
	return reply.Text
}

func (w *world) interaction(user string, card standin.Message, button standin.Button) standin.Interaction {
	GinkgoHelper()
	interaction, err := w.slack.Interaction(user, card, button)
	Expect(err).NotTo(HaveOccurred())
	return interaction
}

func (w *world) send(interaction standin.Interaction) string {
	GinkgoHelper()
	reply, err := w.slack.Send(w.ctx, interaction)
	Expect(err).NotTo(HaveOccurred())
	return reply.Text
}
