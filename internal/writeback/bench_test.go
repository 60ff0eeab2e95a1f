package writeback_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
)

// BenchmarkPlan1000Files plans one field in repositories of 1,000 files, from opening the checkout to the diff.
func BenchmarkPlan1000Files(b *testing.B) {
	go writeback.ExceedsMemory(b.Context(), 2<<30) // As the command and the server do, with the collector's settings that it brings.
	named := func(text string, i int) string {
		return strings.Replace(text, "name: web", fmt.Sprintf("name: web%d", i), 1)
	}
	directory, apps, oneBuild, releases := files{}, files{}, files{}, chart.with(files{"root.yaml": kustomization("apps", "apps")})
	for i := range 1000 {
		directory[fmt.Sprintf("app/%d.yaml", i)] = named(deployment, i)
	}
	for i := range 200 {
		dir := fmt.Sprint("app", i)
		apps[dir+"/base/web.yaml"], apps[dir+"/base/kustomization.yaml"] = named(deployment, i), base["base/kustomization.yaml"]
		apps[dir+"/prod/kustomization.yaml"], apps[dir+"/staging/kustomization.yaml"] = overlay, overlay
		apps["argocd/"+dir+".yaml"] = application(dir, dir+"/prod") + "---\n" + application(dir+"-staging", dir+"/staging")
	}
	oneBuild["base/kustomization.yaml"] = "resources:\n"
	for i := range 997 {
		oneBuild[fmt.Sprintf("base/%d.yaml", i)] = named(deployment, i)
		oneBuild["base/kustomization.yaml"] += fmt.Sprintf("  - %d.yaml\n", i)
	}
	oneBuild["prod/kustomization.yaml"], oneBuild["staging/kustomization.yaml"] = overlay, overlay
	for i := range 996 {
		releases[fmt.Sprintf("apps/%d.yaml", i)] = named(helmRelease(), i)
	}
	target := v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web100"}
	for _, c := range []struct {
		name string
		scenario
	}{
		{"one directory", scenario{files: directory, owner: shop, target: target, fields: cpu}},
		{"400 overlays", scenario{files: apps, owner: application("app100", "app100/prod"), target: target, fields: cpu}},
		{"996 HelmReleases", scenario{files: releases, owner: named(helmRelease(), 100), fields: cpu}},
		{"one Kustomize build", scenario{files: oneBuild, owner: prod, target: target, fields: cpu}},
	} {
		b.Run(c.name, func(b *testing.B) {
			request := c.request(b)
			for b.Loop() {
				if result, err := writeback.Plan(b.Context(), request); err != nil || len(result.Files) != 1 {
					b.Fatal(result, err)
				}
			}
		})
	}
}
