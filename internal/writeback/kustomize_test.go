package writeback_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

const overlay = "resources:\n  - ../base\n"

var (
	base = files{"base/web.yaml": deployment, "base/kustomization.yaml": "resources: [web.yaml]\n"}
	prod = application("prod", "prod")

	image = field(container+"/image", `"shop/web:1.0"`, `"shop/web:1.10"`)
	cpu   = field(container+"/resources/limits/cpu", `"500m"`, `"2"`)
	tier  = field("/metadata/labels/tier", "", `"gold"`)
)

// overlays returns a base with two overlays, and more lines in that of prod.
func overlays(more ...string) files {
	return base.with(files{"prod/kustomization.yaml": overlay + lines("", more), "staging/kustomization.yaml": overlay})
}

// added returns a file's name and lines as a diff adds them.
func added(name, text string) string {
	return name + "\n" + lines("+", strings.Split(strings.Trim(text, "\n"), "\n"))
}

const tierPatch = `
patches:
  - target:
      kind: Deployment
      name: web
    patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        labels:
          tier: gold
`

func TestKustomizeEditsWhereTheValueIsSet(t *testing.T) {
	head := "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"
	run(t, map[string]scenario{
		"a base that only this owner uses": {files: base.with(files{"prod/kustomization.yaml": overlay}), owner: prod, edit: "base/web.yaml" + scaled},
		"a patch file": {
			files: overlays("patches: [{path: scale.yaml}]").with(files{"prod/scale.yaml": head + "spec:\n  replicas: 2 # enough\n"}),
			owner: prod, edit: "prod/scale.yaml" + scaled,
		},
		"an inline JSON patch": {
			files: overlays("patches:", "  - target: {kind: Deployment}", "    patch: |-", "      - op: replace # why", "        path: /spec/replicas", "        value: 2"),
			owner: prod, edit: "prod/kustomization.yaml\n-        value: 2\n+        value: 3",
		},
		"replicas": {files: overlays("replicas: [{name: web, count: 2}]"), owner: prod, edit: "prod/kustomization.yaml\n-replicas: [{name: web, count: 2}]\n+replicas: [{name: web, count: 3}]"},
		"images, with a tag that looks like a number": {
			files: overlays("images:", "  - name: shop/web", "    newTag: v1"), owner: prod, fields: image,
			edit: "prod/kustomization.yaml\n-    newTag: v1\n+    newTag: \"1.10\"",
		},
		"a component": {
			files: overlays("components: [../big]").with(files{"big/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nreplicas:\n- name: web\n  count: 2\n"}),
			owner: prod, edit: "big/kustomization.yaml\n-  count: 2\n+  count: 3",
		},
		"the Application's override": {
			files: overlays().with(files{"apps/prod.yaml": application("prod", "prod", "kustomize:", "  images:", "    - shop/web:1.0")}),
			owner: application("prod", "prod", "kustomize: {images: ['shop/web:1.0']}"), fields: image,
			edit: "apps/prod.yaml\n-        - shop/web:1.0\n+        - shop/web:1.10",
		},
		"an .argocd-source file": {
			files: overlays().with(files{"prod/.argocd-source-prod.yaml": "kustomize:\n  images:\n  - shop/web:1.0\n"}), owner: prod, fields: image,
			edit: "prod/.argocd-source-prod.yaml\n-  - shop/web:1.0\n+  - shop/web:1.10",
		},
		"the Flux Kustomization's override": {
			files: overlays().with(files{"flux/prod.yaml": kustomization("prod", "prod", "images:", "  - name: shop/web", "    newTag: '1.0'")}),
			owner: kustomization("prod", "prod", "images: [{name: shop/web, newTag: '1.0'}]"), fields: image,
			edit: "flux/prod.yaml\n-      newTag: '1.0'\n+      newTag: '1.10'",
		},
		"an override in an owner that Git does not hold": {
			files: overlays(), owner: application("prod", "prod", "kustomize: {replicas: [{name: web, count: 2}]}"), refusal: "does not declare it",
		},
	})
}

