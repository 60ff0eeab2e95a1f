package writeback_test

import (
	"strings"
	"testing"
)

// parentChart returns a chart in the folder "root" with one template.
func parentChart(values, template string) files {
	return files{"root/Chart.yaml": "apiVersion: v2\nname: root\nversion: 1.0.0\n", "root/values.yaml": values, "root/templates/apps.yaml": template}
}

func withValues(name, path, entries string, helm ...string) string {
	return application(name, path, append([]string{"helm:", "  valueFiles: [" + entries + "]"}, helm...)...)
}

const countedInto = "\n+count: 3"

func TestSiblingsOfAParentAreOtherClusters(t *testing.T) {
	stages := files{"root/values-dev.yaml": "stage: dev\n", "root/values-prod.yaml": "stage: prod\n"}
	dev := withValues("root", "root", "values-dev.yaml")
	oneFolder := plain.with(parentChart("stage: ''\n", shop)).with(stages)
	folderEach := files{"dev/web.yaml": deployment, "prod/web.yaml": deployment}.with(stages)
	byStage := application("shop", "'{{ .Values.stage }}'")
	inDev := application("shop", "dev") + "---\n"
	run(t, map[string]scenario{
		"both read one folder":             {files: oneFolder, owner: shop + "---\n" + dev, refusal: "values-prod.yaml shows it"},
		"the same, with no parent given":   {files: oneFolder, owner: shop, refusal: "another cluster"},
		"the same, with the parent in Git": {files: oneFolder.with(files{"dev.yaml": dev}), owner: shop, refusal: "another cluster"},
		"a folder for each":                {files: folderEach.with(parentChart("", byStage)), owner: inDev + dev, edit: "dev/web.yaml" + scaled},
		"folders of value files": {
			files: plain.with(parentChart("", shop)).with(files{"on/eu/root.yaml": "a: 1\n", "on/us/root.yaml": "a: 2\n"}),
			owner: shop + "---\n" + withValues("root", "root", "/on/eu/root.yaml"), refusal: "on/us/root.yaml shows it",
		},
		"a parent whose installer repeats its environment": {
			files: folderEach.with(parentChart("", byStage)), owner: inDev + withValues("root", "root", "values-dev.yaml", "  valuesObject: {stage: dev}"), edit: "dev/web.yaml" + scaled,
		},
		"an environment that does not render": {
			files: oneFolder.with(files{"root/templates/check.yaml": `{{ if ne .Values.stage "dev" }}{{ fail "no key" }}{{ end }}`}),
			owner: shop + "---\n" + dev, refusal: "values-prod.yaml shows it",
		},
		"defaults that are an environment": {
			files: plain.with(parentChart("", shop)).with(files{"root/values-dev.yaml": "a: 1\n"}), owner: shop + "---\n" + dev, refusal: "from the chart in root",
		},
		"defaults that repeat the owner's environment": {files: folderEach.with(parentChart("stage: dev\n", byStage)), owner: inDev + dev, edit: "dev/web.yaml" + scaled},
		"a hand-made parent that differs from the declared one": {
			files: plain.with(parentChart("", shop)).with(files{"us.yaml": application("root", "root", "helm: {valuesObject: {region: us}}")}),
			owner: shop + "---\n" + application("root", "root", "helm: {valuesObject: {region: eu}}"), refusal: "us.yaml",
		},
	})
}

