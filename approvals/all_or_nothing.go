package approvals

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// ModeTerms says what approving a Proposal allows for its mode's sake. It is empty unless that is AllOrNothing.
func ModeTerms(spec *v1alpha1.ProposalSpec) string {
	if spec.Mode != v1alpha1.ModeAllOrNothing {
		return ""
	}
	return "All or nothing: until every change is applied and has passed its health check, a failure of one undoes the others, with no further approval."
}

// OrderUndo puts into a patch's status the undo that its approvers allowed with an all-or-nothing Proposal. A patch that has
// not been applied then never is. It reports false if the patch has an order already, or has ended with nothing to take back.
func (g Grants) OrderUndo(ctx context.Context, p v1alpha1.Patch, grant *v1alpha1.Grant, cause string, now time.Time) (bool, error) {
	status := p.GetStatus()
	if status.RevertOrder != nil || standing.Retired(p) && !standing.Done(p) && !slices.Contains(Actions(p), v1alpha1.ActionRevert) {
		return false, nil
	}
	status.RevertOrder = &v1alpha1.Order{
		Action: v1alpha1.ActionRevert, Digest: ActionDigest(p, v1alpha1.ActionRevert), Approvers: append([]v1alpha1.Identity{}, grant.Approvers...),
		Cause: cause, Time: metav1.NewTime(now),
	}
	return true, g.SignOrder(ctx, p, status.RevertOrder)
}
