package hold

import (
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// DefaultMax is how long a hold lasts unless --hold-max says otherwise.
const DefaultMax = 72 * time.Hour

// Lift tells a person how to get a write of the owner's past a hold, such as a rollback.
const Lift = "To lift the hold, undo the change, or pause the target with the annotation " + v1alpha1.AnnotationPauseUntil + "."

// HowToLift is Lift for one patch's hold.
func HowToLift(p v1alpha1.Patch) string {
	if standing.HoldIsForUndo(p) {
		return "To lift the hold, close the reverting pull request, or pause the target with the annotation " + v1alpha1.AnnotationPauseUntil + "."
	}
	return Lift
}

// Repairs bounds the repairs that come with a hold. They are for the owner's reverts that got past the webhook.
func Repairs() *v1alpha1.DriftPolicy {
	return &v1alpha1.DriftPolicy{RetryAmount: new(int32(3)), RetryInterval: "1s", StabilizationWindow: "15m"}
}

// Length spells how long a hold lasts, as 72h. Zero stands for DefaultMax.
func Length(limit time.Duration) v1alpha1.Duration {
	if limit == 0 {
		limit = DefaultMax
	}
	return v1alpha1.Duration(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(limit.String()))
}
