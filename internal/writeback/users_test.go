package writeback_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

func offline(r *writeback.Request) { r.Offline = true }

func applicationSet(generator, name, path string, spec ...string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: fleet, namespace: argocd}\nspec:\n  generators: [" + generator + "]\n" + lines("  ", spec) +
		"  template:\n    metadata: {name: '" + name + "'}\n    spec:\n      source: {repoURL: '" + repoURL + "', path: '" + path + "'}\n"
}

func TestApplicationSetsAreUsers(t *testing.T) {
	const folders, clusters = "{git: {directories: [{path: '*'}, {path: sets, exclude: true}]}}", "{list: {elements: [{c: eu}, {c: us}]}}"
	with := func(set string) files { return plain.with(files{"sets/set.yaml": set}) }
	generated := strings.Replace(shop, "namespace: argocd", "namespace: argocd\n  uid: u\n  ownerReferences: [{kind: ApplicationSet, name: fleet}]", 1)
	edit := "app/web.yaml" + scaled
	sourceless := func(spec ...string) string {
		set, _, _ := strings.Cut(applicationSet("{clusters: {}}", "{{.name}}", "", append(spec, "goTemplate: true")...), "    spec:\n")
		return set
	}
	withoutURL := func(r *writeback.Request) { r.RepoURL = "" }
	run(t, map[string]scenario{
		"a list":              {files: with(applicationSet(clusters, "{{c}}", "app")), owner: application("eu", "app"), refusal: "Application us of ApplicationSet argocd/fleet"},
		"a folder for each":   {files: with(applicationSet(folders, "{{path.basename}}", "{{path}}")), owner: application("app", "app"), edit: edit},
		"a folder of another": {files: with(applicationSet(folders, "x-{{path[0]}}", "{{path}}")), owner: shop, refusal: "Application x-app of"},
		"a matrix with Go templates": {
			files: with(applicationSet("{matrix: {generators: ["+folders+", "+clusters+"]}}", "{{.path.basename}}-{{.c | upper}}", "{{.path.path}}", "goTemplate: true")),
			owner: application("app-EU", "app"), refusal: "Application app-US of",
		},
		"files of parameters": {
			files: with(applicationSet("{git: {files: [{path: '**/config.json'}]}}", "{{cluster.name}}", "{{dir}}")).with(files{"c/d/config.json": `{"cluster": {"name": "us"}, "dir": "app"}`}),
			owner: shop, refusal: "Application us of",
		},
		"a generator's own template": {
			files: with(applicationSet("{list: {elements: [{c: us}], template: {metadata: {name: ''}, spec: {source: {path: app}}}}}", "{{c}}", "none")), owner: shop, refusal: "Application us of",
		},
		"elements as text": {files: with(applicationSet("{list: {elements: [], elementsYaml: '[{c: us, dir: app}]'}}", "{{c}}", "{{dir}}")), owner: shop, refusal: "Application us of"},
		"a merge": {
			files: with(applicationSet("{merge: {mergeKeys: [c], generators: ["+clusters+", {list: {elements: [{c: us, dir: app}]}}]}}", "{{c}}", "{{dir}}")), owner: shop, refusal: "Application us of",
		},
		"a merge over every cluster": {
			files: with(applicationSet("{merge: {mergeKeys: [c], generators: [{clusters: {}}, {list: {elements: [{c: us, dir: app}]}}]}}", "{{c}}", "{{dir}}")), owner: shop, refusal: "Application us of",
		},
		"a template patch": {
			files: with(applicationSet(clusters, "{{.c}}", "none", "goTemplate: true", "templatePatch: '{{if eq .c \"us\"}}spec: {source: {path: app}}{{end}}'")),
			owner: shop, refusal: "Application us of",
		},
		"a template without a source": {files: with(sourceless()), owner: kustomization("apps", "app"), adjust: withoutURL, edit: edit},
		"a source that a build adds": {
			files: with(sourceless()).with(files{"sets/kustomization.yaml": "resources: [set.yaml]\npatches:\n  - target: {kind: ApplicationSet}\n" +
				"    patch: '- {op: add, path: /spec/template/spec, value: {source: {repoURL: \"" + repoURL + "\", path: app}}}'\n"}),
			owner: shop, refusal: "Application * of",
		},
		"a source that a template patch may add": {
			files: with(sourceless("templatePatch: '{{.source}}'")), owner: kustomization("apps", "app"), adjust: withoutURL, refusal: "Application * of",
		},
		"every cluster, which only a cluster can list": {files: with(applicationSet("{clusters: {}}", "{{name}}", "app")), owner: generated, adjust: offline, refusal: "Application * of"},
		"every cluster, where there is one":            {files: with(applicationSet("{clusters: {}}", "{{name}}", "app")), owner: generated, edit: edit},
		"a folder for each cluster": {
			files: files{"set.yaml": applicationSet("{clusters: {}}", "{{name}}", "on/{{name}}"), "on/eu/web.yaml": deployment, "on/us/web.yaml": deployment},
			owner: application("eu", "on/eu"), edit: "on/eu/web.yaml" + scaled,
		},
		"a link from another cluster's folder": {
			files: files{"set.yaml": applicationSet("{clusters: {}}", "{{name}}", "on/{{name}}"), "on/eu/web.yaml": deployment}, links: files{"on/us/web.yaml": "../eu/web.yaml"},
			owner: application("eu", "on/eu"), refusal: "also used by",
		},
		"a setting of the template": {
			files: overlays(), refusal: "ApplicationSet fleet generates",
			owner: strings.Replace(generated, "path: app", "path: prod\n    kustomize: {replicas: [{name: web, count: 2}]}", 1),
		},
	})
}

