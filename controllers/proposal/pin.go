package proposal

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// pin returns the UID to which the change with that index is tied: that of its first preview. live is nil if
// the target does not exist. Drawing the change again for a namesake would ask about an object that nobody meant.
func pin(p *v1alpha1.Proposal, index int, ref v1alpha1.ObjectRef, live *unstructured.Unstructured) (types.UID, error) {
	switch drawn := index < len(p.Status.Preview); {
	case live == nil && !drawn:
		return "", approvals.Refuse(v1alpha1.ReasonTargetNotFound, "%s does not exist, and this change does not wait for its target.", ref)
	case live == nil:
		return "", approvals.Refuse(v1alpha1.ReasonTargetGone, "%s was deleted after the preview.", ref)
	case drawn && live.GetUID() != p.Status.Preview[index].PinnedUID:
		return "", approvals.Refuse(v1alpha1.ReasonTargetGone, "%s was deleted after the preview, and this change does not go to its namesake.", ref)
	}
	return live.GetUID(), nil
}
