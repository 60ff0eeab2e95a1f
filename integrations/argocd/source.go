package argocd

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
)

// source is a source in an Application's spec.
type source struct {
	RepoURL, Path, TargetRevision, Chart, Ref string
}

// specified returns the sources that count, and the revision last compared for each.
func specified(app *unstructured.Unstructured) (sources []source, revisions []string) {
	if dry := gitops.Read[*source](app, "/spec/sourceHydrator/drySource"); dry != nil {
		// The dry commit counts only once its hydrated output is what the Application compared.
		last := gitops.Read[struct{ DrySHA, HydratedSHA string }](app, "/status/sourceHydrator/lastSuccessfulOperation")
		if compared := gitops.Read[string](app, "/status/sync/revision"); last.HydratedSHA != "" && compared != "" && last.HydratedSHA != compared {
			last.DrySHA = ""
		}
		return []source{*dry}, []string{last.DrySHA}
	}
	if sources := gitops.Read[[]source](app, "/spec/sources"); len(sources) > 0 {
		revisions := make([]string, len(sources))
		copy(revisions, gitops.Read[[]string](app, "/status/sync/revisions"))
		return sources, revisions
	}
	return []source{gitops.Read[source](app, "/spec/source")}, []string{gitops.Read[string](app, "/status/sync/revision")}
}

// sourcesOf puts the last source first, since it wins where two render one object, and those that cannot be edited last.
func sourcesOf(app *unstructured.Unstructured) []gitops.Source {
	return describeAll(specified(app))
}

// Applied implements gitops.Lagging. The history of a hydrated Application holds commits of another branch.
func (a *application) Applied(live *unstructured.Unstructured) string {
	history := gitops.Read[[]struct {
		Revision  string
		Revisions []string
	}](a.obj, "/status/history")
	if entry, _ := listing(a.obj, live); entry.Status != "OutOfSync" || len(history) == 0 || fieldpath.Lookup(a.obj.Object, "/spec/sourceHydrator") != "" {
		return ""
	}
	sources, _ := specified(a.obj)
	last := history[len(history)-1]
	if len(last.Revisions) == 0 {
		last.Revisions = []string{last.Revision}
	}
	if len(last.Revisions) != len(sources) {
		return ""
	}
	return describeAll(sources, last.Revisions)[0].Commit
}

// overtaken reports whether a sync runs for other revisions than were last compared. Argo CD goes on comparing while a
// sync waits for a hook, a wave or a retry, and that sync stays with the revisions that it began with.
func overtaken(app *unstructured.Unstructured) bool {
	type revisions struct {
		Revision  string
		Revisions []string
	}
	running, compared := gitops.Read[*revisions](app, runningSyncPath), gitops.Read[revisions](app, "/status/sync")
	return running != nil && (running.Revision != compared.Revision || !slices.Equal(running.Revisions, compared.Revisions))
}

func describeAll(sources []source, revisions []string) []gitops.Source {
	var editable, others []gitops.Source
	for i, s := range slices.Backward(sources) {
		if described := s.describe(revisions[i]); described.Refusal == "" {
			editable = append(editable, described)
		} else {
			others = append(others, described)
		}
	}
	return append(editable, others...)
}

func (s source) describe(revision string) gitops.Source {
	described := gitops.Source{URL: gitops.CleanURL(s.RepoURL), Commit: revision}
	if s.Path != "" {
		described.Path = path.Clean(s.Path)
	}
	switch {
	case s.RepoURL == "":
		described.Refusal = "The Application names no source."
	case s.Chart != "":
		described.Refusal = gitops.NotGit("the Helm chart " + s.Chart)
	case strings.HasPrefix(s.RepoURL, "oci://"):
		described.Refusal = gitops.NotGit("an OCI artifact")
	case gitops.SurelyPinned(s.TargetRevision):
		described.Refusal = gitops.Pinned(s.TargetRevision)
	case s.TargetRevision != "HEAD":
		described.Branch = strings.TrimPrefix(s.TargetRevision, "refs/heads/")
	}
	return described
}

// onlyCharts reports whether the Application's own manifest is the only place for its values.
func onlyCharts(app *unstructured.Unstructured) bool {
	sources, _ := specified(app)
	types := gitops.Read[[]string](app, "/status/sourceTypes")
	for i, s := range sources {
		// Only Argo CD's download tells whether an OCI artifact is a chart.
		reported := gitops.Read[string](app, "/status/sourceType")
		if i < len(types) {
			reported = types[i]
		}
		if packaged := strings.HasPrefix(s.RepoURL, "oci://") && path.Clean(s.Path) == "." && reported == "Helm"; !packaged && s.Chart == "" {
			return false
		}
	}
	return true
}

// comparedAsSpecified reports whether the last comparison used the inline values that the spec now has.
func comparedAsSpecified(app *unstructured.Unstructured) bool {
	return !slices.ContainsFunc([]string{"/source/helm", "/sources"}, func(field string) bool {
		compared := fieldpath.Lookup(app.Object, "/status/sync/comparedTo"+field)
		return compared != "" && !patch.Expresses(compared, fieldpath.Lookup(app.Object, "/spec"+field))
	})
}