func TestEditsOfAnApplicationSet(t *testing.T) {
	set := func(generator, count string) string {
		return strings.Replace(applicationSet(generator, "{{c}}", "chart"), "path: 'chart'}", "path: chart, helm: {parameters: [{name: count, value: '"+count+"'}]}}", 1)
	}
	generated := strings.Replace(application("eu", "chart", "helm: {parameters: [{name: count, value: '2'}]}"), "namespace: argocd", "namespace: argocd\n  ownerReferences: [{kind: ApplicationSet, name: fleet}]", 1)
	const elements, config = "{list: {elements: [{c: us, count: '2'},\n    {c: eu, count: '2'}]}}", "{git: {files: [{path: 'on/*.yaml'}]}}"
	onClusters := chart.with(files{"on/eu.yaml": "c: eu\ncount: '2'\n", "on/us.yaml": "c: us\ncount: '2'\n", "set.yaml": set(config, "{{count}}")})
	const refusal = "changes this Application alone"
	for name, s := range map[string]scenario{
		"an element":                    {files: chart.with(files{"set.yaml": set(elements, "{{count}}")}), edit: "+    {c: eu, count: '3'}]}}]"},
		"a file of parameters":          {files: onClusters, edit: "+++ b/on/eu.yaml\n@@ -1,2 +1,2 @@\n c: eu\n-count: '2'\n+count: '3'"},
		"the template of an only child": {files: chart.with(files{"set.yaml": set("{list: {elements: [{c: eu}]}}", "2")}), edit: "value: '3'"},
		"the template of two":           {files: chart.with(files{"set.yaml": set(elements, "2")}), refusal: refusal},
		"a generator that may add more": {files: chart.with(files{"set.yaml": set("{list: {elements: [{c: eu}]}}, {clusters: {}}", "2")}), refusal: refusal},
		"a file that another set reads": {files: onClusters.with(files{"more.yaml": strings.Replace(applicationSet(config, "{{c}}-{{count}}", "none"), "fleet", "more", 1)}), refusal: refusal},
	} {
		s.owner = generated
		result, err := writeback.Plan(t.Context(), s.request(t))
		if got := fmt.Sprint(diffOf(result), err); (err == nil) != (s.refusal == "") || !strings.Contains(got, s.edit+s.refusal) {
			t.Errorf("%s: got %s, want %s", name, got, s.edit+s.refusal)
		}
	}
}

