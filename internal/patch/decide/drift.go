package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/clip"
)

// shortWait is a wait before a repair that takes less time than storing it and coming back would.
const shortWait = 5 * time.Millisecond

// The bounds on the live values that a status keeps.
const (
	maxLive  = 20
	liveRoom = 300
)

// drift is how the target differs from the patch.
type drift struct {
	// fields hold the present value as Before, and the patch's as After.
	fields []v1alpha1.FieldChange
	// left names, for each of those fields that is not to be repaired, who has the say over it.
	left map[string]string
	// stuck are the fields that no write may touch, whether or not they have drifted.
	stuck []string
	// policy bounds the repairs, and is nil if there are none. reverted is set if they are the hold's.
	policy   *v1alpha1.DriftPolicy
	reverted bool
}

// compare judges by what the API server would store. It asks only about values that it has not seen before.
func compare(l *look) (d drift, _ Step) {
	change, step := needChange(l)
	if step != nil {
		return d, step
	}
	change, stuck := change.Keeping(patch.RecordOf(l.status))
	if d.fields = change.Suspects(l.status.Undo); len(d.fields) == 0 {
		return d, nil
	}
	if !l.facts.Probe.Known {
		return d, Probe{Edit: specWithout(l, nil)}
	}
	// If the dry run fails, the fields differ for all that can be told, and the repair reports the failure.
	if probe := l.facts.Probe.Value; probe.Err == nil {
		// A value that the API server no longer keeps is missing all the same.
		changed := slices.Concat(patch.Changed(probe.Fields), probe.Dropped)
		d.fields = slices.DeleteFunc(d.fields, func(f v1alpha1.FieldChange) bool { return !slices.Contains(changed, f.Path) })
	}
	if !l.facts.Autoscalers.Known {
		return d, ReadAutoscalers{Fields: d.fields}
	}
	d.left = map[string]string{}
	maps.Copy(d.left, l.facts.Autoscalers.Value)
	for _, f := range d.fields {
		if slices.Contains(stuck, f.Path) {
			d.left[f.Path] = "a newer patch, whose part of the list can no longer be told from this one's"
		}
	}
	d.stuck = stuck
	owners := target.OwnersOf(l.live)
	for i := range d.fields {
		f := &d.fields[i]
		f.Managers = slices.DeleteFunc(owners.Managers(f.Path), func(name string) bool { return name == v1alpha1.FieldManager })
	}
	return d, nil
}

func (d drift) leftPaths() []string { return union(slices.Collect(maps.Keys(d.left)), d.stuck) }

func (d drift) judge(l *look) Step {
	reverts, read := ownersReverts(l)
	if read != nil {
		return read
	}
	s, d := l.status, d.underHold(l, reverts)
	if len(d.fields) == 0 {
		if standing.Drifted(s.Conditions) {
			s.DriftFreeSince = l.moment()
		}
		s.RetryCount = 0
		d.tick(l, false, l.now)
		return unlessPaused(l, holding(l))
	}
	what := d.note(l)
	if why := d.leftAlone(l); why != "" {
		return unlessPaused(l, because(v1alpha1.ReasonDrifted, "%s %s", what, why))
	}
	step := d.tick(l, true, l.now)
	due := streakOf(s).Due
	if step == patch.Wait && due.Sub(l.now) <= shortWait {
		step = d.tick(l, true, due)
	}
	switch step {
	case patch.GiveUp:
		v := because(v1alpha1.ReasonDriftRetryLimitExceeded, "%s Repairs have stopped at their limit of %d.", what, s.DriftRetryCount)
		l.record(audit.Record{Type: audit.TypeRepair, Stage: audit.Outcome, Result: v.Reason, Message: v.Message}, v.Reason)
		return v
	case patch.Repair:
		w := repair(l)
		w.leave, w.notBefore = d.leftPaths(), due
		return w.start(l)
	}
	return unlessPaused(l, because(v1alpha1.ReasonDrifted, "%s Repair %d is due at %s.", what, s.DriftRetryCount, spell(due)))
}

// leftAlone says why drift is not repaired, or nothing.
func (d drift) leftAlone(l *look) string {
	switch {
	case len(d.left) == len(d.fields):
		return fmt.Sprintf("Countersign does not fight %s.", d.left[d.fields[0].Path])
	case d.policy == nil && held(l):
		return "The hold puts back only what it has seen the owner revert, so this stays."
	case d.policy == nil:
		return "The patch asks for no repairs."
	case l.yielding:
		return "A newer patch is taking these fields over."
	case d.reverted:
	case standing.OpenOrMerged(standing.Remedy(l.patch)) || standing.GitOps(l.patch).Preparing != nil:
		return "Repairs rest while a remedy is under way."
	}
	return d.awaitSource(l)
}

// note sets the condition, records new drift, and returns who changed what.
func (d drift) note(l *look) string {
	var managers []string
	for _, f := range d.fields {
		managers = union(managers, f.Managers)
	}
	paths := some(approvals.FieldPaths(d.fields))
	what := fmt.Sprintf("Field manager %s changed %s.", strings.Join(managers, " and "), paths)
	if len(managers) == 0 {
		what = fmt.Sprintf("%s changed, and no field manager owns the new state. The last one on record is %s.", paths, cmp.Or(target.OwnersOf(l.live).LastWriter(), "none"))
	}
	// A repair stores the condition before its records, so one that was cut off repeats this one, under the same id.
	if !standing.Drifted(l.status.Conditions) || l.facts.Patch.GetStatus().PendingWrite != "" {
		l.record(audit.Record{Type: audit.TypeDrift, Result: v1alpha1.ReasonDrifted, Fields: d.fields, Message: what}, stamp(l.status.DriftFreeSince))
	}
	l.status.Live = nil
	for _, f := range d.fields[:min(len(d.fields), maxLive)] {
		l.status.Live = append(l.status.Live, v1alpha1.LiveValue{Path: f.Path, Value: clip.Text(f.Before, liveRoom), Managers: f.Managers})
	}
	l.setCondition(v1alpha1.ConditionDrifted, true, v1alpha1.ReasonDrifted, fmt.Sprintf("%.4000s", what))
	return what
}

// tick advances the drift clock to a moment.
func (d drift) tick(l *look, drifted bool, moment time.Time) patch.Step {
	if d.policy == nil {
		return patch.Wait
	}
	streak := streakOf(l.status)
	if drifted && standing.Drifted(l.facts.Patch.GetStatus().Conditions) && streak.Due.IsZero() {
		// Drift that was left alone, as under an open remedy, is no clean time.
		streak = streak.Ended(moment)
	}
	streak, step := streak.Observe(d.policy, drifted, moment)
	if setStreak(l.status, streak); step == patch.Wait {
		l.wakeAt(streak.Next(d.policy))
	}
	return step
}

func streakOf(s *v1alpha1.PatchStatus) patch.Streak {
	streak := patch.Streak{Count: s.DriftRetryCount}
	if due := s.NextDriftRetryTime; due != nil {
		streak.Due = due.Time
	}
	if since := s.DriftFreeSince; since != nil {
		streak.CleanSince = since.Time
	}
	return streak
}

func setStreak(s *v1alpha1.PatchStatus, streak patch.Streak) {
	stored := func(moment time.Time) *metav1.MicroTime {
		if moment.IsZero() {
			return nil
		}
		return new(metav1.NewMicroTime(moment))
	}
	s.DriftRetryCount, s.NextDriftRetryTime, s.DriftFreeSince = streak.Count, stored(streak.Due), stored(streak.CleanSince)
}
