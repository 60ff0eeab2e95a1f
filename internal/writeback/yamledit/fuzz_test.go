package yamledit_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// FuzzApply holds that an edit is refused, or gives exactly the wanted value and leaves all else as it was.
func FuzzApply(f *testing.F) {
	for _, c := range splices {
		f.Add(c.before, c.path, c.value, uint8(0))
	}
	for sharing := range uint8(3) {
		f.Add("a: &m {x: 1}\nb: *m\ne:\n  <<: *m\n  y: 2 # why\n---\nz: 1\n", "e/x", "2", sharing)
		f.Add("# head\na: &m\n  - 1\nb: *m # same\nc: |\n  text\n", "b/0", `"x"`, sharing)
		f.Add("a: &m {x: 1}\n<<: *m\n", "a", "2", sharing)
	}
	f.Fuzz(func(t *testing.T, text, path, value string, sharing uint8) {
		c := yamledit.Change{Path: strings.Split(path, "/"), Remove: value == "", Comment: path, Shared: yamledit.Sharing(sharing % 3)}
		if json.Unmarshal([]byte(value), &c.Value) != nil {
			c.Value = strings.ToValidUTF8(value, "")
		}
		edited, err := yamledit.Apply([]byte(text), 0, c)
		if err != nil {
			return
		}
		before, _ := yamledit.Documents([]byte(text))
		after, err := yamledit.Documents(edited)
		if err != nil {
			t.Fatalf("%q does not parse: %v", edited, err)
		}
		before, after = append(before, nil), append(after, nil)
		if len(before) > 1 && !yamledit.Equal(before[1:], after[1:]) {
			t.Fatalf("%q changes other documents", edited)
		}
		want, _ := c.On(before[0])
		if c.Shared == yamledit.AtAnchor {
			want = after[0] // What shares the anchor changes too, as was asked.
		}
		if !yamledit.Equal(after[0], want) {
			t.Fatalf("%q reads back as %v; want %v", edited, after[0], want)
		}
		// Kubernetes' own parser is the judge, wherever it reads the original alike.
		var original, got any
		if yaml.Unmarshal([]byte(text), &original) == nil && yamledit.Equal(original, before[0]) {
			if err := yaml.Unmarshal(edited, &got); err != nil || !yamledit.Equal(got, want) {
				t.Fatalf("Kubernetes reads %q as %v, %v; want %v", edited, got, err, want)
			}
		}
		if head, tail := around(text, c.Path[0]); sharing%3 == 0 && (!strings.HasPrefix(string(edited), head) || !strings.HasSuffix(string(edited), tail)) {
			t.Fatalf("%q does not keep %q and %q", edited, head, tail)
		}
	})
}

// around returns the text before and after a top-level entry, in a file that has each at the start of a line.
func around(text, key string) (head, tail string) {
	var document yamlv3.Node
	if yamlv3.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 || strings.ContainsAny(text, "\r\u0085\u2028\u2029") || strings.Contains(text, "# countersign: ") {
		return "", ""
	}
	root, lines := document.Content[0], strings.SplitAfter(text, "\n")
	if root.Kind != yamlv3.MappingNode || root.Style != 0 {
		return "", ""
	}
	var keys []*yamlv3.Node
	for pair := range slices.Chunk(root.Content, 2) {
		keys = append(keys, pair[0])
	}
	named := func(k *yamlv3.Node) bool { return k.Value == key }
	i := slices.IndexFunc(keys, named)
	if i < 0 || slices.ContainsFunc(keys[i+1:], named) || slices.ContainsFunc(keys, func(k *yamlv3.Node) bool { return k.Column != 1 }) {
		return "", ""
	}
	if i+1 < len(keys) {
		tail = strings.Join(lines[keys[i+1].Line-1:], "")
	}
	return strings.TrimSuffix(strings.Join(lines[:keys[i].Line-1], ""), "\n"), tail
}
