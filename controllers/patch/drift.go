package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// shortWait is a wait before a repair that takes less time than storing it and coming back would.
const shortWait = 5 * time.Millisecond

// drift is how the target differs from the patch.
type drift struct {
	// fields hold the present value as Before, and the patch's as After.
	fields []v1alpha1.FieldChange
	// scaled names the autoscaler of each of those fields that has one.
	scaled map[string]string
	// plan is the dry run, if one was needed and succeeded.
	plan *target.Plan
}

func (d drift) scaledPaths() []string { return slices.Sorted(maps.Keys(d.scaled)) }

func isDrifted(status *v1alpha1.PatchStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDrifted)
}

// compare judges by what the API server would store. It asks only about values that it has not seen before.
func (p *pass) compare(ctx context.Context) (d drift, err error) {
	change, err := p.specWithout(nil)(p.live.Object)
	if err != nil {
		return d, err
	}
	if d.fields = change.Suspects(p.status.Undo); len(d.fields) == 0 {
		return d, nil
	}
	// If the dry run fails, the fields differ for all that can be told, and the repair reports the failure.
	if d.plan, err = p.dryRun(ctx, p.specWithout(nil)); errors.Is(err, errOvertaken) {
		return d, err
	} else if err == nil {
		// A value that the API server no longer keeps is missing all the same.
		changed := slices.Concat(patch.Changed(d.plan.Fields), d.plan.Dropped)
		d.fields = slices.DeleteFunc(d.fields, func(f v1alpha1.FieldChange) bool { return !slices.Contains(changed, f.Path) })
	}
	owners := target.OwnersOf(p.live)
	for i := range d.fields {
		f := &d.fields[i]
		f.Managers = slices.DeleteFunc(owners.Managers(f.Path), func(name string) bool { return name == v1alpha1.FieldManager })
	}
	d.scaled, err = p.targets().Autoscaled(ctx, p.live, d.fields)
	return d, err
}

// keep looks after a target that has been patched.
func (p *pass) keep(ctx context.Context) error {
	d, err := p.compare(ctx)
	if err != nil {
		return err
	}
	return p.judge(ctx, d)
}

func (p *pass) judge(ctx context.Context, d drift) error {
	if len(d.fields) == 0 {
		if isDrifted(p.status) {
			p.status.DriftFreeSince = new(metav1.NewMicroTime(p.Clock.Now()))
		}
		p.status.RetryCount = 0
		p.tick(false)
		inSync := p.holding()
		return cmp.Or(p.checkPause(), inSync)
	}
	what := p.noteDrift(d)
	if why := p.leftAlone(d); why != "" {
		return cmp.Or[error](p.checkPause(), because(v1alpha1.ReasonDrifted, "%s %s", what, why))
	}
	step := p.tick(true)
	if wait := p.streak().Due.Sub(p.Clock.Now()); step == patch.Wait && wait <= shortWait {
		p.Clock.Sleep(wait)
		step = p.tick(true)
	}
	switch step {
	case patch.GiveUp:
		v := because(v1alpha1.ReasonDriftRetryLimitExceeded, "%s Repairs have stopped at their limit of %d.", what, p.status.DriftRetryCount)
		end := p.record(audit.TypeRepair, audit.Outcome, v.reason)
		end.Result, end.Message = v.reason, v.message
		p.records = append(p.records, end)
		return v
	case patch.Repair:
		w := p.repair()
		if w.leave = d.scaledPaths(); len(w.leave) == 0 {
			w.plan = d.plan
		}
		return p.perform(ctx, w)
	}
	due := p.status.NextDriftRetryTime.UTC().Format(time.RFC3339)
	return cmp.Or[error](p.checkPause(), because(v1alpha1.ReasonDrifted, "%s Repair %d is due at %s.", what, p.status.DriftRetryCount, due))
}

func (p *pass) repair() *write {
	return &write{kind: audit.TypeRepair, cause: stamp(p.status.NextDriftRetryTime)}
}

// leftAlone says why drift is not repaired, or nothing.
func (p *pass) leftAlone(d drift) string {
	remedy := latestRemedy(p.status).State
	switch {
	case len(d.scaled) == len(d.fields):
		return fmt.Sprintf("Countersign does not fight %s.", d.scaled[d.fields[0].Path])
	case p.spec.Drift == nil:
		return "The patch has no spec.drift, so it is not repaired."
	case p.yielding:
		return "A newer patch is taking these fields over."
	case remedy == v1alpha1.RemedyOpen || remedy == v1alpha1.RemedyMerged || p.status.GitOps != nil && p.status.GitOps.Preparing != nil:
		return "Repairs rest while a remedy is under way."
	}
	return ""
}

// noteDrift sets the condition, records new drift, and returns who changed what.
func (p *pass) noteDrift(d drift) string {
	var managers []string
	for _, f := range d.fields {
		managers = append(managers, f.Managers...)
	}
	slices.Sort(managers)
	paths := some(approvals.FieldPaths(d.fields))
	what := fmt.Sprintf("Field manager %s changed %s.", strings.Join(slices.Compact(managers), " and "), paths)
	if len(managers) == 0 {
		what = fmt.Sprintf("%s changed, and no field manager owns the new state. The last one on record is %s.", paths, cmp.Or(target.OwnersOf(p.live).LastWriter(), "none"))
	}
	// A repair stores the condition before its records, so one that was cut off repeats this one, under the same id.
	if !isDrifted(p.status) || p.stored.PendingWrite != "" {
		record := p.record(audit.TypeDrift, "", stamp(p.status.DriftFreeSince))
		record.Result, record.Fields, record.Message = v1alpha1.ReasonDrifted, d.fields, what
		p.records = append(p.records, record)
	}
	p.setCondition(v1alpha1.ConditionDrifted, true, v1alpha1.ReasonDrifted, fmt.Sprintf("%.4000s", what))
	return what
}

// tick advances the drift clock.
func (p *pass) tick(drifted bool) patch.Step {
	if p.spec.Drift == nil {
		return patch.Wait
	}
	streak := p.streak()
	if drifted && isDrifted(p.stored) && streak.Due.IsZero() {
		// Drift that was left alone, as under an open remedy, is no clean time.
		streak = streak.Ended(p.Clock.Now())
	}
	streak, step := streak.Observe(p.spec.Drift, drifted, p.Clock.Now())
	if p.setStreak(streak); step == patch.Wait {
		p.wakeAt(streak.Next(p.spec.Drift))
	}
	return step
}

func (p *pass) streak() patch.Streak {
	streak := patch.Streak{Count: p.status.DriftRetryCount}
	if due := p.status.NextDriftRetryTime; due != nil {
		streak.Due = due.Time
	}
	if since := p.status.DriftFreeSince; since != nil {
		streak.CleanSince = since.Time
	}
	return streak
}

func (p *pass) setStreak(streak patch.Streak) {
	stored := func(moment time.Time) *metav1.MicroTime {
		if moment.IsZero() {
			return nil
		}
		return new(metav1.NewMicroTime(moment))
	}
	p.status.DriftRetryCount, p.status.NextDriftRetryTime, p.status.DriftFreeSince = streak.Count, stored(streak.Due), stored(streak.CleanSince)
}
