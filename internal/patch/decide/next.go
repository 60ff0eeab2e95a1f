package decide

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// rules are in order of precedence. Each returns the next step, or nil to leave that to those below it.
var rules = []func(*look) Step{
	leaveIfDeleted,
	startCycle,
	checkKind,
	authorise,
	findOthers,
	settleLostWrite,
	anchor,
	retireIfReplaced,
	undoIfDue,
	undoEarlier,
	finishOnce,
	stopIfSourceChanged,
	takeKeepOrder,
	stayStopped,
	checkStillAsked,
	converge,
}

// Next returns what a patch does next.
func Next(facts Facts, now time.Time) Plan {
	facts = pinned(facts)
	l := &look{facts: facts, now: now, live: facts.Target.Value.Live}
	l.draft(facts.Patch)
	var step Step
	for _, rule := range rules {
		if step = rule(l); step != nil {
			break
		}
	}
	switch end := step.(type) {
	case Verdict:
		end.conclude(l)
	case Leave:
	default:
		return l.plan(step)
	}
	if undoAwaitsHold(l.patch) {
		step = beginUndoHold(l, step)
	}
	if standing.Labelling(l.patch) {
		step = tendHold(l, step)
	}
	return l.plan(step)
}

func leaveIfDeleted(l *look) Step {
	if l.patch.GetDeletionTimestamp() != nil {
		return Leave{}
	}
	return nil
}

// look is the scratch paper of one decision.
type look struct {
	facts Facts
	now   time.Time
	// patch is a copy of the stored one, and spec and status are its parts.
	patch  v1alpha1.Patch
	spec   *v1alpha1.PatchSpec
	status *v1alpha1.PatchStatus
	// live is nil before the target is read, and if it does not exist.
	live *unstructured.Unstructured
	// grant is set from authorise on.
	grant *v1alpha1.Grant
	// yielding is set while a patch that supersedes this one is taking effect.
	yielding bool

	records  []audit.Record
	again    time.Time
	repaired bool
}

func (l *look) draft(from v1alpha1.Patch) {
	l.patch = from.DeepCopyObject().(v1alpha1.Patch)
	l.spec, l.status = l.patch.GetSpec(), l.patch.GetStatus()
}

func (l *look) plan(step Step) Plan {
	if v, ok := step.(Verdict); ok {
		v.conclude(l)
	}
	return Plan{Step: step, Patch: l.patch, Records: l.records, Again: l.again, Repaired: l.repaired}
}

// resume takes a decision up again after a write, before which its records were stored.
func (l *look) resume(now time.Time) *look {
	next := *l
	next.now, next.records = now, nil
	next.draft(l.patch)
	return &next
}

// unbegun reports whether nothing of this generation is known to have reached the target, or Git.
func (l *look) unbegun() bool {
	return l.status.FirstAppliedTime == nil && !standing.Applied(l.patch) && standing.Remedy(l.patch).State != v1alpha1.RemedyMerged
}

func (l *look) moment() *metav1.MicroTime { return new(metav1.NewMicroTime(l.now)) }

// wakeAt asks for another pass. The earliest wish counts, and a zero time is none.
func (l *look) wakeAt(moment time.Time) { l.again = Earliest(l.again, moment) }

// reached reports whether a moment has come, and otherwise asks for a pass when it does.
func (l *look) reached(moment time.Time) bool {
	if l.now.Before(moment) {
		l.wakeAt(moment)
		return false
	}
	return true
}

func (l *look) setCondition(kind string, holds bool, reason, message string) {
	condition := metav1.Condition{
		Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message,
		ObservedGeneration: l.patch.GetGeneration(), LastTransitionTime: metav1.NewTime(l.now),
	}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&l.status.Conditions, condition)
}

// record adds a record about the patch, which says what content does. The cause tells its event from the others of this cycle.
func (l *look) record(content audit.Record, cause ...string) {
	id := append([]string{string(content.Type), string(content.Stage), string(l.patch.GetUID()), l.grant.Digest, fmt.Sprint(l.status.Cycle)}, cause...)
	content.ID, content.Digest = audit.ID(id...), l.grant.Digest
	content.Proposal, content.Patch, content.Target = l.grant.Proposal, new(l.patch.Ref()), new(l.patch.Target())
	l.records = append(l.records, content)
}

// stamp spells a stored time the same before and after the API server has kept it.
func stamp(moment *metav1.MicroTime) string {
	if moment == nil {
		return ""
	}
	return fmt.Sprint(moment.UnixMicro())
}

// Earliest returns the earlier of two moments, of which a zero one is none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// shortestInterval keeps one patch from loading the API server, whatever its spec asks for.
const shortestInterval = time.Second

// RequeueInterval is how often a target is read that cannot be watched, and the longest wait before a retry.
func RequeueInterval(spec *v1alpha1.PatchSpec) time.Duration {
	return max(spec.RequeueInterval.Or(5*time.Minute), shortestInterval)
}

// firstRetry is the wait after a write's first transient failure. It doubles up to the RequeueInterval.
const firstRetry = 2 * time.Second

func retryDue(l *look, longest time.Duration) bool {
	s := l.status
	return s.RetryCount == 0 || s.LastAttemptTime == nil ||
		l.reached(s.LastAttemptTime.Add(patch.Doubled(firstRetry, s.RetryCount, longest)))
}
