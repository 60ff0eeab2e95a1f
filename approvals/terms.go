package approvals

import (
	"fmt"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Terms returns, as sentences, the parts of a spec that an approval covers although no diff shows them.
func Terms(spec *v1alpha1.PatchSpec) []string {
	var terms []string
	switch drift := spec.Drift; {
	case drift == nil:
		terms = append(terms, "Drift is reported, not repaired.")
	case drift.RetryAmount == nil || *drift.RetryAmount == 0:
		terms = append(terms, fmt.Sprintf("Drift is repaired without limit, first after %s.", drift.RetryInterval))
	case *drift.RetryAmount == 1:
		terms = append(terms, fmt.Sprintf("Drift is repaired once, after %s.", drift.RetryInterval))
	default:
		terms = append(terms, fmt.Sprintf("Drift is repaired up to %d times in a row, first after %s.", *drift.RetryAmount, drift.RetryInterval))
	}
	if spec.Verify.Enabled() {
		terms = append(terms, fmt.Sprintf("Undone if the target is not healthy within %s.", spec.Verify.Timeout))
	}
	if spec.RevertAfter != "" {
		terms = append(terms, fmt.Sprintf("Undone after %s.", spec.RevertAfter))
	}
	if interval := spec.RequeueInterval.Or(5 * time.Minute); interval < 5*time.Minute {
		terms = append(terms, fmt.Sprintf("Tries of a failing write come at most %s apart.", max(interval, 5*time.Second)))
	}
	return terms
}
