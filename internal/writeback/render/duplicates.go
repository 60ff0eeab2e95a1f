package render

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/fieldpath"
)

// duplicateKeys returns a key's path once for each time that its mapping repeats it. A list item with
// a name is known by it, so that a new neighbour does not make an old duplicate look new.
func duplicateKeys(document []byte) []string {
	var root yaml.Node
	if yaml.Unmarshal(document, &root) != nil || len(root.Content) == 0 {
		return nil
	}
	return appendDuplicates(nil, root.Content[0], "")
}

func appendDuplicates(paths []string, node *yaml.Node, at string) []string {
	if node.Kind == yaml.SequenceNode {
		for i, item := range node.Content {
			paths = appendDuplicates(paths, item, at+fieldpath.Join(itemSegment(item, i)))
		}
		return paths
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Alias != nil {
			key = key.Alias
		}
		path := at + fieldpath.Join(key.Value)
		if seen[key.Value] && key.Tag != "!!merge" {
			paths = append(paths, path)
		}
		seen[key.Value] = true
		paths = appendDuplicates(paths, pair[1], path)
	}
	return paths
}

func itemSegment(item *yaml.Node, index int) string {
	for pair := range slices.Chunk(item.Content, 2) {
		if item.Kind == yaml.MappingNode && pair[0].Value == "name" && pair[1].Kind == yaml.ScalarNode {
			return "[name=" + pair[1].Value + "]"
		}
	}
	return strconv.Itoa(index)
}

// hasTypedKey reports whether a key may have been a number or a boolean. To a strict reader 80 and "80" are two keys, and JSON has room for one.
func hasTypedKey(value any) bool {
	members, _ := value.(map[string]any)
	for key, member := range members {
		if key == "true" || key == "false" || strings.IndexAny(key, "0123456789-") == 0 || hasTypedKey(member) {
			return true
		}
	}
	items, _ := value.([]any)
	return slices.ContainsFunc(items, hasTypedKey)
}

// duplicatesMark carries an object's Duplicates through a build. Kustomize keeps annotations
// with this prefix even when a patch replaces all others.
const duplicatesMark = "internal.config.kubernetes.io/countersign-duplicates"

// writeResource adds an object to a file of resources for Kustomize.
func writeResource(stream *bytes.Buffer, object Object) (err error) {
	if len(object.Duplicates) > 0 {
		paths, _ := json.Marshal(object.Duplicates) // Strings always can be.
		if object.Value, err = with(object.Value, string(paths), "metadata", "annotations", duplicatesMark); err != nil {
			return err
		}
	}
	stream.WriteString("---\n")
	return json.NewEncoder(stream).Encode(object.Value)
}

// takeDuplicates removes the mark of writeResource from an object that a build has just made.
func (o *Object) takeDuplicates() {
	metadata := Map(o.Value, "metadata")
	annotations := Map(metadata, "annotations")
	if json.Unmarshal([]byte(Text(annotations[duplicatesMark])), &o.Duplicates) != nil {
		return
	}
	if delete(annotations, duplicatesMark); len(annotations) == 0 {
		delete(metadata, "annotations")
	}
}
