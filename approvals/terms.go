package approvals

import (
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/hold"
)

// Terms returns, as sentences, the parts of a spec that an approval covers although no diff shows them.
func Terms(spec *v1alpha1.PatchSpec) []string {
	var terms []string
	switch drift := spec.Drift; {
	case spec.Once:
		terms = append(terms, "Written once, to this object and never to a namesake. It is not repaired or kept.")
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
	if wait := HurriedRetries(spec); wait > 0 {
		terms = append(terms, fmt.Sprintf("Tries of a failing write come at most %s apart.", wait))
	}
	return terms
}

// EvictionTerms is to an eviction what Terms are to a patch.
const EvictionTerms = "This Pod is evicted once its disruption budgets allow, and never a namesake. An eviction cannot be undone."

// HurriedRetries returns the longest wait between two tries of a write, or 0 if that is no shorter than by default.
func HurriedRetries(spec *v1alpha1.PatchSpec) time.Duration {
	if interval := spec.RequeueInterval.Or(5 * time.Minute); interval < 5*time.Minute {
		return max(interval, 5*time.Second)
	}
	return 0
}

// KeepTerms returns, as sentences, what keeping the changes of these specs allows beyond their first write.
func KeepTerms(holdFor v1alpha1.Duration, specs ...*v1alpha1.PatchSpec) []string {
	var terms []string
	temporary := func(spec *v1alpha1.PatchSpec) bool { return spec.RevertAfter != "" }
	if slices.ContainsFunc(specs, func(spec *v1alpha1.PatchSpec) bool { return !temporary(spec) }) {
		terms = append(terms, fmt.Sprintf("The change is held against self-heal until Git declares it, for at most %s unless an approver extends that.", holdFor),
			"Its pull request opens after the write and any health check.")
	}
	if slices.ContainsFunc(specs, temporary) {
		terms = append(terms, "A temporary change is held against self-heal until its undo, and gets no pull request.")
	}
	return append(terms, fmt.Sprintf("Reverts by the GitOps tool that get past the hold are repaired up to %d times in a row.", *hold.Repairs().RetryAmount), hold.Lift)
}
