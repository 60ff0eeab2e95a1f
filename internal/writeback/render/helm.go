package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	values "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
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
	top                          common.Values // what its templates were given
	origins                      []Object      // each with its template for a File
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

// Layer is one set of values.
type Layer struct {
	// File holds the values, if they are in the checkout.
	File string
	// Frozen is set if an edit of File would not take effect.
	Frozen bool
	// Inline is the key under the source's Options that holds the values, if the owner does.
	Inline string
	// Embedded is set if that key holds them as a string.
	Embedded bool
	// ConfigMap holds the values, if they come from one.
	ConfigMap *ValuesRef
	// Text is the values, if they are embedded or in a ConfigMap.
	Text string

	packaged string // a file of the chart's archive
	optional bool
	defaults bool // takes the place of the chart's own values
	values   map[string]any
}

// ValuesRef is an entry of a HelmRelease's valuesFrom.
type ValuesRef struct {
	Index     int
	Name, Key string
}

// setting is one --set.
type setting struct {
	key, value, file string
	asString         bool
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
func (r *Renderer) helm(ctx context.Context, files *reader, release *Release, dir string) ([]Object, error) {
	release.kubeVersion = cmp.Or(release.kubeVersion, r.KubeVersion)
	content, err := r.chartFiles(ctx, files, release, dir)
	if err != nil {
		return nil, err
	}
	if release.Chart, err = loader.LoadFiles(content); err != nil {
		return nil, fmt.Errorf("the chart cannot be loaded: %w", err)
	}
	given, err := release.given(files, content)
	if err != nil {
		return nil, err
	}
	manifests, err := release.template(ctx, given, r.APIVersions)
	if err != nil {
		return nil, fmt.Errorf("helm cannot render chart %s: %w", release.Chart.Name(), err)
	}
	var objects []Object
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		if path.Base(name) == "NOTES.txt" {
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

// given merges the owner's values.
func (r *Release) given(files *reader, chart []*archive.BufferedFile) (map[string]any, error) {
	given, defaults := map[string]any{}, map[string]any{}
	for _, layer := range r.Layers {
		text, err := layer.read(files, chart)
		if layer.optional && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var loaded map[string]any
		if err == nil {
			loaded, err = loader.LoadValues(bytes.NewReader(text))
		}
		if err != nil {
			return nil, fmt.Errorf("the values in %s: %w", cmp.Or(layer.File, layer.packaged, layer.Inline, "valuesFrom"), err)
		}
		if layer.defaults {
			defaults = loader.MergeMaps(defaults, loaded)
			r.Chart.Values = defaults
		} else {
			given = loader.MergeMaps(given, loaded)
		}
	}
	for _, s := range r.settings {
		if err := s.into(given, files); err != nil {
			return nil, fmt.Errorf("the parameter %s: %w", s.key, err)
		}
	}
	return given, nil
}

func (l Layer) read(files *reader, chart []*archive.BufferedFile) ([]byte, error) {
	switch {
	case l.File != "":
		return files.Read(l.File)
	case l.values != nil:
		return json.Marshal(l.values)
	case l.packaged == "":
		return []byte(l.Text), nil
	}
	if content := fileOf(chart, l.packaged); content != nil {
		return content, nil
	}
	return nil, fs.ErrNotExist
}

var bareComma = regexp.MustCompile(`\\?,`)

func (s setting) into(given map[string]any, files *reader) error {
	if s.file != "" {
		content, err := files.Read(s.file)
		return errors.Join(err, strvals.ParseLiteralInto(s.key+"="+string(content), given))
	}
	if !strings.HasPrefix(s.value, "{") || !strings.HasSuffix(s.value, "}") {
		s.value = bareComma.ReplaceAllLiteralString(s.value, `\,`)
	}
	if s.asString {
		return strvals.ParseIntoString(s.key+"="+s.value, given)
	}
	return strvals.ParseInto(s.key+"="+s.value, given)
}

func (r *Release) template(ctx context.Context, given map[string]any, apiVersions []string) (map[string]string, error) {
	if err := chartutil.ProcessDependencies(r.Chart, given); err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(cmp.Or(r.kubeVersion, DefaultKubeVersion))
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, slices.Concat(capabilities.APIVersions, r.apiVersions, apiVersions)
	localSchemas(r.Chart)
	options := common.ReleaseOptions{Name: r.name, Namespace: cmp.Or(r.namespace, "default"), Revision: 1, IsInstall: true}
	top, err := values.ToRenderValuesWithSchemaValidation(r.Chart, given, options, capabilities, r.skipSchema)
	if err != nil {
		return nil, err
	}
	r.top = top
	if err := convert(top["Values"], &r.Values); err != nil { // A copy, since templates may change theirs.
		return nil, err
	}
	manifests, err := engine.Engine{CustomTemplateFuncs: steadyFuncs()}.RenderWithContext(ctx, r.Chart, top)
	if err != nil || r.skipCRDs {
		return manifests, err
	}
	for _, crd := range r.Chart.CRDObjects() {
		manifests[crd.Filename] = string(crd.File.Data)
	}
	return manifests, nil
}

// postRender runs Flux's post-renderers, which do not see hooks.
func (r *Release) postRender(files *reader, objects []Object) ([]Object, error) {
	for _, k := range r.postRenderers {
		var hooks []Object
		var stream bytes.Buffer
		for _, object := range objects {
			if Text(object.Value, "metadata", "annotations", "helm.sh/hook") != "" {
				hooks = append(hooks, object)
				continue
			}
			if err := writeResource(&stream, object); err != nil {
				return nil, err
			}
		}
		k.Resources = []string{"helm-output.yaml"}
		empty := &reader{Tree: files.Hiding(func(string) bool { return true })}
		patched, err := build(&sandbox{files: empty, virtual: map[string][]byte{k.Resources[0]: stream.Bytes()}}, "kustomization.yaml", k)
		if err != nil {
			return nil, fmt.Errorf("a post-renderer failed: %w", err)
		}
		objects = slices.Concat(patched, hooks)
	}
	return objects, nil
}
