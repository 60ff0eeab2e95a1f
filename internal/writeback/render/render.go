package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/bases"
	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
)

// Catalog finds the objects that owners refer to.
type Catalog interface {
	// Find returns an object, or nil if it is not known.
	Find(kind, namespace, name string) *unstructured.Unstructured
	// All returns the known objects of a kind.
	All(kind string) []*unstructured.Unstructured
}

// Renderer renders owners. It is not safe for concurrent use.
type Renderer struct {
	// RepoURL is where the checkout comes from. If it is empty, every Git source is taken to be the checkout.
	RepoURL string
	// Branch is the one that is checked out, and DefaultBranch what HEAD means. Either may be empty if it is not known.
	Branch, DefaultBranch string
	Catalog               Catalog
	Charts                *charts.Client
	Bases                 *bases.Client
	// ChartTrees are checkouts of other repositories that hold charts, by URL.
	ChartTrees map[string]*checkout.Tree
	// KubeVersion is told to charts unless the owner names one.
	KubeVersion string
	// APIVersions are told to charts, besides Kubernetes' own.
	APIVersions []string
	// Cluster is the name by which Config Sync knows the cluster. It may be empty.
	Cluster string

	cache cache
}

// Type is how a source becomes objects.
type Type int

// The types of source.
const (
	Directory Type = iota
	Kustomize
	Helm
)

// Source is one place that an owner takes objects from.
type Source struct {
	Type Type
	// Dir is the source's folder in the checkout. It is empty if the source is elsewhere.
	Dir string
	// Err says why the source cannot be rendered.
	Err error
	// Namespace is given to objects that name none.
	Namespace string
	// Options leads to the owner's Kustomize or Helm settings for this source, if it can have any.
	Options []string
	// OptionFiles override those settings, weakest first.
	OptionFiles []string
	// Prefix and Suffix are what the owner puts around names, in place of the kustomization's own.
	Prefix, Suffix string
	// Release is set for a Helm source.
	Release *Release
	// Inflated are the charts that a Kustomize source renders, once it is rendered.
	Inflated []Inflated

	tree      *checkout.Tree
	broken    error    // the first reason that is not detached
	manifests []string // the files of a Directory, and its folders that are kustomizations
	overrides *overrides
	finish    func(*Object) error
	sift      func([]Object) ([]Object, error) // after each is finished
	shared    bool                             // its build runs beside others
	focus     *focus                           // set for a sketch
	excerpt   excerpt
}

// Object is a rendered object. Its maps are shared and must not be changed.
type Object struct {
	// Value is what the owner applies.
	Value map[string]any
	// Written is the object before variables are substituted.
	Written map[string]any
	// Source is where the object comes from.
	Source *Source
	// File is known for plain manifests.
	File string
	// Copied is set if the owner makes several objects of this one.
	Copied bool
	// Excluded is set if the owner's selectors keep it from this cluster. Nothing about it may change.
	Excluded bool
	// Clusters are the other clusters for which the owner selects it.
	Clusters []string
	// Duplicates are the paths of the keys that its text holds twice. Readers disagree on which one counts.
	Duplicates []string
}

// Output is what an owner renders.
type Output struct {
	Objects []Object
	// Sources includes those that could not be rendered.
	Sources []*Source
	// Read lists the files that went into the objects, in the order of reading.
	Read []string
}

// IsOwner reports whether an object is of a kind that Sources and Render take.
func IsOwner(obj *unstructured.Unstructured) bool { return sourcesOf(obj) != nil }

func sourcesOf(obj *unstructured.Unstructured) func(*Renderer, *checkout.Tree, *unstructured.Unstructured) []*Source {
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Application.argoproj.io":
		return (*Renderer).application
	case "Kustomization.kustomize.toolkit.fluxcd.io":
		return (*Renderer).kustomization
	case "HelmRelease.helm.toolkit.fluxcd.io":
		return (*Renderer).helmRelease
	case "RootSync.configsync.gke.io", "RepoSync.configsync.gke.io":
		return (*Renderer).configSync
	}
	return nil
}

// Sources says where an owner takes its objects from, without rendering them.
func (r *Renderer) Sources(tree *checkout.Tree, owner *unstructured.Unstructured) []*Source {
	read := sourcesOf(owner)
	if read == nil {
		return []*Source{{Err: fmt.Errorf("a %s of %s is not a GitOps owner", owner.GetKind(), owner.GetAPIVersion())}}
	}
	return read(r, tree, owner)
}

// Render renders each source of an owner. A source that cannot be rendered gets an Err, and only a
// failure that may pass is returned.
func (r *Renderer) Render(ctx context.Context, tree *checkout.Tree, owner *unstructured.Unstructured) (*Output, error) {
	return r.Build(ctx, r.Sources(tree, owner), nil)
}

