package proposal

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// granter is the only writer of a patch's grant.
type granter struct {
	client client.Client
	grants approvals.Grants
	audit  *audit.Log
}

// store signs and records a grant, and puts it in the patch's status unless the patch is edited or deleted meanwhile.
func (g granter) store(ctx context.Context, object v1alpha1.Patch, grant *v1alpha1.Grant, coverage *approvals.Coverage, earlier ...audit.Record) (v1alpha1.Patch, error) {
	if err := g.grants.Sign(ctx, object, grant); err != nil {
		return nil, err
	}
	if err := g.audit.Append(ctx, append(earlier, grantRecord(object, grant, coverage))...); err != nil {
		return nil, err
	}
	signed := &v1alpha1.PatchRevision{PatchRef: object.Ref(), Generation: object.GetGeneration()}
	granted, err := status.Update(ctx, g.client, object, status.Brief, func(latest v1alpha1.Patch) error {
		if latest.GetResourceVersion() != object.GetResourceVersion() && !standing.IsRevision(latest, signed) {
			return patchGone(signed.PatchRef)
		}
		latest.GetStatus().Grant = grant
		return nil
	})
	if errors.Is(err, status.ErrReplaced) {
		return nil, patchGone(signed.PatchRef)
	}
	return granted, err
}
