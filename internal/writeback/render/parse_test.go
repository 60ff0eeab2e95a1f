package render

import (
	"slices"
	"strings"
	"testing"
)

func TestDuplicateKeys(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"none":                {configMapText("a", "data: {a: x, b: x}\nbinaryData: {a: x}"), ""},
		"plain":               {configMapText("a", "data:\n  a: x\n  a: z"), "/data/a"},
		"one quoted":          {configMapText("a", "data:\n  \"a/b\": x\n  a/b: z"), "/data/a~1b"},
		"a number, quoted":    {configMapText("a", "data:\n  80: x\n  '80': x"), "/data/80"},
		"a boolean, quoted":   {configMapText("a", "data:\n  on: x\n  'on': x"), "/data/on"},
		"three times":         {configMapText("a", "data: {a: x, a: x, a: x}"), "/data/a /data/a"},
		"in list items":       {configMapText("a", "spec: [{name: app, a: 1, a: 2}, [{b: 1, b: 2}]]"), "/spec/[name=app]/a /spec/1/0/b"},
		"over a merged key":   {configMapText("a", "base: &base {a: x}\ndata: {<<: *base, a: z}"), ""},
		"inside a string":     {configMapText("a", "data:\n  file: |\n    a: 1\n    a: 2"), ""},
		"in a later document": {configMapText("a", "---") + configMapText("b", "data: {a: x, a: z}"), "|/data/a"},
		"in a List":           {"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: A}, {apiVersion: v1, kind: B, a: 1, a: 2}]", "|/a"},
		"in a JSON stream":    {`{"apiVersion":"v1","kind":"A"} {"apiVersion":"v1","kind":"B","a":1,"a":2}`, "|/a"},
		"in flow style":       {`{apiVersion: v1, kind: A, a: 1, a: 2}`, "/a"},
	} {
		objects, err := parse([]byte(c.text))
		var got []string
		for _, object := range objects {
			got = append(got, strings.Join(object.Duplicates, " "))
		}
		if err != nil || len(got) == 0 || strings.Join(got, "|") != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestDuplicatesReachTheOutput(t *testing.T) {
	twice := configMapText("a", "data:\n  \"level\": first\n  level: last")
	tree := files{
		"plain/a.yaml": twice, "chart/Chart.yaml": chartYAML, "chart/templates/a.yaml": twice, "chart/templates/b.yaml": configMapText("b", ""),
		"inflated/kustomization.yaml": "namePrefix: x-\nhelmGlobals: {chartHome: ..}\nhelmCharts: [{name: chart}]\n",
	}.tree(t)
	patcher := func(operation string) string {
		return "{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- " + operation + "'}]}}"
	}
	for name, c := range map[string]struct {
		owner       string
		annotations int
	}{
		"a plain manifest": {owner: argoApp("path: plain")},
		"a chart":          {owner: argoApp("path: chart")},
		"helmCharts":       {owner: argoApp("path: inflated")},
		"post-renderers": {fluxRelease("postRenderers: [" + patcher("{op: add, path: /metadata/annotations, value: {a: b}}") + ", " +
			patcher("{op: add, path: /immutable, value: true}") + "]"), 1},
	} {
		objects := rendered(t, &Renderer{}, tree, c.owner).Objects
		first := objects[0]
		if !slices.Equal(first.Duplicates, []string{"/data/level"}) || Text(first.Value, "data", "level") != "last" {
			t.Errorf("%s: got %q in %v", name, first.Duplicates, first.Value)
		}
		if annotations := Map(first.Value, "metadata", "annotations"); len(annotations) != c.annotations || (annotations == nil) != (c.annotations == 0) {
			t.Errorf("%s: the annotations are %v", name, annotations)
		}
		if len(objects) > 1 && objects[1].Duplicates != nil {
			t.Errorf("%s: another object has %q", name, objects[1].Duplicates)
		}
	}
}

func TestTemplatesAreSplitAsHelmDoes(t *testing.T) {
	a, b := configMapText("a", ""), configMapText("b", "")
	for name, output := range map[string]string{
		"no line break after the dashes": a + "---" + b,
		"at the start":                   "\n  ---" + a + "--- " + b,
		"a comment after the dashes":     a + "--- # b\n" + b,
		"empty documents":                "---\n---\n" + a + "---\n# nothing\n---\r\n" + b + "---",
		"dashes in a block":              a + "data:\n  file: |\n    ---\n---\n" + b,
	} {
		objects, err := parseTemplate(output, parse)
		if err != nil || len(objects) != 2 || Text(objects[1].Value, "metadata", "name") != "b" {
			t.Errorf("%s: got %v, %v", name, objects, err)
		}
	}
}
