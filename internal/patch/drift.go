package patch

import (
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// MaxRepairWait is the longest wait before a repair.
const MaxRepairWait = 24 * time.Hour

// RepairWait returns how long the nth repair of a streak waits, counting from 1.
func RepairWait(policy *v1alpha1.DriftPolicy, n int32) time.Duration {
	wait := policy.RetryInterval.Or(5 * time.Minute)
	for ; n > 1 && wait > 0 && wait < MaxRepairWait; n-- {
		wait *= 2
	}
	return min(wait, MaxRepairWait)
}
