package yamledit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/writeback/yamledit"
)

var scalars = []any{"x", "two words", "", "yes", "007", "1.10", "a: b", "#", "é日本", "it's", `"q"`, "l1\nl2\n", "l1\n\nl2", " lead\nx", "t\n\n", "\t", "- x", 0.0, 7.0, 0.5, true, nil}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(4); {
	case depth > 0 && kind == 0:
		list := []any{}
		for range r.IntN(4) {
			list = append(list, randomValue(r, depth-1))
		}
		return list
	case depth > 0 && kind == 1:
		return randomMap(r, depth-1)
	}
	return scalars[r.IntN(len(scalars))]
}

func randomMap(r *rand.Rand, depth int) map[string]any {
	m := map[string]any{}
	for range r.IntN(5) {
		m[[]string{"a", "b", "name", "x.y/z", "on", "1"}[r.IntN(6)]] = randomValue(r, depth)
	}
	return m
}

func randomChange(r *rand.Rand, value any) yamledit.Change {
	c := yamledit.Change{Value: randomValue(r, 2), Remove: r.IntN(4) == 0}
	for len(c.Path) == 0 || r.IntN(3) > 0 {
		var options []string
		switch parent := value.(type) {
		case map[string]any:
			options = append(slices.Sorted(maps.Keys(parent)), "new")
		case []any:
			for i := range parent {
				options = append(options, strconv.Itoa(i))
			}
		}
		if options == nil {
			break
		}
		c.Path = append(c.Path, options[r.IntN(len(options))])
		value, _ = yamledit.Get(value, c.Path[len(c.Path)-1])
	}
	return c
}

// written returns a document as one of several programs would write it.
func written(t *testing.T, r *rand.Rand, document any) []byte {
	var text []byte
	var err error
	switch style := r.IntN(5); style {
	case 0:
		text, err = json.MarshalIndent(document, "", "  ")
	case 1:
		text, err = json.Marshal(document)
	case 2:
		text, err = yaml.Marshal(document)
	case 3:
		text, err = yamlv3.Marshal(document)
	default:
		text = yamledit.Marshal(document)
	}
	if err != nil {
		t.Fatal(err)
	}
	if r.IntN(3) == 0 {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text
}

// The judge is the YAML 1.1 parser that Kubernetes uses, which shares no code path with the editor's.
func TestAnyChangeReadsBackAndRepeatsAsNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		document := map[string]any{"first": "stays", "m": randomMap(r, 3), "z": randomValue(r, 3)}
		text := written(t, r, document)
		var original any
		if yaml.Unmarshal(text, &original) != nil || !yamledit.Equal(original, document) {
			continue // Those programs do not round-trip every string themselves.
		}
		c := randomChange(r, document)
		fail := func(format string, arguments ...any) {
			t.Fatalf("%#v on\n%s\n%s", c, text, fmt.Sprintf(format, arguments...))
		}
		want, _ := c.On(document)
		edited, err := yamledit.Apply(text, 0, c)
		if err != nil {
			fail("%v", err)
		}
		var got any
		if err := yaml.Unmarshal(edited, &got); err != nil || !yamledit.Equal(got, want) {
			fail("reads back wrongly (%v):\n%s", err, edited)
		}
		if json.Valid(text) && !json.Valid(edited) {
			fail("is no longer JSON:\n%s", edited)
		}
		if bytes.Contains(text, []byte("\r\n")) && bytes.Count(edited, []byte("\n")) != bytes.Count(edited, []byte("\r\n")) {
			fail("mixes line ends: %q", edited)
		}
		if c.Path[0] != "first" && !bytes.HasPrefix(edited, bytes.Split(text, []byte("stays"))[0]) {
			fail("changes what comes before:\n%s", edited)
		}
		if again, err := yamledit.Apply(edited, 0, c); !c.Remove && (err != nil || !bytes.Equal(again, edited)) {
			fail("changes again (%v):\n%s", err, again)
		}
	}
}
