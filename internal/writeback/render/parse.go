package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/fieldpath"
)

// Parse returns the objects of a YAML or JSON text as Kubernetes reads them, with Lists unpacked.
// Documents that are not objects are left out.
func Parse(content []byte) ([]map[string]any, error) {
	objects, err := parse(content)
	return valuesOf(objects), err
}

func valuesOf(objects []Object) (values []map[string]any) {
	for _, object := range objects {
		values = append(values, object.Value)
	}
	return values
}

// parse is Parse that also gives each object's Duplicates.
func parse(content []byte) (objects []Object, err error) {
	text := transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop))
	for documents := kyaml.NewYAMLReader(bufio.NewReader(text)); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil {
			objects, err = appendDocument(objects, document)
		}
		if err != nil {
			return nil, err
		}
	}
}

// parseTemplate splits a template's output as Helm does: at each line that begins with three dashes, whatever follows them.
func parseTemplate(output string, parse func([]byte) ([]Object, error)) (objects []Object, err error) {
	for document := range strings.SplitSeq("\n"+strings.TrimSpace(output), "\n---") {
		parsed, err := parse([]byte(strings.TrimSpace(document) + "\n"))
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

func appendDocument(objects []Object, document []byte) ([]Object, error) {
	if values := jsonValues(document); values != nil {
		for _, text := range values {
			var value any
			if err := kjson.Unmarshal(text, &value); err != nil {
				return nil, err
			}
			objects = unpack(objects, value, duplicateKeys(text))
		}
		return objects, nil
	}
	// The strict reading costs no more than the lenient one, and spares nearly every document the search for duplicates.
	text, err := yaml.YAMLToJSONStrict(document)
	suspect := err != nil
	if suspect {
		text, err = yaml.YAMLToJSON(document)
	}
	var value any
	if err == nil {
		err = kjson.Unmarshal(text, &value)
	}
	if err != nil {
		return nil, err
	}
	var duplicates []string
	if suspect || hasTypedKey(value) {
		duplicates = duplicateKeys(document)
	}
	return unpack(objects, value, duplicates), nil
}

// jsonValues returns the values of a JSON stream, which needs no separators, or nil for any other text.
func jsonValues(document []byte) (values []json.RawMessage) {
	if !kyaml.IsJSONBuffer(document) {
		return nil
	}
	for decoder := json.NewDecoder(bytes.NewReader(document)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			return nil
		}
		values = append(values, value)
	}
}

func unpack(objects []Object, document any, duplicates []string) []Object {
	object, _ := document.(map[string]any)
	kind := Text(object, "kind")
	if items, ok := object["items"].([]any); ok && strings.HasSuffix(kind, "List") {
		for i, item := range items {
			objects = unpack(objects, item, pathsBelow(duplicates, fieldpath.Join("items", strconv.Itoa(i))))
		}
	} else if kind != "" && Text(object, "apiVersion") != "" {
		objects = append(objects, Object{Value: object, Duplicates: duplicates})
	}
	return objects
}

func pathsBelow(paths []string, parent string) (below []string) {
	for _, path := range paths {
		if strings.HasPrefix(path, parent+"/") {
			below = append(below, path[len(parent):])
		}
	}
	return below
}
