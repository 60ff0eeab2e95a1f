package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxSize is the most, in bytes, that one file may hold, also once its aliases are written out.
	MaxSize = 4 << 20
	// bytesPerValue gives the most values for a size. Real manifests take more than this for each.
	bytesPerValue = 16
	// maxDepth leaves room for a List around the deepest spec that admission takes.
	maxDepth = 128
	// maxKeys is low because the YAML library compares each key of a map with every other.
	maxKeys      = 5000
	maxDocuments = 1000
	// maxFaults is as many as anyone reads.
	maxFaults = 20
)

var (
	errTooDeep     = fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
	errTooManyKeys = fmt.Errorf("a map has more keys than the limit of %d", maxKeys)
)

// checkMarks bounds the parser, which builds all of a document's nodes before any can be counted. It needs a mark for each value.
func checkMarks(text []byte, limit int) error {
	marks, most := 0, 2*limit/bytesPerValue
	for _, mark := range []string{",", "[", "{", ":", "?", "-"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > most {
		return fmt.Errorf("it has more commas, colons, brackets and dashes than the limit of %d for YAML; split it", most)
	}
	return nil
}

// tally measures a file before its values are built.
type tally struct{ limit, bytes, values int }

func (t *tally) addValue() error {
	if t.values++; t.values > t.limit/bytesPerValue {
		return fmt.Errorf("it holds more values than the limit of %d", t.limit/bytesPerValue)
	}
	return nil
}

// addYAML counts a node as often as aliases repeat it, and refuses a repeated key, which the library would report once for each pair.
func (t *tally) addYAML(node *yaml.Node, depth int) error {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	err := t.addValue()
	switch t.bytes += len(node.Value); {
	case t.bytes > t.limit:
		err = fmt.Errorf("with its aliases written out, it is larger than the limit of %d MiB", t.limit>>20)
	case depth >= maxDepth && node.Kind != yaml.ScalarNode:
		err = errTooDeep
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		err = errTooManyKeys
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	keys := map[string]int{}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			if err := t.addYAML(child, depth+1); err != nil {
				return err
			}
			continue
		}
		if first, repeated := keys[child.Value]; repeated {
			return fmt.Errorf("line %d: mapping key %.100q already defined at line %d", child.Line, child.Value, first)
		}
		keys[child.Value] = child.Line
		t.bytes += len(child.Value)
	}
	return nil
}

// addJSON counts the decoder's next value, and refuses an integer that the API server would round.
func (t *tally) addJSON(decoder *json.Decoder, depth int) error {
	token, err := decoder.Token()
	if err = errors.Join(err, t.addValue()); err != nil {
		return err
	}
	if number, ok := token.(json.Number); ok {
		return checkInteger(string(number))
	}
	if _, opens := token.(json.Delim); !opens {
		return nil
	}
	if depth >= maxDepth {
		return errTooDeep
	}
	for members := 1; decoder.More(); members++ {
		if token == json.Delim('{') {
			if members > maxKeys {
				return errTooManyKeys
			}
			_, _ = decoder.Token() // The text is valid JSON, so this is the key.
		}
		if err := t.addJSON(decoder, depth+1); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