func TestAppsOfApps(t *testing.T) {
	const template = "{{ range .Values.apps }}\n---\n"
	fromChart := plain.with(files{
		"apps/Chart.yaml": chart["chart/Chart.yaml"], "apps/templates/apps.yaml": template + application("'{{ . }}'", "app") + "{{ end }}\n",
		"eu.yaml": application("root", "apps", "helm: {valuesObject: {apps: [shop]}}"),
	})
	twice := base.with(files{"root.yaml": application("root", "apps"), "apps/inner.yaml": application("inner", "apps", "directory: {include: shop.yaml}")})
	scaledThere := application("shop", "base", "kustomize:", "  replicas: [{name: web, count: 2}]")
	run(t, map[string]scenario{
		"a chart that makes the owner": {files: fromChart, owner: shop, edit: "app/web.yaml" + scaled},
		"that chart, with values that make another": {
			files: fromChart.with(files{"us.yaml": application("root", "apps", "helm: {valuesObject: {apps: [other]}}")}), owner: shop, refusal: "Application argocd/other",
		},
		"a manifest that two levels of one cluster apply": {files: twice.with(files{"apps/shop.yaml": application("shop", "base")}), owner: application("shop", "base"), edit: "base/web.yaml" + scaled},
		"an edit of that manifest, through its parent from the cluster": {
			files: twice.with(files{"apps/shop.yaml": scaledThere}), owner: scaledThere + "---\n" + twice["apps/inner.yaml"],
			edit: "apps/shop.yaml\n-      replicas: [{name: web, count: 2}]\n+      replicas: [{name: web, count: 3}]",
		},
		"an edit of that manifest": {
			files: twice.with(files{"apps/shop.yaml": scaledThere}), owner: scaledThere,
			edit: "apps/shop.yaml\n-      replicas: [{name: web, count: 2}]\n+      replicas: [{name: web, count: 3}]",
		},
	})
}

