package proposal

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// confirmationRoom leaves room, in a condition's 32 KiB, to name the patches whose consequences do not fit.
const confirmationRoom = 24 << 10

// noteConfirmations shows on a Proposal what its patches' pull requests wait for, as a proposer may not read patches.
func noteConfirmations(p *v1alpha1.Proposal, patches []v1alpha1.Patch) (changed bool) {
	message := confirmations(p, patches)
	if message == "" {
		return meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionAwaitingConfirmation)
	}
	return meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionAwaitingConfirmation, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonConsequences, Message: message, ObservedGeneration: p.Generation,
	})
}

func confirmations(p *v1alpha1.Proposal, patches []v1alpha1.Patch) string {
	var parts []string
	room := confirmationRoom
	for _, object := range patches {
		asked := standing.Confirmation(object.GetStatus().Conditions)
		if asked == nil || !standing.GrantedBy(object, p) {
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
