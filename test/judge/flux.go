package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"
)

// madeUp starts the value of a variable that a Secret would hold.
const madeUp = "madeup"

// fluxFolder takes an artifact to copy the folder that it is named after.
func (s *snapshot) fluxFolder(o *owner) (string, error) {
	ref, dir := members(o.object, "spec.sourceRef"), path.Join(".", text(o.object, "spec.path"))
	if text(ref, "kind") == "ExternalArtifact" {
		dir = path.Join(text(ref, "name"), dir)
	}
	if text(ref, "kind") != "GitRepository" && (dir == "." || !s.folders[dir]) {
		return "", errElsewhere
	}
	return s.folderOf(text(o.find(ref), "spec.url"), dir)
}

func (s *snapshot) fluxKustomization(o *owner) rendering {
	spec := members(o.object, "spec")
	dir, err := s.fluxFolder(o)
	if err != nil {
		return rendering{err: fmt.Errorf("%w: %s", err, text(spec, "path"))}
	}
	settings := pick(spec, "namePrefix", "nameSuffix", "patches", "components", "images")
	if namespace := text(spec, "targetNamespace"); namespace != "" {
		settings["namespace"] = namespace
	}
	built := withCommonMetadata(s.kustomize(dir, settings, nil), spec)
	variables, secret := o.variables()
	if built.err != nil || len(variables) == 0 && !secret {
		return built
	}
	built.objects = slices.Clone(built.objects)
	for i, each := range built.objects {
		if built.objects[i], err = substitute(each, variables, secret); err != nil {
			return rendering{err: fmt.Errorf("%w: variables in %s: %w", errBuild, nameOf(each), err)}
		}
	}
	return built
}

func withCommonMetadata(r rendering, spec object) rendering {
	if common := members(spec, "commonMetadata"); common != nil {
		r.objects = slices.Clone(r.objects)
		for i, o := range r.objects {
			r.objects[i] = merged(o, object{"metadata": common})
		}
	}
	return r
}

// variables also reports whether more may come from a Secret, or from a ConfigMap that Git lacks.
func (o *owner) variables() (variables object, secret bool) {
	for _, ref := range list(o.object, "spec.postBuild.substituteFrom") {
		found := o.find(ref)
		variables = merged(variables, members(found, "data"))
		secret = secret || found == nil && (text(ref, "kind") == "Secret" || !at[bool](ref, "optional"))
	}
	return merged(variables, members(o.object, "spec.postBuild.substitute")), secret
}

var withoutDefault = regexp.MustCompile(`\$\{(\w+)\}`)

func substitute(o, variables object, secret bool) (object, error) {
	encoded := encode(o)
	if !bytes.Contains(encoded, []byte("${")) && !bytes.Contains(encoded, []byte("$$")) || bytes.Contains(encode(o["metadata"]), []byte(`fluxcd.io/substitute":"disabled"`)) {
		return o, nil
	}
	if secret {
		unknown := object{}
		for _, match := range withoutDefault.FindAllStringSubmatch(string(encoded), -1) {
			unknown[match[1]] = madeUp + hash(match[1])[:6]
		}
		variables = merged(unknown, variables)
	}
	content, err := yaml.JSONToYAML(encoded)
	if err != nil {
		return nil, err
	}
	filled, err := envsubst.Eval(string(content), func(name string) (string, bool) {
		return strings.ReplaceAll(fmt.Sprint(cmp.Or[any](variables[name], "")), "\n", ""), true
	})
	if err != nil {
		return nil, err
	}
	var result object
	err = yaml.Unmarshal([]byte(filled), &result)
	return result, err
}

func (o *owner) chartSource() object {
	if ref := members(o.object, "spec.chartRef"); ref != nil {
		return o.find(ref)
	}
	return o.find(members(o.object, "spec.chart.spec.sourceRef"))
}

// fluxChart returns the folder of a HelmRelease's chart, and the one that its valuesFiles start from.
func (s *snapshot) fluxChart(o *owner) (chart, top string, err error) {
	source, name := o.chartSource(), text(o.object, "spec.chart.spec.chart")
	url := text(source, "spec.url")
	switch cmp.Or(text(source, "kind"), text(o.object, "spec.chart.spec.sourceRef.kind")) {
	case "OCIRepository":
		chart, err = s.pull(url, "", cmp.Or(text(source, "spec.ref.semver"), text(source, "spec.ref.tag")))
		return chart, chart, err
	case "HelmRepository":
		chart, err = s.pull(url, name, text(o.object, "spec.chart.spec.version"))
		return chart, chart, err
	case "GitRepository":
		top = s.chartRepo(url)
		if _, err := s.folderOf(url, name); err == nil {
			top = s.dir
		}
		if _, err := os.Stat(filepath.Join(top, name, "Chart.yaml")); top != "" && err == nil {
			return filepath.Join(top, name), top, nil
		}
	}
	return "", "", fmt.Errorf("%w: %s at %s", errNoChart, name, url)
}

func (s *snapshot) helmRelease(o *owner) rendering {
	chart, top, err := s.fluxChart(o)
	if err != nil {
		return rendering{err: err}
	}
	spec := members(o.object, "spec")
	target := text(spec, "targetNamespace")
	r := release{
		chart: chart, namespace: cmp.Or(target, text(o.object, "metadata.namespace")), args: []string{"--no-hooks"},
		name: cmp.Or(text(spec, "releaseName"), strings.TrimPrefix(target+"-"+text(o.object, "metadata.name"), "-")),
	}
	for _, name := range texts(spec, "chart.spec.valuesFiles") {
		if _, err := os.Stat(filepath.Join(top, name)); err == nil || !at[bool](spec, "chart.spec.ignoreMissingValuesFiles") {
			r.files = append(r.files, filepath.Join(top, name))
		}
	}
	for _, ref := range list(spec, "valuesFrom") {
		content, found := members(o.find(ref), "data")[cmp.Or(text(ref, "valuesKey"), "values.yaml")].(string)
		if key := text(ref, "targetPath"); found && key != "" {
			r.args = append(r.args, "--set="+key+"="+content)
		} else if found {
			r.inline = append(r.inline, []byte(content))
		}
	}
	r.inline = append(r.inline, encode(spec["values"]))
	result := s.template(r)
	for _, renderer := range list(spec, "postRenderers") {
		if result.err == nil && result.objects != nil {
			result = s.postRender(result, members(renderer, "kustomize"))
		}
	}
	return withCommonMetadata(result, spec)
}
