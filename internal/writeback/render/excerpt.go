package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"path"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

// maxSupplySize keeps a file such as Flux's own components, which is slow to build, out of an excerpt.
const maxSupplySize = 32 << 10

var supplyKind = regexp.MustCompile(`(?m)^kind: *["']?(ConfigMap|GitRepository|HelmRepository|OCIRepository|HelmChart)\b`)

// Supplies reports whether owners refer to objects of a kind.
func Supplies(kind string) bool { return supplyKind.MatchString("kind: " + kind) }

// excerpt leaves out of a build the files and folders that are of no interest. What remains is built as in the whole,
// or the build fails for want of something.
type excerpt func(name string) bool

// buildExcerpt builds the excerpt of a source, and if that fails, the whole.
func (r *Renderer) buildExcerpt(ctx context.Context, files *reader, s *Source, keep excerpt) ([]Object, error) {
	if s.excerpt = keep; keep != nil && s.Type != Helm {
		if objects, err := r.build(ctx, files, s); err == nil {
			return objects, nil
		}
	}
	s.excerpt = nil
	return r.build(ctx, files, s)
}

func (keep excerpt) keeps(tree *checkout.Tree, name string) bool {
	name, err := tree.Resolve(name)
	if err != nil || keep(name) {
		return err == nil
	}
	content, _ := tree.Read(name)
	return len(content) < maxSupplySize && supplyKind.Match(content)
}

func (keep excerpt) narrow(tree *checkout.Tree, dir string, k *types.Kustomization) {
	k.Resources = slices.DeleteFunc(k.Resources, func(entry string) bool { return !keep.keeps(tree, path.Join(dir, entry)) })
	k.HelmCharts = slices.DeleteFunc(k.HelmCharts, func(chart types.HelmChart) bool {
		inline, _ := json.Marshal(chart.ValuesInline)
		files := append([]string{chart.ValuesFile, path.Join(cmp.Or(k.HelmGlobals, &types.HelmGlobals{ChartHome: types.HelmDefaultHome}).ChartHome, chart.Name)}, chart.AdditionalValuesFiles...)
		return !bytes.Contains(inline, []byte("repoURL")) && !slices.ContainsFunc(files, func(name string) bool { return name != "" && keep(path.Join(dir, name)) })
	})
	var patches []types.Patch
	for _, entry := range k.PatchesStrategicMerge { //nolint:staticcheck // Repositories still use it.
		patches = append(patches, types.Patch{Path: string(entry), Patch: string(entry)})
	}
	var aimed []types.Patch
	for _, p := range append(patches, k.Patches...) {
		aimed = append(aimed, aim(tree, dir, p)...)
	}
	k.Patches, k.PatchesStrategicMerge, k.Replicas = aimed, nil, nil           //nolint:staticcheck // Repositories still use it.
	k.GeneratorOptions = cmp.Or(k.GeneratorOptions, &types.GeneratorOptions{}) // It may not be empty.
}

// aim gives each document of a patch a target. A patch with a target may find nothing, and one without may not.
func aim(tree *checkout.Tree, dir string, p types.Patch) (aimed []types.Patch) {
	if p.Target != nil {
		return []types.Patch{p}
	}
	content, err := tree.Read(path.Join(dir, p.Path))
	if p.Path == "" || err != nil {
		content = []byte(p.Patch)
	}
	documents, err := Parse(content)
	if err != nil || documents == nil {
		return []types.Patch{p}
	}
	for _, document := range documents {
		text, _ := json.Marshal(document)
		id := resid.ResId{Gvk: resid.Gvk{Kind: Text(document, "kind")}, Name: regexp.QuoteMeta(Text(document, "metadata", "name")), Namespace: regexp.QuoteMeta(Text(document, "metadata", "namespace"))}
		aimed = append(aimed, types.Patch{Patch: string(text), Target: &types.Selector{ResId: id}, Options: p.Options})
	}
	return aimed
}
