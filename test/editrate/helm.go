package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// pull downloads a chart once, and returns its folder.
func (r *repository) pull(address, name, version string) (string, error) {
	if err := allowed(address); err != nil {
		return "", err
	}
	into := filepath.Join(r.scratch, fmt.Sprintf("%.8x", sha256.Sum256([]byte(address+name+version))))
	args := []string{name, "--repo", address}
	if strings.HasPrefix(address, "oci://") {
		args = []string{strings.TrimSuffix(strings.TrimSuffix(address, "/")+"/"+name, "/"), fmt.Sprint("--plain-http=", strings.HasPrefix(address, "oci://127."))}
	}
	if _, err := os.Stat(into); err != nil {
		if _, err := r.run(r.scratch, "helm", append([]string{"pull", "--untar", "--untardir", into, "--version", version}, args...)...); err != nil {
			return "", fmt.Errorf("chart not available: %w", errors.Join(err, os.RemoveAll(into)))
		}
	}
	found, _ := filepath.Glob(filepath.Join(into, "*", "Chart.yaml"))
	if found == nil {
		return "", fmt.Errorf("chart not available: %s is no chart", address)
	}
	return filepath.Dir(found[0]), nil
}

// local gets the dependencies of a chart in the repository, and returns its folder.
func (r *repository) local(dir string) (string, error) {
	w, chart := walk{repository: r}, filepath.Join(r.dir, dir)
	if dependencies := r.dependencies(dir); slices.ContainsFunc(dependencies, func(d any) bool {
		held, _ := filepath.Glob(filepath.Join(chart, "charts", text(d, "name")+"*"))
		return held == nil || strings.HasPrefix(text(d, "repository"), "file://")
	}) {
		if w.folder(dir); w.err == nil {
			_, w.err = r.run(chart, "helm", "dependency", "update")
		}
	}
	return chart, w.err
}

// template takes each set of values as a file's name or as its content.
func (r *repository) template(chart, release, namespace string, values []any, args ...string) ([]object, error) {
	args = append([]string{"template", release, chart, "--namespace", cmp.Or(namespace, "default"), "--kube-version", "v1.34.0", "--api-versions", strings.Join(apiVersions, ",")}, args...)
	for i, v := range values {
		name, isFile := v.(string)
		if !isFile {
			name = filepath.Join(r.scratch, fmt.Sprint("values", i))
			if err := os.WriteFile(name, v.([]byte), 0o644); err != nil {
				return nil, err
			}
		}
		args = append(args, "--values", name)
	}
	rendered, err := r.run(r.scratch, "helm", args...)
	return parse(rendered), err
}

// apiVersions are served by most of the clusters that such repositories describe, and some charts insist on them.
var apiVersions = []string{"monitoring.coreos.com/v1", "monitoring.coreos.com/v1/ServiceMonitor", "gateway.networking.k8s.io/v1", "gateway.networking.k8s.io/v1/HTTPRoute"}

func (r *repository) argoChart(app object, source any, dir string) (objects []object, err error) {
	var chart string
	if address := text(source, "repoURL"); dir != "" {
		chart, err = r.local(dir)
	} else if strings.Contains(address, "://") {
		chart, err = r.pull(address, text(source, "chart"), text(source, "targetRevision"))
	} else {
		chart, err = r.pull("oci://"+address, text(source, "chart"), text(source, "targetRevision"))
	}
	if err != nil {
		return nil, err
	}
	options := members(source, "helm")
	var values []any
	for _, entry := range list(options, "valueFiles") {
		name := filepath.Join(r.dir, valueFile(dir, fmt.Sprint(entry)))
		if dir == "" && !strings.HasPrefix(fmt.Sprint(entry), "$") {
			name = filepath.Join(chart, fmt.Sprint(entry))
		}
		if _, err := os.Stat(name); err == nil || !at[bool](options, "ignoreMissingValueFiles") {
			values = append(values, name)
		}
	}
	if values = append(values, []byte(text(options, "values"))); options["valuesObject"] != nil {
		values[len(values)-1] = encode(options["valuesObject"])
	}
	var args []string
	for _, p := range list(options, "parameters") {
		flag := map[bool]string{false: "--set=", true: "--set-string="}[at[bool](p, "forceString")]
		args = append(args, flag+text(p, "name")+"="+strings.ReplaceAll(text(p, "value"), ",", `\,`))
	}
	return r.template(chart, cmp.Or(text(options, "releaseName"), text(app, "metadata.name")), text(app, "spec.destination.namespace"), values, args...)
}

func (r *repository) helmRelease(o *owner) (objects []object, err error) {
	spec, chart := members(o.object, "spec"), ""
	name := text(spec, "chart.spec.chart")
	switch source := o.find(cmp.Or[any](spec["chartRef"], at[any](spec, "chart.spec.sourceRef"))); text(source, "kind") {
	case "OCIRepository":
		chart, err = r.pull(text(source, "spec.url"), "", cmp.Or(text(source, "spec.ref.semver"), text(source, "spec.ref.tag")))
	case "HelmRepository":
		chart, err = r.pull(text(source, "spec.url"), name, text(spec, "chart.spec.version"))
	default:
		if name == "" || !r.exists(name, "Chart.yaml") {
			return nil, errElsewhere
		}
		chart, err = r.local(path.Clean(name))
	}
	if err != nil {
		return nil, err
	}
	var values []any
	for _, ref := range list(spec, "valuesFrom") {
		if content, ok := members(o.find(ref), "data")[cmp.Or(text(ref, "valuesKey"), "values.yaml")].(string); ok && text(ref, "targetPath") == "" {
			values = append(values, []byte(content))
		}
	}
	target := text(spec, "targetNamespace")
	release := cmp.Or(text(spec, "releaseName"), strings.TrimPrefix(target+"-"+text(o.object, "metadata.name"), "-"))
	objects, err = r.template(chart, release, cmp.Or(target, text(o.object, "metadata.namespace")), append(values, encode(spec["values"])), "--no-hooks")
	for _, renderer := range list(spec, "postRenderers") {
		if err != nil {
			break
		}
		k := object{"resources": []string{"chart.json"}, "patches": list(renderer, "kustomize.patches"), "images": list(renderer, "kustomize.images")}
		var built []byte
		err = errors.Join(os.WriteFile(filepath.Join(r.scratch, "kustomization.yaml"), encode(k), 0o644),
			os.WriteFile(filepath.Join(r.scratch, "chart.json"), encode(object{"apiVersion": "v1", "kind": "List", "items": objects}), 0o644))
		if err == nil {
			built, err = r.run(r.scratch, "kustomize", "build")
		}
		objects = parse(built)
	}
	return objects, err
}
