package health

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// rollout is the part of an Argo Rollout that tells its health. Its observedGeneration is a string, which kstatus cannot read.
type rollout struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas *int32 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration string             `json:"observedGeneration"`
		Phase              string             `json:"phase"`
		Message            string             `json:"message"`
		Abort              bool               `json:"abort"`
		UpdatedReplicas    int32              `json:"updatedReplicas"`
		Conditions         []rolloutCondition `json:"conditions"`
	} `json:"status"`
}

type rolloutCondition struct {
	Type           string      `json:"type"`
	Reason         string      `json:"reason"`
	LastUpdateTime metav1.Time `json:"lastUpdateTime"`
}

// degrades reports whether the condition is one of those that make the phase Degraded.
func (c rolloutCondition) degrades() bool {
	return c.Type == "InvalidSpec" || c.Reason == "RolloutAborted" || c.Reason == "ProgressDeadlineExceeded"
}

// judge does not go by the generation alone. When the replicas change, the controller first copies its old status to the
// new generation, and only then looks at the template. So a failure must be new, and the count of Pods must be the new one.
func (r *rollout) judge(changed time.Time) Verdict {
	s, want := r.Status, ptr.Deref(r.Spec.Replicas, 1)
	phase := cmp.Or(s.Phase, "no phase")
	if s.Abort && s.Phase != "Degraded" {
		phase = "Aborted"
	}
	why := strings.TrimSuffix(phase+": "+s.Message, ": ")
	switch {
	case r.DeletionTimestamp != nil:
		return waiting("it is being deleted")
	case s.ObservedGeneration != strconv.FormatInt(r.Generation, 10):
		return waiting("Argo Rollouts has not seen generation %d", r.Generation)
	case (s.Abort || s.Phase == "Degraded") && !r.degradedBefore(changed):
		return Verdict{Failed, why}
	case phase != "Healthy":
		return Verdict{Waiting, why}
	case s.UpdatedReplicas > want:
		return waiting("it has %d Pods, not %d", s.UpdatedReplicas, want)
	}
	return Verdict{State: Healthy}
}

// degradedBefore reports whether the status dates its failure, and all of it before a moment. Its times are whole seconds.
func (r *rollout) degradedBefore(moment time.Time) bool {
	recent := func(c rolloutCondition) bool {
		return c.degrades() && !c.LastUpdateTime.Time.Before(moment.Truncate(time.Second))
	}
	return slices.ContainsFunc(r.Status.Conditions, rolloutCondition.degrades) && !slices.ContainsFunc(r.Status.Conditions, recent)
}
