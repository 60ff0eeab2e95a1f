package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

// Unknown is rendered in place of a value that comes from a Secret, or from a ConfigMap that was not given.
const Unknown = "countersign-unknown"

func (r *Renderer) kustomization(tree *checkout.Tree, owner *unstructured.Unstructured) []*Source {
	spec := Map(owner.Object, "spec")
	s := &Source{tree: tree, Options: []string{"spec"}, Prefix: Text(spec, "namePrefix"), Suffix: Text(spec, "nameSuffix")}
	root, here := r.fluxSource(s, owner.GetNamespace(), Map(spec, "sourceRef"))
	if here {
		s.locate(path.Join(root, Text(spec, "path")))
	} else if s.broken == nil {
		s.mayMirror(Text(spec, "path"))
	}
	if s.Dir == "" {
		return []*Source{s}
	}
	o := &overrides{prefix: s.Prefix, suffix: s.Suffix, namespace: Text(spec, "targetNamespace"), optionalComponents: field[bool](spec, "ignoreMissingComponents")}
	if err := errors.Join(convert(spec["patches"], &o.patches), convert(spec["images"], &o.images), convert(spec["components"], &o.components)); err != nil {
		s.fail(fmt.Errorf("its patches, images or components: %w", err))
	}
	if spec["patchesStrategicMerge"] != nil || spec["patchesJson6902"] != nil {
		s.fail(errors.New("it uses patchesStrategicMerge or patchesJson6902, which Flux has removed; move them to patches"))
	}
	if KustomizationFile(s.tree, s.Dir) != "" {
		s.Type, s.overrides = Kustomize, o
	} else if nested := s.discover(); nested || o.changesAnything() {
		s.overrides = o // Otherwise parsing gives what a build would, in a fraction of the time.
	}
	variables := r.variables(owner)
	s.finish = func(object *Object) error {
		if err := variables.substitute(object); err != nil {
			return err
		}
		return addCommonMetadata(object, Map(spec, "commonMetadata"))
	}
	return []*Source{s}
}

// discover lists what Flux puts into the kustomization that it generates, and reports whether that includes a folder.
func (s *Source) discover() (nested bool) {
	files := s.tree.Files(s.Dir, func(dir string) bool {
		if KustomizationFile(s.tree, dir) == "" {
			return true
		}
		s.manifests, nested = append(s.manifests, dir), true
		return false
	})
	for _, name := range files {
		if ext := path.Ext(name); ext == ".yaml" || ext == ".yml" {
			s.manifests = append(s.manifests, name)
		}
	}
	slices.Sort(s.manifests)
	return nested
}

// fluxSource follows a sourceRef, and returns the folder of the checkout that is the artifact's root.
// A GitRepository that is not known is taken to be the checkout.
func (r *Renderer) fluxSource(s *Source, namespace string, ref map[string]any) (root string, here bool) {
	kind, name := cmp.Or(Text(ref, "kind"), "GitRepository"), Text(ref, "name")
	namespace = cmp.Or(Text(ref, "namespace"), namespace)
	if kind == "ExternalArtifact" {
		root, origin, err := r.artifactOrigin(namespace, name)
		if err != nil {
			s.fail(err)
			return "", false
		}
		_, here = r.fluxSource(s, namespace, origin)
		return root, here
	}
	if kind != "GitRepository" {
		s.fail(detach("its source is the %s %s, not a Git repository", kind, name))
		return "", false
	}
	var spec map[string]any
	if repository := r.Catalog.Find(kind, namespace, name); repository != nil {
		spec = Map(repository.Object, "spec")
	}
	if url := Text(spec, "url"); url != "" && !strings.Contains(url, "${") && !r.isCheckout(url) {
		s.fail(detach("its source is another repository, %s", normalURL(url)))
		return "", false
	}
	named := Text(spec, "ref", "name")
	if strings.HasPrefix(named, "refs/heads/") {
		named = ""
	}
	if pin := cmp.Or(Text(spec, "ref", "commit"), named, Text(spec, "ref", "semver"), Text(spec, "ref", "tag")); pin != "" {
		s.fail(detach("GitRepository %s is pinned to %s, which a merge does not move", name, pin))
	}
	s.fail(r.checkBranch(fluxBranch(spec)))
	s.tree = withoutIgnored(s.tree, Text(spec, "ignore"), List(spec, "include"))
	return ".", true
}

