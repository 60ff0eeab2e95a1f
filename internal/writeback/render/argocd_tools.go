package render

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/charts"
)

// applicationOverrides reads the settings that Argo CD writes into the kustomization before it builds.
func (s *Source) applicationOverrides(settings map[string]any, expand func(string) string) error {
	var options struct {
		NamePrefix, NameSuffix, Namespace                  string
		Images, Components                                 []string
		CommonLabels, CommonAnnotations                    map[string]string
		LabelWithoutSelector, LabelIncludeTemplates        bool
		IgnoreMissingComponents, CommonAnnotationsEnvsubst bool
		Patches                                            []types.Patch
		Replicas                                           []struct {
			Name  string
			Count intstr.IntOrString
		}
	}
	if err := convert(settings, &options); err != nil {
		return fmt.Errorf("its kustomize settings: %w", err)
	}
	for key, value := range options.CommonLabels {
		options.CommonLabels[key] = expand(value)
	}
	for key, value := range options.CommonAnnotations {
		if options.CommonAnnotationsEnvsubst {
			options.CommonAnnotations[key] = expand(value)
		}
	}
	o := &overrides{
		prefix: options.NamePrefix, suffix: options.NameSuffix, namespace: options.Namespace, patches: options.Patches,
		components: options.Components, optionalComponents: options.IgnoreMissingComponents, annotations: options.CommonAnnotations,
		labels: types.Label{Pairs: options.CommonLabels, IncludeSelectors: !options.LabelWithoutSelector, IncludeTemplates: options.LabelIncludeTemplates},
	}
	for _, image := range options.Images {
		image = expand(image)
		name, replacement, renamed := strings.Cut(image, "=")
		if !renamed {
			replacement = image
		}
		entry := SplitImage(replacement)
		if renamed {
			entry.Name, entry.NewName = name, entry.Name
		}
		o.images = append(o.images, entry)
	}
	for _, replica := range options.Replicas {
		o.replicas = append(o.replicas, types.Replica{Name: replica.Name, Count: int64(replica.Count.IntValue())})
	}
	s.overrides, s.Prefix, s.Suffix = o, o.prefix, o.suffix
	return nil
}

// SplitImage takes name:tag@digest apart.
func SplitImage(image string) (parts types.Image) {
	parts.Name, parts.Digest, _ = strings.Cut(image, "@")
	if i := strings.LastIndex(parts.Name, ":"); i > strings.LastIndex(parts.Name, "/") {
		parts.Name, parts.NewTag = parts.Name[:i], parts.Name[i+1:]
	}
	return parts
}

func (r *Renderer) applicationRelease(app *unstructured.Unstructured, s *Source, spec map[string]any) {
	options, expand := Map(spec, "helm"), buildEnvironment(app, spec)
	release := &Release{
		name: cmp.Or(Text(options, "releaseName"), app.GetName()), namespace: cmp.Or(Text(options, "namespace"), s.Namespace),
		kubeVersion: Text(options, "kubeVersion"), skipSchema: field[bool](options, "skipSchemaValidation"), skipCRDs: field[bool](options, "skipCrds"),
	}
	s.Release = release
	for _, version := range List(options, "apiVersions") {
		release.apiVersions = append(release.apiVersions, Text(version))
	}
	if PullsChart(spec) {
		release.chart = applicationChart(app, s, spec)
	} else if release.chartTree = r.chartElsewhere(spec); release.chartTree != nil {
		release.chart.Name = Text(spec, "path")
	} else if s.Dir != "" {
		release.Defaults = path.Join(s.Dir, "values.yaml")
	}
	for _, entry := range List(options, "valueFiles") {
		name := expand(Text(entry))
		if ref, rest, _ := strings.Cut(Text(entry), "/"); strings.HasPrefix(ref, "$") && (expand(ref) == "" || sourceNamed(app, ref) != nil) {
			name = ref + "/" + expand(rest)
		}
		layers, err := r.valueFiles(app, s, name, field[bool](options, "ignoreMissingValueFiles"))
		s.fail(err)
		release.Layers = append(release.Layers, layers...)
	}
	if text := Text(options, "values"); text != "" && options["valuesObject"] == nil {
		release.Layers = append(release.Layers, Layer{Inline: "values", Embedded: true, Text: text})
	} else {
		release.Layers = append(release.Layers, Layer{Inline: "valuesObject", values: Map(options, "valuesObject")})
	}
	for _, p := range List(options, "parameters") {
		release.settings = append(release.settings, setting{key: Text(p, "name"), value: parameterValue(expand(Text(p, "value"))), asString: field[bool](p, "forceString")})
	}
	for _, p := range List(options, "fileParameters") {
		if s.Dir == "" {
			s.fail(fmt.Errorf("the file parameter %s is not in the repository", Text(p, "name")))
		}
		release.settings = append(release.settings, setting{key: Text(p, "name"), file: path.Join(s.Dir, expand(Text(p, "path")))})
	}
}

