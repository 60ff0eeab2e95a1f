package proposal

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// AskUndo shows approvers that a Proposal's proposer wants it undone. The first request stands, so that asking again tells nobody again.
func (r *Reconciler) AskUndo(ctx context.Context, who v1alpha1.Proposer, key client.ObjectKey, reason string) (*v1alpha1.InquiryStatus, error) {
	p := &v1alpha1.Proposal{}
	err := r.Client.Get(ctx, key, p)
	switch {
	case apierrors.IsNotFound(err) || err == nil && (p.Spec.Proposer.Username != who.Username || p.DeletionTimestamp != nil):
		return nil, approvals.Refuse(approvals.ReasonGone, "%s has no Proposal %s. Only its proposer can ask for an undo.", who.Username, key)
	case err != nil:
		return nil, err
	case standing.Independent(p):
		return r.askUndoOfParts(ctx, p, reason)
	case !p.Status.Phase.Final():
		return nil, approvals.Refuse(approvals.ReasonNotOffered, "Proposal %s has not ended. Withdraw it, or wait for its outcome.", key)
	case !headline.Remains(headline.Changes(p)):
		return nil, approvals.Refuse(approvals.ReasonNotOffered, "Proposal %s has nothing left to undo.", key)
	case p.Status.UndoRequest != nil:
		return &v1alpha1.InquiryStatus{}, nil
	}
	p.Status.UndoRequest = &v1alpha1.UndoRequest{Reason: reason, Time: metav1.NewTime(r.Clock.Now())}
	return &v1alpha1.InquiryStatus{}, status.Store(ctx, r.Client, p)
}