func TestKustomizeLeavesSharedFilesAlone(t *testing.T) {
	run(t, map[string]scenario{
		"new replicas": {files: overlays(), owner: prod, edit: added("prod/kustomization.yaml", "replicas:\n  - name: web\n    count: 3")},
		"a new image":  {files: overlays(), owner: prod, fields: image, edit: added("prod/kustomization.yaml", "images:\n  - name: shop/web\n    newTag: \"1.10\"")},
		"a new patch":  {files: overlays(), owner: prod, fields: tier, edit: added("prod/kustomization.yaml", tierPatch)},
		"our earlier patch": {
			files: overlays(strings.TrimSpace(tierPatch)), owner: prod, fields: field("/spec/paused", "", "true"),
			edit: added("prod/kustomization.yaml", "      spec:\n        paused: true"),
		},
		"a patch that has nothing left to do": {
			files: overlays(strings.TrimSpace(tierPatch)), owner: prod, fields: field("/metadata/labels/tier", `"gold"`, ""),
			edit: strings.ReplaceAll(added("prod/kustomization.yaml", tierPatch), "\n+", "\n-"),
		},
		"operations where a merge would reorder the containers": {
			files: overlays(), owner: prod, fields: cpu, edit: added("prod/kustomization.yaml", `
patches:
  - target:
      kind: Deployment
      name: web
    patch: |-
      - op: test
        path: /spec/template/spec/containers/1/name
        value: app
      - op: replace
        path: /spec/template/spec/containers/1/resources/limits/cpu
        value: "2"`),
		},
		"a name prefix": {
			files: overlays("namePrefix: prod-"), owner: prod, fields: tier, edit: added("prod/kustomization.yaml", tierPatch),
			target: v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "prod-web"},
		},
		"a base whose other user masks the field": {
			files: overlays().with(files{"staging/kustomization.yaml": overlay + "replicas: [{name: web, count: 1}]\n"}),
			owner: prod, edit: added("prod/kustomization.yaml", "replicas:\n  - name: web\n    count: 3"),
		},
		"a base whose other user cannot be built": {
			files: overlays().with(files{"staging/kustomization.yaml": overlay + "  - missing.yaml\n"}),
			owner: prod, fields: tier, edit: added("prod/kustomization.yaml", tierPatch),
		},
		"a shared anchor": {
			files: files{"prod/kustomization.yaml": "resources: [web.yaml]\n", "prod/web.yaml": strings.Replace(deployment, "2 # enough", "&n 2\n  minReadySeconds: *n", 1)},
			owner: prod, edit: added("prod/kustomization.yaml", "replicas:\n  - name: web\n    count: 3"),
		},
		"an overlay that a sibling from the cluster uses": {
			files: overlays(), owner: prod, refusal: "also used by Application argocd/eu",
			adjust: func(r *writeback.Request) { r.Siblings = objects(t, application("eu", "prod")) },
		},
		"a folder that two clusters apply, patched in one of them": {
			files: base.with(files{"eu/apps.yaml": kustomization("apps", "base", "interval: 1m"), "us/apps.yaml": kustomization("apps", "base", "interval: 2m")}),
			owner: kustomization("apps", "base", "interval: 1m"), fields: tier, edit: added("eu/apps.yaml", strings.ReplaceAll(strings.TrimRight(tierPatch, "\n"), "\n", "\n  ")),
		},
		"two clusters that cannot be told apart": {
			files: base.with(files{"eu/apps.yaml": kustomization("apps", "base"), "us/apps.yaml": kustomization("apps", "base")}),
			owner: kustomization("apps", "base"), refusal: "another cluster",
		},
	})
}

