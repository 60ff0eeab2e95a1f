package render

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

// building guards the schema, which Kustomize keeps in globals. Builds that only read the default one may share it.
var building sync.RWMutex

// KustomizationFile returns the kustomization file of a folder, or "".
func KustomizationFile(tree *checkout.Tree, dir string) string {
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		if name, err := tree.Resolve(path.Join(dir, base)); err == nil && !tree.IsDir(name) {
			return path.Join(dir, base)
		}
	}
	return ""
}

// IsKustomization reports whether a file has the name of a kustomization file.
func IsKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// overrides are an owner's changes to the kustomization at its path.
type overrides struct {
	prefix, suffix, namespace string
	images                    []types.Image
	replicas                  []types.Replica
	patches                   []types.Patch
	labels                    types.Label
	annotations               map[string]string
	components                []string
	optionalComponents        bool
}

func (o *overrides) changesAnything() bool {
	return o.prefix+o.suffix+o.namespace != "" || len(o.images)+len(o.patches)+len(o.components) > 0
}

func (o *overrides) inputs(dir string) (names []string) {
	for _, component := range o.components {
		names = append(names, path.Join(dir, component))
	}
	for _, patch := range o.patches {
		if patch.Path != "" {
			names = append(names, path.Join(dir, patch.Path))
		}
	}
	return names
}

func (o *overrides) apply(k *types.Kustomization, tree *checkout.Tree, dir string) {
	k.NamePrefix, k.NameSuffix, k.Namespace = cmp.Or(o.prefix, k.NamePrefix), cmp.Or(o.suffix, k.NameSuffix), cmp.Or(o.namespace, k.Namespace)
	k.Patches = append(k.Patches, o.patches...)
	for _, component := range o.components {
		if !slices.Contains(k.Components, component) && (!o.optionalComponents || tree.IsDir(path.Join(dir, component))) {
			k.Components = append(k.Components, component)
		}
	}
	for _, image := range o.images {
		i := slices.IndexFunc(k.Images, func(own types.Image) bool { return own.Name == image.Name })
		if i < 0 {
			k.Images = append(k.Images, image)
			continue
		}
		if k.Images[i].NewName = cmp.Or(image.NewName, k.Images[i].NewName); image.NewTag+image.Digest != "" {
			k.Images[i].NewTag, k.Images[i].Digest = image.NewTag, image.Digest
		}
	}
	for _, replica := range o.replicas {
		k.Replicas = append(slices.DeleteFunc(k.Replicas, func(own types.Replica) bool { return own.Name == replica.Name }), replica)
	}
	for key := range o.labels.Pairs {
		delete(k.CommonLabels, key) //nolint:staticcheck // Repositories still use it.
	}
	if len(o.labels.Pairs) > 0 {
		k.Labels = append(k.Labels, o.labels)
	}
	if k.CommonAnnotations == nil {
		k.CommonAnnotations = map[string]string{}
	}
	maps.Copy(k.CommonAnnotations, o.annotations)
}

func (r *Renderer) kustomize(ctx context.Context, files *reader, s *Source) ([]Object, error) {
	var k types.Kustomization
	name := KustomizationFile(files.Tree, s.Dir)
	switch {
	case name != "":
		content, err := files.Read(name)
		if err == nil {
			err = k.Unmarshal(content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	case s.Type == Kustomize:
		return nil, fmt.Errorf("%s has no kustomization file", s.Dir)
	default:
		name = path.Join(s.Dir, konfig.DefaultKustomizationFileName())
		for _, manifest := range s.manifests {
			k.Resources = append(k.Resources, "./"+strings.TrimPrefix(manifest, s.Dir+"/"))
		}
	}
	if s.overrides != nil {
		s.overrides.apply(&k, files.Tree, s.Dir)
	}
	fs := &sandbox{files: files, virtual: map[string][]byte{}, shared: s.shared, focus: s.focus, excerpt: s.excerpt}
	fs.inflate = (&inflater{Renderer: r, source: s, namespaces: map[string]string{}}).with(ctx)
	fs.fetch = fetcher{r, fs}.with(ctx)
	return build(fs, name, k)
}

// build runs Kustomize with k in the place of a kustomization file.
func build(fs *sandbox, name string, k types.Kustomization) ([]Object, error) {
	if len(k.Resources) == 0 { // An empty kustomization is an error, and this setting changes nothing.
		k.GeneratorOptions = cmp.Or(k.GeneratorOptions, &types.GeneratorOptions{})
	}
	var err error
	if fs.virtual[name], err = json.Marshal(k); err != nil {
		return nil, err
	}
	if fs.shared && fs.focus == nil {
		building.RLock()
		defer building.RUnlock()
		openapi.Schema() // Left to itself, one build would load it while another reads it without a lock.
	} else {
		building.Lock()
		defer building.Unlock()
	}
	defer func() {
		if fs.ownSchema {
			openapi.ResetOpenAPI()
		}
	}()
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig(), Reorder: krusty.ReorderOptionNone}
	resources, err := krusty.MakeKustomizer(options).Run(fs, path.Join(mount, path.Dir(name)))
	if fs.refused != nil {
		return nil, fs.refused
	}
	if err != nil {
		return nil, fmt.Errorf("kustomize cannot build %s: %s", path.Dir(name), fs.explain(err))
	}
	objects := make([]Object, resources.Size())
	for i, resource := range resources.Resources() {
		text, err := resource.MarshalJSON()
		if err == nil {
			err = kjson.Unmarshal(text, &objects[i].Value)
		}
		if err != nil {
			return nil, fmt.Errorf("kustomize cannot write %s: %w", resource.CurId(), err)
		}
		objects[i].takeDuplicates()
	}
	return objects, nil
}
