package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// Parse returns the objects of a YAML or JSON text as Kubernetes reads them, with Lists unpacked.
// Documents that are not objects are left out.
func Parse(content []byte) ([]map[string]any, error) {
	var objects []map[string]any
	text := transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop))
	for decoder := kyaml.NewYAMLOrJSONDecoder(text, 4096); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		var document any
		if len(raw) == 0 {
			continue
		}
		if err := kjson.Unmarshal(raw, &document); err != nil {
			return nil, err
		}
		objects = unpack(objects, document)
	}
}

func unpack(objects []map[string]any, document any) []map[string]any {
	object, _ := document.(map[string]any)
	kind := Text(object, "kind")
	if items, ok := object["items"].([]any); ok && strings.HasSuffix(kind, "List") {
		for _, item := range items {
			objects = unpack(objects, item)
		}
	} else if kind != "" && Text(object, "apiVersion") != "" {
		objects = append(objects, object)
	}
	return objects
}

// Parse is Parse, done once for each content. The objects must not be changed.
func (r *Renderer) Parse(content []byte) ([]map[string]any, error) {
	if objects, ok := r.parsed[string(content)]; ok {
		return objects, nil
	}
	objects, err := Parse(content)
	if err != nil {
		return nil, err
	}
	if r.parsed == nil {
		r.parsed = map[string][]map[string]any{}
	}
	r.parsed[string(content)] = objects
	return objects, nil
}

func (r *Renderer) directory(files *reader, s *Source) ([]Object, error) {
	var objects []Object
	for _, name := range s.manifests {
		content, err := files.Read(name)
		if err != nil {
			return nil, err
		}
		parsed, err := r.Parse(content)
		// Argo CD passes over a broken file unless it looks like a manifest.
		if err != nil && bytes.Contains(content, []byte("apiVersion")) {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, value := range parsed {
			objects = append(objects, Object{Value: value, File: name})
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
