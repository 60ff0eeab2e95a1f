package proposal

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// confirmationRoom leaves room, in a condition's 32 KiB, to name the patches whose consequences do not fit.
const confirmationRoom = 24 << 10

// noteConfirmations shows on a Proposal what its patches' pull requests wait for, as a proposer may not read patches.
func (r *Reconciler) noteConfirmations(ctx context.Context, p *v1alpha1.Proposal) (changed bool, err error) {
	var patches []v1alpha1.Patch
	for _, ref := range p.Status.Patches {
		object := v1alpha1.NewPatch(ref.Namespace)
		if err := r.cache.Get(ctx, ref.Key(), object); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if grant := object.GetStatus().Grant; grant != nil && grant.Proposal != nil && grant.Proposal.UID == p.UID {
			patches = append(patches, object)
		}
	}
	message := confirmations(patches)
	if message == "" {
		return meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionAwaitingConfirmation), nil
	}
	return meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionAwaitingConfirmation, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonConsequences, Message: message, ObservedGeneration: p.Generation,
	}), nil
}

func confirmations(patches []v1alpha1.Patch) string {
	var parts []string
	room := confirmationRoom
	for _, object := range patches {
		asked := awaitedConfirmation(object)
		if asked == nil {
			continue
		}
		text := asked.Message
		if len(text) > room {
			text = strings.ToValidUTF8(text[:room], "") + "… (cut short)"
		}
		room = max(0, room-len(text))
		parts = append(parts, fmt.Sprintf("%s: %s", object.Ref(), text))
	}
	return strings.Join(parts, "\n")
}

func awaitedConfirmation(object v1alpha1.Patch) *metav1.Condition {
	return meta.FindStatusCondition(object.GetStatus().Conditions, v1alpha1.ConditionAwaitingConfirmation)
}
