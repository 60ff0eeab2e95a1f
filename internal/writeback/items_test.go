package writeback_test

import (
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

const (
	pod          = "/spec/template/spec"
	addVariable  = "{name: app, env: [{name: B, value: b}]}"
	dropProxy    = "{name: proxy, $patch: delete}"
	addSidecar   = "{name: log, image: log, tty: true}"
	storedProxy  = `{"image":"proxy:1","imagePullPolicy":"IfNotPresent","name":"proxy"}`
	storedLog    = `{"image":"log","imagePullPolicy":"Always","name":"log","tty":true}`
	webRef       = "targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "
	toleration   = "{" + webRef + "jsonPatch: [{op: add, path: " + pod + "/tolerations/-, value: {key: spot, operator: Exists}}]}"
	overlayPatch = "\npatches:\n  - target:\n      kind: Deployment\n      name: web\n    patch: |-\n"
)

func merging(containers string) string {
	return "{" + webRef + "strategicMerge: {spec: {template: {spec: {containers: [" + containers + "]}}}}}"
}

func TestItemsAreAddedAndRemovedInManifests(t *testing.T) {
	plain := func(s scenario) scenario {
		s.files, s.owner = files{"prod/web.yaml": deployment}, prod
		return s
	}
	shared := func(s scenario) scenario {
		s.files, s.owner = overlays(), prod
		return s
	}
	inOverlay := func(text string) string {
		return added("prod/kustomization.yaml", overlayPatch+lines("      ", strings.Split(text, "\n")))
	}
	sidecar, noProxy := field(pod+"/containers/[name=log]", "", storedLog), field(pod+"/containers/[name=proxy]", storedProxy, "")
	run(t, map[string]scenario{
		"a first variable":               plain(scenario{spec: merging(addVariable), edit: "prod/web.yaml\n+          env:\n+            - name: B\n+              value: b"}),
		"a sidecar, without defaults":    plain(scenario{spec: merging(addSidecar), fields: sidecar, edit: "prod/web.yaml\n+        - name: log\n+          image: log\n+          tty: true"}),
		"a sidecar that goes":            plain(scenario{spec: merging(dropProxy), fields: noProxy, edit: "prod/web.yaml\n-        - name: proxy\n-          image: proxy:1"}),
		"a toleration":                   plain(scenario{spec: toleration, edit: "prod/web.yaml\n+      tolerations:\n+        - key: spot\n+          operator: Exists"}),
		"a container that Git lacks":     plain(scenario{spec: merging("{name: mesh, image: m}"), fields: field(pod+"/containers/[name=mesh]/image", `"l"`, `"m"`), refusal: "something in the cluster adds it"}),
		"one that Git has since changed": plain(scenario{spec: merging(dropProxy), fields: field(noProxy[0].Path, strings.Replace(storedProxy, ":1", ":0", 1), ""), refusal: "were not in the cluster"}),
		"an item that returns to its place": plain(scenario{
			fields: []v1.FieldChange{{Path: sidecar[0].Path, After: `{"name":"log","image":"log"}`, Precedes: []string{"[name=gone]", "[name=app]"}}},
			edit:   "prod/web.yaml\n+        - name: log\n+          image: log",
		}),
		"a sidecar in an overlay": shared(scenario{spec: merging(addSidecar), fields: sidecar,
			edit: inOverlay("- op: add\n  path: " + pod + "/containers/-\n  value:\n    name: log\n    image: log\n    tty: true")}),
		"one that an overlay drops": shared(scenario{spec: merging(dropProxy), fields: noProxy,
			edit: inOverlay("- op: test\n  path: " + pod + "/containers/0/name\n  value: proxy\n- op: remove\n  path: " + pod + "/containers/0")}),
		"a variable in an overlay": shared(scenario{spec: merging(addVariable),
			edit: inOverlay("- op: test\n  path: " + pod + "/containers/1/name\n  value: app\n- op: add\n  path: " + pod + "/containers/1/env\n  value:\n    - name: B\n      value: b")}),
	})
}

func TestItemsAreAddedAndRemovedInValues(t *testing.T) {
	const own = `{"name":"C","value":"c"}`
	in := func(template, values string, s scenario) scenario {
		s.files, s.owner = withEnv(template, values), application("prod", "chart", "helm: {valueFiles: [prod.yaml]}")
		return remote(t, s)
	}
	const listed, byName = "extraEnv:\n  - name: A\n    value: a\n", "extraEnv:\n  A: a\n  C: c\n"
	const whole, sorted = "{{ toJson .Values.extraEnv }}", `[{{ range $k, $v := .Values.extraEnv }}{name: {{ $k }}, value: {{ quote $v }}}, {{ end }}]`
	const ownLast = `[{{ range .Values.extraEnv }}{{ toJson . }}, {{ end }}` + own + `]`
	dropA := merging("{name: app, env: [{name: A, $patch: delete}]}")
	run(t, map[string]scenario{
		"to a list":                        in(whole, listed, scenario{spec: merging(addVariable), edit: "chart/prod.yaml\n+  - name: B\n+    value: b"}),
		"ahead of the chart's own":         in(ownLast, listed, scenario{spec: merging(addVariable), edit: "chart/prod.yaml\n+  - name: B\n+    value: b"}),
		"to a map":                         in(sorted, byName, scenario{spec: merging(addVariable), edit: "chart/prod.yaml\n+  B: b"}),
		"ahead of a variable that it uses": in(sorted, byName, scenario{spec: merging("{name: app, env: [{name: B, value: $(C)}]}"), refusal: "would also change"}),
		"from a list":                      in(whole, listed+"  - name: B\n    value: b\n", scenario{spec: dropA, edit: "chart/prod.yaml\n-  - name: A\n-    value: a"}),
		"the last of a list":               in(whole, listed+"count: 3\n", scenario{spec: dropA, edit: "chart/prod.yaml\n-extraEnv:\n-  - name: A\n-    value: a"}),
		"the last of the owner's":          in(ownLast, listed, scenario{spec: dropA, edit: "chart/prod.yaml\n-extraEnv:\n-  - name: A\n-    value: a\n+extraEnv: []"}),
		"from a map":                       in(sorted, byName, scenario{spec: dropA, edit: "chart/prod.yaml\n-  A: a"}),
	})
}

func TestItemsAreEditedWhereTheyAreDeclared(t *testing.T) {
	const head = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      containers:\n"
	patched := overlays("patches: [{path: web.yaml}]").with(files{"prod/web.yaml": head + "        - name: proxy\n          env:\n            - {name: A, value: a}\n            - {name: C, value: c}\n"})
	appended := overlays("patches:", "  - target: {kind: Deployment, name: web}", "    patch: |-", "      - {op: add, path: "+pod+"/containers/-, value: {name: log, image: log}}")
	templated := func(values string, s scenario) scenario {
		template := chartTemplate + "        {{- with .Values.sidecars }}{{ toYaml . | nindent 8 }}{{ end }}\n      {{- with .Values.tolerations }}\n      tolerations: {{ toYaml . | nindent 8 }}\n      {{- end }}\n"
		s.files, s.owner = chart.with(files{"chart/templates/web.yaml": template, "chart/prod.yaml": "count: 3\n" + values}), application("prod", "chart", "helm: {valueFiles: [prod.yaml]}")
		return remote(t, s)
	}
	const proxy = "sidecars:\n  - name: proxy\n    image: proxy\n"
	route := func(keys string, s scenario) scenario {
		s.files, s.owner = files{"prod/route.yaml": "apiVersion: example.com/v1\nkind: Route\nmetadata: {name: web}\nspec:\n  hops:\n    - id: 1\n    - id: 2\n"}, prod
		s.target = v1.ObjectRef{APIVersion: "example.com/v1", Kind: "Route", Namespace: "shop", Name: "web"}
		s.spec = "{targetRef: {apiVersion: example.com/v1, kind: Route, name: web}, strategicMerge: {spec: {hops: [{id: 1, $patch: delete}, {id: 3}]}}, listKeys: [" + keys + "]}"
		return s
	}
	run(t, map[string]scenario{
		"added to an overlay's patch": {files: patched, owner: prod, spec: merging("{name: proxy, env: [{name: B, value: b}]}"), edit: "prod/web.yaml\n+            - name: B\n+              value: b"},
		"removed from it":             {files: patched, owner: prod, spec: merging("{name: proxy, env: [{name: A, $patch: delete}]}"), edit: "prod/web.yaml\n-            - {name: A, value: a}"},
		"one that an operation adds":  {files: appended, owner: prod, spec: merging("{name: log, $patch: delete}"), edit: "prod/kustomization.yaml\n" + lines("-", strings.Split(strings.TrimSpace(strings.TrimPrefix(appended["prod/kustomization.yaml"], overlay)), "\n"))},
		"a chart's second sidecar":    templated(proxy, scenario{spec: merging(addSidecar), edit: "chart/prod.yaml\n+  - name: log\n+    image: log\n+    tty: true"}),
		"its only sidecar":            templated(proxy, scenario{spec: merging(dropProxy), edit: "chart/prod.yaml\n-sidecars:\n-  - name: proxy\n-    image: proxy\n+sidecars: []"}),
		"its first toleration":        templated("", scenario{spec: toleration, edit: "chart/prod.yaml\n+tolerations:\n+  - key: spot\n+    operator: Exists"}),
		"its second":                  templated("tolerations:\n  - key: gpu\n", scenario{spec: toleration, edit: "chart/prod.yaml\n+  - key: spot\n+    operator: Exists"}),
		"a custom resource":           route("{path: /spec/hops, type: map, keys: [id]}", scenario{edit: "prod/route.yaml\n-    - id: 1\n+    - id: 3"}),
	})
}

func TestAContainerIsNotShownAsNewWithItsFirstVariable(t *testing.T) {
	result, err := writeback.Plan(t.Context(), scenario{files: files{"prod/web.yaml": deployment}, owner: prod, spec: merging(addVariable)}.request(t))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := changedLines(result.RenderedDiff), "Deployment shop/web\n+          env:\n+            - name: B\n+              value: b"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
