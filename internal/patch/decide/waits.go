package decide

import (
	"slices"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// ownerRecheck bounds the wait on an owner's sync window, whose edit wakes no patch.
const ownerRecheck = 15 * time.Second

func checkPause(l *look) Step {
	pause := patch.PauseOf(l.patch, l.live.Object, l.now)
	if pause.Why == "" {
		return nil
	}
	l.wakeAt(pause.Until)
	return because(v1alpha1.ReasonPaused, "%s", pause.Why)
}

// permit returns no step if today's policies and the target's owner allow a write now.
func permit(l *look, change *patch.Change, paths []string) (Permit, Step) {
	i := slices.IndexFunc(l.facts.Permits, func(p Permit) bool { return slices.Equal(p.Paths, paths) })
	if i < 0 {
		return Permit{}, ReadPermit{Grant: l.grant, Change: change, Paths: paths}
	}
	p, owner := l.facts.Permits[i], l.facts.OwnerHold
	switch {
	case p.Refusal != nil:
		return p, because(v1alpha1.ReasonNotApproved, "%s", p.Refusal.Message)
	case l.grant.BreakGlass && !standing.Applied(l.patch):
	case p.Window.Why != "":
		l.wakeAt(p.Window.Until)
		return p, because(v1alpha1.ReasonWindowClosed, "%s", p.Window.Why)
	case !owner.Known:
		return p, ReadOwnerHold{}
	case owner.Value.Why != "":
		l.wakeAt(owner.Value.Until)
		l.wakeAt(l.now.Add(ownerRecheck))
		return p, because(v1alpha1.ReasonWindowClosed, "%s", owner.Value.Why)
	}
	return p, nil
}

// checkRules returns no step if the policies allow the values of a first write. A repair is not asked about, as
// its old values are whatever the drift has left.
func checkRules(l *look, allowed Permit, trial Trial) Step {
	switch ruling := l.facts.Ruling; {
	case !allowed.ReadsValues || standing.Applied(l.patch):
	case !ruling.Known:
		return ReadRuling{Grant: l.grant, Paths: allowed.Paths, Effect: approvals.Effect{Before: trial.On, After: trial.Result}}
	case ruling.Value == nil:
	case ruling.Value.Reason == approvals.ReasonNeedsPerson:
		return void(l, ruling.Value.Message)
	default:
		return because(v1alpha1.ReasonNotApproved, "%s", ruling.Value.Message)
	}
	return nil
}
