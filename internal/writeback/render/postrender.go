package render

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// postRender runs Flux's post-renderers.
func (r *Release) postRender(files *reader, objects []Object) ([]Object, error) {
	if len(r.postRenderers) == 0 {
		return objects, nil
	}
	var hooks, others []Object
	for _, object := range objects {
		if Text(object.Value, "metadata", "annotations", "helm.sh/hook") != "" {
			hooks = append(hooks, object)
		} else {
			others = append(others, object)
		}
	}
	switch cmp.Or(r.postRenderStrategy, defaultStrategy(objects)) {
	case "nohooks":
		patched, err := r.patch(files, others)
		return slices.Concat(patched, hooks), err
	case "separate":
		patched, err := r.patch(files, others)
		patchedHooks, errHooks := r.patch(files, hooks)
		return slices.Concat(patched, patchedHooks), cmp.Or(err, errHooks)
	}
	return r.patch(files, objects)
}

// defaultStrategy is combined since helm-controller 1.6. That fails on a hook that is also another
// object, so such a release can only be running under the earlier default.
func defaultStrategy(objects []Object) string {
	seen := map[[3]string]bool{}
	for _, object := range objects {
		id := [3]string{Text(object.Value, "kind"), Text(object.Value, "metadata", "namespace"), Text(object.Value, "metadata", "name")}
		if seen[id] {
			return "nohooks"
		}
		seen[id] = true
	}
	return "combined"
}

// patch passes one stream of objects through each post-renderer.
func (r *Release) patch(files *reader, objects []Object) (_ []Object, err error) {
	empty := &reader{Tree: files.Hiding(func(string) bool { return true })}
	for _, k := range r.postRenderers {
		if len(objects) == 0 {
			break
		}
		var stream bytes.Buffer
		for _, object := range objects {
			if err := writeResource(&stream, object); err != nil {
				return nil, err
			}
		}
		k.Resources = []string{"helm-output.yaml"}
		if objects, err = build(&sandbox{files: empty, virtual: map[string][]byte{k.Resources[0]: stream.Bytes()}}, "kustomization.yaml", k); err != nil {
			return nil, fmt.Errorf("a post-renderer failed: %w", err)
		}
	}
	return objects, nil
}
