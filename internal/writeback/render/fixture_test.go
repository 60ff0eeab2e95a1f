package render

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

const chartYAML = "apiVersion: v2\nname: web\nversion: 1.0.0\n"

type files map[string]string

func (f files) tree(t testing.TB) *checkout.Tree {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	tree, err := checkout.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}

// known is a Catalog of a few objects.
type known []*unstructured.Unstructured

func (k known) All(kind string) (all []*unstructured.Unstructured) {
	for _, object := range k {
		if object.GetKind() == kind {
			all = append(all, object)
		}
	}
	return all
}

func (k known) Find(kind, _, name string) *unstructured.Unstructured {
	for _, object := range k.All(kind) {
		if object.GetName() == name {
			return object
		}
	}
	return nil
}

func objectsIn(t testing.TB, text string) (all known) {
	t.Helper()
	parsed, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range parsed {
		all = append(all, &unstructured.Unstructured{Object: object})
	}
	return all
}

// attempt renders the first of some objects. The others are its catalog.
func attempt(t testing.TB, r *Renderer, tree *checkout.Tree, owner string) *Output {
	t.Helper()
	given := objectsIn(t, owner)
	r.Catalog = given[1:]
	output, err := r.Render(t.Context(), tree, given[0])
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// rendered is attempt for an owner whose every source must render.
func rendered(t testing.TB, r *Renderer, tree *checkout.Tree, owner string) *Output {
	t.Helper()
	output := attempt(t, r, tree, owner)
	for _, source := range output.Sources {
		if source.Err != nil {
			t.Fatal(source.Err)
		}
	}
	return output
}

// argoApp returns an Application whose source has the given members, in flow style.
func argoApp(source string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\nspec:\n  source: {repoURL: 'https://git.example/org/apps', " + source + "}\n"
}

// fluxRelease returns a HelmRelease of the folder chart, with more lines of its spec.
func fluxRelease(spec ...string) string {
	text := "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\nspec:\n" +
		"  chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: main}}}\n"
	for _, line := range spec {
		text += "  " + line + "\n"
	}
	return text
}

func configMapText(name, rest string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n" + rest + "\n"
}
