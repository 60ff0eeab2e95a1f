package writeback_test

import (
	"strings"
	"testing"
)

func TestFluxVariables(t *testing.T) {
	const from = "postBuild: {substituteFrom: [{kind: ConfigMap, name: sizes}]}"
	sizes := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: sizes, namespace: flux-system}\ndata:\n  COUNT: \"2\"\n  TAG: \"1.0\"\n"
	variable := strings.NewReplacer("2 #", "${COUNT} #", "shop/web:1.0", "shop/web:${TAG}").Replace(deployment)
	owner := kustomization("shop", "app", from)
	cluster := files{"app/web.yaml": variable, "eu/root.yaml": kustomization("root", "eu"), "eu/shop.yaml": owner, "eu/sizes.yaml": sizes}
	const edit = "eu/sizes.yaml\n-  COUNT: \"2\"\n+  COUNT: \"3\""
	inline := func(postBuild string) string {
		return "eu/shop.yaml\n-  " + postBuild + "\n+  " + strings.TrimSuffix(postBuild, "}") + `, substitute: {COUNT: "3"}}`
	}
	const secretLast = "postBuild: {substituteFrom: [{kind: ConfigMap, name: sizes}, {kind: Secret, name: keys}]}"
	const secretOnly = "postBuild: {substituteFrom: [{kind: Secret, name: keys}]}"
	till := func(manifest string) files {
		return cluster.with(files{"eu/till.yaml": kustomization("till", "till", from), "till/web.yaml": manifest})
	}
	run(t, map[string]scenario{
		"in a ConfigMap": {files: cluster, owner: owner, edit: edit},
		"with only a default": {
			files: cluster.with(files{"app/web.yaml": strings.Replace(deployment, "2 #", "${SIZE:=2} #", 1)}), owner: owner, edit: "eu/sizes.yaml\n+  SIZE: \"3\"",
		},
		"in a cluster that bootstraps itself from a kustomization": {
			files: cluster.with(files{"eu/kustomization.yaml": "resources: [root.yaml, shop.yaml, sizes.yaml]\n"}), owner: owner, edit: edit,
		},
		"part of a field": {files: cluster, owner: owner, fields: image, edit: "eu/sizes.yaml\n-  TAG: \"1.0\"\n+  TAG: \"1.10\""},
		"one for each cluster": {
			files: cluster.with(files{"us/root.yaml": kustomization("root", "us"), "us/shop.yaml": kustomization("shop", "app", from, "prune: true"), "us/sizes.yaml": sizes}),
			owner: owner + "---\n" + kustomization("root", "eu"), edit: edit,
		},
		"that another Kustomization applies": {
			files: cluster.with(files{"eu/sizes.yaml": kustomization("sizes", "settings"), "settings/sizes.yaml": sizes}), owner: owner,
			edit: strings.Replace(edit, "eu/", "settings/", 1),
		},
		"that another reads without this variable": {files: till(deployment), owner: owner, edit: edit, checked: []string{"Kustomization flux-system/till below eu/root.yaml"}},
		"that another uses too":                    {files: till(variable), owner: owner + "---\n" + sizes, edit: inline(from)},
		"that a Secret may override": {
			files: cluster.with(files{"eu/shop.yaml": kustomization("shop", "app", secretLast)}), owner: kustomization("shop", "app", secretLast) + "---\n" + sizes, edit: inline(secretLast),
		},
		"that the owner uses twice": {
			files: cluster.with(files{"app/worker.yaml": aWorker("", "replicas: '${COUNT}'")}), owner: owner, edit: edit,
			consequences: []string{"Field Deployment shop/worker: /spec/replicas goes from 2 to 3"},
		},
		"from a Secret": {
			files: cluster.with(files{"eu/shop.yaml": kustomization("shop", "app", secretOnly)}), owner: kustomization("shop", "app", secretOnly), refusal: "${variable}",
		},
		"from a ConfigMap that only the cluster has": {files: cluster.with(files{"eu/sizes.yaml": ""}), owner: owner + "---\n" + sizes, refusal: "${variable}"},
		"that Git has moved on": {
			files: cluster.with(files{"eu/sizes.yaml": strings.Replace(sizes, `"2"`, `"7"`, 1)}), owner: owner + "---\n" + sizes, refusal: "differs from the cluster's",
		},
	})
}