func TestOwnersThatABuildCompletes(t *testing.T) {
	// Each cluster has its own Argo CD or Flux, so none of these is among the owner's siblings.
	perCluster := func(manifest, kind, path, eu, us string) files {
		patched := func(value string) string {
			return overlay + "patches: [{target: {kind: " + kind + "}, patch: '- {op: add, path: " + path + ", value: " + value + "}'}]\n"
		}
		return plain.with(files{"base/web.yaml": manifest, "base/kustomization.yaml": base["base/kustomization.yaml"], "eu/kustomization.yaml": patched(eu), "us/kustomization.yaml": patched(us)})
	}
	set := func(eu, us string) files {
		return perCluster(applicationSet("{list: {elements: []}}", "{{name}}", "{{dir}}"), "ApplicationSet", "/spec/generators/0/list/elements/-", eu, us)
	}
	roots := files{"eu.yaml": application("root", "eu"), "us.yaml": application("root", "us")}
	generated := strings.Replace(shop, "namespace: argocd", "namespace: argocd\n  uid: u\n  ownerReferences: [{kind: ApplicationSet, name: fleet}]", 1)
	const here, there = "{name: shop, dir: app}", "{name: shop, dir: other}"
	variable := func(eu, us string) files {
		return plain.with(files{
			"flux/shop.yaml": kustomization("shop", "${DIR}"),
			"eu.yaml":        kustomization("root", "flux", "postBuild: {substitute: {DIR: "+eu+"}}"), "us.yaml": kustomization("root", "flux", "postBuild: {substitute: {DIR: "+us+"}}"),
		})
	}
	above := func(source ...string) files {
		return plain.with(files{
			"argo/sets/set.yaml": applicationSet("{list: {elements: ["+here+"]}}", "{{name}}", "{{dir}}"), "argo/other.yaml": application("other", "none"),
			"root.yaml": application("root", "argo/sets"), "above.yaml": application("above", "argo", source...),
		})
	}
	edit := "app/web.yaml" + scaled
	run(t, map[string]scenario{
		"a set that each cluster fills with the same folder": {files: set(here, here).with(roots), owner: generated, refusal: "another cluster"},
		"the same, with one root on a mirror and pinned": {
			files: set(here, here).with(roots).with(files{"us.yaml": strings.Replace(application("root", "us", "targetRevision: v1.0.0"), "git.example", "mirror.example", 1)}),
			owner: generated, refusal: "another cluster",
		},
		"the same, with no root in Git":                                 {files: set(here, here), owner: generated, refusal: "another cluster"},
		"a set that each cluster fills with its own folder":             {files: set(here, there).with(roots), owner: generated, edit: edit},
		"an Application that both point at one folder":                  {files: perCluster(application("shop", "none"), "Application", "/spec/source/path", "app", "app").with(roots), owner: shop, refusal: "another cluster"},
		"an Application that two clusters include, with no root in Git": {files: perCluster(shop, "Application", "/spec/project", "eu", "us"), owner: shop, refusal: "another cluster"},
		"an Application that one points elsewhere":                      {files: perCluster(shop, "Application", "/spec/source/path", "app", "other").with(roots), owner: shop, edit: edit},
		"a cluster that reads the folder from a mirror": {
			files: plain.with(files{"us.yaml": strings.Replace(application("us", "app"), "git.example", "mirror.example", 1)}), owner: shop, refusal: "argocd/us in us.yaml, where the edit",
		},
		"a cluster that reads the folder from an artifact": {
			files: plain.with(files{"us.yaml": strings.Replace(kustomization("us", "app"), "GitRepository", "OCIRepository", 1)}), owner: shop, refusal: "flux-system/us in us.yaml, where the edit",
		},
		"copies that two roots apply are told apart": {
			files: set(here, here).with(roots), owner: generated, refusal: "fleet below eu.yaml, which counts as another cluster's",
		},
		"a pinned folder above the set, which does not recurse": {files: above("targetRevision: v1.0.0"), owner: generated, edit: edit},
		"the same, which does":                         {files: above("targetRevision: v1.0.0", "directory: {recurse: true}"), owner: generated, refusal: "another cluster"},
		"a folder above the set that Helm cannot read": {files: above("helm: {releaseName: x}"), owner: generated, edit: edit},
		"a mirror that a file makes recurse": {
			files: files{"all/web/web.yaml": deployment, "all/a.yaml": application("a", "none"), "all/.argocd-source.yaml": "directory: {recurse: true}\n",
				"us.yaml": strings.Replace(application("us", "all"), "git.example", "mirror.example", 1)},
			owner: application("shop", "all/web"), refusal: "argocd/us in us.yaml, where the edit",
		},
		"a variable for the same folder": {files: variable("app", "app"), owner: kustomization("shop", "app"), refusal: "another cluster"},
		"a variable for a folder each":   {files: variable("app", "other"), owner: kustomization("shop", "app"), edit: edit},
	})
}

func TestAFluxSourceTellsWhichRepositoryThisIs(t *testing.T) {
	withNeighbour := func(url, path string) scenario {
		neighbour := kustomization("team", path) + "---\n" + strings.Replace(gitRepository(), repoURL, url, 1)
		return scenario{
			files: files{"app/web.yaml": deployment, "team.yaml": strings.ReplaceAll(neighbour, "name: main", "name: team")},
			owner: kustomization("shop", "app") + "---\n" + gitRepository(), adjust: func(r *writeback.Request) { r.RepoURL, r.Offline = "", true },
		}
	}
	const elsewhere = "https://git.example/org/team.git"
	other, same, mirror := withNeighbour(elsewhere, "./"), withNeighbour(repoURL, "./"), withNeighbour(elsewhere, "app")
	other.edit = "app/web.yaml\n-  replicas: 2 # enough\n+  replicas: 3 # enough"
	same.refusal, mirror.refusal = "flux-system/team", "flux-system/team"
	run(t, map[string]scenario{"the root of another repository": other, "the root of this one": same, "a folder that may be mirrored": mirror})
}

