package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

// errAlone stops a build that needs more than Kustomize's default schema and the checkout, and so cannot run beside another.
var errAlone = errors.New("it has a schema or charts of its own")

// Sketch renders an owner without the files that cannot hold one object. Kustomize's time grows with the square
// of its objects, so that is quick. It proves nothing, and is nil for what Together would not render.
func (r *Renderer) Sketch(ctx context.Context, tree *checkout.Tree, owner *unstructured.Unstructured, kind, name string) *Output {
	sources := r.Sources(tree, owner)
	for _, source := range sources {
		source.focus = &focus{kind, name}
	}
	return r.beside(ctx, sources)
}

// State is an owner and the files that it reads.
type State struct {
	Tree  *checkout.Tree
	Owner *unstructured.Unstructured
}

// Together gives what Render gives for each state, and builds them at the same time.
// An output is nil unless every source is a Kustomize build that succeeds and may run beside another.
func (r *Renderer) Together(ctx context.Context, states ...State) []*Output {
	outputs := make([]*Output, len(states))
	var builds sync.WaitGroup
	for i, state := range states {
		sources := r.Sources(state.Tree, state.Owner)
		builds.Go(func() { outputs[i] = r.beside(ctx, sources) })
	}
	builds.Wait()
	return outputs
}

// beside renders sources without touching the renderer's caches or changing Kustomize's globals.
func (r *Renderer) beside(ctx context.Context, sources []*Source) *Output {
	for _, source := range sources {
		if source.shared = true; source.Type == Helm || source.Type == Directory && source.overrides == nil {
			return nil
		}
	}
	output, err := r.Build(ctx, sources, nil)
	if err != nil || slices.ContainsFunc(sources, func(s *Source) bool { return s.Err != nil }) {
		return nil
	}
	return output
}

// focus is the object that a sketch is for. A build may have put more around its name.
type focus struct{ kind, name string }

// narrow drops from a kustomization the files of other objects, and the settings that would fail without them.
func (f *focus) narrow(tree *checkout.Tree, dir string, k *types.Kustomization) {
	foreign := func(entry string) bool {
		content, err := tree.Read(path.Join(dir, entry))
		if err != nil {
			content = []byte(entry)
		}
		return !tree.IsDir(path.Join(dir, entry)) && !MayDeclare(content, f.kind, f.name)
	}
	k.Resources = slices.DeleteFunc(k.Resources, foreign)
	k.Patches = slices.DeleteFunc(k.Patches, func(p types.Patch) bool { return p.Target == nil && foreign(cmp.Or(p.Path, p.Patch)) })
	k.PatchesStrategicMerge = slices.DeleteFunc(k.PatchesStrategicMerge, func(p types.PatchStrategicMerge) bool { return foreign(string(p)) }) //nolint:staticcheck // Repositories still use it.
	k.Replicas = slices.DeleteFunc(k.Replicas, func(r types.Replica) bool { return !strings.Contains(f.name, r.Name) })
	k.Replacements, k.Vars = nil, nil                                          //nolint:staticcheck // Repositories still use vars.
	k.GeneratorOptions = cmp.Or(k.GeneratorOptions, &types.GeneratorOptions{}) // It may not be empty.
}

// MayDeclare reports, without parsing, whether a file may hold an object of a kind whose name is part of the given one.
func MayDeclare(content []byte, kind, name string) bool {
	if !bytes.Contains(content, []byte(kind)) {
		return false
	}
	for _, rest := range bytes.Split(content, []byte("name"))[1:] {
		rest, isKey := bytes.CutPrefix(bytes.TrimLeft(rest, `"' `), []byte(":"))
		rest = bytes.TrimLeft(rest, `"' `)
		// What is not a plain word, such as an alias, leaves an empty one, which is part of any name.
		word := rest[:len(rest)-len(bytes.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz0123456789-."))]
		if isKey && strings.Contains(name, string(word)) {
			return true
		}
	}
	return false
}