// Attach makes every source that is pinned, or that may be a mirror, follow the checkout.
// Building them then shows what an edit will come to mean for an owner.
func Attach(sources []*Source) {
	for _, source := range sources {
		if source.Detached() {
			source.Err = nil
		}
	}
}

// Build is Render for sources at hand. With keep it may leave out the manifests and folders that keep rejects, but for
// the sources and ConfigMaps that owners refer to.
func (r *Renderer) Build(ctx context.Context, sources []*Source, keep func(name string) bool) (*Output, error) {
	out := &Output{Sources: sources}
	for _, source := range out.Sources {
		if source.Err != nil {
			continue
		}
		files := &reader{Tree: source.tree, seen: map[string]bool{}}
		objects, err := r.buildExcerpt(ctx, files, source, keep)
		if errors.Is(err, charts.ErrUnavailable) {
			return nil, err
		}
		if source.fail(err); err == nil {
			out.Objects, out.Read = append(out.Objects, objects...), append(out.Read, files.read...)
		}
	}
	return out, ctx.Err()
}

func (r *Renderer) build(ctx context.Context, files *reader, s *Source) (objects []Object, err error) {
	defer func() { // Kustomize panics on some malformed input.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("rendering %s failed: %v", s.Dir, cause)
		}
	}()
	switch {
	case s.Type == Helm:
		objects, err = r.helm(ctx, files, s.Release, s.Dir)
	case s.Type == Kustomize || s.overrides != nil:
		objects, err = r.kustomize(ctx, files, s)
	default:
		objects, err = r.directory(files, s)
	}
	for i := 0; i < len(objects) && err == nil; i++ {
		objects[i].Written, objects[i].Source = objects[i].Value, s
		if s.finish != nil {
			err = s.finish(&objects[i])
		}
	}
	if err == nil && s.sift != nil {
		return s.sift(objects)
	}
	return objects, err
}

// Inputs lists the files and folders of the checkout that rendering starts from. It follows no references.
func (s *Source) Inputs() []string {
	inputs := slices.Clone(s.OptionFiles)
	if s.Release != nil {
		inputs = append(inputs, s.Release.files()...)
	}
	if s.overrides != nil {
		inputs = append(inputs, s.overrides.inputs(s.Dir)...)
	}
	if s.Type == Directory && (s.Err == nil || s.Detached() && s.manifests != nil) {
		return append(inputs, s.manifests...)
	}
	if s.Dir != "" && (s.Type != Helm || IsChart(s.tree, s.Dir)) { // Helm reads nothing of a folder that is no chart.
		inputs = append(inputs, s.Dir)
	}
	return inputs
}

// locate sets a source's folder.
func (s *Source) locate(dir string) {
	resolved, err := s.tree.Resolve(dir)
	switch {
	case errors.Is(err, checkout.ErrOutside):
		s.fail(fmt.Errorf("the path %w", err))
	case !s.tree.IsDir(dir):
		s.fail(fmt.Errorf("the repository has no folder %s", dir))
	default:
		s.Dir = resolved
	}
}

// mayMirror notes the folder of a source that is elsewhere, if the checkout has such a folder too. A mirror of
// the repository, or an artifact that is built from it, would pass an edit on, so the source counts as a user.
func (s *Source) mayMirror(dir string) {
	if dir = path.Join(".", dir); dir != "." && s.tree.IsDir(dir) {
		s.locate(dir)
	}
}

// fail keeps the first reason.
func (s *Source) fail(err error) {
	if _, only := errors.AsType[detached](err); !only {
		s.broken = cmp.Or(s.broken, err)
	}
	s.Err = cmp.Or(s.Err, err)
}

// RefusedByChart reports whether a chart has refused its values, with fail or required.
func (s *Source) RefusedByChart() bool {
	return s.Err != nil && strings.Contains(s.Err.Error(), "execution error at")
}

// detached is why a merge would not reach a source by itself.
type detached struct{ error }

func detach(format string, arguments ...any) error { return detached{fmt.Errorf(format, arguments...)} }

// Detached reports whether Attach makes a source one that is rendered.
func (s *Source) Detached() bool {
	return s.Err != nil && s.broken == nil && (s.Dir != "" || s.Type == Helm)
}

// reader notes which files are read.
type reader struct {
	*checkout.Tree
	read []string
	seen map[string]bool
}

func (r *reader) Read(name string) ([]byte, error) {
	resolved, err := r.Resolve(name)
	if err != nil {
		return nil, err
	}
	content, err := r.Tree.Read(resolved)
	if err == nil && !r.seen[resolved] {
		r.read, r.seen[resolved] = append(r.read, resolved), true
	}
	return content, err
}