func TestAGivenParentShowsItsOtherChildren(t *testing.T) {
	entry := application("'{{ .name }}'", "chart", "helm:", "  valuesObject: {{ toJson (.settings | default dict) }}")
	repository := chart.with(parentChart("apps: []\n", "{{- range .Values.apps }}\n---\n"+entry+"{{- end }}\n")).with(files{"root/eu.yaml": "apps:\n  - name: till\n  - name: shop\n"})
	owner := application("shop", "chart", "helm: {valuesObject: {}}") + "---\n" + withValues("root", "root", "eu.yaml")
	edit := added("root/eu.yaml", "    settings:\n      count: 3")
	installer := files{
		"setup/Chart.yaml": "apiVersion: v2\nname: setup\nversion: 1.0.0\n", "setup/values.yaml": "region:\n",
		"setup/templates/root.yaml": withValues("root", "root", "'{{ .Values.region }}.yaml'"),
	}
	run(t, map[string]scenario{
		"the entry is edited, not the shared chart": {files: repository, owner: owner, edit: edit},
		"a parent that cannot be rendered may have others": {
			files: repository.with(files{"root/templates/check.yaml": `{{ fail "no key" }}`}), owner: owner, adjust: offline, refusal: "may also be used by an Application of",
		},
		"an installer's defaults that are nonsense": {files: repository.with(installer), owner: owner, edit: edit},
	})
}

func TestTheMostSpecificPlaceIsEdited(t *testing.T) {
	const other = "other: 1\n"
	stages := chart.with(files{"chart/values-dev.yaml": other, "chart/values-prod.yaml": other})
	optional := func(entries string) string {
		return withValues("shop", "chart", entries, "  ignoreMissingValueFiles: true")
	}
	run(t, map[string]scenario{
		"the environment's file before the chart's": {files: stages, owner: withValues("shop", "chart", "values.yaml, values-dev.yaml"), edit: "chart/values-dev.yaml" + countedInto},
		"the environment's file before a common one": {
			files: chart.with(files{"chart/common.yaml": "count: 2\n", "chart/eu.yaml": other}), owner: withValues("shop", "chart", "common.yaml, eu.yaml"), edit: "chart/eu.yaml" + countedInto,
		},
		"not a file that a sibling environment reads too": {
			files: stages.with(files{"chart/sizes.yaml": "count: 2\n"}), owner: withValues("shop", "chart", "sizes.yaml, values-dev.yaml"), edit: "chart/values-dev.yaml" + countedInto,
		},
		"the file that has the key's parent": {
			files: chartIn("chart", "shop: {wait: 2}\n", "  minReadySeconds: {{ .Values.shop.wait }}\n").with(files{"a.yaml": "shop:\n  host: x\n", "b.yaml": "till: {}\n"}),
			owner: withValues("shop", "chart", "/a.yaml, /b.yaml"), fields: field("/spec/minReadySeconds", "2", "3"), edit: "a.yaml\n+  wait: 3",
		},
		"through a source whose name has a hyphen": {
			files: stages, edit: "chart/values-dev.yaml" + countedInto,
			owner: shop + "  sources: [{repoURL: '" + repoURL + "', path: chart, helm: {valueFiles: [$in-git/chart/values-dev.yaml]}}, {repoURL: '" + repoURL + "', ref: in-git}]\n",
		},
		"a path with an empty part":     {files: stages, owner: withValues("shop", "chart", "//chart/values-dev.yaml"), edit: "chart/values-dev.yaml" + countedInto},
		"a file that has to be created": {files: stages, owner: optional("values-eu.yaml"), edit: "chart/values-eu.yaml" + countedInto},
		"and its folder":                {files: stages, owner: optional("/on/eu/shop.yaml"), edit: "on/eu/shop.yaml" + countedInto},
		"not one that another would read too": {
			files: chart.with(files{"till.yaml": strings.Replace(optional("/all.yaml"), "name: shop", "name: till", 1)}), owner: optional("/all.yaml"), refusal: "argocd/till",
		},
		"not one outside the repository":                        {files: stages, owner: optional("../../eu.yaml"), refusal: "leads out of the repository"},
		"no defaults where a sibling shows another environment": {files: stages, owner: application("shop", "chart"), refusal: "chart/values-dev.yaml shows it"},
		"defaults that every sibling overrides": {
			files: chart.with(files{"chart/values-dev.yaml": "count: 1\n"}), owner: application("shop", "chart"), edit: "chart/values.yaml\n-count: 2\n+count: 3",
		},
		"an overlay, not the environment that it builds on": {
			files: files{"staging/web.yaml": deployment, "staging/kustomization.yaml": "resources: [web.yaml]\n", "prod/kustomization.yaml": "resources: [../staging]\n"},
			owner: prod, edit: added("prod/kustomization.yaml", "replicas:\n  - name: web\n    count: 3"),
		},
		"not a source that a sibling folder may be combined with": {
			files: plain.with(files{"on/dev/a.yaml": "", "on/prod/a.yaml": ""}), refusal: "on/dev shows it",
			owner: shop + "  sources: [{repoURL: '" + repoURL + "', path: app}, {repoURL: '" + repoURL + "', path: on/prod}]\n",
		},
	})
}

