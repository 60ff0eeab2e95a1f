package render

import (
	"cmp"
	"crypto/sha256"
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
		name:      shortName(cmp.Or(Text(spec, "releaseName"), strings.TrimPrefix(target+"-"+owner.GetName(), "-"))),
		namespace: cmp.Or(target, owner.GetNamespace()), skipSchema: field[bool](spec, "upgrade", "disableSchemaValidation"),
		skipCRDs: true, PostRendered: true, postRenderStrategy: Text(spec, "postRenderStrategy"),
	}
	s := &Source{Type: Helm, tree: tree, Namespace: release.namespace, Options: []string{"spec"}, Release: release}
	s.fail(r.releaseChart(s, owner))
	for i, ref := range List(spec, "valuesFrom") {
		s.fail(r.addValuesFrom(release, owner, i, Map(ref)))
	}
	release.Layers = append(release.Layers, Layer{Inline: "values", values: Map(spec, "values")})
	var err error
	release.postRenderers, err = postRenderers(spec)
	s.fail(err)
	s.finish = func(object *Object) error { return addCommonMetadata(object, Map(spec, "commonMetadata")) }
	return []*Source{s}
}

// shortName fits a release's name into Helm's limit, as Flux does.
func shortName(name string) string {
	if len(name) <= 53 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:40], sum[:6])
}

// addValuesFrom adds the layer for an entry of valuesFrom. An optional ConfigMap that is not known may still
// exist, so it counts as unread. Whoever knows that it is missing gives it empty, which means the same to Flux.
func (r *Renderer) addValuesFrom(release *Release, owner *unstructured.Unstructured, index int, ref map[string]any) error {
	data, known := r.configMap(owner, ref)
	from := &ValuesRef{Index: index, Name: Text(ref, "name"), Key: cmp.Or(Text(ref, "valuesKey"), "values.yaml")}
	value, hasKey := data[from.Key]
	switch target := Text(ref, "targetPath"); {
	case !known && target == "":
		release.Unread, release.skipSchema = Text(ref, "kind")+" "+from.Name, true
	case !known:
		release.Layers, release.skipSchema = append(release.Layers, Layer{target: &setting{key: target, value: Unknown}}), true
	case !hasKey && !field[bool](ref, "optional"):
		return fmt.Errorf("it takes values from the key %s of ConfigMap %s, which has none", from.Key, from.Name)
	case !hasKey:
	case target == "":
		release.Layers = append(release.Layers, Layer{ConfigMap: from, Text: Text(value)})
	default:
		release.Layers = append(release.Layers, Layer{target: targetSetting(target, Text(value), field[bool](ref, "literal"))})
	}
	return nil
}

var setEscaper = strings.NewReplacer(`\`, `\\`, ",", `\,`, "{", `\{`)

// targetSetting reads a value for a targetPath. Unless it is literal it has the syntax of --set, and quotes make it a string.
func targetSetting(key, value string, literal bool) *setting {
	quoted := func(quote string) bool { return strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) }
	switch {
	case literal:
		return &setting{key: key, value: setEscaper.Replace(value), asString: true}
	case quoted(`"`), quoted("'"):
		return &setting{key: key, value: strings.Trim(value, `"'`), asString: true}
	}
	return &setting{key: key, value: value}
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
	if len(List(chart, "valuesFiles")) > 0 { // Flux packs such a chart anew, with the HelmChart's generation after a plus.
		installed, _, _ = strings.Cut(installed, "+")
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
		s.Release.Layers = append(s.Release.Layers, Layer{packaged: path.Clean(Text(name)), Optional: field[bool](chart, "ignoreMissingValuesFiles"), defaults: true})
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
			s.Release.Layers = append(s.Release.Layers, Layer{packaged: inChart, Optional: field[bool](chart, "ignoreMissingValuesFiles"), defaults: true})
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
			File: path.Join(root, Text(name)), Frozen: frozen, Optional: field[bool](chart, "ignoreMissingValuesFiles"), defaults: true,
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
