package forge

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Hint has the leader read the pull request of a Proposal or a patch at once. It overwrites the object.
func Hint(ctx context.Context, c client.Writer, object client.Object, value string) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationGitHubHint, value))
	if err := c.Patch(ctx, object, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotating %s: %w", client.ObjectKeyFromObject(object), err)
	}
	return nil
}