func TestWhatAnOwnerLaysItsOwnOverIsNotEdited(t *testing.T) {
	const other = "other: 1\n"
	spelled := chart.with(files{"chart/templates/web.yaml": strings.Replace(chartTemplate, "{{ .Values.count }}", "2", 1)})
	nested := base.with(files{"on/eu/kustomization.yaml": "resources: [../../base]\nreplicas: [{name: web, count: 2}]\n", "on/us/kustomization.yaml": "resources: [../eu]\n"})
	run(t, map[string]scenario{
		"another stage's file": {
			files: chart.with(files{"staging.yaml": "count: 2\n", "prod.yaml": other}), owner: withValues("shop", "chart", "/staging.yaml, /prod.yaml"), edit: "prod.yaml" + countedInto,
		},
		"a template": {
			files: spelled.with(files{"v/ohio.yaml": other}), owner: withValues("shop", "chart", "/v/ohio.yaml"),
			edit: "chart/templates/web.yaml\n-  replicas: 2\n+  replicas: {{ hasKey .Values \"replicaCount\" | ternary .Values.replicaCount 2 }}\nv/ohio.yaml\n+replicaCount: 3",
		},
		"defaults, under a parameter for the environment": {
			files: chart, owner: application("shop", "chart", "helm: {parameters: [{name: env, value: eu}]}"), refusal: "lays env: eu over it",
		},
		"another cluster's overlay": {files: nested, owner: application("shop", "on/us"), edit: added("on/us/kustomization.yaml", "replicas:\n  - name: web\n    count: 3")},
		"a stronger file, where stage and region both differ": {
			files: chart.with(files{"v/prod/ohio.yaml": other, "v/dev/paris.yaml": other, "v/shop.yaml": "count: 2\n"}),
			owner: withValues("shop", "chart", "/v/prod/ohio.yaml, /v/shop.yaml"), refusal: "v/dev/paris.yaml shows it",
		},
		"defaults, where another stage has a file for the chart": {files: chart.with(files{"on/dev/chart.yaml": other}), owner: application("shop", "chart"), refusal: "on/dev/chart.yaml shows it"},
		"a file with another name": {
			files: chart.with(files{"eu.yaml": other}), links: files{"us.yaml": "eu.yaml"}, owner: withValues("shop", "chart", "/eu.yaml"), refusal: "symbolic link",
		},
		"a folder that a linked parent reads": {
			files: plain.with(parentChart("", shop)).with(files{"root/eu.yaml": other}), links: files{"root/us.yaml": "eu.yaml"},
			owner: shop + "---\n" + withValues("root", "root", "eu.yaml"), refusal: "root/us.yaml shows it",
		},
		"a folder that a linked manifest names": {
			files: plain.with(files{"all/shop.yaml": shop}), links: files{"eu/shop.yaml": "../all/shop.yaml", "us/shop.yaml": "../all/shop.yaml"}, owner: shop, refusal: "another cluster",
		},
		"a namesake, where the given parent reads another repository": {
			files: plain.with(files{"us.yaml": shop}), refusal: "another cluster",
			owner: strings.Replace(shop, "namespace: argocd", "namespace: argocd\n  labels: {app.kubernetes.io/instance: root}", 1) + "---\n" +
				strings.Replace(application("root", "eu"), "gitops.git", "other.git", 1),
		},
	})
}

