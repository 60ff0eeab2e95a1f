package references_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/references"
)

func read(t *testing.T, files map[string]string) *references.Index {
	content, dir := fstest.MapFS{}, t.TempDir()
	for name, text := range files {
		content[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, content); err != nil {
		t.Fatal(err)
	}
	tree, err := checkout.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	return references.New(tree, func(reference string) (string, bool) {
		return strings.CutPrefix(reference, "https://git.example/own//")
	})
}

func TestKustomizationsThatLeadToAFile(t *testing.T) {
	x := read(t, map[string]string{
		"base/web.yaml": "", "base/unused.yaml": "", "base/kustomization.yaml": "resources: [web.yaml]",
		"prod/kustomization.yaml": "resources: [../base]", "eu/kustomization.yaml": "resources: [../prod]", "other/kustomization.yaml": "",
		"part/kustomization.yaml": "kind: Component\nresources: [../base]", "us/kustomization.yaml": "components: [../part]",
		"remote/kustomization.yaml": "resources: ['https://git.example/own//base']",
	})
	if got, want := x.Kustomizations("base/web.yaml"), []string{"base", "eu", "prod", "remote", "us"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := x.Outermost("base/web.yaml"), []string{"eu", "remote", "us"}; !slices.Equal(got, want) {
		t.Errorf("the outermost are %q, want %q", got, want)
	}
	if got := x.Kustomizations("base/unused.yaml"); len(got) > 0 {
		t.Errorf("%q lead to a file that nothing names", got)
	}
}

func TestReaders(t *testing.T) {
	app := func(source string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: shop}\nspec: {source: {" + source + "}}\n"
	}
	set := "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: shop}\n" +
		"spec: {generators: [{clusters: {values: {stage: dev}}}], template: {spec: {source: {path: 'web/{{values.stage}}'}}}}\n"
	patched := func(name, at, value string) string {
		return "patches: [{target: {name: " + name + "}, patch: '- {op: add, path: " + at + ", value: " + value + "}'}]"
	}
	for name, c := range map[string]struct {
		owner, kustomization string
		reads                bool
	}{
		"its folder":              {owner: app("path: ./web/prod/"), reads: true},
		"a folder above":          {owner: app("path: web"), reads: true},
		"the root":                {owner: app("repoURL: x"), reads: true},
		"another folder":          {owner: app("path: web/dev")},
		"a variable":              {owner: app("path: 'web/${STAGE}'"), reads: true},
		"a variable elsewhere":    {owner: app("path: 'till/${STAGE}'")},
		"a value file":            {owner: app("path: chart, helm: {valueFiles: [$git/web/prod/a.yaml]}"), reads: true},
		"a value file of its own": {owner: app("path: chart, helm: {valueFiles: [a.yaml]}")},
		"a patch of its path":     {owner: app("path: none"), kustomization: patched("shop", "/spec/source/path", "web/prod"), reads: true},
		"a patch of another's":    {owner: app("path: none"), kustomization: patched("till", "/spec/source/path", "web/prod")},
		"a replacement":           {owner: app("path: none"), kustomization: "replacements: [{targets: [{select: {kind: Application}, fieldPaths: [spec.source.path]}]}]", reads: true},
		"a set's value":           {owner: set},
		"a set's value, patched":  {owner: set, kustomization: patched("shop", "/spec/generators/0/clusters/values/stage", "prod"), reads: true},
	} {
		x := read(t, map[string]string{"web/prod/a.yaml": "", "argo/shop.yaml": c.owner, "elsewhere/kustomization.yaml": c.kustomization})
		if got := len(x.Readers("web/prod/a.yaml")) > 0; got != c.reads {
			t.Errorf("%s: got %v, want %v", name, got, c.reads)
		}
	}
}
