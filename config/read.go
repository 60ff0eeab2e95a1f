package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// Read decodes every document in the files of Manifests that match the pattern.
func Read[T any](pattern string) ([]*T, error) { return ReadFrom[T](Manifests, pattern) }

// ReadFrom is Read for another copy of this folder, such as an earlier release's.
func ReadFrom[T any](manifests fs.FS, pattern string) ([]*T, error) {
	names, err := fs.Glob(manifests, pattern)
	if err != nil {
		return nil, err
	}
	var objects []*T
	for _, name := range names {
		content, err := fs.ReadFile(manifests, name)
		if err != nil {
			return nil, err
		}
		decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content))
		for {
			var object *T
			if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			if object != nil {
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}