func TestAnOwnerCountsAsItIsApplied(t *testing.T) {
	manifest := kustomization("shop", "app")
	substitute := "patches: [{target: {kind: Kustomization}, patch: '- {op: add, path: /spec/postBuild, value: {substitute: {COUNT: \"2\"}}}'}]"
	run(t, map[string]scenario{
		"variables that its parent gives it": {
			files: files{"root.yaml": kustomization("root", "flux", substitute), "flux/shop.yaml": manifest, "app/web.yaml": strings.Replace(deployment, "2 #", "${COUNT} #", 1)},
			owner: manifest, adjust: offline, edit: "root.yaml\n-  " + substitute + "\n+  " + strings.Replace(substitute, "2", "3", 1),
		},
		"a parent that cannot be rendered may give it variables": {
			files: files{"root.yaml": kustomization("root", "flux", "patches: [{patch: broken}]"), "flux/shop.yaml": manifest, "app/web.yaml": strings.Replace(deployment, "2 #", "${COUNT} #", 1)},
			owner: manifest, adjust: offline, refusal: "${variable}",
		},
		"a path that an overlay gives it": {
			files: files{
				"flux/shop.yaml": manifest, "app/web.yaml": deployment, "real/web.yaml": deployment,
				"flux/kustomization.yaml": "resources: [shop.yaml]\npatches: [{target: {name: shop}, patch: '- {op: replace, path: /spec/path, value: real}'}]\n",
			},
			owner: manifest, adjust: offline, edit: "real/web.yaml" + scaled,
		},
	})
}

func TestSeveralChangesMakeOneEdit(t *testing.T) {
	more := func(changes ...writeback.Change) func(*writeback.Request) {
		return func(r *writeback.Request) { r.Changes = append(r.Changes, changes...) }
	}
	api := v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "api"}
	both := files{"app/all.yaml": deployment + "---\n" + strings.Replace(deployment, "name: web", "name: api", 1)}
	run(t, map[string]scenario{
		"two objects in one file": {files: both, owner: shop, adjust: more(writeback.Change{Target: api, Fields: replicas}), edit: "app/all.yaml" + scaled + scaled},
		"one of which is refused": {files: plain, owner: shop, adjust: more(writeback.Change{Target: api, Fields: tier}), refusal: "shop/api", byHand: "tier: gold"},
	})
}

func TestRemovalsLeaveMeaningAlone(t *testing.T) {
	labelled := strings.Replace(deployment, "name: web\n", "name: web\n  labels:\n    tier: gold\n", 1)
	run(t, map[string]scenario{
		"the last label takes its map along": {
			files: files{"app/web.yaml": labelled}, owner: shop, fields: field("/metadata/labels/tier", `"gold"`, ""), edit: "app/web.yaml\n-  labels:\n-    tier: gold",
		},
		"an empty map that means something stays": {
			files: files{"app/web.yaml": deployment + "  automated:\n    prune: true\n"}, owner: shop, fields: field("/spec/automated/prune", "true", ""),
			edit: "app/web.yaml\n-  automated:\n-    prune: true\n+  automated: {}",
		},
		"a template that would drop such a map": {
			files: chartIn("app", "automated: {prune: true}\n", "  {{- with .Values.automated }}\n  automated: {{ toJson . }}\n  {{- end }}\n"),
			owner: shop, fields: field("/spec/automated/prune", "true", ""), refusal: "would also change /spec/automated",
		},
	})
}

