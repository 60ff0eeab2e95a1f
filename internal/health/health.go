// Package health says whether an object works as its present spec asks. It is kstatus, but for the cases
// in which that cannot read a status, or takes "nothing more will happen by itself" for good health.
package health

import (
	"fmt"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// State is where an object stands after a change.
type State int

// The zero State decides nothing.
const (
	// Waiting may still turn into either of the others.
	Waiting State = iota
	Healthy
	// Failed means that the object's controller has given up on the change.
	Failed
)

// Verdict is a State, and why it is not Healthy.
type Verdict struct {
	State State
	Why   string
}

func waiting(format string, args ...any) Verdict {
	return Verdict{Waiting, fmt.Sprintf(format, args...)}
}

var (
	podKind         = schema.GroupKind{Kind: "Pod"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	rolloutKind     = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}
)

// Of judges an object that was changed at a time.
func Of(live *unstructured.Unstructured, changed time.Time) Verdict {
	switch live.GroupVersionKind().GroupKind() {
	case podKind:
		return unless(standard(live), as(live, ofPod))
	case statefulSetKind:
		return unless(standard(live), as(live, ofStatefulSet))
	case rolloutKind:
		return as(live, func(r *rollout) Verdict { return r.judge(changed) })
	}
	return unless(standard(live), staleReady(live))
}

// unless lets a second verdict overrule a healthy first one.
func unless(first, second Verdict) Verdict {
	if first.State == Healthy {
		return second
	}
	return first
}

func as[T any](live *unstructured.Unstructured, judge func(*T) Verdict) Verdict {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, typed); err != nil {
		return unreadable(err)
	}
	return judge(typed)
}

func unreadable(err error) Verdict { return waiting("its status cannot be read: %v", err) }

// standard never says Failed, since what kstatus calls so often passes, as a crash loop or a missed progress deadline may.
func standard(live *unstructured.Unstructured) Verdict {
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return unreadable(err)
	case result.Status != status.CurrentStatus:
		return waiting("%s: %s", result.Status, result.Message)
	}
	return Verdict{State: Healthy}
}

// staleReady is for kinds that name the generation that they have seen only in their conditions.
func staleReady(live *unstructured.Unstructured) Verdict {
	if _, named, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "observedGeneration"); named {
		return Verdict{State: Healthy}
	}
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		if seen, named := condition["observedGeneration"].(int64); named && condition["type"] == "Ready" && seen < live.GetGeneration() {
			return waiting("its Ready condition is about generation %d, not %d", seen, live.GetGeneration())
		}
	}
	return Verdict{State: Healthy}
}
