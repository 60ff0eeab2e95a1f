package render

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
)

// Probe renders one template of a rendered release with other effective values. It is many times
// quicker than a render and proves nothing: it only rules values out.
func (r *Release) Probe(ctx context.Context, template string, values map[string]any) (objects []map[string]any, err error) {
	// A template may include another, as for a checksum.
	for _, chart := range []*chartv2.Chart{withOnly(r.Chart, template), r.Chart} {
		var copied common.Values
		if err = convert(values, &copied); err != nil {
			return nil, err
		}
		top := maps.Clone(r.top)
		top["Values"] = copied
		var manifests map[string]string
		if manifests, err = (engine.Engine{CustomTemplateFuncs: steadyFuncs()}).RenderWithContext(ctx, chart, top); err == nil {
			parsed, err := parseTemplate(manifests[template], parse)
			return valuesOf(parsed), err
		} else if !strings.Contains(err.Error(), "no template") {
			break
		}
	}
	return nil, err
}

// withOnly returns a chart with its helpers and one template.
func withOnly(chart *chartv2.Chart, template string) *chartv2.Chart {
	pruned := *chart
	pruned.Templates = slices.DeleteFunc(slices.Clone(chart.Templates), func(file *common.File) bool {
		return chart.ChartFullPath()+"/"+file.Name != template && !strings.HasPrefix(path.Base(file.Name), "_") && !strings.Contains(string(file.Data), "define ")
	})
	var dependencies []*chartv2.Chart
	for _, dependency := range chart.Dependencies() {
		dependencies = append(dependencies, withOnly(dependency, template))
	}
	pruned.SetDependencies(dependencies...)
	return &pruned
}
