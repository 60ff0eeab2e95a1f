package writeback_test

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/writeback"
)

func TestConfigSyncSelectors(t *testing.T) {
	const rootSync = "apiVersion: configsync.gke.io/v1beta1\nkind: RootSync\nmetadata: {name: root-sync}\nspec: {sourceFormat: unstructured, git: {repo: '" + repoURL + "'}}\n"
	variant := func(clusters string) string {
		return strings.Replace(deployment, "name: web\n", "name: web\n  namespace: shop\n  annotations: {configsync.gke.io/cluster-name-selector: '"+clusters+"'}\n", 1)
	}
	on := func(cluster string) func(*writeback.Request) {
		return func(r *writeback.Request) { r.ClusterName = cluster }
	}
	variants := files{"eu.yaml": variant("eu"), "rest.yaml": variant("us,asia")}
	const scaled = "eu.yaml\n-  replicas: 2 # enough\n+  replicas: 3 # enough"
	run(t, map[string]scenario{
		"this cluster's variant": {files: variants.with(files{"a.yaml": variant("lab")}), owner: rootSync, adjust: on("eu"), edit: scaled},
		"the name in the owner's file": {
			files: variants, edit: scaled,
			owner: strings.Replace(rootSync, "root-sync", "root-sync, annotations: {configmanagement.gke.io/cluster-name: eu}", 1),
		},
		"a variant of two clusters": {files: variants, owner: rootSync, adjust: on("us"), refusal: "also applies Deployment shop/web to asia"},
		"no variant":                {files: variants, owner: rootSync, adjust: on("lab"), refusal: "does not render"},
		"no name":                   {files: variants, owner: rootSync, refusal: "--config-sync-cluster"},
		"a change of the selector": {
			files: variants, owner: rootSync, adjust: on("eu"), refusal: "to lab",
			fields: field("/metadata/annotations/configsync.gke.io~1cluster-name-selector", `"eu"`, `"eu,lab"`),
		},
		"a new object for every cluster": {files: variants, owner: rootSync, refusal: "to asia, us", adjust: func(r *writeback.Request) {
			r.Changes = []writeback.Change{{Object: objects(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: flags, namespace: shop}}")[0]}}
			r.ClusterName = "eu"
		}},
	})
}

func TestChartsAsTheirToolsRenderThem(t *testing.T) {
	server := chartHost(t, "")
	host := server.Listener.Addr().String()
	artifact := strings.Replace(application("shop", ".", "targetRevision: 1.2.3", "helm:", "  valuesObject:", "    count: 2"), repoURL, "oci://"+host+"/charts/web", 1)
	optional := helmRelease("valuesFrom: [{kind: ConfigMap, name: extra, optional: true}]", "values:", "  count: 2")
	run(t, map[string]scenario{
		"a separator without a line break": {
			files: chart.with(files{"chart/templates/more.yaml": "---\n{{- if true -}}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\n{{- end }}\n"}),
			owner: application("shop", "chart"), edit: "chart/values.yaml\n-count: 2\n+count: 3",
		},
		"an oci:// source": {
			files: files{"web.yaml": artifact}, owner: artifact, edit: "web.yaml\n-        count: 2\n+        count: 3",
			adjust: func(r *writeback.Request) { r.AllowedHosts, r.RepoURL = []string{host}, "" },
		},
		"an optional ConfigMap that is known to be missing": declared(optional, scenario{
			owner: "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, namespace: shop}}\n", edit: "apps/web.yaml\n-    count: 2\n+    count: 3",
		}),
	})
}
