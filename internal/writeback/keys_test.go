package writeback_test

import (
	"strings"
	"testing"
)

const (
	podAnnotation = "/spec/template/metadata/annotations/a"
	cpuRequest    = container + "/resources/requests/cpu"
	oneVariable   = `[{"name":"A","value":"a"}]`
	twoVariables  = `[{"name":"A","value":"a"},{"name":"B","value":"b"}]`
	// workload is a Deployment up to its container's name.
	workload = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
`
	ownResources = "          resources:\n            {{- toYaml .Values.resources | nindent 12 }}\n"
)

// sharedChart returns a change of the chart in "app", which the owner uses with app/prod.yaml and another Application without.
func sharedChart(content files, path, before, after string, edit ...string) scenario {
	repository := files{"app/Chart.yaml": chart["chart/Chart.yaml"], "app/prod.yaml": "", "eu.yaml": application("eu", "app")}
	return scenario{
		files: repository.with(content), owner: application("prod", "app", "helm: {valueFiles: [prod.yaml]}"),
		fields: field(path, before, after), edit: strings.Join(edit, "\n"),
	}
}

func plus(name, text string) string { return strings.TrimSpace(added(name, text)) }

// forEachWorker returns a template that renders a workload for each of the workers.
func forEachWorker(rest string) string {
	return "{{- range $w := .Values.workers }}\n---\n" + strings.Replace(workload, "name: web", "name: {{ $w.name }}", 1) + rest + "{{- end }}\n"
}

func subchart(name, template string) files {
	dir := "app/charts/" + name
	return files{dir + "/Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n", dir + "/templates/all.yaml": strings.Replace(template, "name: web", "name: "+name, 1)}
}

func TestHelmFollowsTemplatesToTheirKeys(t *testing.T) {
	const (
		template, values = "app/templates/web.yaml", "app/prod.yaml"
		region           = "          env:\n            - name: A\n              value: {{ .Values.global.region | default \"a\" }}\n"
		variable         = container + "/env/[name=A]/value"
	)
	subcharts := subchart("web", workload+region).with(subchart("api", workload+region))
	pinned := files{template: workload + "          image: shop:{{ .Values.tag }}{{ with .Values.digest }}@{{ . }}{{ end }}\n  minReadySeconds: {{ len .Values.tag }}\n", "app/values.yaml": "tag: v1\n"}
	run(t, map[string]scenario{
		"through a named template and a merged copy": sharedChart(files{
			template:                  workload + `          {{- include "size" (dict "of" (merge (deepCopy .Values.front) .Values.all)) | nindent 10 }}`,
			"app/templates/_size.tpl": `{{ define "size" }}resources: {requests: {cpu: {{ dig "share" "1" .of }} }}{{ end }}`,
			"app/values.yaml":         "front: {a: 1}\nall: {b: 1}\n",
		}, cpuRequest, "1", `"2"`, plus(values, "front:\n  share: \"2\"")),
		"a block in place of the template's own": sharedChart(files{
			template: workload + "          resources:\n          {{- with .Values.size }}{{ toYaml . | nindent 12 }}{{ else }}\n            requests: {cpu: 1m, memory: 1Mi}\n          {{- end }}\n",
		}, cpuRequest, `"1m"`, `"2m"`, plus(values, "size:\n  requests:\n    cpu: 2m\n    memory: 1Mi")),
		"a member of a list's item": sharedChart(files{
			template: forEachWorker("          resources: {{ $w.size | default $.Values.size | toJson }}\n"),
			values:   "size: {requests: {cpu: 1m, memory: 1Mi}}\nworkers:\n  - name: api\n  - name: web\n",
		}, cpuRequest, `"1m"`, `"2m"`, plus(values, "    size:\n      requests:\n        cpu: 2m\n        memory: 1Mi")),
		"one subchart's global": sharedChart(subcharts, variable, `"a"`, `"b"`, plus(values, "web:\n  global:\n    region: b")),
		"a global that the parent sets": sharedChart(subchart("web", workload+region).with(files{values: "global: {region: a}\n"}),
			variable, `"a"`, `"b"`, values, "-global: {region: a}", "+global: {region: b}"),
		"a digest that is not set yet": sharedChart(pinned, container+"/image", `"shop:v1"`, `"shop:v1@sha256:abc"`, plus(values, "digest: sha256:abc")),
		"a key in a string for tpl": sharedChart(files{
			template: workload + "          env: {{ tpl (toJson .Values.env) . }}\n", "app/values.yaml": "env: [{name: A, value: '{{ .Values.zone }}'}]\nzone: a\n",
		}, variable, `"a"`, `"b"`, values, "+env:", "+  - name: A", "+    value: b"),
		"a string of YAML": sharedChart(files{
			template: workload + "          env: {{- .Values.more | nindent 12 }}\n", values: "more: |\n  - name: A\n    value: a\n", "app/values.yaml": "more: ''\n",
		}, container+"/env", oneVariable, twoVariables, plus(values, "  - name: B\n    value: b")),
	})
}

func TestHelmEditsValuesWithAnchors(t *testing.T) {
	const values = "app/prod.yaml"
	two := files{"app/values.yaml": "workers: []\n", "app/templates/all.yaml": forEachWorker("          resources: {{ toJson $w.size }}\n")}
	one := files{"app/values.yaml": "resources: {}\n", "app/templates/web.yaml": workload + ownResources}
	const first, second = "    size: &s\n      requests:\n        cpu: 1m\n", "    size: *s\n"
	run(t, map[string]scenario{
		"the anchor, if nothing else follows it": sharedChart(one.with(files{values: "small: &s 1m\nresources:\n  requests:\n    cpu: *s\n"}),
			cpuRequest, `"1m"`, `"2m"`, values, "-small: &s 1m", "+small: &s 2m"),
		"the alias, if something does": sharedChart(two.with(files{values: "workers:\n  - name: api\n" + first + "  - name: web\n" + second}),
			cpuRequest, `"1m"`, `"2m"`, values, "-    size: *s", "+    size:", "+      <<: *s", "+      requests:", "+        cpu: 2m"),
	})
}

func TestHelmAddsAKeyWhereverTheTemplateIs(t *testing.T) {
	const (
		template, helper, values = "app/templates/web.yaml", "app/templates/_parts.tpl", "app/prod.yaml"
		preset                   = "          {{- with .Values.resources }}\n          resources: {{ toJson . }}\n          {{- else }}\n          resources:\n" +
			"            limits: {cpu: 9m}\n            requests:\n              cpu: 1m\n          {{- end }}\n"
		variables = "          env:\n            - name: A\n              value: a\n"
	)
	head, _, _ := strings.Cut(workload, "        - name: app")
	named := files{template: head + "        {{- include \"app\" . | nindent 8 }}\n", helper: "{{- define \"app\" -}}\n- name: app\n  image: shop:1\n{{- end }}\n"}
	library := files{
		"app/Chart.yaml": chart["chart/Chart.yaml"] + "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]\n", template: named[template],
		"lib/Chart.yaml": "apiVersion: v2\nname: lib\nversion: 1.0.0\ntype: library\n", "lib/templates/_parts.tpl": named[helper],
	}
	workers := files{"app/values.yaml": "workers: []\n", values: "workers:\n  - name: api\n  - name: web\n", template: forEachWorker(variables)}
	annotated := strings.NewReplacer("  name: web\n", "  name: web\n  {{- include \"notes\" . | nindent 2 }}\n", "{app: web}\n", "{app: web}\n      {{- include \"notes\" . | nindent 6 }}\n")
	run(t, map[string]scenario{
		"in a named template": sharedChart(named, cpuRequest, "", `"2m"`, plus(values, "resources:\n  requests:\n    cpu: 2m"),
			plus(helper, "  {{- with .Values.resources }}\n  resources:\n    {{- toYaml . | nindent 4 }}\n  {{- end }}")),
		"in a library chart": sharedChart(library, container+"/image", `"shop:1"`, `"shop:v2"`, plus(values, "imageTag: v2"),
			"lib/templates/_parts.tpl", "-  image: shop:1", `+  image: shop:{{ .Values.imageTag | default "1" }}`),
		"in a subchart, for zero": sharedChart(subchart("web", workload), "/spec/replicas", "2", "0",
			"app/charts/web/templates/all.yaml", "-  replicas: 2", `+  replicas: {{ hasKey .Values "replicaCount" | ternary .Values.replicaCount 2 }}`, plus(values, "web:\n  replicaCount: 0")),
		"for false": sharedChart(files{template: workload}, container+"/tty", "", "false", plus(values, "tty: false"),
			plus(template, "          {{- if hasKey .Values \"tty\" }}\n          tty: {{ .Values.tty }}\n          {{- end }}")),
		"in the item of a range": sharedChart(workers, container+"/env/[name=A]/value", `"a"`, `"b"`, plus(values, "    a: b"),
			template, "-              value: a", `+              value: {{ .a | default "a" | quote }}`),
		"last, after a condition": sharedChart(files{template: workload + "          env:\n          {{- if true }}\n          - name: A\n            value: a\n          {{- end }}\n          tty: true\n"},
			container+"/env", oneVariable, twoVariables, plus(values, "extraEnv:\n  - name: B\n    value: b"),
			plus(template, "          {{- end }}\n          {{- with .Values.extraEnv }}\n          {{- toYaml . | nindent 10 }}")),
		"after a named template that serves two places": sharedChart(files{template: annotated.Replace(workload), helper: "{{- define \"notes\" -}}\nannotations:\n  team: shop\n{{- end }}\n"},
			podAnnotation, "", `"b"`, plus(values, "podAnnotations:\n  a: b"),
			plus(template, "        {{- with .Values.podAnnotations }}\n        {{- toYaml . | nindent 8 }}\n        {{- end }}")),
		"before a key that feeds others": sharedChart(files{
			template: workload + ownResources, "app/templates/api.yaml": strings.Replace(workload, "name: web", "name: api", 1) + ownResources,
			"app/values.yaml": "resources: {requests: {cpu: 1m, memory: 1Mi}}\n",
		}, cpuRequest, `"1m"`, `"2m"`, plus(values, "webResources:\n  requests:\n    cpu: 2m\n    memory: 1Mi"), template,
			"-            {{- toYaml .Values.resources | nindent 12 }}", "+            {{- toYaml (.Values.webResources | default .Values.resources) | nindent 12 }}"),
		"before a key that replaces a block for two containers": sharedChart(files{template: workload + preset + "        - name: proxy\n" + preset},
			cpuRequest, `"1m"`, `"2m"`, plus(values, "webResources:\n  limits:\n    cpu: 9m\n  requests:\n    cpu: 2m"), template,
			"-          {{- with .Values.resources }}", "+          {{- with .Values.webResources | default .Values.resources }}"),
		"with the file's line ends": sharedChart(files{template: strings.ReplaceAll(workload, "\n", "\r\n")}, podAnnotation, "", `"b"`, plus(values, "podAnnotations:\n  a: b"),
			plus(template, "      {{- with .Values.podAnnotations }}\r\n      annotations:\r\n        {{- toYaml . | nindent 8 }}\r\n      {{- end }}")),
	})
}

func TestHelmEditsALiteralWhereverItIs(t *testing.T) {
	const template, helper = "app/templates/web.yaml", "app/templates/_parts.tpl"
	alone := func(content files, path, before, after string, edit ...string) scenario {
		s := sharedChart(content, path, before, after, edit...)
		delete(s.files, "eu.yaml")
		delete(s.files, "app/prod.yaml")
		s.owner = shop
		return s
	}
	named := files{template: workload + "          {{- include \"rest\" . | nindent 10 }}\n", helper: "{{- define \"rest\" -}}\nimage: {{ .Chart.Name }}:1.0\ntty: true\nstdin: true\n{{- end }}\n"}
	run(t, map[string]scenario{
		"beside a document that is no YAML with its actions": alone(files{template: "{{ if false }} # never\n- {a\n{{ end }}\n---\n" + workload},
			"/spec/replicas", "2", "3", template, "-  replicas: 2", "+  replicas: 3"),
		"after an action":                alone(named, container+"/image", `"web:1.0"`, `"web:1.1"`, helper, "-image: {{ .Chart.Name }}:1.0", "+image: {{ .Chart.Name }}:1.1"),
		"a field that goes":              alone(named, container+"/tty", "true", "", helper, "-tty: true"),
		"text that looks like an action": alone(files{template: workload}, podAnnotation, "", `"{{ b }}"`, plus(template, "      annotations:\n        a: \"{{ \"{{\" }} b }}\"")),
	})
}

func TestHelmFindsAnApplicationsEntry(t *testing.T) {
	const values = "apps/values.yaml"
	entry := func(name string, lines ...string) string {
		return application(name, "chart", append([]string{"helm:", "  values: |"}, lines...)...)
	}
	repository := chart.with(files{
		"apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n", "eu.yaml": application("eu", "chart"),
		"apps/templates/all.yaml": "{{- range .Values.list }}\n{{- $release := $.Files.Get (printf \"tags/%s\" .name) | fromYaml }}\n---\n" +
			entry("{{ .name }}", "    image: {tag: {{ $release.current }} }", "    {{- with .given }}{{ toYaml . | nindent 8 }}{{ end }}") + "{{- end }}\n",
		values:           "common: &common\n  count: 2\nlist:\n  - name: shop\n    given: *common\n  - name: shop-eu\n    given: *common\n",
		"apps/tags/shop": "current: v1\n", "apps/tags/shop-eu": "current: v1\n",
	})
	owner := entry("shop", "    image: {tag: v1 }", "    count: 2") + "---\n" + application("root", "apps")
	run(t, map[string]scenario{
		"at its alias": {files: repository, owner: owner, edit: values + "\n-    given: *common\n+    given:\n+      <<: *common\n+      count: 3"},
		"with a new key, where the entries have none": {
			files: repository.with(files{
				"apps/templates/all.yaml": "{{- range .Values.list }}\n---\n" + entry("{{ .name }}", "    other: 1") + "{{- end }}\n", values: "list:\n  - name: shop\n  - name: shop-eu\n",
			}),
			owner: entry("shop", "    other: 1") + "---\n" + application("root", "apps"),
			edit:  plus("apps/templates/all.yaml", "        {{- if hasKey . \"count\" }}\n        count: {{ .count }}\n        {{- end }}") + "\n" + plus(values, "    count: 3"),
		},
		"in a file that releases write": {files: repository, owner: owner, fields: field(container+"/image", `"shop/web:v1"`, `"shop/web:v2"`), edit: "apps/tags/shop\n-current: v1\n+current: v2"},
	})
}
