package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"sigs.k8s.io/yaml"
)

var errElsewhere = errors.New("source elsewhere")

func (r *repository) run(dir, name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "HOME="+r.scratch)
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s fails: %w: %s", name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout, nil
}

func (r *repository) render(o *owner) rendering {
	result := rendering{inputs: r.inputsOf(o.object), done: true}
	switch text(o.object, "kind") {
	case "ApplicationSet":
		result.objects, result.inputs = r.generate(o.object), []string{"."}
	case "Kustomization":
		result.objects, result.err = r.fluxKustomization(o)
	case "HelmRelease":
		result.objects, result.err = r.helmRelease(o)
	default:
		for _, source := range sourcesOf(o.object) {
			objects, err := r.argoSource(o.object, source)
			if result.objects = append(result.objects, objects...); err != nil {
				return rendering{inputs: result.inputs, err: err, done: true}
			}
		}
	}
	return result
}

func (r *repository) argoSource(app object, source any) ([]object, error) {
	dir := r.folderOf(text(source, "repoURL"), text(source, "path"))
	file, _ := r.kustomization(dir)
	switch {
	case text(source, "chart") != "":
		return r.argoChart(app, source, "")
	case text(source, "path") == "":
		return nil, nil
	case dir == "":
		return nil, errElsewhere
	case members(source, "plugin") != nil:
		return nil, errors.New("plugin")
	case members(source, "directory") == nil && r.exists(dir, "Chart.yaml"):
		return r.argoChart(app, source, dir)
	case members(source, "directory") == nil && file != "":
		return r.kustomize(dir, members(source, "kustomize"))
	}
	var objects []object
	for _, name := range r.manifests(dir, members(source, "directory")) {
		objects = append(objects, parse(r.read(name))...)
	}
	return objects, nil
}

// manifests lists the files of a plain Argo CD directory.
func (r *repository) manifests(dir string, options object) []string {
	include, exclude := glob.MustCompile(cmp.Or(text(options, "include"), "*")), glob.MustCompile(text(options, "exclude"))
	return slices.DeleteFunc(slices.Clone(r.files), func(name string) bool {
		below, inside := strings.CutPrefix(name, dir+"/")
		return !inside && dir != "." || strings.Contains(below, "/") && !at[bool](options, "recurse") ||
			!isYAML(name) && path.Ext(name) != ".json" || !include.Match(below) || exclude.Match(below)
	})
}

// kustomize builds a folder with an owner's settings written into its kustomization, as Argo CD and Flux do.
func (r *repository) kustomize(dir string, settings object) ([]object, error) {
	file, k := r.kustomization(dir)
	if file == "" {
		file, k = path.Join(dir, "kustomization.yaml"), object{"resources": r.discover(dir, dir)}
		defer os.Remove(filepath.Join(r.dir, file))
	} else {
		defer func(original []byte) { _ = os.WriteFile(filepath.Join(r.dir, file), original, 0o644) }(r.read(file))
	}
	if k == nil {
		return nil, errors.New("kustomize fails: the kustomization is empty or broken")
	}
	for from, to := range map[string]string{"namePrefix": "namePrefix", "nameSuffix": "nameSuffix", "namespace": "namespace", "targetNamespace": "namespace", "commonLabels": "commonLabels"} {
		if settings[from] != nil {
			k[to] = settings[from]
		}
	}
	var edits [][]string
	for _, key := range []string{"patches", "components", "replicas", "images"} {
		for _, entry := range list(settings, key) {
			if image, ok := entry.(string); ok && key == "images" {
				edits = append(edits, []string{"edit", "set", "image", image})
			} else {
				k[key] = append(list(k, key), entry)
			}
		}
	}
	if err := os.WriteFile(filepath.Join(r.dir, file), encode(k), 0o644); err != nil {
		return nil, err
	}
	w := walk{repository: r}
	if w.folder(dir); w.err != nil {
		return nil, w.err
	}
	var built []byte
	for _, args := range append(edits, []string{"build", "--load-restrictor", "LoadRestrictionsNone", "--enable-helm"}) {
		if built, w.err = r.run(filepath.Join(r.dir, dir), "kustomize", args...); w.err != nil {
			return nil, w.err
		}
	}
	return parse(built), nil
}

// discover lists what Flux puts into a kustomization that it generates.
func (r *repository) discover(top, dir string) (resources []any) {
	for _, name := range slices.Concat(r.files, r.folders) {
		if path.Dir(name) != dir || name == "." {
			continue
		}
		if file, _ := r.kustomization(name); file != "" || isYAML(name) && len(parse(r.read(name))) > 0 {
			resources = append(resources, strings.TrimPrefix(name, top+"/"))
		} else if slices.Contains(r.folders, name) {
			resources = append(resources, r.discover(top, name)...)
		}
	}
	return resources
}

var variable = regexp.MustCompile(`\$\$|\$\{(\w+)(?::?[=-]([^}]*))?\}`)

// pathOf returns a Kustomization's folder. An artifact is taken to copy the folder that it is named after.
func pathOf(o object) string {
	if text(o, "spec.sourceRef.kind") == "ExternalArtifact" {
		return path.Join(text(o, "spec.sourceRef.name"), text(o, "spec.path"))
	}
	return path.Join(".", text(o, "spec.path"))
}

// fluxKustomization makes up a value for each variable that a Secret would hold.
func (r *repository) fluxKustomization(o *owner) ([]object, error) {
	spec := members(o.object, "spec")
	dir := r.folderOf(text(o.find(spec["sourceRef"]), "spec.url"), pathOf(o.object))
	if dir == "" {
		return nil, errElsewhere
	}
	objects, err := r.kustomize(dir, spec)
	values, secret := object{}, false
	for _, ref := range append(slices.Clone(list(spec, "postBuild.substituteFrom")), nil) {
		data := members(o.find(ref), "data")
		if ref == nil {
			data = members(spec, "postBuild.substitute")
		}
		for name, value := range data {
			values[name] = value
		}
		secret = secret || ref != nil && data == nil
	}
	for i, built := range objects {
		content, _ := yaml.Marshal(built)
		if !secret && len(values) == 0 || bytes.Contains(encode(built["metadata"]), []byte(`fluxcd.io/substitute":"disabled"`)) {
			continue
		}
		content = variable.ReplaceAllFunc(content, func(reference []byte) []byte {
			switch parts := variable.FindStringSubmatch(string(reference)); {
			case parts[1] == "":
				return []byte("$")
			case values[parts[1]] != nil:
				return fmt.Append(nil, values[parts[1]])
			case parts[2] != "" || !secret:
				return []byte(parts[2])
			default:
				return fmt.Appendf(nil, "secret%.3x", sha256.Sum256([]byte(parts[1])))
			}
		})
		if parsed := parse(content); len(parsed) == 1 {
			objects[i] = parsed[0]
		}
	}
	return objects, err
}
