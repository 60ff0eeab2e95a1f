package writeback_test

import (
	"fmt"
	"strings"
	"testing"
)

// A large build is sketched to foresee the edit. The sketch must have no say in the proof.
func TestLargeBuildsAreProvenInFull(t *testing.T) {
	large := func(more string) files {
		all := files{"app/web.yaml": deployment, "app/api.yaml": strings.Replace(deployment, "name: web", "name: api", 1)}
		resources := "resources:\n  - web.yaml\n  - api.yaml\n"
		for i := range 200 {
			all[fmt.Sprintf("app/%d.yaml", i)] = fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c%d}\n", i)
			resources += fmt.Sprintf("  - %d.yaml\n", i)
		}
		return all.with(files{"app/kustomization.yaml": resources + more})
	}
	const (
		edit   = "app/web.yaml\n-  replicas: 2 # enough\n+  replicas: 3 # enough"
		copied = "replacements:\n  - source: {name: web, fieldPath: spec.replicas}\n    targets: [{select: {name: api}, fieldPaths: [spec.replicas]}]\n"
		others = "replicas: [{name: api, count: 5}]\npatches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: c1}, data: {a: b}}'}]\n"
	)
	run(t, map[string]scenario{
		"settings for other objects":          {files: large(others), owner: shop, edit: edit},
		"under Flux":                          {files: large(""), owner: kustomization("shop", "app"), edit: edit},
		"a field that another object copies":  {files: large(copied), owner: shop, edit: edit, consequences: []string{"Field Deployment shop/api: /spec/replicas goes from 2 to 3"}},
		"a schema of its own":                 {files: large("openapi: {path: schema.json}\n").with(files{"app/schema.json": `{"definitions": {}}`}), owner: shop, edit: edit},
		"a broken file that a sketch ignores": {files: large("").with(files{"app/7.yaml": "a: [\n"}), owner: shop, refusal: "kustomize cannot build app"},
		"another user of it all":              {files: large("").with(files{"eu.yaml": kustomization("eu", "app")}), owner: shop, refusal: "also used by Kustomization flux-system/eu"},
	})
}
