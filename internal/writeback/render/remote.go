package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/bases"
	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
)

// remotePrefix begins the names that stand for remote bases and files, in the folder that refers to them.
const remotePrefix = "countersign-remote-"

// remote matches every reference that Kustomize would download, or hand to the git program.
var remote = regexp.MustCompile(`(?i)(^|=)(git::|https?:|[a-z+]+://|github\.com[/:]|[a-z][a-z0-9-]*@)`)

// OwnBase returns the folder of the checkout that a remote reference means, if it names the checkout's own
// repository at the branch that is edited. Such a base reads an edit as soon as that is merged.
func (r *Renderer) OwnBase(reference string) (dir string, ok bool) {
	if r.RepoURL == "" || !remote.MatchString(reference) {
		return "", false
	}
	base, ok := bases.Parse(reference)
	if !ok || normalURL(base.Repository) != normalURL(r.RepoURL) {
		return "", false
	}
	ref := cmp.Or(base.Ref, head)
	if ref != r.Branch && (pinnedRevision.MatchString(ref) || r.checkBranch(ref) != nil) {
		return "", false
	}
	return base.Dir, true
}

// fetcher downloads what a kustomization names by URL, and puts a name in the sandbox in the URL's place.
type fetcher struct {
	*Renderer
	fs *sandbox
}

func (f fetcher) with(ctx context.Context) func(*volume, string, *types.Kustomization) error {
	return func(in *volume, dir string, k *types.Kustomization) (err error) {
		type getter func(context.Context, *volume, string, string) error
		replace := func(get getter, references ...*string) {
			for _, reference := range references {
				if err != nil || !remote.MatchString(*reference) || isInline(*reference) {
					continue
				}
				name := fmt.Sprintf("%s%.8x", remotePrefix, sha256.Sum256([]byte(*reference)))
				if err = get(ctx, in, path.Join(dir, name), *reference); err != nil {
					err = fmt.Errorf("refers to %s, which was not fetched: %w", bases.Shown(*reference), err)
				}
				*reference = name
			}
		}
		replace(f.baseOrFile, each(k.Resources)...)
		replace(f.base, each(k.Components)...)
		replace(f.file, fileReferences(k)...)
		if schema := k.OpenAPI["path"]; schema != "" {
			replace(f.file, &schema)
			k.OpenAPI["path"] = schema
		}
		for i, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Repositories still use it.
			replace(f.file, (*string)(&patch))
			k.PatchesStrategicMerge[i] = patch //nolint:staticcheck // Repositories still use it.
		}
		for _, source := range fileSources(k) {
			key, location, keyed := strings.Cut(*source, "=")
			if !keyed {
				key, location = path.Base(*source), *source
			}
			if bases.FileURL(location) != nil {
				replace(f.file, &location)
				*source = key + "=" + location
			}
		}
		return err
	}
}

func each(names []string) (references []*string) {
	for i := range names {
		references = append(references, &names[i])
	}
	return references
}

// fileReferences returns the places of a kustomization that hold the plain name of a file.
func fileReferences(k *types.Kustomization) (references []*string) {
	for _, names := range [][]string{k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators} {
		references = append(references, each(names)...)
	}
	for _, patches := range [][]types.Patch{k.Patches, k.PatchesJson6902} { //nolint:staticcheck // Repositories still use it.
		for i := range patches {
			references = append(references, &patches[i].Path)
		}
	}
	for i := range k.Replacements {
		references = append(references, &k.Replacements[i].Path)
	}
	for i, chart := range k.HelmCharts {
		references = append(append(references, &k.HelmCharts[i].ValuesFile), each(chart.AdditionalValuesFiles)...)
	}
	for _, generator := range generators(k) {
		references = append(references, each(generator.EnvSources)...)
	}
	return references
}

// fileSources returns the places that hold a file's name with or without a key before it.
func fileSources(k *types.Kustomization) (references []*string) {
	for _, generator := range generators(k) {
		references = append(references, each(generator.FileSources)...)
	}
	return references
}

func generators(k *types.Kustomization) (all []types.GeneratorArgs) {
	for _, generator := range k.ConfigMapGenerator {
		all = append(all, generator.GeneratorArgs)
	}
	for _, generator := range k.SecretGenerator {
		all = append(all, generator.GeneratorArgs)
	}
	return all
}

// baseOrFile fetches a resource, whose URL may be either. Kustomize tries both too. Beginning with the
// likelier one saves a request.
func (f fetcher) baseOrFile(ctx context.Context, in *volume, name, reference string) error {
	location := bases.FileURL(reference)
	base, isBase := bases.Parse(reference)
	switch {
	case location == nil:
		return f.base(ctx, in, name, reference)
	case !isBase:
		return f.file(ctx, in, name, reference)
	}
	first, second := f.base, f.file
	if extension := path.Ext(location.Path); base.Ref == "" && (extension == ".yaml" || extension == ".yml" || extension == ".json") {
		first, second = second, first
	}
	err := first(ctx, in, name, reference)
	if _, own := f.OwnBase(reference); err == nil || errors.Is(err, charts.ErrUnavailable) || own && base.Ref != "" {
		return err
	}
	if other := second(ctx, in, name, reference); other == nil && (in.virtual[name] == nil || areResources(in.virtual[name])) {
		return nil
	} else if errors.Is(other, charts.ErrUnavailable) {
		return other
	}
	return err
}

// areResources tells manifests from the web page that a host may show at a repository's URL.
func areResources(content []byte) bool {
	objects, err := Parse(content)
	return err == nil && len(objects) > 0
}

func (f fetcher) file(ctx context.Context, in *volume, name, reference string) error {
	location := bases.FileURL(reference)
	if location == nil || f.Bases == nil {
		return errors.New("a remote file needs an http or https URL")
	}
	content, err := f.Bases.File(ctx, location)
	if err == nil {
		in.virtual[name] = append([]byte{}, content...) // An empty file is there too.
	}
	return err
}

func (f fetcher) base(ctx context.Context, in *volume, name, reference string) error {
	base, ok := bases.Parse(reference)
	tree := f.fs.files.Tree
	switch _, own := f.OwnBase(reference); {
	case own:
	case !ok || f.Bases == nil:
		return errors.New("a remote base needs the URL of a folder in a Git repository, over HTTP or SSH")
	default:
		var err error
		if tree, err = f.Bases.Repository(ctx, base); err != nil {
			return err
		}
	}
	if !tree.IsDir(base.Dir) {
		return fmt.Errorf("the repository has no folder %s", base.Dir)
	}
	in.links[name] = path.Join(f.fs.attach(tree, base.Repository).root, base.Dir)
	return nil
}

// attach gives a repository a volume. The checkout gets a second one, as Kustomize would clone it anew: without
// the owner's overrides, and with no cycle in a base that lies above the overlay.
func (s *sandbox) attach(tree *checkout.Tree, url string) *volume {
	for _, v := range s.volumes[1:] {
		if v.files.Tree == tree {
			return v
		}
	}
	v := &volume{root: fmt.Sprintf("%s-%d", mount, len(s.volumes)), files: s.files, virtual: map[string][]byte{}, links: map[string]string{}}
	if tree != s.files.Tree {
		// A reader of its own keeps the files out of what counts as read, and so as editable.
		v.files, v.url = &reader{Tree: tree, seen: map[string]bool{}}, url
	}
	s.volumes = append(s.volumes, v)
	return v
}
