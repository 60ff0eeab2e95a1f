package proposer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// ErrUnconfirmed means that a decision may have been stored, or not.
var ErrUnconfirmed = errors.New("it is not known whether the decision was counted")

// Inquire asks the server a question. A refusal is an *approvals.Refusal.
func (c Client) Inquire(ctx context.Context, namespace string, question v1alpha1.InquirySpec) (*v1alpha1.InquiryStatus, error) {
	inquiry, err := c.ask(ctx, namespace, question)
	if err != nil {
		return nil, err
	}
	return c.answer(ctx, inquiry)
}

// Decide hands the user's own decision to the gate, and returns what follows from it once it is stored.
// After an error it was not counted, unless the error is ErrUnconfirmed.
func (c Client) Decide(ctx context.Context, namespace string, decision v1alpha1.LocalDecision) (string, error) {
	// An older CRD would otherwise drop the decision.
	inquiry, err := c.ask(ctx, namespace, v1alpha1.InquirySpec{Decision: &decision}, client.FieldValidation(metav1.FieldValidationStrict))
	if err != nil && turnedAway(err) {
		return "", err
	}
	var answer *v1alpha1.InquiryStatus
	if err == nil {
		answer, err = c.answer(ctx, inquiry)
	}
	switch _, refused := errors.AsType[*approvals.Refusal](err); {
	case refused:
		return "", err
	case err != nil:
		return "", fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	case answer.Counted == "":
		return "", fmt.Errorf("%w: the server's answer does not say; it may be older than this program", ErrUnconfirmed)
	}
	return answer.Counted, nil
}

// turnedAway reports whether a failed request is known to have stored nothing.
func turnedAway(err error) bool {
	var status apierrors.APIStatus
	return Advice(err) != "" || errors.As(err, &status) && status.Status().Code/100 == 4
}

func (c Client) ask(ctx context.Context, namespace string, question v1alpha1.InquirySpec, options ...client.CreateOption) (*v1alpha1.Inquiry, error) {
	// Proposers may get Inquiries but not list them, so a name that cannot be guessed keeps the answer private.
	inquiry := &v1alpha1.Inquiry{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: strings.ToLower(rand.Text())}, Spec: question}
	return inquiry, c.Create(ctx, inquiry, options...)
}

// answer waits for the answer, and deletes the Inquiry.
func (c Client) answer(ctx context.Context, inquiry *v1alpha1.Inquiry) (*v1alpha1.InquiryStatus, error) {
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