func TestOnlyOneBranchIsEdited(t *testing.T) {
	child := func(branch string) string {
		return application("shop", "chart", "targetRevision: "+branch, "helm: {valuesObject: {count: 2}}")
	}
	const edit = "apps/web.yaml\n-    helm: {valuesObject: {count: 2}}\n+    helm: {valuesObject: {count: 3}}"
	under := func(parent string) files {
		return files{"root.yaml": application("root", "apps", "targetRevision: "+parent)}
	}
	defaultBranch := func(name string) func(*writeback.Request) {
		return func(r *writeback.Request) { r.DefaultBranch = name }
	}
	run(t, map[string]scenario{
		"a parent on the same branch":         declared(child("prod"), scenario{files: under("refs/heads/prod"), edit: edit}),
		"no parent":                           declared(child("prod"), scenario{edit: edit}),
		"a parent on another":                 declared(child("prod"), scenario{files: under("main"), refusal: "at main, and the edit is for prod"}),
		"a parent on HEAD, which may be main": declared(child("main"), scenario{files: under("HEAD"), edit: edit}),
		"a parent on HEAD, which is not main": declared(child("main"), scenario{files: under("HEAD"), adjust: defaultBranch("next"), refusal: "at next"}),
		"a parent on HEAD, which is prod":     declared(child("prod"), scenario{files: under("HEAD"), adjust: defaultBranch("prod"), edit: edit}),
		"values from another branch than the chart": {
			files: chart.with(files{"prod.yaml": "count: 2\n"}), refusal: "at staging",
			owner: shop + "  sources: [{repoURL: '" + repoURL + "', path: chart, helm: {valueFiles: [$v/prod.yaml]}}, {repoURL: '" + repoURL + "', ref: v, targetRevision: staging}]\n",
		},
		"a Flux source on another branch": {
			files: plain, owner: kustomization("shop", "app") + "---\n" + gitRepository("ref: {branch: prod}"), adjust: func(r *writeback.Request) { r.Branch = "main" }, refusal: "at prod",
		},
		"a user on another branch still counts": {files: plain.with(files{"us.yaml": application("us", "app", "targetRevision: prod")}), owner: shop, refusal: "argocd/us in us.yaml, where the edit"},
	})
}

func TestEditsThroughAChartOfApplications(t *testing.T) {
	through := func(values, source, live, edit string) scenario {
		return scenario{
			files: chart.with(files{
				"root.yaml": application("root", "apps"), "apps/Chart.yaml": chart["chart/Chart.yaml"], "apps/values.yaml": values, "eu.yaml": application("eu", "chart"),
				"apps/templates/apps.yaml": "{{- range .Values.apps }}\n---\n" + application("{{ .name }}", "chart") + source + "{{- end }}\n",
			}),
			owner: application("shop", "chart") + live, edit: edit,
		}
	}
	const two = "apps:\n  - name: other\n    helmValues: {count: 2}\n  - name: shop\n    helmValues: {count: 2} # enough\n"
	const counted = "apps/values.yaml\n-    helmValues: {count: 2} # enough\n+    helmValues: {count: 3} # enough"
	run(t, map[string]scenario{
		"an entry's values":                      through(two, "    helm:\n      valuesObject: {{ toJson .helmValues }}\n", "    helm: {valuesObject: {count: 2}}\n", counted),
		"an entry's values, written as a string": through(two, "    helm:\n      values: |\n        {{ toJson .helmValues }}\n", "    helm: {values: \"count: 2\"}\n", counted),
		"a member that no entry has yet": through("apps:\n  - name: other\n  - name: shop\n", "    {{- with .tool }}{{ toYaml . | nindent 4 }}{{ end }}\n", "",
			added("apps/values.yaml", "    tool:\n      helm:\n        valuesObject:\n          count: 3")),
		"a string of values with an action in it": through("apps: [{name: shop}]\n", "    helm:\n      values: |\n        team: {{ .name }}\n        count: 2\n", "    helm: {values: \"team: shop\\ncount: 2\\n\"}\n",
			"apps/templates/apps.yaml\n-        count: 2\n+        count: 3"),
	})
}