func TestValuesThatHelmSecretsDecrypts(t *testing.T) {
	owner := withValues("shop", "chart", "prod.yaml, 'secrets://keys.yaml'")
	with := func(line string) files {
		return chart.with(files{"chart/prod.yaml": "other: 1\n", "chart/keys.yaml": line + "\nsops: {mac: x}\n"})
	}
	run(t, map[string]scenario{
		"a string": {files: with("token: ENC[AES256_GCM,data:x,type:str]"), owner: owner, edit: "chart/prod.yaml" + countedInto},
		"a switch": {files: with("on: ENC[AES256_GCM,data:x,type:bool]"), owner: owner, refusal: "the encrypted file chart/keys.yaml"},
	})
}

func TestWhatIsNoOwner(t *testing.T) {
	defaults := strings.Replace(kustomization("any", ""), "  path: \n", "", 1)
	cluster := files{
		"defaults.yaml": defaults, "eu/shop.yaml": kustomization("shop", "app"), "broken.yaml": "apiVersion: [\n",
		"eu/kustomization.yaml": "resources: [shop.yaml]\npatches: [{path: ../defaults.yaml, target: {kind: Kustomization}}]\n",
	}
	run(t, map[string]scenario{"a patch": {files: plain.with(cluster), owner: kustomization("shop", "app"), edit: "app/web.yaml" + scaled}})
}

func TestClustersThatBootstrapThemselves(t *testing.T) {
	root := func(cluster, stage string) string {
		return kustomization("root", "clusters/"+cluster, "postBuild: {substitute: {STAGE: "+stage+"}}")
	}
	fleet := func(stages map[string]string) files {
		all := files{"flux/shop.yaml": kustomization("shop", "${STAGE}"), "dev/web.yaml": deployment, "prod/web.yaml": deployment}
		for cluster, stage := range stages {
			all["clusters/"+cluster+"/root.yaml"], all["clusters/"+cluster+"/kustomization.yaml"] = root(cluster, stage), "resources: [root.yaml, ../../flux/shop.yaml]\n"
		}
		return all
	}
	owner := kustomization("shop", "prod") + "---\n" + root("eu", "prod")
	run(t, map[string]scenario{
		"one for each environment": {files: fleet(map[string]string{"eu": "prod", "lab": "dev"}), owner: owner, edit: "prod/web.yaml" + scaled},
		"two of one environment":   {files: fleet(map[string]string{"eu": "prod", "us": "prod"}), owner: owner, edit: added("clusters/eu/kustomization.yaml", nestedPatch)},
	})
}

func TestAnOwnerThatTwoParentsApply(t *testing.T) {
	release := helmRelease("values: {count: 2}")
	repository := chart.with(files{
		"eu/root.yaml": kustomization("root", "eu"), "eu/one.yaml": kustomization("one", "apps"), "eu/two.yaml": kustomization("two", "apps"), "apps/web.yaml": release,
	})
	run(t, map[string]scenario{"is not patched in one of them": {files: repository, owner: release + "---\n" + repository["eu/one.yaml"], refusal: "flux-system/two"}})
}

func TestAHubThatKnowsItselfByName(t *testing.T) {
	onHub := func(name, path string) string {
		return strings.Replace(application(name, path), "namespace: shop", "name: hub", 1)
	}
	repository := plain.with(files{"hub/apps.yaml": onHub("apps", "apps"), "apps/hub.yaml": onHub("hub", "hub"), "apps/shop.yaml": shop})
	run(t, map[string]scenario{"is one cluster": {files: repository, owner: shop, edit: "app/web.yaml" + scaled}})
}

func TestAnOwnerThatAppliesItself(t *testing.T) {
	const generated = "# This manifest was generated by flux. DO NOT EDIT.\n"
	root := kustomization("root", "eu", "targetNamespace: flux-system")
	own := web
	own.Namespace = "flux-system"
	bootstrap := files{"eu/flux/sync.yaml": generated + root, "eu/flux/web.yaml": generated + deployment}
	run(t, map[string]scenario{
		"the kustomization beside generated files": {
			files: bootstrap.with(files{"eu/flux/kustomization.yaml": "resources: [sync.yaml, web.yaml]\n"}), owner: root, target: own,
			edit: added("eu/flux/kustomization.yaml", "replicas:\n  - name: web\n    count: 3"),
		},
		"never a patch of itself": {files: bootstrap, owner: root, target: own, fields: tier, edit: added("eu/flux/sync.yaml", lines("  ", strings.Split(strings.Trim(tierPatch, "\n"), "\n")))},
	})
}

