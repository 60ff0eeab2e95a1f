package inquiry

import (
	"context"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// Issuer stands in a decision's identity where the API server, and no OIDC provider, has said who decided.
const Issuer = "kubernetes"

// decisionLife keeps a decision that waited out an outage from counting long after its author has given up.
const decisionLife = time.Minute

// Gate authorises and stores decisions.
type Gate interface {
	Decide(context.Context, approvals.Request) (approvals.Result, error)
}

func (r *Reconciler) decide(ctx context.Context, inquiry *v1alpha1.Inquiry) (*v1alpha1.InquiryStatus, error) {
	if r.Gate == nil {
		return nil, approvals.Refuse(approvals.ReasonNotOffered,
			"This cluster takes no decision from the command line: only a member that runs with --fleet-local-decisions does. Decide on the review page.")
	}
	request, err := requestOf(inquiry, time.Now())
	if err != nil {
		return nil, err
	}
	result, err := r.Gate.Decide(ctx, request)
	return &v1alpha1.InquiryStatus{Counted: result.Message}, err
}

// requestOf can only undo or break glass, whatever the Inquiry holds.
func requestOf(inquiry *v1alpha1.Inquiry, now time.Time) (approvals.Request, error) {
	d, user := inquiry.Spec.Decision, inquiry.Spec.Asker
	request := approvals.Request{
		Who:     v1alpha1.Identity{Issuer: Issuer, Subject: user.Username, Username: user.Username, Groups: user.Groups},
		Channel: v1alpha1.ChannelCLI, Source: string(inquiry.UID), Action: v1alpha1.ActionRevert, Verdict: v1alpha1.VerdictApprove,
		Proposal: d.Proposal, Patch: d.Patch, Digest: d.Digest, Reason: d.Reason, RevertAfter: d.RevertAfter,
	}
	if d.Action == v1alpha1.LocalBreakGlass {
		request.Action, request.BreakGlass = v1alpha1.ActionApply, true
	}
	switch {
	case strings.HasPrefix(user.Username, "system:"):
		return request, approvals.Refuse(approvals.ReasonNotAnApprover, "%s is not a person, and only people decide.", user.Username)
	// Only someone who may read the subject knows its UID, so the gate's reasons tell a stranger nothing.
	case d.Proposal != nil && d.Proposal.UID == "", d.Patch != nil && d.Patch.UID == "":
		return request, approvals.Refuse(approvals.ReasonBadRequest, "A decision names its Proposal or patch with the UID.")
	case now.Sub(inquiry.CreationTimestamp.Time) > decisionLife:
		return request, approvals.Refuse(approvals.ReasonExpired, "The decision is more than a minute old. Look at the change, and decide again.")
	}
	return request, nil
}
