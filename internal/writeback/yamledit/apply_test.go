package yamledit_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// change builds a change from a slash-separated path and a JSON value. An empty value removes.
func change(t testing.TB, path, value string) yamledit.Change {
	t.Helper()
	c := yamledit.Change{Path: strings.Split(path, "/"), Remove: value == ""}
	if value != "" {
		if err := json.Unmarshal([]byte(value), &c.Value); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

var splices = []struct{ name, before, path, value, after string }{
	{"a comment and its spacing stay", "a:   1   # why\nb: 2\n", "a", `3`, "a:   3   # why\nb: 2\n"},
	{"double quotes stay", "a: \"x\"\n", "a", `"y z"`, "a: \"y z\"\n"},
	{"single quotes stay", "a: 'it''s' # c\n", "a", `"o'k"`, "a: 'o''k' # c\n"},
	{"a number drops the quotes", "a: \"1\"\n", "a", `2`, "a: 2\n"},
	{"an unshared anchor stays", "a: &n 1\n", "a", `2`, "a: &n 2\n"},
	{"a tag stays", "a: !!str 1\n", "a", `"x"`, "a: !!str x\n"},
	{"a tag that no longer fits goes", "a: !!str 1\n", "a", `2`, "a: 2\n"},
	{"a value on its own line", "a:\n  x\nb: 1\n", "a", `"z"`, "a:\n  z\nb: 1\n"},
	{"a plain value over two lines", "a: one\n  two\nb: 1\n", "a", `"x"`, "a: x\nb: 1\n"},
	{"wide characters before the value", "é日本: {ü: 1, b: 2}\n", "é日本/b", `3`, "é日本: {ü: 1, b: 3}\n"},
	{"CR alone", "a:\r  b: 1 # c\rd: 2\r", "a/c/d", `2`, "a:\r  b: 1 # c\r  c:\r    d: 2\rd: 2\r"},
	{"CRLF and a BOM", "\ufeffa:\r\n  b: 1\r\n", "a/c/d", `2`, "\ufeffa:\r\n  b: 1\r\n  c:\r\n    d: 2\r\n"},
	{"no final line break", "a: 1", "b", `2`, "a: 1\nb: 2"},
	{"four-space indentation", "a:\n    b: 1\n", "c/d/e", `1`, "a:\n    b: 1\nc:\n    d:\n        e: 1\n"},
	{"lists without indentation", "a:\n- 1\n", "b", `[{"name":"x","v":[1]}]`, "a:\n- 1\nb:\n- name: x\n  v:\n  - 1\n"},
	{"a new key goes below indented comments", "a: {}\n  # b: 1\n# next\n", "c", `1`, "a: {}\n  # b: 1\nc: 1\n# next\n"},
	{"an empty map grows", "a: {} # c\nb: 1\n", "a/x", `1`, "a: # c\n  x: 1\nb: 1\n"},
	{"a null grows", "a:\nb: 1\n", "a/x", `1`, "a:\n  x: 1\nb: 1\n"},
	{"an empty file grows", "# only\n", "a/b", `1`, "# only\na:\n  b: 1\n"},
	{"an item by key", "c:\n  - name: a\n    v: 1\n  - name: b\n    v: 1\n", "c/[name=b]/v", `2`, "c:\n  - name: a\n    v: 1\n  - name: b\n    v: 2\n"},
	{"a new item by key", "c:\n  - name: a\n", "c/[name=b]/v", `2`, "c:\n  - name: a\n  - name: b\n    v: 2\n"},
	{"a list keeps its common items", "l:\n  - a # 1\n  # 2\n  - 'b'\n  - c\n", "l", `["z","a","b"]`, "l:\n  - z\n  - a # 1\n  # 2\n  - 'b'\n"},
	{"a list item is edited in place", "l:\n- name: a # 1\n  v: 1\n- name: b\n", "l", `[{"name":"a","v":2}]`, "l:\n- name: a # 1\n  v: 2\n"},
	{"a list replaced by a scalar", "a: # c\n  - 1\n  - 2\nb: 1\n", "a", `"x"`, "a: x # c\nb: 1\n"},
	{"a key is removed with its lines", "a: 1\n# b\nb:\n  c: 1 # c\nd: 1\n", "b", ``, "a: 1\n# b\nd: 1\n"},
	{"the first key of an item is removed", "- a: 1\n  b: 2\n", "0/a", ``, "- b: 2\n"},
	{"the last key is removed", "a:\n  b: 1\nc: 1\n", "a/b", ``, "a: {}\nc: 1\n"},
	{"the last line is removed", "a: 1\nb: 2", "b", ``, "a: 1"},
	{"a block scalar keeps its shape", "a: | # c\n    x\n\n    y\nb: 1\n", "a", `"x\n\nz\n"`, "a: | # c\n    x\n\n    z\nb: 1\n"},
	{"a block scalar's chomping follows", "a: |\n  x\n", "a", `"x\ny"`, "a: |-\n  x\n  y\n"},
	{"a folded scalar stays folded", "a: >-\n  x\n  y\n", "a", `"p q"`, "a: >-\n  p q\n"},
	{"a neighbouring block scalar stays", "a: |+\n  x\n\nb: 1\n", "b", `2`, "a: |+\n  x\n\nb: 2\n"},
	{"a key beside a final block scalar", "a: |\n  x", "b", `1`, "b: 1\na: |\n  x"},
	{"a new multi-line string", "a: x # c\n", "a", `"p\nq\n"`, "a: | # c\n  p\n  q\n"},
	{"an inherited key is overridden", "x: &d {a: 1}\nz:\n  <<: *d\n", "z/a", `2`, "x: &d {a: 1}\nz:\n  <<: *d\n  a: 2\n"},
	{"a flow map grows", "a: {b: 1}\n", "a/c", `"x,y"`, "a: {b: 1, c: \"x,y\"}\n"},
	{"a flow list shrinks", "a: [x, z, w]\n", "a", `["x"]`, "a: [x]\n"},
	{"a comment in a flow list stays", "a: [\n  x, # 1\n]\n", "a", `["x","z"]`, "a: [\n  x, # 1\n  z,\n]\n"},
	{"JSON is replaced", `{"a":{"b":"x"}}`, "a/b", `"z"`, `{"a":{"b":"z"}}`},
	{"JSON grows", "{\n\t\"a\": 1\n}\n", "b/c", `"x"`, "{\n\t\"a\": 1,\n\t\"b\": {\n\t\t\"c\": \"x\"\n\t}\n}\n"},
	{"JSON shrinks at the end", "{\n  \"a\": 1,\n  \"b\": 2\n}\n", "b", ``, "{\n  \"a\": 1\n}\n"},
	{"JSON shrinks at the start", "{\n  \"a\": 1,\n  \"b\": 2\n}\n", "a", ``, "{\n  \"b\": 2\n}\n"},
}

func TestSplicesOnlyTheValue(t *testing.T) {
	for _, c := range splices {
		t.Run(c.name, func(t *testing.T) {
			text := []byte(c.before)
			for _, round := range []string{"once", "twice"} {
				var err error
				if text, err = yamledit.Apply(text, 0, change(t, c.path, c.value)); err != nil || string(text) != c.after {
					t.Fatalf("applied %s: got %q, %v; want %q", round, text, err, c.after)
				}
			}
		})
	}
}

func TestQuotesWhatCouldBeMisread(t *testing.T) {
	quoted := []string{"", "123", "12.10", "1e3", "0755", "0x1F", "0o7", "1_000", "12:30", "2024-01-02", "yes", "No", "on", "y", "~", "null",
		"True", ".inf", "-", "a: b", "a #b", "*x", "&x", "@x", "!x", "=", "<<", " x", "x ", "x:", "{x}", "'x'"}
	plain := []string{"500m", "1Gi", "1.2.3", "v1", "nginx:1.27", "--port=80", "/etc/x", "a b", "http://x/y?z=1"}
	for i, s := range append(quoted, plain...) {
		want := "a: " + s + "\n"
		if i < len(quoted) {
			want = `a: "` + s + "\"\n"
		}
		if got, err := yamledit.Apply([]byte("a: old\n"), 0, yamledit.Change{Path: []string{"a"}, Value: s}); string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestLeavesOtherDocumentsAlone(t *testing.T) {
	got, err := yamledit.Apply([]byte("---\na: 1\n---\n# empty\n---\na: 1\n...\n"), 2, change(t, "a", "2"))
	if want := "---\na: 1\n---\n# empty\n---\na: 2\n...\n"; string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestCommentComesAndGoesWithItsEntry(t *testing.T) {
	const before = "l:\n  # theirs\n  - a\n"
	add := change(t, "l", `["a","b"]`)
	add.Comment = "one\u2028x: 1\r\ntwo"
	added, err := yamledit.Apply([]byte(before), 0, add)
	if want := before + "  # countersign: one x: 1\n  # countersign: two\n  - b\n"; string(added) != want {
		t.Fatalf("got %q, %v; want %q", added, err, want)
	}
	if removed, err := yamledit.Apply(added, 0, change(t, "l", `["a"]`)); string(removed) != before {
		t.Errorf("got %q, %v; want %q", removed, err, before)
	}
}

func TestRefusesSharedAnchors(t *testing.T) {
	const text = "a: &m {x: 1}\nb: *m\nc: &s 1\nd: *s\ne:\n  <<: *m\n"
	for _, c := range [][2]string{{"a/x", "2"}, {"a/new", "2"}, {"b/x", "2"}, {"c", "2"}, {"d", "2"}, {"a", ""}, {"e/x", ""}} {
		if got, err := yamledit.Apply([]byte(text), 0, change(t, c[0], c[1])); !errors.Is(err, yamledit.ErrShared) {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
}

func TestRejectsBadInput(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 9) + "]\n"
	}
	for text, want := range map[string]string{
		bomb: "too many values", "a: &a [*a]": "too many values", "\xff\xfea\x00": "not UTF-8", "a: [": "line 1",
		"a: 1": "neither a map nor a list", "a: [{k: 1}, {k: 1}]": "no single item",
	} {
		if _, err := yamledit.Apply([]byte(text), 0, change(t, "a/[k=1]/b", "1")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestAValueWithCommentsInsideIsNotRewritten(t *testing.T) {
	asList := yamledit.Change{Path: []string{"env"}, Value: []any{"A", "B"}}
	for _, text := range []string{"env:\n  A: 1\n  # C: 3\n  B: 2\n", "env:\n  A: 1 # why\n  B: 2\n", "env:\n  A: 1\n  B: 2 # why\n", "env: {\n  A: 1, # why\n}\n"} {
		if got, err := yamledit.Apply([]byte(text), 0, asList); err == nil || !strings.Contains(err.Error(), "comment") {
			t.Errorf("%q becomes %q, %v", text, got, err)
		}
	}
	const want = "env: # kept\n  - A\n  - B\n# next\nb: 1\n"
	if got, err := yamledit.Apply([]byte("env: # kept\n  A: 1\n# next\nb: 1\n"), 0, asList); string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
