package judge

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// kustomize builds a folder with an owner's settings written into its kustomization, as Argo CD and Flux do.
// The settings have the names and forms of a kustomization's fields. Each edit holds the arguments of a kustomize command.
func (s *snapshot) kustomize(dir string, settings object, edits [][]string) rendering {
	in := s.buildInputs(dir, texts(settings, "components"))
	for _, url := range in.remote {
		if !s.allows(url) {
			return rendering{err: fmt.Errorf("%w: %s", errRemote, url)}
		}
	}
	key := hash(dir, settings, edits, in.digest)
	build := func() ([]byte, error) { return s.build(dir, settings, edits) }
	return s.remembered(key, func() rendering {
		if s.fresh {
			return renderingOf(build())
		}
		return renderingOf(s.stored(key, build))
	})
}

func (s *snapshot) build(dir string, settings object, edits [][]string) (built []byte, err error) {
	file := s.kustomization(dir)
	if file == "" || len(settings)+len(edits) > 0 {
		k := s.document(file)
		if file == "" {
			file, k = path.Join(dir, "kustomization.yaml"), object{"resources": s.discover(dir), "buildMetadata": []string{}}
			defer os.Remove(filepath.Join(s.dir, file))
		} else {
			original := s.content(file)
			defer func() { err = errors.Join(err, os.WriteFile(filepath.Join(s.dir, file), original, 0o644)) }()
		}
		if err := os.WriteFile(filepath.Join(s.dir, file), encode(withSettings(k, settings)), 0o644); err != nil {
			return nil, err
		}
	}
	for _, args := range edits {
		if _, err := s.run(filepath.Join(s.dir, dir), "kustomize", args...); err != nil {
			return nil, err
		}
	}
	return s.run(filepath.Join(s.dir, dir), "kustomize", "build", "--load-restrictor", "LoadRestrictionsNone", "--enable-helm")
}

// withSettings appends to lists, except that an image or a replica count merges with the entry of its name.
func withSettings(k, settings object) object {
	result := merged(k, settings)
	for key := range settings {
		entries := slices.Clone(list(k, key))
		for _, entry := range list(settings, key) {
			i := slices.IndexFunc(entries, func(e any) bool { return text(e, "name") != "" && text(e, "name") == text(entry, "name") })
			if i < 0 {
				entries = append(entries, entry)
			} else {
				entries[i] = merged(entries[i].(object), entry.(object))
			}
		}
		if entries != nil {
			result[key] = entries
		}
	}
	return result
}

// pick returns those of the keys that are set.
func pick(from object, keys ...string) object {
	picked := object{}
	for _, key := range keys {
		if from[key] != nil && from[key] != "" {
			picked[key] = from[key]
		}
	}
	return picked
}

// postRender runs a Flux post-renderer over a chart's objects.
func (s *snapshot) postRender(chart rendering, settings object) rendering {
	dir, err := os.MkdirTemp(s.scratch, "post")
	if err != nil {
		return rendering{err: err}
	}
	defer os.RemoveAll(dir)
	k := merged(pick(settings, "patches", "images"), object{"resources": []string{"chart.json"}})
	objects := object{"apiVersion": "v1", "kind": "List", "items": chart.objects}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), encode(k), 0o644), os.WriteFile(filepath.Join(dir, "chart.json"), encode(objects), 0o644)); err != nil {
		return rendering{err: err}
	}
	result := renderingOf(s.run(dir, "kustomize", "build"))
	result.duplicates = chart.duplicates
	return result
}
