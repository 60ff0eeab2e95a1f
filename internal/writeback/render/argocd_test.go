package render

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/writeback/charts"
)

func TestFormsOfAnAddress(t *testing.T) {
	for _, url := range []string{
		"https://github.com/Org/repo.git", "https://bot@github.com:443/org/repo/", "ssh://git@github.com/org/repo",
		"git@github.com:org/repo.git", "git@github.com/org/repo", "git@github.com:/org/repo",
	} {
		if got := normalURL(url); got != "github.com/org/repo" {
			t.Errorf("%s: got %s", url, got)
		}
	}
}

func TestOCISources(t *testing.T) {
	tree := files{"Chart.yaml": chartYAML}.tree(t)
	whole := charts.Ref{Repository: "oci://registry.example/charts/web"}
	for source, want := range map[string]charts.Ref{
		"repoURL: 'oci://registry.example/charts/web', path: .":                whole,
		"repoURL: 'oci://registry.example/charts/web', chart: web":             whole,
		"repoURL: registry.example/charts, chart: web":                         {Repository: "oci://registry.example/charts", Name: "web"},
		"repoURL: 'oci://registry.example/charts/web', path: prod":             {},
		"repoURL: 'oci://registry.example/charts/web', path: ., kustomize: {}": {},
	} {
		app := objectsIn(t, "{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {"+source+"}}}")[0]
		s := (&Renderer{}).Sources(tree, app)[0]
		if want == (charts.Ref{}) {
			if s.Err == nil || !strings.Contains(s.Err.Error(), "OCI artifact") {
				t.Errorf("%s: got %v, want a refusal", source, s.Err)
			}
		} else if s.Err != nil || s.Dir != "" || s.Release.chart != want {
			t.Errorf("%s: got %+v in %q, %v", source, s.Release.chart, s.Dir, s.Err)
		}
	}
}

func TestOptionalValueFiles(t *testing.T) {
	tree := files{"chart/Chart.yaml": chartYAML, "chart/values.yaml": "a: default"}.tree(t)
	for name, owner := range map[string]string{
		"Argo CD": argoApp("path: chart, helm: {valueFiles: [prod.yaml], ignoreMissingValueFiles: true}"),
		"Flux":    strings.Replace(fluxRelease(), "chart: chart,", "chart: chart, valuesFiles: [chart/prod.yaml], ignoreMissingValuesFiles: true,", 1),
	} {
		r := &Renderer{}
		release := rendered(t, r, tree, owner).Sources[0].Release
		if layer := release.Layers[0]; layer.File != "chart/prod.yaml" || !layer.Optional || release.Values["a"] != "default" {
			t.Errorf("%s: got %+v and %v", name, layer, release.Values)
		}
		if got := rendered(t, r, tree.With("chart/prod.yaml", []byte("a: own")), owner).Sources[0].Release.Values; got["a"] != "own" {
			t.Errorf("%s: once the file exists, got %v", name, got)
		}
		if attempt(t, r, tree, strings.Replace(owner, "Files: true", "Files: false", 1)).Sources[0].Err == nil {
			t.Errorf("%s: a required file may be missing", name)
		}
	}
}
