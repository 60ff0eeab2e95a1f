package render

import (
	"encoding/json"
	"strings"
	"testing"
)

func asText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestValuesFrom(t *testing.T) {
	tree := files{"chart/Chart.yaml": chartYAML}.tree(t)
	source := "---\n" + configMapText("c", `data: {values.yaml: "a: {b: file}", word: x, number: "3", quoted: "'3'", pairs: "x,c=2", raw: '{a,"b\"}'}`) + "---\n" + configMapText("empty", "")
	const whole = "{kind: ConfigMap, name: c}"
	at := func(path, key string) string {
		return "{kind: ConfigMap, name: c, targetPath: " + path + ", valuesKey: " + key + "}"
	}
	for name, c := range map[string]struct{ from, inline, want, unread, err string }{
		"a later entry overrides a path":      {from: at("a.b", "word") + "," + whole, want: `{"a":{"b":"file"}}`},
		"a path overrides an earlier entry":   {from: whole + "," + at("a.b", "word"), want: `{"a":{"b":"x"}}`},
		"an inline scalar at the top wins":    {from: at("a", "word"), inline: "a: inline", want: `{"a":"inline"}`},
		"a nested inline scalar loses":        {from: at("a.b", "word"), inline: "a: {b: inline}", want: `{"a":{"b":"x"}}`},
		"unless an earlier entry has its map": {from: whole + "," + at("a.b", "word"), inline: "a: {b: inline}", want: `{"a":{"b":"inline"}}`},
		"a number":                            {from: at("a", "number"), want: `{"a":3}`},
		"quotes make a string":                {from: at("a", "quoted"), want: `{"a":"3"}`},
		"commas part assignments":             {from: at("a", "pairs"), want: `{"a":"x","c":2}`},
		"literal":                             {from: at(`'a\.b'`, "raw, literal: true") + "," + at("c", "number, literal: true"), want: `{"a.b":"{a,\"b\\\"}","c":"3"}`},
		"an optional key that is missing":     {from: at("a", "absent, optional: true") + ",{kind: ConfigMap, name: empty, optional: true}", want: `{}`},
		"a required key that is missing":      {from: at("a", "absent"), want: "null", err: "key absent of ConfigMap c"},
		"an optional ConfigMap, not known":    {from: "{kind: ConfigMap, name: other, optional: true}", want: `{}`, unread: "ConfigMap other"},
		"a path from a Secret":                {from: "{kind: Secret, name: c, targetPath: a}", want: `{"a":"` + Unknown + `"}`},
	} {
		s := attempt(t, &Renderer{}, tree, fluxRelease("valuesFrom: ["+c.from+"]", "values: {"+c.inline+"}")+source).Sources[0]
		if (s.Err != nil) != (c.err != "") || s.Err != nil && !strings.Contains(s.Err.Error(), c.err) {
			t.Errorf("%s: got the error %v, want %q", name, s.Err, c.err)
		}
		if got := asText(s.Release.Values); got != c.want || s.Release.Unread != c.unread {
			t.Errorf("%s: got %s without %q, want %s without %q", name, got, s.Release.Unread, c.want, c.unread)
		}
	}
}

func TestLongReleaseNames(t *testing.T) {
	tree := files{"chart/Chart.yaml": chartYAML, "chart/templates/a.yaml": configMapText("'{{ .Release.Name }}'", "")}.tree(t)
	for length, want := range map[int]string{53: strings.Repeat("a", 53), 54: strings.Repeat("a", 40) + "-a3f01b693925"} {
		objects := rendered(t, &Renderer{}, tree, fluxRelease("releaseName: "+strings.Repeat("a", length))).Objects
		if got := Text(objects[0].Value, "metadata", "name"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheInstalledVersionOfARange(t *testing.T) {
	for valuesFiles, want := range map[string]string{"[]": "1.2.3+4", "[prod.yaml]": "1.2.3"} {
		given := objectsIn(t, `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, status: {history: [{chartVersion: 1.2.3+4}]},
  spec: {chart: {spec: {chart: web, version: 1.x, valuesFiles: `+valuesFiles+`, sourceRef: {kind: HelmRepository, name: charts}}}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts}}`)
		if got := (&Renderer{Catalog: given}).Sources(nil, given[0])[0].Release.chart.Version; got != want {
			t.Errorf("with %s: got %s, want %s", valuesFiles, got, want)
		}
	}
}

func TestPostRenderStrategies(t *testing.T) {
	const patching = "postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /immutable, value: true}'}]}}]"
	for _, c := range []struct {
		strategy, hook string
		patched        bool
	}{{"", "b", true}, {"combined", "b", true}, {"separate", "a", true}, {"nohooks", "b", false}, {"", "a", false}} {
		tree := files{
			"chart/Chart.yaml": chartYAML, "chart/templates/a.yaml": configMapText("a", ""),
			"chart/templates/hook.yaml": configMapText(c.hook+", annotations: {helm.sh/hook: pre-install}", ""),
		}.tree(t)
		objects := rendered(t, &Renderer{}, tree, fluxRelease(patching, "postRenderStrategy: "+c.strategy)).Objects
		if len(objects) != 2 || objects[0].Value["immutable"] != true || (objects[1].Value["immutable"] == true) != c.patched {
			t.Errorf("%+v: got %v", c, valuesOf(objects))
		}
	}
}
