package approvals

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image holds no zone database.

	"github.com/robfig/cron/v3"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/text/schedule"
)

const (
	// clockShift is more than any daylight-saving change moves a clock.
	clockShift = 3 * time.Hour
	// brokenRecheck is how soon a policy that cannot be evaluated is read again.
	brokenRecheck = time.Minute
)

// Closed reports whether a window forbids writes now, why, and when that may first have changed.
func (c *Coverage) Closed(now time.Time) (closed bool, recheck time.Time, why string) {
	if err := c.Broken(); err != nil {
		return true, now.Add(brokenRecheck), err.Error()
	}
	for i := range c.policies {
		if until, how := closedUntil(c.policies[i].Spec.Windows, now); how != "" {
			return true, until, fmt.Sprintf("ApprovalPolicy %s %s.", c.policies[i].Name, how)
		}
	}
	return false, time.Time{}, ""
}

func closedUntil(windows []v1alpha1.Window, now time.Time) (time.Time, string) {
	var opens time.Time
	restricted, allowed := false, false
	for _, spec := range windows {
		w, err := parseWindow(spec)
		if err != nil {
			return now.Add(brokenRecheck), "has a window that cannot be read"
		}
		start := w.next(now.Add(-w.length))
		active := !start.After(now)
		if spec.Kind == v1alpha1.WindowDeny {
			if active {
				end := start.Add(w.length)
				return end, fmt.Sprintf("denies writes for %s, starting %s (%s), so it allows none before %s", spec.Duration, schedule.Words(spec.Schedule), w.zone, end.UTC().Format(time.RFC3339))
			}
			continue
		}
		restricted, allowed = true, allowed || active
		if opens.IsZero() || start.Before(opens) {
			opens = start
		}
	}
	if restricted && !allowed {
		return opens, "allows no writes until " + opens.UTC().Format(time.RFC3339)
	}
	return time.Time{}, ""
}

type window struct {
	schedule cron.Schedule
	zone     *time.Location
	length   time.Duration
}

func parseWindow(spec v1alpha1.Window) (window, error) {
	// The parser panics on some zone prefixes, and @every has no fixed start.
	if strings.ContainsAny(spec.Schedule, "=@") {
		return window{}, errors.New("the schedule must be five cron fields; put the zone in timeZone")
	}
	starts, err := cron.ParseStandard(spec.Schedule)
	if err != nil {
		return window{}, fmt.Errorf("the schedule is not a cron expression: %w", err)
	}
	if starts.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return window{}, errors.New("the schedule names a date that never comes")
	}
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil || zone == time.Local {
		return window{}, fmt.Errorf("timeZone %q is not an IANA zone such as Europe/Berlin", spec.TimeZone)
	}
	length := spec.Duration.Or(0)
	if length <= 0 {
		return window{}, errors.New("the duration must be positive")
	}
	return window{schedule: starts, zone: zone, length: length}, nil
}

// next returns the first start after t. The schedule runs on wall-clock readings, held as UTC,
// because cron itself would skip a start in the spring gap and so drop that night's deny window.
func (w window) next(t time.Time) time.Time {
	first := t.AddDate(5, 0, 0)
	for wall := w.schedule.Next(w.wall(t).Add(-clockShift)); !wall.IsZero() && wall.Before(w.wall(first).Add(clockShift)); wall = w.schedule.Next(wall) {
		for _, start := range w.instants(wall) {
			if start.After(t) && start.Before(first) {
				first = start
			}
		}
	}
	return first
}

func (w window) wall(t time.Time) time.Time { return t.UTC().Add(w.offset(t)) }

func (w window) offset(t time.Time) time.Duration {
	_, seconds := t.In(w.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// instants returns when the zone's clocks show the reading: twice in the autumn overlap, and for
// a reading in the spring gap, when they would have shown it.
func (w window) instants(wall time.Time) []time.Time {
	old, current := wall.Add(-w.offset(wall.AddDate(0, 0, -1))), wall.Add(-w.offset(wall.AddDate(0, 0, 1)))
	switch {
	case !w.wall(current).Equal(wall):
		return []time.Time{old}
	case !w.wall(old).Equal(wall):
		return []time.Time{current}
	}
	return []time.Time{old, current}
}
