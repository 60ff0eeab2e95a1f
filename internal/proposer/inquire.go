package proposer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	// answerPatience is longer than the server works on one answer.
	answerPatience = 40 * time.Second
	answerPoll     = 50 * time.Millisecond
	cleanUpTimeout = 2 * time.Second
)

// ErrUnanswered means that an Inquiry was stored, and no controller took it up.
var ErrUnanswered = errors.New("the server did not answer in time; its controllers may not be running")

// Inquire asks the server a question. A refusal is an *approvals.Refusal.
func (c Client) Inquire(ctx context.Context, namespace string, question v1alpha1.InquirySpec) (*v1alpha1.InquiryStatus, error) {
	// Proposers may get Inquiries but not list them, so a name that cannot be guessed keeps the answer private.
	inquiry := &v1alpha1.Inquiry{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: strings.ToLower(rand.Text())}, Spec: question}
	if err := c.Create(ctx, inquiry); err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		_ = c.Delete(ctx, inquiry) // The server deletes what is left.
	}()
	err := wait.PollUntilContextTimeout(ctx, answerPoll, answerPatience, false, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(inquiry), inquiry)
		return inquiry.Status != nil, err
	})
	switch answer := inquiry.Status; {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, ErrUnanswered
	case err != nil:
		return nil, err
	case answer.Error != "":
		return nil, fmt.Errorf("the server has no answer now: %s", answer.Error)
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
	message := "This is a dry run, so nobody has been asked."
	if answer.Review != nil && answer.Review.AutoApproved {
		message = "This is a dry run. The policies would approve it without a person."
	}
	approvals.SetPhase(p, v1alpha1.PhaseAwaitingApproval, "DryRun", message)
	return nil
}