const nestedPatch = `
patches:
  - target:
      kind: Kustomization
      name: shop
    patch: |-
      apiVersion: kustomize.toolkit.fluxcd.io/v1
      kind: Kustomization
      metadata:
        name: shop
      spec:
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
                replicas: 3
`

func TestSetsForClustersThatGitDoesNotList(t *testing.T) {
	generated := func(name, path string, source ...string) string {
		return strings.Replace(application(name, path, source...), "namespace: argocd", "namespace: argocd\n  ownerReferences: [{kind: ApplicationSet, name: fleet}]", 1)
	}
	const listed = "{merge: {mergeKeys: [name], generators: [{clusters: {values: {dir: rest}}}, {list: {elements: [{name: eu, values.dir: eu}]}}]}}"
	byList := files{"on/eu/web.yaml": deployment, "on/rest/web.yaml": deployment, "set.yaml": applicationSet(listed, "shop-{{name}}", "on/{{values.dir}}")}
	byLabel := func(name string) files {
		return files{"on/prod/web.yaml": deployment, "set.yaml": applicationSet("{clusters: {}}", name, "on/{{metadata.labels.stage}}")}
	}
	helm := func(entries string) string {
		return "helm: {valueFiles: [" + entries + "], ignoreMissingValueFiles: true}"
	}
	byFile := func(entries string) files {
		return chart.with(files{"chart/prod.yaml": "count: 2\n", "set.yaml": strings.Replace(applicationSet("{clusters: {}}", "{{name}}", "chart"), "path: 'chart'", "path: chart, "+helm(entries), 1)})
	}
	run(t, map[string]scenario{
		"a cluster with a folder of its own": {files: byList, owner: generated("shop-eu", "on/eu"), adjust: offline, edit: "on/eu/web.yaml" + scaled},
		"the same, where two roots hold the set": {
			files: byList.with(files{"again.yaml": byList["set.yaml"]}), owner: generated("shop-eu", "on/eu"), adjust: offline, edit: "on/eu/web.yaml" + scaled,
		},
		"one of all the rest":                {files: byList, owner: generated("shop-us", "on/rest"), adjust: offline, refusal: "Application shop-* of"},
		"a label that many may have":         {files: byLabel("{{name}}"), owner: generated("eu", "on/prod"), adjust: offline, refusal: "Application * of"},
		"a label that names the Application": {files: byLabel("shop-{{metadata.labels.stage}}"), owner: generated("shop-prod", "on/prod"), adjust: offline, edit: "on/prod/web.yaml" + scaled},
		"a path that only a cluster knows": {
			files: plain.with(files{"set.yaml": applicationSet("{clusters: {}}", "{{name}}", "{{metadata.annotations.path}}")}),
			owner: generated("eu", "app"), adjust: offline, refusal: "only a cluster can tell",
		},
		"a new file for one cluster": {
			files: byFile("'{{metadata.labels.stage}}.yaml', 'on/{{name}}.yaml'"), owner: generated("eu", "chart", helm("prod.yaml, on/eu.yaml")),
			adjust: offline, edit: "chart/on/eu.yaml" + countedInto,
		},
		"a new file for a label": {
			files: byFile("'{{metadata.labels.stage}}.yaml'"), owner: generated("eu", "chart", helm("dev.yaml")), adjust: offline, refusal: "Application * of",
		},
		"a value file that is a generator's too": {
			files: chart.with(files{"chart/eu.yaml": "count: 2\n", "set.yaml": applicationSet("{git: {files: [{path: chart/eu.yaml}]}}", "x{{count}}", "none")}),
			owner: withValues("shop", "chart", "eu.yaml"), refusal: "gives parameters to",
		},
	})
}
