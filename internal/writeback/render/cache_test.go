package render

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/engine"
)

// meddling is a chart whose render changes all that it can: its values, its metadata and its dependencies.
var meddling = files{
	"chart/Chart.yaml":  chartYAML + "keywords: [b, a]\ndependencies: [{name: sub, version: 1.0.0, alias: db, condition: db.enabled, import-values: [{child: out, parent: in}]}]\n",
	"chart/values.yaml": "nested: {count: 0}\nlist: [{count: 0}]\n", "chart/prod.yaml": "own: {count: 0, list: [{count: 0}]}\n",
	"chart/values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
	"chart/templates/a.yaml": configMapText("a", `data: {values: {{ toYaml .Values | quote }}, keywords: {{ toJson .Chart.Keywords | quote }}}
{{- range list .Values.nested .Values.own (first .Values.list) (first .Values.own.list) }}{{ $_ := set . "count" (add1 .count) }}{{ end }}
{{- $_ := sortAlpha .Chart.Keywords }}`),
	"chart/charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n", "chart/charts/sub/values.yaml": "out: {port: 80}\n",
	"chart/charts/sub/values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
	"chart/charts/sub/templates/b.yaml":   configMapText("'{{ .Chart.Name }}'", ""),
}

func meddler(options string) string {
	return argoApp("path: chart, helm: {valueFiles: [prod.yaml], " + options + "}")
}

func TestOneRenderLeavesNothingToTheNext(t *testing.T) {
	tree, shared := meddling.tree(t), &Renderer{}
	for _, options := range []string{
		"valuesObject: {db: {enabled: false}}", "", "parameters: [{name: own.count, value: '7'}, {name: 'own.list[0].count', value: '7'}]", "",
	} {
		got, want := rendered(t, shared, tree, meddler(options)), rendered(t, &Renderer{}, tree, meddler(options))
		if !reflect.DeepEqual(valuesOf(got.Objects), valuesOf(want.Objects)) || !reflect.DeepEqual(got.Read, want.Read) {
			t.Errorf("%q: got %v from %q, want %v from %q", options, valuesOf(got.Objects), got.Read, valuesOf(want.Objects), want.Read)
		}
	}
	for name, text := range map[string]string{"chart/values.yaml": "edited: 1\n", "chart/prod.yaml": "edited: 1\n", "chart/charts/sub/templates/b.yaml": "edited: 1\n"} {
		output := rendered(t, shared, tree.With(name, []byte(meddling[name]+text)), meddler(""))
		if !strings.Contains(asText(valuesOf(output.Objects)), "edited") {
			t.Errorf("an edit of %s does not show", name)
		}
	}
}

func TestSchemas(t *testing.T) {
	tree, r := meddling.tree(t), &Renderer{}
	for options, want := range map[string]string{
		"valuesObject: {size: 1, db: {size: 1}}":                   "",
		"valuesObject: {size: big}":                                "schema of web",
		"valuesObject: {db: {size: big}}":                          "schema of db",
		"valuesObject: {db: {size: big, enabled: false}}":          "",
		"valuesObject: {size: big}, skipSchemaValidation: true":    "",
		"parameters: [{name: size, value: '1'}]":                   "",
		"parameters: [{name: size, value: '1', forceString: yes}]": "schema of web",
	} {
		if err := attempt(t, r, tree, meddler(options)).Sources[0].Err; (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}

func TestQuickFuncsGiveWhatHelmsDo(t *testing.T) {
	for _, template := range []string{
		`{{ $c := deepCopy . }}{{ $_ := set $c.Values.a "b" 2 }}{{ toYaml .Values }} {{ toYaml $c.Values }} {{ typeOf $c.Values }} {{ $c.Files.Get "file" }} {{ $c.Capabilities.KubeVersion }}`,
		`{{ $c := mustDeepCopy .Values.list }}{{ $_ := set (first $c) "b" 2 }}{{ toYaml .Values.list }} {{ toYaml $c }}`,
		`{{ range deepCopy (list 1 (int64 2) 1.5 nil (splitList "," "a,b") dict list) }}{{ typeOf . }}={{ toYaml . }} {{ end }}`,
		`{{ toYaml .Values.absent }} {{ toYaml "a\nb\n" }} {{ toYaml "<on>" }} {{ toYaml 10000000.0 }}`,
		`{{ deepCopy .Values.absent }}`,
	} {
		tree := files{"chart/Chart.yaml": chartYAML, "chart/file": "text", "chart/values.yaml": "a: {b: 1}\nlist: [{b: 1}]", "chart/templates/NOTES.txt": template}.tree(t)
		r := &Renderer{}
		release := attempt(t, r, tree, argoApp("path: chart")).Sources[0].Release
		got, err := r.template(t.Context(), release, nil)
		want, wantErr := engine.Engine{}.RenderWithContext(t.Context(), release.Chart, release.top)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, %v; want %q, %v", template, got, err, want, wantErr)
		}
	}
}

func TestAMemoIsBounded(t *testing.T) {
	var m memo[int, int]
	computed := 0
	for i := range 200 {
		_, _ = m.get(i/2, chartWeight, func() (int, error) { computed++; return i, nil })
	}
	if computed != 100 || len(m.results) > 1+maxWeight/chartWeight {
		t.Errorf("computed %d results and kept %d", computed, len(m.results))
	}
}
