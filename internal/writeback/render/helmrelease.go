package render

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
)

func (r *Renderer) helmRelease(tree *checkout.Tree, owner *unstructured.Unstructured) []*Source {
	spec := Map(owner.Object, "spec")
	target := Text(spec, "targetNamespace")
	release := &Release{
		name:      cmp.Or(Text(spec, "releaseName"), strings.TrimPrefix(target+"-"+owner.GetName(), "-")),
		namespace: cmp.Or(target, owner.GetNamespace()), skipSchema: field[bool](spec, "upgrade", "disableSchemaValidation"),
		skipCRDs: true, PostRendered: true,
	}
	s := &Source{Type: Helm, tree: tree, Namespace: release.namespace, Options: []string{"spec"}, Release: release}
	s.fail(r.releaseChart(s, owner))
	for i, ref := range List(spec, "valuesFrom") {
		data, known := r.configMap(owner, ref)
		from := &ValuesRef{Index: i, Name: Text(ref, "name"), Key: cmp.Or(Text(ref, "valuesKey"), "values.yaml")}
		text := Text(data, from.Key)
		switch key := Text(ref, "targetPath"); {
		case key != "" && known:
			release.settings = append(release.settings, setting{key: key, value: text})
		case key != "":
			release.settings, release.skipSchema = append(release.settings, setting{key: key, value: Unknown}), true
		case known:
			release.Layers = append(release.Layers, Layer{ConfigMap: from, Text: text})
		default:
			release.Unread, release.skipSchema = Text(ref, "kind")+" "+Text(ref, "name"), true
		}
	}
	release.Layers = append(release.Layers, Layer{Inline: "values", values: Map(spec, "values")})
	var err error
	release.postRenderers, err = postRenderers(spec)
	s.fail(err)
	s.finish = func(object *Object) error { return addCommonMetadata(object, Map(spec, "commonMetadata")) }
	return []*Source{s}
}

func (r *Renderer) releaseChart(s *Source, owner *unstructured.Unstructured) error {
	chart, namespace := Map(owner.Object, "spec", "chart", "spec"), owner.GetNamespace()
	installed := Text(owner.Object, "status", "history", "0", "chartVersion")
	if ref := Map(owner.Object, "spec", "chartRef"); ref != nil {
		found, err := r.referred(namespace, ref)
		if err != nil {
			return err
		}
		chart, namespace = Map(found.Object, "spec"), cmp.Or(found.GetNamespace(), namespace)
		if found.GetKind() == "OCIRepository" {
			version := cmp.Or(Text(chart, "ref", "digest"), Text(chart, "ref", "semver"), Text(chart, "ref", "tag"), "latest")
			s.Release.chart = charts.Ref{Repository: Text(chart, "url"), Version: version, PlainHTTP: field[bool](chart, "insecure")}
			if _, digest, ok := strings.Cut(Text(found.Object, "status", "artifact", "revision"), "@"); ok {
				s.Release.chart.Version = digest
			}
			return nil
		}
	}
	if Text(chart, "sourceRef", "kind") != "HelmRepository" {
		r.releaseChartInGit(s, namespace, chart)
		return nil
	}
	repository, err := r.referred(namespace, Map(chart, "sourceRef"))
	if err != nil {
		return err
	}
	version := Text(chart, "version")
	if version == "" || strings.ContainsAny(version, "*xX<>^~") {
		version = cmp.Or(installed, version)
	}
	s.Release.chart = charts.Ref{
		Repository: Text(repository.Object, "spec", "url"), Name: Text(chart, "chart"), Version: version,
		PlainHTTP: field[bool](repository.Object, "spec", "insecure"),
	}
	for _, name := range List(chart, "valuesFiles") {
		s.Release.Layers = append(s.Release.Layers, Layer{packaged: path.Clean(Text(name)), optional: field[bool](chart, "ignoreMissingValuesFiles"), defaults: true})
	}
	return nil
}

func (r *Renderer) releaseChartInGit(s *Source, namespace string, chart map[string]any) {
	ref := Map(chart, "sourceRef")
	if repository := r.Catalog.Find(Text(ref, "kind"), cmp.Or(Text(ref, "namespace"), namespace), Text(ref, "name")); repository != nil {
		s.Release.chartTree, s.Release.chart.Name = r.ChartTree(Text(repository.Object, "spec", "url")), Text(chart, "chart")
	}
	if s.Release.chartTree != nil {
		for _, name := range List(chart, "valuesFiles") {
			inChart := strings.TrimPrefix(path.Clean(Text(name)), path.Clean(Text(chart, "chart"))+"/")
			s.Release.Layers = append(s.Release.Layers, Layer{packaged: inChart, optional: field[bool](chart, "ignoreMissingValuesFiles"), defaults: true})
		}
		return
	}
	root, here := r.fluxSource(s, namespace, ref)
	if !here {
		return
	}
	if dir := path.Join(root, Text(chart, "chart")); s.tree.IsDir(dir) && !IsChart(s.tree, dir) {
		s.fail(fmt.Errorf("the folder %s holds no chart", dir))
	} else {
		s.locate(dir)
	}
	// Unless Flux follows revisions, it takes no notice of an edit to these files before the chart's version changes.
	frozen := Text(chart, "reconcileStrategy") != "Revision"
	for _, name := range List(chart, "valuesFiles") {
		s.Release.Layers = append(s.Release.Layers, Layer{
			File: path.Join(root, Text(name)), Frozen: frozen, optional: field[bool](chart, "ignoreMissingValuesFiles"), defaults: true,
		})
	}
}

func (r *Renderer) referred(namespace string, ref map[string]any) (*unstructured.Unstructured, error) {
	kind, name := Text(ref, "kind"), Text(ref, "name")
	if kind != "OCIRepository" && kind != "HelmChart" && kind != "HelmRepository" {
		return nil, fmt.Errorf("its chart comes from the %s %s, which Countersign cannot read", kind, name)
	}
	found := r.Catalog.Find(kind, cmp.Or(Text(ref, "namespace"), namespace), name)
	if found == nil {
		return nil, fmt.Errorf("its chart comes from the %s %s, which was not found", kind, name)
	}
	return found, nil
}
