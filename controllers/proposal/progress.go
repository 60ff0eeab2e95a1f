package proposal

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

// waiting ends a pass without ending the Proposal.
type waiting struct {
	reason, message string
	// until is zero if a watch will tell.
	until time.Time
}

func (w *waiting) Error() string { return w.message }

func refused(err error) bool {
	_, ok := errors.AsType[*approvals.Refusal](err)
	return ok
}

// progress reads a patch that has not been applied. It leaves even the deadline to the patch
// controller, so that a Proposal never reads Expired over a write made at the last moment.
func progress(p *v1alpha1.Proposal, grant *v1alpha1.Grant, object v1alpha1.Patch, now time.Time) error {
	status, reason, gitOps := object.GetStatus(), standing.CurrentReason(object), standing.GitOps(object)
	switch {
	case reason == v1alpha1.ReasonNotApproved && standing.Lapsed(grant, now):
		return lapsed(grant)
	case standing.Retired(object), status.State == v1alpha1.StateError && reason != v1alpha1.ReasonTargetAlreadyClaimed:
		return approvals.Refuse(reason, "%s stopped: %s", object.Ref(), status.Reason)
	case reason == "" || reason == v1alpha1.ReasonAwaitingApproval:
		return &waiting{reason: "Applying", message: fmt.Sprintf("Applying %s.", object.Ref())}
	case reason == v1alpha1.ReasonAwaitingPullRequest && gitOps.Remedy != nil && gitOps.Preparing == nil:
		return awaitPullRequest(p, grant, object, now)
	}
	return &waiting{reason: reason, message: fmt.Sprintf("%s is waiting: %s", object.Ref(), status.Reason)}
}

// awaitPullRequest waits without end for one that is open or merged. One that failed or was closed can be asked for
// again, for as long after the approval as the Proposal could wait before it. A confirmation gets that long once it is asked for.
func awaitPullRequest(p *v1alpha1.Proposal, grant *v1alpha1.Grant, object v1alpha1.Patch, now time.Time) error {
	remedy, ref, since := standing.Remedy(object), object.Ref(), grant.IssuedAt.Time
	wait := &waiting{reason: v1alpha1.ReasonAwaitingPullRequest, message: strings.TrimSpace(fmt.Sprintf("The pull request for %s is %s. %s", ref, strings.ToLower(string(remedy.State)), remedy.Message))}
	switch remedy.State {
	case v1alpha1.RemedyClosed:
	case v1alpha1.RemedyFailed:
		wait.message = fmt.Sprintf("The pull request for %s failed. %s", ref, remedy.Message)
	case v1alpha1.RemedyAwaitingConfirmation:
		wait.message = fmt.Sprintf("The pull request for %s has consequences that approvers have not confirmed.", ref)
		asked := standing.Confirmation(object.GetStatus().Conditions)
		if asked != nil {
			since = asked.LastTransitionTime.Time
		} else if remedy.Batch == nil || remedy.Edit != nil { // Otherwise another patch asks, and the Proposal waits for that one.
			return wait
		}
	default:
		return wait
	}
	if wait.until = since.Add(p.Status.Review.ExpiresAt.Sub(approvals.Submitted(p))); now.Before(wait.until) {
		return wait
	}
	return approvals.Refuse(approvals.ReasonExpired, "%s", wait.message)
}

func lapsed(grant *v1alpha1.Grant) error {
	return approvals.Refuse(approvals.ReasonExpired, "The approval lapsed at %s, before the change could be made.", grant.Deadline.UTC().Format(time.RFC3339))
}