func TestGenerators(t *testing.T) {
	target := v1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
	generated := func(source string) files {
		return files{
			"prod/kustomization.yaml": "generatorOptions: {disableNameSuffixHash: true}\nconfigMapGenerator:\n- name: settings\n  " + source + "\n",
			"prod/app.env":            "# why\r\nmode=slow\r\n", "prod/mode": "slow",
		}
	}
	mode := field("/data/mode", `"slow"`, `"$1 fast"`)
	hashed := target
	hashed.Name += "-md9b6k94g2"
	run(t, map[string]scenario{
		"a literal":   {files: generated("literals:\n  - mode=slow"), owner: prod, target: target, fields: mode, edit: "prod/kustomization.yaml\n-  - mode=slow\n+  - mode=$1 fast"},
		"an env file": {files: generated("envs: [app.env]"), owner: prod, target: target, fields: mode, edit: "prod/app.env\n-mode=slow\r\n+mode=$1 fast"},
		"a file":      {files: generated("files: [mode]"), owner: prod, target: target, fields: mode, edit: "prod/mode\n-slow\n+$1 fast"},
		"a new key":   {files: generated("literals:\n  - a=b"), owner: prod, target: target, fields: field("/data/c", "", `"d"`), edit: "prod/kustomization.yaml\n+  - c=d"},
		"a key of a shared base's": {
			files: overlays().with(files{"base/kustomization.yaml": "configMapGenerator:\n- name: settings\n  literals:\n  - mode=slow\n"}), owner: prod, target: hashed, fields: mode,
			edit:         added("prod/kustomization.yaml", "configMapGenerator:\n  - name: settings\n    behavior: merge\n    literals:\n      - mode=$1 fast"),
			consequences: []string{`HashedName ConfigMap shop/settings-md9b6k94g2: /metadata/name goes from "settings-md9b6k94g2" to "settings-4tmfbg7ffc"`},
		},
		"a name with a hash": {
			files: files{"prod/kustomization.yaml": "configMapGenerator:\n- name: settings\n  literals:\n  - mode=slow\n"},
			owner: prod, target: hashed, fields: mode, edit: "prod/kustomization.yaml\n-  - mode=slow\n+  - mode=$1 fast",
			consequences: []string{`HashedName ConfigMap shop/settings-md9b6k94g2: /metadata/name goes from "settings-md9b6k94g2" to "settings-4tmfbg7ffc"`},
		},
	})
}

func TestKustomizeStaysInTheRepository(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the build asked for %s", r.URL) }))
	defer server.Close()
	outside := checkout(t, base)
	ran := filepath.Join(outside, "ran")
	plugin := "apiVersion: example.com/v1\nkind: Program\nmetadata:\n  name: p\n  annotations:\n    config.kubernetes.io/function: 'exec: {path: /usr/bin/touch, args: [" + ran + "]}'\n"
	remotePatch := "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: " + server.URL + "/p\n"
	remote := func(more ...string) scenario {
		return scenario{files: overlays(more...), owner: prod, refusal: "not fetched"}
	}
	run(t, map[string]scenario{
		"a remote file":                 remote("  - " + server.URL + "/x.yaml"),
		"a remote base":                 remote("  - git::" + server.URL + "/org/repo//base?ref=main"),
		"a remote patch":                remote("patches: [{path: '" + server.URL + "/p.yaml'}]"),
		"a remote generator file":       remote("configMapGenerator: [{name: x, files: ['k=" + server.URL + "/f']}]"),
		"a key with a line break":       remote(`configMapGenerator: [{name: x, files: ["a\n=` + server.URL + `/f"]}]`),
		"a plugin by its absolute path": {files: overlays("transformers: [/countersign-checkout/t.yaml]").with(files{"t.yaml": remotePatch}), owner: prod, refusal: "not a file of the repository"},
		"a plugin that a chart renders": {
			files: overlays("helmCharts: [{name: x}]", "transformers: [countersign-chart-0.yaml]").with(files{"prod/charts/x/Chart.yaml": chart["chart/Chart.yaml"], "prod/charts/x/templates/t.yaml": remotePatch}),
			owner: prod, refusal: "not a file of the repository",
		},
		"a remote values file":   remote("helmCharts: [{name: x, valuesFile: '" + server.URL + "/v'}]"),
		"a plugin's remote file": remote("transformers:", "  - |", "    apiVersion: builtin", "    kind: PatchTransformer", "    metadata: {name: p}", "    path: "+server.URL+"/p"),
		"a chart from any host":  {files: overlays("helmCharts: [{name: x, repo: '" + server.URL + "'}]"), owner: prod, refusal: "not an allowed chart host"},
		"a program":              {files: overlays("generators: [p.yaml]").with(files{"prod/p.yaml": plugin}), owner: prod, refusal: "runs no programs"},
		"a path that climbs out": {files: overlays("  - ../../" + filepath.Base(outside) + "/base"), owner: prod, refusal: "out of the repository"},
		"an absolute path":       {files: overlays("  - " + outside + "/base/web.yaml"), owner: prod, refusal: "out of the repository"},
		"a link that leads out":  {files: overlays("  - link"), links: files{"prod/link": outside + "/base"}, owner: prod, refusal: "out of the repository"},
	})
	if _, err := os.Stat(ran); err == nil {
		t.Error("the build ran a program")
	}
}