var bareComma = regexp.MustCompile(`\\?,`)

// parameterValue escapes commas for --set, except in a list, as Argo CD does.
func parameterValue(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return bareComma.ReplaceAllLiteralString(value, `\,`)
}

// buildEnvironment returns what Argo CD does to the $variables in some of a source's settings. One that it does not define is empty.
func buildEnvironment(app *unstructured.Unstructured, spec map[string]any) func(string) string {
	variables := map[string]string{
		"$": "$", "ARGOCD_APP_NAME": app.GetName(), "ARGOCD_APP_NAMESPACE": Text(app.Object, "spec", "destination", "namespace"),
		"ARGOCD_APP_PROJECT_NAME": Text(app.Object, "spec", "project"), "ARGOCD_APP_SOURCE_REPO_URL": Text(spec, "repoURL"),
		"ARGOCD_APP_SOURCE_PATH": Text(spec, "path"), "ARGOCD_APP_SOURCE_TARGET_REVISION": Text(spec, "targetRevision"),
		"ARGOCD_APP_REVISION": Unknown, "ARGOCD_APP_REVISION_SHORT": Unknown, "ARGOCD_APP_REVISION_SHORT_8": Unknown,
	}
	return func(text string) string { return os.Expand(text, func(name string) string { return variables[name] }) }
}

func applicationChart(app *unstructured.Unstructured, s *Source, spec map[string]any) charts.Ref {
	ref := charts.Ref{Repository: Text(spec, "repoURL"), Name: Text(spec, "chart"), Version: Text(spec, "targetRevision")}
	if strings.HasPrefix(ref.Repository, "oci://") { // It names the whole artifact.
		ref.Name = ""
	} else if !strings.Contains(ref.Repository, "://") {
		ref.Repository = "oci://" + ref.Repository
	}
	// For a range, the version that Argo CD resolved is the one in the cluster.
	if strings.ContainsAny(ref.Version, "*xX<>^~") {
		resolved := Text(app.Object, "status", "sync", "revision")
		if i, err := strconv.Atoi(s.Options[len(s.Options)-2]); err == nil {
			resolved = Text(List(app.Object, "status", "sync", "revisions"), strconv.Itoa(i))
		}
		ref.Version = cmp.Or(resolved, ref.Version)
	}
	return ref
}

// sourceNamed returns the source that a $name refers to, or nil.
func sourceNamed(app *unstructured.Unstructured, ref string) map[string]any {
	return Map(app.Object, "spec", "sources", "[ref="+ref[1:]+"]")
}

// valueFiles resolves one entry of valueFiles, which may be a pattern.
func (r *Renderer) valueFiles(app *unstructured.Unstructured, s *Source, entry string, optional bool) (layers []Layer, err error) {
	if plain, encrypted := strings.CutPrefix(entry, "secrets://"); encrypted {
		layers, err = r.valueFiles(app, s, plain, optional)
		for i := range layers {
			layers[i].Frozen, layers[i].encrypted = true, true
		}
		return layers, err
	}
	name := path.Join(s.Dir, entry)
	switch ref, rest, _ := strings.Cut(entry, "/"); {
	case strings.Contains(entry, "://"):
		scheme, _, _ := strings.Cut(entry, "://")
		return nil, fmt.Errorf("a value file is a %s:// URL, not a file in the repository", scheme)
	case strings.HasPrefix(ref, "$"):
		spec := sourceNamed(app, ref)
		if name, err = path.Join(".", rest), r.checkGit(spec); err != nil {
			// It still counts as a user of the file, since it may read a mirror or come to move its pin.
			return []Layer{{File: name, Optional: optional}}, fmt.Errorf("the value file %s cannot be edited: %w", entry, err)
		}
	case s.Dir == "":
		return []Layer{{packaged: path.Clean(entry), Optional: optional}}, nil
	case ref == "":
		name = path.Join(".", rest)
	}
	if !strings.ContainsAny(name, "*?[") {
		return []Layer{{File: name, Optional: optional}}, nil
	}
	if !doublestar.ValidatePattern(name) {
		return nil, fmt.Errorf("the value file pattern %s is malformed", entry)
	}
	for _, file := range s.tree.Files(".", nil) {
		if doublestar.MatchUnvalidated(name, file) {
			layers = append(layers, Layer{File: file})
		}
	}
	return layers, nil
}
