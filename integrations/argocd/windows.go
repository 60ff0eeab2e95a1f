package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gobwas/glob"
	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/text/schedule"
)

// recheck is when to look again at a hold that has no end of its own.
const recheck = 5 * time.Minute

// window is a sync window of an AppProject.
type window struct {
	Kind, Schedule, Duration, TimeZone string
	Applications, Namespaces, Clusters []string
	AndOperator                        bool

	project string
}

func (w window) String() string {
	return fmt.Sprintf("%s %s for %s (%s) in AppProject %s", w.Kind, schedule.Words(w.Schedule), w.Duration, cmp.Or(w.TimeZone, "UTC"), w.project)
}

// readWindows returns the windows that apply to an Application, from its project and the global projects that select that.
func readWindows(ctx context.Context, at site, home string, app *unstructured.Unstructured, settings settings) ([]window, error) {
	project, err := at.Get(ctx, projects, home, cmp.Or(gitops.Read[string](app, "/spec/project"), "default"))
	if err != nil || project == nil {
		return nil, err
	}
	windows := windowsOf(project, app)
	for _, name := range settings.globalProjects(project) {
		global, err := at.Get(ctx, projects, home, name)
		if err != nil {
			return windows, err
		}
		windows = append(windows, windowsOf(global, app)...)
	}
	return windows, nil
}

func (s settings) globalProjects(project *unstructured.Unstructured) []string {
	var globals []struct {
		ProjectName   string
		LabelSelector metav1.LabelSelector
	}
	if yaml.Unmarshal([]byte(s.data["globalProjects"]), &globals) != nil {
		return nil
	}
	var names []string
	for _, global := range globals {
		selector, err := metav1.LabelSelectorAsSelector(&global.LabelSelector)
		if err == nil && global.ProjectName != project.GetName() && selector.Matches(labels.Set(project.GetLabels())) {
			names = append(names, global.ProjectName)
		}
	}
	return names
}

func windowsOf(project, app *unstructured.Unstructured) []window {
	var windows []window
	for _, w := range gitops.Read[[]window](project, "/spec/syncWindows") {
		if w.selects(app) {
			w.project = project.GetName()
			windows = append(windows, w)
		}
	}
	return windows
}

func (w window) selects(app *unstructured.Unstructured) bool {
	destination := gitops.Read[struct{ Namespace, Name, Server string }](app, "/spec/destination")
	var results []bool
	check := func(patterns []string, value string) {
		if len(patterns) > 0 {
			results = append(results, slices.ContainsFunc(patterns, func(pattern string) bool { return globMatches(pattern, value) }))
		}
	}
	check(w.Applications, app.GetName())
	check(w.Namespaces, destination.Namespace)
	check(w.Clusters, cmp.Or(destination.Name, destination.Server))
	return slices.Contains(results, true) && (!w.AndOperator || !slices.Contains(results, false))
}

func globMatches(pattern, value string) bool {
	compiled, err := glob.Compile(pattern)
	return err == nil && compiled.Match(value)
}

// span returns the occurrence that is under way, or else the next. Start is zero if there will be none.
func (w window) span(now time.Time) (start, end time.Time, err error) {
	if strings.Contains(w.Schedule, "=") && !strings.Contains(w.Schedule, " ") {
		return start, end, fmt.Errorf("%q has no fields", w.Schedule) // The parser panics on a lone TZ=.
	}
	schedule, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(w.Schedule)
	if err != nil {
		return start, end, err
	}
	duration, err := time.ParseDuration(w.Duration)
	if err != nil {
		return start, end, err
	}
	// Argo CD reads the schedule in the zone's present offset, and takes an unknown zone for UTC.
	zone := time.UTC
	if location, err := time.LoadLocation(w.TimeZone); err == nil {
		zone = time.FixedZone(now.In(location).Zone())
	}
	start = schedule.Next(now.In(zone).Add(-duration))
	return start, start.Add(duration), nil
}

// Hold implements gitops.Behaviour: writes wait whenever Argo CD's own automated syncs do.
func (a *application) Hold(now time.Time) (time.Time, string) {
	var closed *window
	var opens time.Time
	allowed := false
	for _, w := range a.windows {
		start, end, err := w.span(now)
		active := !start.IsZero() && !start.After(now)
		switch {
		case err != nil:
			return now.Add(recheck), fmt.Sprintf("Argo CD's sync window %s cannot be read, which blocks syncs: %v.", w, err)
		case w.Kind == "deny" && active:
			return end, fmt.Sprintf("Argo CD's sync window %s is in force.", w)
		case w.Kind != "allow":
		case active:
			allowed = true
		default:
			if start.IsZero() {
				start = now.Add(recheck)
			}
			if closed == nil || start.Before(opens) {
				closed, opens = &w, start
			}
		}
	}
	if closed == nil || allowed {
		return time.Time{}, ""
	}
	return opens, fmt.Sprintf("Argo CD's sync window %s is not open.", closed)
}
