// Package inquiry answers each Inquiry in its status, and then deletes it.
//
// The webhook could answer sooner, but its port believes any caller about who is asking. A stored
// Inquiry has passed the API server.
package inquiry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/status"
)

const (
	workers = 4
	// answerTimeout ends before a client gives up, so that it learns the cause.
	answerTimeout = 25 * time.Second
	// retention is how long an answer stays that its asker has not deleted.
	retention = time.Minute
)

// Adviser answers a proposer's questions. It must tell no more than a real Proposal of theirs would.
type Adviser interface {
	DryRun(ctx context.Context, spec v1alpha1.ProposalSpec) (*v1alpha1.InquiryStatus, error)
	Owner(ctx context.Context, who v1alpha1.Proposer, question v1alpha1.OwnerQuestion) (*v1alpha1.InquiryStatus, error)
	Allowances(ctx context.Context, who v1alpha1.Proposer) (*v1alpha1.InquiryStatus, error)
	// MayListPolicies refuses a user who may not.
	MayListPolicies(ctx context.Context, who v1alpha1.Proposer) error
}

// Messenger passes a proposer's wish for an undo on to approvers.
type Messenger interface {
	AskUndo(ctx context.Context, who v1alpha1.Proposer, proposal client.ObjectKey, reason string) (*v1alpha1.InquiryStatus, error)
}

// Reconciler answers Inquiries.
type Reconciler struct {
	Client  client.Client
	Adviser Adviser
	// Messenger may be nil, and then no undo can be asked for.
	Messenger Messenger
	// Gate may be nil, and then an Inquiry decides nothing.
	Gate Gate
	// Probes returns the settings to try, among them the policies' channels and repositories.
	Probes func([]v1alpha1.ApprovalPolicy) []Probe
	// URL is where browsers reach the review pages.
	URL string

	// checkRate protects the quota at Slack and GitHub.
	checkRate *rate.Limiter
}

// Setup starts the controller. It has workers of its own, so questions never hold up a Proposal.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	r.checkRate = rate.NewLimiter(rate.Every(6*time.Second), 10)
	return ctrl.NewControllerManagedBy(mgr).Named("inquiry").WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		For(&v1alpha1.Inquiry{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(r)
}

// Reconcile answers a new Inquiry, or deletes an old one.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	inquiry := &v1alpha1.Inquiry{}
	if err := r.Client.Get(ctx, req.NamespacedName, inquiry); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if inquiry.Status != nil {
		if left := time.Until(inquiry.CreationTimestamp.Add(retention)); left > 0 {
			return ctrl.Result{RequeueAfter: left}, nil
		}
		return ctrl.Result{}, client.IgnoreNotFound(r.Client.Delete(ctx, inquiry, client.Preconditions{UID: &inquiry.UID}))
	}
	var answer *v1alpha1.InquiryStatus
	// A dry run conflicts with any write to its target.
	err := status.Retry(status.Brief, func() (err error) {
		answer, err = r.answer(ctx, inquiry)
		return err
	})
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		log.FromContext(ctx).Info("Refused an Inquiry", "user", inquiry.Spec.Asker.Username, "reason", refusal.Reason)
		answer = &v1alpha1.InquiryStatus{Refusal: &v1alpha1.InquiryRefusal{Reason: refusal.Reason, Message: refusal.Message}}
	} else if err != nil {
		answer = &v1alpha1.InquiryStatus{Error: err.Error()}
	}
	answer.URL, inquiry.Status = r.URL, answer
	if err := status.Store(ctx, r.Client, inquiry); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{RequeueAfter: retention}, nil
}

func (r *Reconciler) answer(ctx context.Context, inquiry *v1alpha1.Inquiry) (*v1alpha1.InquiryStatus, error) {
	spec := &inquiry.Spec
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	switch {
	case spec.Asker.Username == "":
		return nil, errors.New("the Inquiry was not stamped with its asker; the MutatingWebhookConfiguration countersign is missing or out of date")
	case spec.Proposal != nil:
		asked := spec.Proposal.Asked()
		asked.Proposer = spec.Asker
		return r.Adviser.DryRun(ctx, asked)
	case spec.Owner != nil:
		return r.Adviser.Owner(ctx, spec.Asker, *spec.Owner)
	case spec.Undo != nil && r.Messenger == nil:
		return nil, errors.New("this server takes no requests for an undo")
	case spec.Undo != nil:
		return r.Messenger.AskUndo(ctx, spec.Asker, client.ObjectKey{Namespace: inquiry.Namespace, Name: spec.Undo.Proposal}, spec.Undo.Reason)
	case spec.Decision != nil:
		return r.decide(ctx, inquiry)
	case spec.Policies:
		return r.Adviser.Allowances(ctx, spec.Asker)
	}
	// The results name the policies' channels and repositories.
	if err := r.Adviser.MayListPolicies(ctx, spec.Asker); err != nil {
		return nil, err
	}
	if !r.checkRate.Allow() {
		return nil, errors.New("the checks run at most ten times a minute")
	}
	var policies v1alpha1.ApprovalPolicyList
	if err := r.Client.List(ctx, &policies); err != nil {
		return nil, fmt.Errorf("reading the ApprovalPolicies: %w", err)
	}
	return &v1alpha1.InquiryStatus{Checks: runProbes(ctx, r.Probes(policies.Items))}, nil
}
