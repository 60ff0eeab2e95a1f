package argocd_test

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestTheAppliedRevisionIsTheLastSyncOfATargetThatIsOutOfSync(t *testing.T) {
	behind := []string{
		"/status/sync", "{revision: compared, revisions: [compared, compared]}", "/status/history", "[{revision: older}, {revision: synced}]",
		"/status/resources", "[{group: apps, kind: Deployment, namespace: shop, name: web, status: OutOfSync}]",
	}
	twoSources := []string{"/spec/sources", "[{repoURL: 'https://git.example.com/a/b'}, {repoURL: 'https://charts.example.com', chart: web}]"}
	for name, c := range map[string]struct {
		pairs []string
		want  string
	}{
		"out of sync":              {nil, "synced"},
		"in sync":                  {[]string{"/status/resources/0/status", "Synced"}, ""},
		"never synced":             {[]string{"/status/history", ""}, ""},
		"several sources":          {append([]string{"/status/history", "[{revisions: [values, chart]}]"}, twoSources...), "values"},
		"a source was added since": {twoSources, ""},
	} {
		ownership := owner(t, app(slices.Concat(behind, c.pairs)...)).Assess(web(), []v1.FieldChange{replicas})
		NewWithT(t).Expect(ownership.AppliedRevision).To(Equal(c.want), name)
	}
}

func TestASyncOfOtherRevisionsThanTheComparedOnesIsOvertaken(t *testing.T) {
	for name, c := range map[string]struct {
		compared, running string
		want              bool
	}{
		"no sync":             {"{revision: new}", "", false},
		"the same revision":   {"{revision: new}", "{revision: new}", false},
		"an older revision":   {"{revision: new}", "{revision: old}", true},
		"no revision named":   {"{revision: new}", "{}", true},
		"the same of several": {"{revisions: [chart, new]}", "{revisions: [chart, new]}", false},
		"one older of two":    {"{revisions: [chart, new]}", "{revisions: [chart, old]}", true},
	} {
		found := owner(t, app("/status/sync", c.compared, "/operation/sync", c.running))
		NewWithT(t).Expect(found.Overtaken).To(Equal(c.want), name)
	}
}
