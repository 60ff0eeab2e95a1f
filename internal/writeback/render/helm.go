package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	values "helm.sh/helm/v4/pkg/chart/common/util"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/trace"
)

// DefaultKubeVersion is what charts are told unless the owner names a version.
const DefaultKubeVersion = "v1.34.0"

// Release is a chart and the values that an owner gives it.
type Release struct {
	// Layers are the owner's values, weakest first.
	Layers []Layer
	// Defaults is the chart's own values file, if an edit of it would take effect.
	Defaults string
	// Unread names a source of values that is not known, without which the render may differ from the cluster's.
	Unread string
	// PostRendered is set if the owner can patch the chart's output.
	PostRendered bool
	// Values are the effective values, once the source is rendered.
	Values map[string]any
	// Chart is the chart with its enabled dependencies, once the source is rendered.
	Chart *chartv2.Chart

	chart                        charts.Ref
	chartTree                    *checkout.Tree // another repository, whose folder chart.Name is the chart
	name, namespace, kubeVersion string
	apiVersions                  []string
	skipSchema, skipCRDs         bool
	settings                     []setting
	postRenderers                []types.Kustomization
	postRenderStrategy           string
	top                          common.Values // what its templates were given
	origins                      []Object      // each with its template for a File
	traces                       map[string]*trace.Trace
}

// TemplateOf returns the template that renders an object, as chart/templates/name. Of the names that fit, the longest counts.
func (r *Release) TemplateOf(kind string, fits func(name string) bool) (template string) {
	best := ""
	for _, object := range r.origins {
		if name := Text(object.Value, "metadata", "name"); object.Value["kind"] == kind && fits(name) && len(name) > len(best) {
			template, best = object.File, name
		}
	}
	return template
}

func (r *Release) files() (names []string) {
	for _, layer := range r.Layers {
		names = append(names, layer.File)
	}
	for _, s := range r.settings {
		names = append(names, s.file)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// helm renders a release. Its chart is in dir, unless that is empty.
func (r *Renderer) helm(ctx context.Context, files *reader, release *Release, dir string) (objects []Object, err error) {
	if release.Chart, err = r.loadChart(ctx, files, release, dir); err != nil {
		return nil, err
	}
	given, err := r.given(release, files)
	if err != nil {
		return nil, err
	}
	manifests, err := r.template(ctx, release, given)
	if err != nil {
		return nil, fmt.Errorf("helm cannot render chart %s: %w", release.Chart.Name(), err)
	}
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		parsed, err := parseTemplate(manifests[name], r.parse)
		if err != nil {
			return nil, fmt.Errorf("%s does not render to YAML: %w", name, err)
		}
		for _, object := range parsed {
			objects, release.origins = append(objects, object), append(release.origins, Object{Value: object.Value, File: name})
		}
	}
	return release.postRender(files, objects)
}

func (r *Renderer) template(ctx context.Context, release *Release, given map[string]any) (map[string]string, error) {
	if err := chartutil.ProcessDependencies(release.Chart, given); err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(cmp.Or(release.kubeVersion, r.KubeVersion, DefaultKubeVersion))
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, slices.Concat(capabilities.APIVersions, release.apiVersions, r.APIVersions)
	options := common.ReleaseOptions{Name: release.name, Namespace: cmp.Or(release.namespace, "default"), Revision: 1, IsInstall: true}
	const skipSchema = true // Helm would compile it anew for each render.
	if release.top, err = values.ToRenderValuesWithSchemaValidation(release.Chart, given, options, capabilities, skipSchema); err != nil {
		return nil, err
	}
	if release.Values, err = asJSON(field[common.Values](release.top["Values"])); err != nil { // A copy, since templates may change theirs.
		return nil, err
	}
	if !release.skipSchema {
		if err := r.validate(release.Chart, release.Values); err != nil {
			return nil, err
		}
	}
	funcs := steadyFuncs()
	funcs["toYaml"] = r.toYAML
	manifests, err := engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, release.Chart, release.top)
	if err != nil || release.skipCRDs {
		return manifests, err
	}
	for _, crd := range release.Chart.CRDObjects() {
		manifests[crd.Filename] = string(crd.File.Data)
	}
	return manifests, nil
}
