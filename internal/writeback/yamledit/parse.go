package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	bom = "\ufeff"
	// maxAliased bounds the values that aliases may expand to, since a few lines can stand for billions.
	maxAliased = 1 << 20
)

// yaml11Bools are the words that Kubernetes, which reads YAML 1.1, takes for booleans.
var yaml11Bools = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// file is a parsed text.
type file struct {
	text    string
	lines   []int // the offset of each line, as the parser counts lines
	roots   []*yaml.Node
	values  []any
	newline string
	json    bool
}

// Documents decodes every document of a text, numbered as Apply numbers them.
func Documents(text []byte) ([]any, error) {
	f, err := parse(bytes.TrimPrefix(text, []byte(bom)))
	if err != nil {
		return nil, err
	}
	return f.values, nil
}

func parse(text []byte) (*file, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("the file is not UTF-8; save it as UTF-8")
	}
	f := &file{text: string(text), lines: []int{0}, newline: "\n"}
	if i := bytes.IndexByte(text, '\n'); i > 0 && text[i-1] == '\r' {
		f.newline = "\r\n"
	}
	for i, r := range f.text {
		loneCR := r == '\r' && f.at(i+1) != '\n'
		if r == '\n' || loneCR || r == '\u0085' || r == '\u2028' || r == '\u2029' {
			f.lines = append(f.lines, i+utf8.RuneLen(r))
		}
	}
	values := decoder{budget: maxAliased + len(text), open: map[*yaml.Node]bool{}}
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		value, err := values.decode(document.Content[0])
		if err != nil {
			return nil, err
		}
		f.roots, f.values = append(f.roots, document.Content[0]), append(f.values, value)
	}
	f.json = len(f.roots) == 1 && len(f.roots[0].Content) > 0 && json.Valid(text)
	return f, nil
}

// decoder turns nodes into the values that Kubernetes would read.
type decoder struct {
	budget int
	open   map[*yaml.Node]bool
}

func (d *decoder) decode(n *yaml.Node) (any, error) {
	if d.budget--; d.budget < 0 || d.open[n] {
		return nil, errors.New("the file's aliases expand to too many values")
	}
	switch n.Kind {
	case yaml.AliasNode:
		d.open[n] = true
		defer delete(d.open, n)
		return d.decode(n.Alias)
	case yaml.MappingNode:
		return d.mapping(n)
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if list[i], err = d.decode(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return scalarValue(n)
}

func (d *decoder) mapping(n *yaml.Node) (any, error) {
	out := make(map[string]any, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if key.Kind != yaml.ScalarNode {
			return nil, errors.New("a key is not a scalar")
		}
		value, err := d.decode(n.Content[i+1])
		if err != nil {
			return nil, err
		}
		if key.ShortTag() != "!!merge" {
			out[key.Value] = value
		} else if !inherit(out, value) {
			return nil, fmt.Errorf("line %d: << takes a map or a list of maps", key.Line)
		}
	}
	return out, nil
}

// inherit adds the members that a map lacks, and reports whether there were only maps to take them from.
func inherit(into map[string]any, from any) bool {
	sources, isList := from.([]any)
	if !isList {
		sources = []any{from}
	}
	for _, source := range sources {
		members, isMap := source.(map[string]any)
		if !isMap {
			return false
		}
		for key, value := range members {
			if _, set := into[key]; !set {
				into[key] = value
			}
		}
	}
	return true
}

func scalarValue(n *yaml.Node) (any, error) {
	if b, ok := yaml11Bools[n.Value]; ok && n.Style == 0 {
		return b, nil
	}
	switch n.ShortTag() {
	case "!!null":
		return nil, nil
	case "!!bool", "!!int", "!!float":
		var value any
		err := n.Decode(&value)
		if f, ok := value.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
			return n.Value, err
		}
		return value, err
	}
	return n.Value, nil
}
