package decide

import (
	"cmp"
	"fmt"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// converge brings the target to the spec, or says why not. It always has a step.
func converge(l *look) Step {
	if l.grant.Action != v1alpha1.ActionApply && !standing.Kept(l.grant) {
		return because(v1alpha1.ReasonAwaitingPullRequest, "The change was approved as a pull request, so the live object is not written.")
	}
	for _, check := range []func(*look) Step{checkDeadline, needTarget, checkClaims} {
		if step := check(l); step != nil {
			return step
		}
	}
	if l.spec.Once {
		if step := convergeOnce(l); step != nil {
			return step
		}
	}
	switch {
	case l.live == nil && standing.Applied(l.patch):
		l.status.NextDriftRetryTime, l.status.TargetUID = nil, ""
		return because(v1alpha1.ReasonTargetMissing, "%s is gone, or is no longer served as %s. The patch applies again when it returns.", l.patch.Target(), l.spec.TargetRef.APIVersion)
	case l.live == nil:
		return because(v1alpha1.ReasonTargetNotFound, "%s does not exist. The patch applies when it appears.", l.patch.Target())
	case l.live.GetUID() == l.status.TargetUID:
		return keep(l)
	case standing.Applied(l.patch):
		return reapply(l)
	}
	if reviewed(l) && !l.grant.Predicted {
		if moved := patch.Moved(l.grant.Fields, l.live.Object); len(moved) > 0 {
			return voidMoved(l, moved)
		}
	}
	return application(l).start(l)
}

// keep looks after a target that has been patched.
func keep(l *look) Step {
	l.status.Undo = patch.Follow(l.status.Undo, l.live.Object)
	d, step := compare(l)
	if step != nil {
		return step
	}
	return d.judge(l)
}

// reapply patches a namesake, or the same object in a new cycle. That is not a repair, and uses none.
func reapply(l *look) Step {
	if l.yielding {
		return because(v1alpha1.ReasonDrifted, "A newer patch is taking these fields over.")
	}
	d, step := compare(l)
	if step != nil {
		return step
	}
	if len(d.fields) == len(d.left) {
		l.status.TargetUID = l.live.GetUID()
		return d.judge(l)
	}
	if why := d.awaitSource(l); why != "" {
		return because(v1alpha1.ReasonDrifted, "%s", why)
	}
	w := application(l)
	w.leave = d.leftPaths()
	return w.start(l)
}

// holding is the verdict on a target that has every patched value.
func holding(l *look) Verdict {
	l.setCondition(v1alpha1.ConditionDrifted, false, "InSync", "The target has the patched values.")
	v := because(v1alpha1.ReasonApplied, "%s has the patched values.", l.patch.Target())
	if len(l.status.Ceded) > 0 {
		v.Message = fmt.Sprintf("%s has the patched values of %s. Newer patches have taken the rest over.", l.patch.Target(), some(named(l.status.Undo)))
	}
	if standing.Verifying(l.patch) {
		v.Message += " The patch is undone unless the target is healthy by " + spell(standing.VerifyBy(l.patch)) + "."
	}
	if at := standing.RevertAt(l.patch, l.grant); !at.IsZero() {
		v.Message += " The patch is undone at " + spell(at) + "."
	}
	return v
}

// unlessPaused lets a pause speak before a verdict.
func unlessPaused(l *look, v Verdict) Step { return cmp.Or[Step](checkPause(l), v) }
