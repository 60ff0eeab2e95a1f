package proposal

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/target"
)

// MayRead refuses a proposer from whom RBAC hides an object.
func (r *Reconciler) MayRead(ctx context.Context, proposer v1alpha1.Proposer, ref v1alpha1.ObjectRef) error {
	return checkReadable(ctx, r.Client, proposer, ref)
}

// checkReadable refuses a proposer to whom the preview would show what RBAC hides.
func checkReadable(ctx context.Context, c client.Client, proposer v1alpha1.Proposer, ref v1alpha1.ObjectRef) error {
	mapping, err := target.Client{Client: c}.Resolve(ref)
	if err != nil {
		return explain(ref, err)
	}
	may, err := allowed(ctx, c, proposer, authorizationv1.ResourceAttributes{
		Verb: "get", Group: mapping.Resource.Group, Version: mapping.Resource.Version, Resource: mapping.Resource.Resource,
		Namespace: ref.Namespace, Name: ref.Name,
	})
	if err != nil {
		return fmt.Errorf("asking whether %s may read %s: %w", proposer.Username, ref, err)
	}
	if !may {
		return approvals.Refuse(reasonProposerCannotRead, "%s may not get %s, so it cannot propose changes to it. Grant it get on %s.",
			proposer.Username, ref, mapping.Resource.GroupResource())
	}
	return nil
}

func allowed(ctx context.Context, c client.Client, who v1alpha1.Proposer, act authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: who.Username, UID: who.UID, Groups: who.Groups, Extra: map[string]authorizationv1.ExtraValue{}, ResourceAttributes: &act,
	}}
	for key, values := range who.Extra {
		review.Spec.Extra[key] = values
	}
	err := c.Create(ctx, review)
	return review.Status.Allowed, err
}
