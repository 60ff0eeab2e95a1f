package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// unblock removes Countersign's finalizers, and returns how many objects had one.
func (s *state) unblock(ctx context.Context, c client.Client) (count int, err error) {
	var objects []client.Object
	for i := range s.proposals {
		objects = append(objects, &s.proposals[i])
	}
	for _, p := range s.patches {
		objects = append(objects, p)
	}
	ours := func(finalizer string) bool { return strings.HasPrefix(finalizer, v1alpha1.GroupVersion.Group+"/") }
	for _, object := range objects {
		if !slices.ContainsFunc(object.GetFinalizers(), ours) {
			continue
		}
		before := object.DeepCopyObject().(client.Object)
		object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), ours))
		if err := c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
			return count, fmt.Errorf("removing the finalizers of %s: %w", client.ObjectKeyFromObject(object), err)
		}
		count++
	}
	return count, nil
}
