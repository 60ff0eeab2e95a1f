package render

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/countersign/countersign/internal/writeback/yamledit"
)

func (r *Renderer) directory(files *reader, s *Source) ([]Object, error) {
	var objects []Object
	for _, name := range s.manifests {
		if s.excerpt != nil && !s.excerpt.keeps(files.Tree, name) {
			continue
		}
		content, err := files.Read(name)
		if err != nil {
			return nil, err
		}
		parsed, err := r.parse(content)
		// Argo CD passes over a broken file unless it looks like a manifest.
		if err != nil && bytes.Contains(content, []byte("apiVersion")) {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, object := range parsed {
			object.File = name
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// Text returns the string at a path, or "".
func Text(value any, path ...string) string { return field[string](value, path...) }

// List returns the list at a path, or nil.
func List(value any, path ...string) []any { return field[[]any](value, path...) }

// Map returns the map at a path, or nil.
func Map(value any, path ...string) map[string]any { return field[map[string]any](value, path...) }

func field[T any](value any, path ...string) T {
	found, _ := yamledit.Get(value, path...)
	typed, _ := found.(T)
	return typed
}

// convert reads schemaless settings into a struct.
func convert(value, into any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// with returns an object with one string set, leaving the original alone.
func with(object map[string]any, value string, path ...string) (map[string]any, error) {
	changed, err := yamledit.Change{Path: path, Value: value}.On(object)
	return Map(changed), err
}
