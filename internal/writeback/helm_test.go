package writeback_test

import (
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

const (
	chartValues = `# How many.
count: 2
worker:
  count: 2
image:
  repository: shop/web
  tag: ""
resources: {}
podLabels: {}
env:
  - name: MODE
    value: slow
`
	chartTemplate = `apiVersion: v1
kind: Secret
metadata: {name: token}
stringData: {token: {{ randAlphaNum 8 | quote }}, workers: {{ .Values.worker.count | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: {{ .Values.count }}
  template:
    metadata:
      labels: {{ toJson .Values.podLabels }}
    spec:
      containers:
        - name: app
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          resources: {{ toJson .Values.resources }}
          env: {{ toJson .Values.env }}
`
)

// chartIn returns a chart in a folder, with more values and more of the Deployment's spec.
func chartIn(dir, values, spec string) files {
	return files{
		dir + "/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.2.3\nappVersion: '1.0'\n", dir + "/values.yaml": chartValues + values,
		dir + "/templates/web.yaml": chartTemplate + spec,
	}
}

// helmRelease returns a HelmRelease of the chart in the repository's folder "chart", with more lines of its spec.
func helmRelease(spec ...string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: web\n  namespace: shop\nspec:\n" +
		"  chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: main, namespace: flux-system}}}\n" + lines("  ", spec)
}

var chart = chartIn("chart", "", "")

// declared returns a scenario whose owner is in Git as it is given, beside the chart.
func declared(owner string, s scenario) scenario {
	s.files, s.owner = chart.with(files{"apps/web.yaml": owner}).with(s.files), owner+s.owner
	return s
}

func TestHelmFindsTheKey(t *testing.T) {
	prod := application("prod", "chart", "helm: {valueFiles: [prod.yaml]}")
	repository := chart.with(files{"chart/prod.yaml": "# prod\nother: 1\n"})
	into := func(fields []v1.FieldChange, text string) scenario {
		return scenario{files: repository, owner: prod, fields: fields, edit: added("chart/prod.yaml", text)}
	}
	run(t, map[string]scenario{
		"by its value, among equal ones": into(replicas, "count: 3"),
		"a tag that the chart defaults":  into(image, "image:\n  tag: \"1.10\""),
		"a repository and a tag":         into(field(container+"/image", `"shop/web:1.0"`, `"shop/next:v2"`), "image:\n  tag: v2\n  repository: shop/next"),
		"inside a map that is copied":    into(field(container+"/resources/limits/cpu", "", `"2"`), "resources:\n  limits:\n    cpu: \"2\""),
		"by a similar name":              into(field("/spec/template/metadata/labels/example.com~1a", "", `"b"`), "podLabels:\n  example.com/a: b"),
		"inside a list":                  into(field(container+"/env/[name=MODE]/value", `"slow"`, `"fast"`), "env:\n  - name: MODE\n    value: fast"),
		"by its place in the template": {
			files: repository.with(chartIn("chart", "", "  {{- with .Values.whatever }}\n  strategy: {{ toJson . }}\n  {{- end }}\n")), owner: prod,
			fields: field("/spec/strategy/type", "", `"Recreate"`), edit: added("chart/prod.yaml", "whatever:\n  type: Recreate"),
		},
		"a new variable, in a map of them": {
			files: repository.with(files{"chart/templates/web.yaml": strings.Replace(chartTemplate, "{{ toJson .Values.env }}", "[{name: A}, {{ range $k, $v := .Values.extraEnv }}{name: {{ $k }}, value: {{ $v }}}{{ end }}]", 1)}),
			owner: prod, fields: field(container+"/env", `[{"name":"A"}]`, `[{"name":"A"},{"name":"B","value":"b"}]`), edit: added("chart/prod.yaml", "extraEnv:\n  B: b"),
		},
		"no key": remote(t, scenario{
			files: repository.with(chartIn("chart", "", "  paused: {{ false }}\n")), owner: prod, fields: field("/spec/paused", "false", "true"),
			refusal: "No value of chart web", byHand: "+  paused: true",
		}),
		"a value that the chart forbids": {
			files: repository.with(chartIn("chart", "", "  {{ if gt (int .Values.count) 2 }}{{ fail \"Two at most.\" }}{{ end }}\n")), owner: prod, refusal: "Two at most.",
		},
		"a key that sets more": remote(t, scenario{
			files: repository.with(chartIn("chart", "", "  minReadySeconds: {{ .Values.count }}\n")), owner: prod,
			edit: "chart/prod.yaml\n+count: 3", consequences: []string{"Field Deployment shop/web: /spec/minReadySeconds goes from 2 to 3"},
		}),
		"a key that sets more where the cluster has an API": remote(t, scenario{
			files: repository.with(chartIn("chart", "", "  {{ if .Capabilities.APIVersions.Has \"example.com/v1\" }}minReadySeconds: {{ .Values.count }}{{ end }}\n")),
			owner: prod + "status: {resources: [{group: example.com, version: v1, kind: Monitor}]}\n",
			edit:  "chart/prod.yaml\n+count: 3", consequences: []string{"Field Deployment shop/web: /spec/minReadySeconds goes from 2 to 3"},
		}),
		"a chart that fails": {files: repository.with(chartIn("chart", "", `{{ fail "no" }}`)), owner: prod, refusal: "helm cannot render chart web"},
	})
}

func TestHelmEditsWhatATemplateSpellsOut(t *testing.T) {
	const name = "chart/templates/web.yaml"
	own := application("shop", "chart")
	conditional := chartIn("chart", "", "  minReadySeconds: 5 # {{ .Chart.Name }}\n  {{- if .Values.absent }}\n  paused: true\n{{- end }}\n")
	run(t, map[string]scenario{
		"a literal": {files: conditional, owner: own, fields: field("/spec/minReadySeconds", "5", "6"), edit: name + "\n-  minReadySeconds: 5 # {{ .Chart.Name }}\n+  minReadySeconds: 6 # {{ .Chart.Name }}"},
		"a new field, outside the condition before it": {files: conditional, owner: own, fields: field("/spec/revisionHistoryLimit", "", "1"), edit: name + "\n+  revisionHistoryLimit: 1"},
		"a container whose name is an action": {
			files: chart.with(files{name: strings.Replace(chartTemplate, "name: app", `name: {{ "app" }}`, 1)}), owner: own,
			fields: field(container+"/tty", "", "true"), edit: name + "\n+          tty: true",
		},
		"a comment that would be an action": {
			files: chart, owner: own, fields: field("/spec/paused", "", "true"), adjust: func(r *writeback.Request) { r.Changes[0].Comment = "{{ fail `no` }} ${A}" },
			edit: name + "\n+  # countersign: (( fail `no` )) (A)\n+  paused: true",
		},
		"a chart that another Application uses": {files: chart.with(files{"eu.yaml": application("eu", "chart")}), owner: own, fields: tier, refusal: "also used by Application argocd/eu"},
	})
}

func TestHelmEditsWhereArgoKeepsValues(t *testing.T) {
	elsewhere := checkout(t, chartIn("charts/web", "", ""))
	twoSources := func(first string) string {
		return shop + "  sources:\n    - {" + first + ", helm: {valueFiles: [$values/prod.yaml]}}\n    - {repoURL: '" + repoURL + "', ref: values}\n"
	}
	values, counted := files{"prod.yaml": "count: 2 # enough\n"}, "prod.yaml\n-count: 2 # enough\n+count: 3 # enough"
	run(t, map[string]scenario{
		"the chart's own file": {files: chart, owner: application("shop", "chart"), edit: "chart/values.yaml\n-count: 2\n+count: 3"},
		"the last value file that sets it": {
			files: chart.with(values).with(files{"common.yaml": "count: 1\n"}), owner: application("shop", "chart", "helm: {valueFiles: [../common.yaml, /prod.yaml]}"), edit: counted,
		},
		"its own file, where the one that sets it is shared": {
			files: chart.with(files{"chart/common.yaml": "count: 2\n", "chart/prod.yaml": "", "eu.yaml": application("eu", "chart", "helm: {valueFiles: [common.yaml]}")}),
			owner: application("shop", "chart", "helm: {valueFiles: [common.yaml, prod.yaml]}"), edit: "chart/prod.yaml\n+count: 3", checked: []string{"Application argocd/eu in eu.yaml"},
		},
		"a pattern": {files: chart.with(files{"env/a.yaml": "count: 1\n", "env/b/prod.yaml": values["prod.yaml"]}), owner: application("shop", "chart", "helm: {valueFiles: ['/env/**/*.yaml']}"), edit: "env/b/" + counted},
		"$values":   {files: chart.with(values), owner: twoSources("repoURL: '" + repoURL + "', path: chart"), edit: counted},
		"$values, with a chart from another Git repository": {
			files: values, owner: twoSources("repoURL: 'https://git.example/org/charts', path: charts/web, targetRevision: v1.2.3"), edit: counted,
			adjust: func(r *writeback.Request) {
				r.ChartDirs = map[string]string{"git@git.example:org/charts.git": elsewhere}
			},
		},
		"that repository, not at hand": {files: values, owner: twoSources("repoURL: 'https://git.example/org/charts', path: charts/web"), refusal: "another repository"},
		"a string of values":           declared(application("shop", "chart", "helm:", "  values: |", "    # why", "", "    count: 2"), scenario{edit: "apps/web.yaml\n-        count: 2\n+        count: 3"}),
		"valuesObject":                 declared(application("shop", "chart", "helm:", "  valuesObject:", "    count: 2"), scenario{edit: "apps/web.yaml\n-        count: 2\n+        count: 3"}),
		"a parameter": declared(application("shop", "chart", "helm:", "  parameters:", "    - name: count", "      value: '2'"),
			scenario{edit: "apps/web.yaml\n-          value: '2'\n+          value: '3'"}),
		"new inline values, where the chart is shared": declared(application("shop", "chart"), scenario{
			files: files{"eu.yaml": application("eu", "chart")}, edit: added("apps/web.yaml", "    helm:\n      valuesObject:\n        count: 3"),
		}),
		"a local dependency": {
			files: chart.with(files{"app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: web, version: 1.2.3, repository: 'file://../chart'}]\n", "app/values.yaml": ""}),
			owner: shop, edit: "app/values.yaml\n+web:\n+  count: 3",
		},
		"a kustomization's helmCharts": {
			files: chartIn("app/charts/web", "", "").with(files{"app/prod.yaml": values["prod.yaml"], "app/kustomization.yaml": "namespace: shop\nhelmCharts: [{name: web, valuesFile: prod.yaml}]\n"}),
			owner: shop, edit: "app/" + counted,
		},
		"a patch of helmCharts, where no key sets it": {
			files: chartIn("app/charts/web", "", "").with(files{"app/kustomization.yaml": "helmCharts:\n  - name: web\n"}),
			owner: shop, fields: tier, edit: added("app/kustomization.yaml", tierPatch),
		},
		"an encrypted value file": {
			files: chart.with(files{"chart/prod.yaml": "count: 2\nsops: {mac: x}\n"}), owner: application("shop", "chart", "helm: {valueFiles: [prod.yaml]}"), refusal: "SOPS",
		},
		"a value file by URL":      {files: chart, owner: application("shop", "chart", "helm: {valueFiles: ['https://git.example/prod.yaml']}"), refusal: "https:// URL"},
		"a value file outside":     {files: chart, owner: application("shop", "chart", "helm: {valueFiles: [../../prod.yaml]}"), refusal: "out of the repository"},
		"a link out of the chart":  {files: chart, links: files{"chart/templates/x": elsewhere}, owner: application("shop", "chart"), refusal: "out of the repository"},
		"a template that asks env": {files: chartIn("chart", "", `# {{ env "HOME" }}`), owner: application("shop", "chart"), refusal: `"env" not defined`},
	})
}

const releasePatch = `
patches:
  - target:
      kind: HelmRelease
      name: web
    patch: |-
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata:
        name: web
      spec:`

func TestHelmEditsWhereFluxKeepsValues(t *testing.T) {
	const postRenderer = "\n  postRenderers:\n    - kustomize:"
	patched := postRenderer + strings.ReplaceAll(strings.TrimRight(tierPatch, "\n"), "\n", "\n        ")
	parent := "---\n" + kustomization("apps", "apps")
	fromConfigMap := helmRelease("valuesFrom: [{kind: ConfigMap, name: values}]")
	generator := "namespace: shop\nresources: [web.yaml]\nconfigMapGenerator: [{name: values, files: [values.yaml]}]\n"
	generated := files{"apps/values.yaml": "count: 2 # enough\n", "apps/kustomization.yaml": generator + "generatorOptions: {disableNameSuffixHash: true}\n"}
	counted := "apps/values.yaml\n-count: 2 # enough\n+count: 3 # enough"
	configMap := "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: shop}\ndata:\n  values.yaml: |\n"
	run(t, map[string]scenario{
		"its values":      declared(helmRelease("values:", "  count: 2"), scenario{edit: "apps/web.yaml\n-    count: 2\n+    count: 3"}),
		"new values":      declared(helmRelease(), scenario{owner: parent, edit: "apps/web.yaml\n+  values:\n+    count: 3"}),
		"a post-renderer": declared(helmRelease(), scenario{fields: tier, edit: added("apps/web.yaml", patched)}),
		"our earlier post-renderer": declared(helmRelease()+patched[1:]+"\n", scenario{
			fields: field("/metadata/labels/tier", `"gold"`, `"iron"`), edit: "apps/web.yaml\n-                  tier: gold\n+                  tier: iron",
		}),
		"a post-renderer, where values come from a Secret": declared(helmRelease("valuesFrom: [{kind: Secret, name: s}]"), scenario{fields: tier, edit: added("apps/web.yaml", patched)}),
		"a generated ConfigMap":                            declared(fromConfigMap, scenario{files: generated, edit: counted}),
		"a generated ConfigMap with a hash in its name": declared(fromConfigMap, scenario{
			files: generated.with(files{
				"apps/kustomization.yaml": generator + "configurations: [names.yaml]\n",
				"apps/names.yaml":         "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]\n",
			}),
			adjust: offline, edit: counted,
		}),
		"a ConfigMap's manifest": declared(fromConfigMap, scenario{
			files: files{"apps/values.yaml": configMap + "    count: 2\n"}, owner: parent, edit: "apps/values.yaml\n-    count: 2\n+    count: 3",
		}),
		"its values, where another release reads the ConfigMap": declared(fromConfigMap, scenario{
			files: generated.with(files{"other.yaml": strings.Replace(fromConfigMap, "name: web", "name: api", 1)}), owner: parent, edit: "apps/web.yaml\n+  values:\n+    count: 3",
		}),
		"no copy of a list that only the cluster holds": declared(fromConfigMap, scenario{
			owner:  configMap + "    env: [{name: MODE, value: slow}, {name: KEY, value: hidden}]\n",
			fields: field(container+"/env/[name=MODE]/value", `"slow"`, `"fast"`), edit: added("apps/web.yaml", postRenderer+`
        patches:
          - target:
              kind: Deployment
              name: web
            patch: |-
              apiVersion: apps/v1
              kind: Deployment
              metadata:
                name: web
              spec:
                template:
                  spec:
                    containers:
                      - name: app
                        env:
                          - name: MODE
                            value: fast`),
		}),
		"a variable": {
			files: chart.with(files{"apps/web.yaml": helmRelease("values:", "  count: ${COUNT}")}), refusal: "${variable}",
			owner: helmRelease("values: {count: 2}") + "---\n" + kustomization("apps", "apps", "postBuild: {substituteFrom: [{kind: Secret, name: s}]}"),
		},
		"values that Git no longer has": {files: chart.with(files{"apps/web.yaml": helmRelease("values: {count: 5}")}), owner: helmRelease("values: {count: 2}") + parent, refusal: "differs from the cluster's"},
		"the overlay's patch, which is no release of its own": {
			files: chart.with(files{
				"base/web.yaml": helmRelease(), "base/kustomization.yaml": base["base/kustomization.yaml"], "staging/kustomization.yaml": overlay,
				"prod/kustomization.yaml": overlay + "patches: [{path: values.yaml}]\n",
				"prod/values.yaml":        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\nspec:\n  values:\n    count: 2\n",
			}),
			owner: helmRelease("values: {count: 2}"), edit: "prod/values.yaml\n-    count: 2\n+    count: 3",
		},
		"a post-renderer in the overlay's patch": {
			files: chart.with(files{"base/web.yaml": helmRelease(), "base/kustomization.yaml": base["base/kustomization.yaml"], "prod/kustomization.yaml": overlay, "staging/kustomization.yaml": overlay}),
			owner: helmRelease() + "---\n" + kustomization("apps", "prod"), fields: tier,
			edit: added("prod/kustomization.yaml", releasePatch+strings.ReplaceAll(patched, "\n", "\n      ")),
		},
		"a patch in the overlay, where the release is shared": {
			files: chart.with(files{"base/web.yaml": helmRelease(), "base/kustomization.yaml": base["base/kustomization.yaml"], "prod/kustomization.yaml": overlay, "staging/kustomization.yaml": overlay}),
			owner: helmRelease() + "---\n" + kustomization("apps", "prod"), edit: added("prod/kustomization.yaml", releasePatch+"\n        values:\n          count: 3"),
		},
	})
}

func TestHelmWritesNoNullIntoAnOwner(t *testing.T) {
	limited := files{"chart/values.yaml": strings.Replace(chartValues, "resources: {}", "resources: {limits: {cpu: 100m, memory: 1Gi}}", 1)}
	removal := func(before string) scenario {
		return scenario{files: limited.with(files{"eu.yaml": application("eu", "chart")}), fields: field(container+"/resources/limits/cpu", before, ""), refusal: "null"}
	}
	run(t, map[string]scenario{
		"over its own value": declared(application("shop", "chart", "helm: {valuesObject: {resources: {limits: {cpu: 500m}}}}"), removal(`"500m"`)),
		"over the default":   declared(application("shop", "chart"), removal(`"100m"`)),
		"a value file takes one": {
			files: chart.with(limited).with(files{"chart/prod.yaml": "resources: {limits: {cpu: 500m}}\n"}), owner: application("shop", "chart", "helm: {valueFiles: [prod.yaml]}"),
			fields: removal(`"500m"`).fields, edit: "chart/prod.yaml\n-resources: {limits: {cpu: 500m}}\n+resources: {limits: {cpu: null}}",
		},
	})
}

func TestArgoCDExpandsVariables(t *testing.T) {
	tagged := func(tag string) string {
		return application("shop", "chart", "helm:", "  parameters:", "    - name: image.tag", "      value: "+tag)
	}
	run(t, map[string]scenario{
		"a $ is doubled": declared(tagged("a"), scenario{
			fields: field(container+"/image", `"shop/web:a"`, `"shop/web:a$2"`), edit: "apps/web.yaml\n-          value: a\n+          value: a$$2",
		}),
		"a doubled $ is one": declared(tagged("a$$2"), scenario{
			fields: field(container+"/image", `"shop/web:a$2"`, `"shop/web:b"`), edit: "apps/web.yaml\n-          value: a$$2\n+          value: b",
		}),
		"the name of a value file": {
			files: chart.with(files{"chart/values-shop.yaml": "count: 2\n"}), edit: "chart/values-shop.yaml\n-count: 2\n+count: 3",
			owner: application("shop", "chart", "helm: {valueFiles: [values-$ARGOCD_APP_NAME.yaml], ignoreMissingValueFiles: true}"),
		},
	})
}

func TestHelmUnderFluxWithoutTheCluster(t *testing.T) {
	emptyAnnotations := chartIn("chart", "", "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, annotations: {}}\n")
	run(t, map[string]scenario{
		"a new ${, where the parent is not known": declared(helmRelease(), scenario{
			fields: field(container+"/env/[name=MODE]/value", `"slow"`, `"${HOME}"`), refusal: "Flux may take that for a variable",
		}),
		"empty annotations, which a first post-renderer drops": declared(helmRelease(), scenario{
			files: emptyAnnotations, fields: tier,
			edit: added("apps/web.yaml", "  postRenderers:\n    - kustomize:"+strings.ReplaceAll(strings.TrimRight(tierPatch, "\n"), "\n", "\n        ")),
		}),
	})
}

func TestHelmFindsAWorkloadsOwnMap(t *testing.T) {
	library := files{
		"app/Chart.yaml": chart["chart/Chart.yaml"], "app/values.yaml": "controllers:\n  main:\n    containers: {app: {image: web}}\n",
		"app/templates/all.yaml": `{{ range .Values.controllers }}{{ $pod := dict "metadata" (.pod | default dict) }}
{{ dict "apiVersion" "apps/v1" "kind" "Deployment" "metadata" (dict "name" "web") "spec" (dict "replicas" (.replicas | default 2) "template" $pod) | toYaml }}
{{ end }}`,
	}
	run(t, map[string]scenario{
		"a field of the workload": {files: library, owner: shop, edit: "app/values.yaml\n+    replicas: 3"},
		"a field of the pod": {
			files: library, owner: shop, fields: field("/spec/template/metadata/annotations/a", "", `"b"`), edit: added("app/values.yaml", "    pod:\n      annotations:\n        a: b"),
		},
	})
}
