package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/charts"
)

// inflatedPrefix begins the names of the files that stand for rendered charts.
const inflatedPrefix = "countersign-chart-"

// Inflated is an entry of a kustomization's helmCharts.
type Inflated struct {
	// File is the kustomization file, and Index the entry's position.
	File    string
	Index   int
	Release *Release
}

// inflater does with the Helm library what `kustomize build --enable-helm` does with the program.
type inflater struct {
	*Renderer
	source *Source
	// namespaces are those that folders inherit from the kustomizations that include them.
	namespaces map[string]string
}

func (in *inflater) with(ctx context.Context) func(*volume, string, *types.Kustomization) error {
	return func(v *volume, file string, k *types.Kustomization) error {
		dir := path.Dir(file)
		namespace := cmp.Or(k.Namespace, in.namespaces[path.Join(v.root, dir)])
		for _, name := range slices.Concat(k.Resources, k.Components) {
			in.namespaces[cmp.Or(v.links[path.Join(dir, name)], path.Join(v.root, dir, name))] = namespace
		}
		home := types.HelmDefaultHome
		if k.HelmGlobals != nil {
			home = cmp.Or(k.HelmGlobals.ChartHome, home)
		}
		for i, chart := range k.HelmCharts {
			chart.Namespace = cmp.Or(chart.Namespace, namespace)
			release, local := v.release(dir, path.Join(dir, home), chart)
			objects, err := in.helm(ctx, v.files, release, local)
			if err != nil {
				return err
			}
			name := fmt.Sprintf("%s%d.yaml", inflatedPrefix, i)
			if v.virtual[path.Join(dir, name)], err = asResources(objects, chart); err != nil {
				return err
			}
			k.Resources = append(k.Resources, name)
			if v.url == "" { // Another repository's values cannot be edited.
				in.source.Inflated = append(in.source.Inflated, Inflated{file, i, release})
			}
		}
		k.HelmCharts, k.HelmGlobals = nil, nil
		return nil
	}
}

// release returns an entry's release, and its chart's folder if that is in the volume.
func (v *volume) release(dir, home string, chart types.HelmChart) (release *Release, local string) {
	release = &Release{
		name: cmp.Or(chart.ReleaseName, chart.NameTemplate, "release-name"), namespace: chart.Namespace,
		kubeVersion: chart.KubeVersion, apiVersions: chart.ApiVersions, skipCRDs: !chart.IncludeCRDs,
		chart: charts.Ref{Repository: chart.Repo, Name: chart.Name, Version: chart.Version},
	}
	if chart.Repo != "" && chart.Version != "" {
		home = path.Join(home, chart.Name+"-"+chart.Version)
	}
	if chart.Repo == "" || v.files.IsDir(path.Join(home, chart.Name)) {
		local = path.Join(home, chart.Name)
	}
	release.Layers = []Layer{{Inline: "valuesInline", values: chart.ValuesInline}}
	switch file := v.layer(path.Join(dir, chart.ValuesFile)); {
	case chart.ValuesFile == "", chart.ValuesMerge == "replace" && len(chart.ValuesInline) > 0:
	case chart.ValuesMerge == "merge":
		release.Layers = append(release.Layers, file)
	default:
		release.Layers = slices.Insert(release.Layers, 0, file)
	}
	for _, name := range chart.AdditionalValuesFiles {
		release.Layers = append(release.Layers, v.layer(path.Join(dir, name)))
	}
	return release, local
}

// layer returns the values in a file, which may have been fetched.
func (v *volume) layer(file string) Layer {
	if fetched := v.virtual[file]; fetched != nil {
		return Layer{Text: string(fetched)}
	}
	return Layer{File: file}
}

// asResources writes a chart's objects with the mark that keeps Kustomize from changing their namespace.
func asResources(objects []Object, chart types.HelmChart) ([]byte, error) {
	stream := bytes.NewBufferString("\n")
	for _, object := range objects {
		if hook := Text(object.Value, "metadata", "annotations", "helm.sh/hook"); chart.SkipHooks && hook != "" || chart.SkipTests && strings.Contains(hook, "test") {
			continue
		}
		marked, err := with(object.Value, "true", "metadata", "annotations", konfig.HelmGeneratedAnnotation)
		if err != nil {
			return nil, err
		}
		object.Value = marked
		if err := writeResource(stream, object); err != nil {
			return nil, err
		}
	}
	return stream.Bytes(), nil
}
