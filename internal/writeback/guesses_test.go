package writeback_test

import (
	"strings"
	"testing"
)

func TestHelmFindsAnImagesOtherKeys(t *testing.T) {
	const tag = "{{ .Values.image.tag | default .Chart.AppVersion }}"
	from := func(template, values, before, after, edit string) scenario {
		return scenario{
			files: chart.with(files{
				"chart/templates/web.yaml": strings.Replace(chartTemplate, tag, template, 1), "chart/prod.yaml": "",
				"chart/values.yaml": strings.Replace(chartValues, "image:\n", "image:\n  "+values+"\n", 1),
			}),
			owner: application("prod", "chart", "helm: {valueFiles: [prod.yaml]}"), edit: added("chart/prod.yaml", "image:\n"+edit),
			fields: field(container+"/image", `"shop/web:`+before+`"`, `"shop/web:`+after+`"`),
		}
	}
	slim, pinned := tag+"{{ if .Values.image.slim }}-slim{{ end }}", tag+"{{ with .Values.image.sha }}@sha256:{{ . }}{{ end }}"
	run(t, map[string]scenario{
		"a suffix that stays":  from(slim, "slim: true", "1.0-slim", "v2-slim", "  tag: v2"),
		"a suffix that goes":   from(slim, "slim: true", "1.0-slim", "v2", "  tag: v2\n  slim: false"),
		"a variant that goes":  from(tag+"{{ with .Values.image.variant }}-{{ . }}{{ end }}", "variant: musl", "1.0-musl", "v2", "  tag: v2\n  variant: \"\""),
		"a v that it adds":     from("v"+tag, "other: 1", "v1.0", "v2.0.1", "  tag: 2.0.1"),
		"a digest that goes":   from(pinned, "sha: abc", "1.0@sha256:abc", "v2", "  tag: v2\n  sha: \"\""),
		"a digest that moves":  from(pinned, "sha: abc", "1.0@sha256:abc", "v2@sha256:def", "  tag: v2\n  sha: def"),
		"a key called version": from("{{ .Values.image.version | default .Chart.AppVersion }}", "version: ''", "1.0", "v2", "  version: v2"),
	})
}

func TestHelmAddsAKeyToASharedChart(t *testing.T) {
	const (
		name     = "app/templates/web.yaml"
		template = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2 # enough
  template:
    metadata:
      labels:
        app: {{ .Chart.Name }}
    spec:
      containers:
        - name: app
          env:
            - name: A
              value: a
          resources:
{{ toYaml .Values.resources | indent 12 }}
`
	)
	own := files{"app/Chart.yaml": chart["chart/Chart.yaml"], "app/values.yaml": "resources: {}\n", name: template}
	shared := own.with(files{"app/prod.yaml": "", "eu.yaml": application("eu", "app")})
	prod := application("prod", "app", "helm: {valueFiles: [prod.yaml]}")
	with := func(path, before, after, values, lines string) scenario {
		return scenario{
			files: shared, owner: prod, fields: field(path, before, after), checked: []string{"Application argocd/eu in eu.yaml"},
			edit: strings.TrimSpace(added("app/prod.yaml", values)) + "\n" + strings.TrimSpace(added(name, lines)),
		}
	}
	const counted = name + "\n-  replicas: 2 # enough\n+  replicas: {{ hasKey .Values \"replicaCount\" | ternary .Values.replicaCount 2 }} # enough"
	run(t, map[string]scenario{
		"for a literal": {files: shared, owner: prod, edit: "app/prod.yaml\n+replicaCount: 3\n" + counted},
		"for a new map": with("/spec/template/metadata/annotations/a", "", `"b"`, "podAnnotations:\n  a: b",
			"      {{- with .Values.podAnnotations }}\n      annotations:\n        {{- toYaml . | nindent 8 }}\n      {{- end }}"),
		"for a member of a map": with("/spec/template/metadata/labels/a", "", `"b"`, "podLabels:\n  a: b",
			"        {{- with .Values.podLabels }}\n        {{- toYaml . | nindent 8 }}\n        {{- end }}"),
		"for an item of a list": with(container+"/env", `[{"name":"A","value":"a"}]`, `[{"name":"A","value":"a"},{"name":"B","value":"b"}]`, "extraEnv:\n  - name: B\n    value: b",
			"            {{- with .Values.extraEnv }}\n            {{- toYaml . | nindent 12 }}\n            {{- end }}"),
		"for a new scalar": with(container+"/workingDir", "", `"/srv"`, "workingDir: /srv",
			"          {{- if .Values.workingDir }}\n          workingDir: {{ .Values.workingDir | quote }}\n          {{- end }}"),
		"with inline values": {
			files: shared.with(files{"shop.yaml": shop}), owner: shop, checked: []string{"Application argocd/eu in eu.yaml", "Application argocd/shop as app/prod.yaml shows it"},
			edit: counted + "\n" + added("shop.yaml", "    helm:\n      valuesObject:\n        replicaCount: 3"),
		},
		"not one that another user sets already": {
			files: shared.with(files{"shop.yaml": shop, "eu.yaml": application("eu", "app", "helm: {valuesObject: {replicaCount: 9}}")}), owner: shop, refusal: "also used by Application argocd/eu",
		},
		"none where the chart is the owner's alone": {files: own, owner: shop, fields: field(container+"/tty", "", "true"), edit: name + "\n+          tty: true"},
	})
}

func TestHelmEditsAChartOfApplications(t *testing.T) {
	root := "---\n" + application("root", "apps")
	apps := func(template string, more files) files {
		return chart.with(files{"apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n", "apps/templates/web.yaml": template, "eu.yaml": application("eu", "chart")}).with(more)
	}
	fromFiles := application("shop", "chart", "helm:", "  values: |",
		`    {{- merge (.Files.Get (printf "web-%s.yaml" .Values.stage) | fromYaml) (.Files.Get "web.yaml" | fromYaml) | toYaml | nindent 8 }}`)
	run(t, map[string]scenario{
		"values that it reads from a file": {
			files: apps(fromFiles, files{"apps/values.yaml": "stage: prod\n", "apps/web.yaml": "count: 2\n", "apps/web-prod.yaml": "a: 1\n", "apps/web-staging.yaml": "a: 2\n"}),
			owner: application("shop", "chart", "helm:", "  values: |", "    a: 1", "    count: 2") + root, edit: "apps/web-prod.yaml\n+count: 3",
		},
	})
}
