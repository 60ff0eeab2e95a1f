package proposer

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// ErrUnanswered means that the API server asked nobody.
var ErrUnanswered = errors.New("the Inquiry was not answered: the MutatingWebhookConfiguration countersign is missing or older than this program")

// Inquire asks the server a question. A refusal is an *approvals.Refusal.
func (c Client) Inquire(ctx context.Context, namespace string, question v1alpha1.InquirySpec) (*v1alpha1.InquiryStatus, error) {
	inquiry := &v1alpha1.Inquiry{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "question"}, Spec: question}
	if err := c.Create(ctx, inquiry, client.DryRunAll); err != nil {
		return nil, err
	}
	switch answer := inquiry.Status; {
	case answer == nil:
		return nil, ErrUnanswered
	case answer.Refusal != nil:
		return nil, &approvals.Refusal{Reason: answer.Refusal.Reason, Message: answer.Refusal.Message}
	}
	return inquiry.Status, nil
}

// DryRun gives an admitted Proposal the status that it would get if it were created now.
func (c Client) DryRun(ctx context.Context, p *v1alpha1.Proposal) error {
	answer, err := c.Inquire(ctx, p.Namespace, v1alpha1.InquirySpec{Proposal: &p.Spec})
	p.Status = v1alpha1.ProposalStatus{}
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		approvals.SetPhase(p, v1alpha1.PhaseRefused, refusal.Reason, refusal.Message)
		return nil
	} else if err != nil {
		return err
	}
	p.Status.Preview, p.Status.Review = answer.Preview, answer.Review
	approvals.SetPhase(p, v1alpha1.PhaseAwaitingApproval, "DryRun", "It would wait for approval.")
	return nil
}
