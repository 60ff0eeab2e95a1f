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
	fs     *sandbox
	// namespaces are those that folders inherit from the kustomizations that include them.
	namespaces map[string]string
}

func (in *inflater) with(ctx context.Context) func(string, *types.Kustomization) error {
	return func(file string, k *types.Kustomization) error {
		dir := path.Dir(file)
		namespace := cmp.Or(k.Namespace, in.namespaces[dir])
		for _, name := range slices.Concat(k.Resources, k.Components) {
			in.namespaces[path.Join(dir, name)] = namespace
		}
		home := types.HelmDefaultHome
		if k.HelmGlobals != nil {
			home = cmp.Or(k.HelmGlobals.ChartHome, home)
		}
		for i, chart := range k.HelmCharts {
			chart.Namespace = cmp.Or(chart.Namespace, namespace)
			release, local := in.release(dir, path.Join(dir, home), chart)
			objects, err := in.helm(ctx, in.fs.files, release, local)
			if err != nil {
				return err
			}
			name := fmt.Sprintf("%s%d.yaml", inflatedPrefix, i)
			if in.fs.virtual[path.Join(dir, name)], err = asResources(objects, chart); err != nil {
				return err
			}
			k.Resources, in.source.Inflated = append(k.Resources, name), append(in.source.Inflated, Inflated{file, i, release})
		}
		k.HelmCharts, k.HelmGlobals = nil, nil
		return nil
	}
}

// release returns an entry's release, and its chart's folder if that is in the checkout.
func (in *inflater) release(dir, home string, chart types.HelmChart) (release *Release, local string) {
	release = &Release{
		name: cmp.Or(chart.ReleaseName, chart.NameTemplate, "release-name"), namespace: chart.Namespace,
		kubeVersion: chart.KubeVersion, apiVersions: chart.ApiVersions, skipCRDs: !chart.IncludeCRDs,
		chart: charts.Ref{Repository: chart.Repo, Name: chart.Name, Version: chart.Version},
	}
	if chart.Repo != "" && chart.Version != "" {
		home = path.Join(home, chart.Name+"-"+chart.Version)
	}
	if chart.Repo == "" || in.fs.files.IsDir(path.Join(home, chart.Name)) {
		local = path.Join(home, chart.Name)
	}
	release.Layers = []Layer{{Inline: "valuesInline", values: chart.ValuesInline}}
	switch file := (Layer{File: path.Join(dir, chart.ValuesFile)}); {
	case chart.ValuesFile == "", chart.ValuesMerge == "replace" && len(chart.ValuesInline) > 0:
	case chart.ValuesMerge == "merge":
		release.Layers = append(release.Layers, file)
	default:
		release.Layers = slices.Insert(release.Layers, 0, file)
	}
	for _, name := range chart.AdditionalValuesFiles {
		release.Layers = append(release.Layers, Layer{File: path.Join(dir, name)})
	}
	return release, local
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