// artifactOrigin follows an ArtifactGenerator whose copies keep the layout of one folder of one source.
func (r *Renderer) artifactOrigin(namespace, name string) (root string, origin map[string]any, err error) {
	err = fmt.Errorf("its source is the ExternalArtifact %s, which is not declared as a copy of one folder of a Git repository", name)
	for _, generator := range r.Catalog.All("ArtifactGenerator") {
		copies := List(generator.Object, "spec", "artifacts", "[name="+name+"]", "copy")
		if len(copies) == 0 || generator.GetNamespace() != "" && generator.GetNamespace() != namespace {
			continue
		}
		var roots []string
		for _, c := range copies {
			from, whole := strings.CutSuffix(Text(c, "from"), "/**")
			to := strings.TrimSuffix(strings.TrimPrefix(Text(c, "to"), "@artifact"), "/")
			prefix, aligned := strings.CutSuffix(from, to)
			if !whole || !aligned || len(Map(c)) != 2 {
				return "", nil, err
			}
			roots = append(roots, prefix)
		}
		alias, root, _ := strings.Cut(strings.TrimPrefix(roots[0], "@"), "/")
		origin := Map(generator.Object, "spec", "sources", "[alias="+alias+"]")
		if len(slices.Compact(roots)) == 1 && Text(origin, "kind") == "GitRepository" {
			return path.Clean(root), origin, nil
		}
	}
	return "", nil, err
}

// withoutIgnored hides what source-controller leaves out of an artifact, or fills from other repositories.
func withoutIgnored(tree *checkout.Tree, ignore string, includes []any) *checkout.Tree {
	var patterns []gitignore.Pattern
	for _, name := range tree.Named(sourceignore.IgnoreFile) {
		content, _ := tree.Read(name)
		segments := strings.Split(name, "/")
		patterns = append(patterns, sourceignore.ReadPatterns(bytes.NewReader(content), segments[:len(segments)-1])...)
	}
	patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), nil)...)
	if len(patterns) == 0 {
		patterns = sourceignore.DefaultPatterns(nil)
	}
	for _, include := range includes {
		patterns = append(patterns, gitignore.ParsePattern(path.Join("/", cmp.Or(Text(include, "toPath"), Text(include, "repository", "name"))), nil))
	}
	matcher, verdicts := sourceignore.NewMatcher(patterns), map[string]bool{}
	return tree.Hiding(func(name string) bool {
		hidden, known := verdicts[name]
		if !known {
			hidden = matcher.Match(strings.Split(name, "/"), false)
			verdicts[name] = hidden
		}
		return hidden
	})
}

// variables are those of a Kustomization's postBuild.
type variables struct {
	active, partial bool
	values          map[string]any
}

func (r *Renderer) variables(owner *unstructured.Unstructured) variables {
	spec := Map(owner.Object, "spec", "postBuild")
	v := variables{values: map[string]any{}}
	for _, ref := range List(spec, "substituteFrom") {
		if data, known := r.configMap(owner, ref); known {
			maps.Copy(v.values, data)
		} else {
			v.partial = true
		}
	}
	maps.Copy(v.values, Map(spec, "substitute"))
	v.active = v.partial || len(v.values) > 0 || Text(spec, "substituteStrategy") == "Always"
	return v
}

func (r *Renderer) configMap(owner *unstructured.Unstructured, ref any) (data map[string]any, known bool) {
	if Text(ref, "kind") != "ConfigMap" {
		return nil, false
	}
	found := r.Catalog.Find("ConfigMap", owner.GetNamespace(), Text(ref, "name"))
	if found == nil {
		return nil, false
	}
	return Map(found.Object, "data"), true
}

func (v variables) substitute(object *Object) error {
	const optOut = "kustomize.toolkit.fluxcd.io/substitute"
	metadata := Map(object.Value, "metadata")
	if !v.active || Text(metadata, "labels", optOut) == "disabled" || Text(metadata, "annotations", optOut) == "disabled" || !Mentions(object.Value, "$") {
		return nil
	}
	text, err := yaml.Marshal(object.Value)
	if err != nil {
		return err
	}
	expanded, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		if value, ok := v.values[name]; ok {
			return strings.ReplaceAll(fmt.Sprint(value), "\n", ""), true
		}
		if v.partial {
			return Unknown + "-" + name, true
		}
		return "", true
	})
	var parsed []map[string]any
	if err == nil {
		parsed, err = Parse([]byte(expanded))
	}
	if err != nil || len(parsed) != 1 {
		return errors.Join(fmt.Errorf("substituting variables in %s %s failed", Text(object.Value, "kind"), Text(metadata, "name")), err)
	}
	object.Value = parsed[0]
	return nil
}

// Mentions reports whether any string in a value contains a text.
func Mentions(value any, text string) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, text)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return Mentions(item, text) })
	case map[string]any:
		for _, member := range value {
			if Mentions(member, text) {
				return true
			}
		}
	}
	return false
}

func addCommonMetadata(object *Object, common map[string]any) (err error) {
	for _, section := range []string{"labels", "annotations"} {
		for key, value := range Map(common, section) {
			if object.Value, err = with(object.Value, Text(value), "metadata", section, key); err != nil {
				return err
			}
		}
	}
	return nil
}

func postRenderers(spec map[string]any) (renderers []types.Kustomization, err error) {
	for _, entry := range List(spec, "postRenderers") {
		var k types.Kustomization
		if err := convert(Map(entry, "kustomize"), &k); err != nil {
			return nil, fmt.Errorf("its postRenderers: %w", err)
		}
		renderers = append(renderers, types.Kustomization{Patches: k.Patches, Images: k.Images})
	}
	return renderers, nil
}
