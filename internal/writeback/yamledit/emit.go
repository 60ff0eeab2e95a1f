package yamledit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// commentPrefix marks the comments that Apply writes, which are the only ones it takes from above a removed entry.
const commentPrefix = "# countersign: "

var (
	plainText = regexp.MustCompile(`^(-{0,2}[\pL\pN_/$(]|\.+/)[\pL\pN_./:@=+*~$%()<>|;^?!&'"\\ ,{}\[\]-]*$`)
	// ambiguous matches what YAML 1.1 or 1.2 reads as a number, a time, a boolean or null.
	ambiguous = regexp.MustCompile(`(?i)^([-+]?[0-9_]*\.?[0-9_]*(e[-+]?[0-9_]+)?|[-+]?0_*[xob][-+0-9a-f_]+|` +
		`[-+]?[0-9][0-9_]*(:[0-9]+)+(\.[0-9_]*)?|[0-9]{4}-[0-9]+-[0-9]+([t ].*)?|y|n|yes|no|on|off|true|false|null)$`)
	// leadingKeys come first in a new map, as people write manifests. The others follow by name.
	leadingKeys = []string{"apiVersion", "group", "version", "kind", "metadata", "name", "namespace", "target", "op", "path", "key"}
)

// layout is how a file indents.
type layout struct {
	step int // of a map under a key
	dash int // of a list under a key
}

// Marshal writes a map or a list as a new YAML document.
func Marshal(value any) []byte {
	return []byte(strings.Join(layout{step: 2, dash: 2}.block(value), "\n") + "\n")
}

// layout copies the indentation of the first nested map and the first nested list of a document.
func (f *file) layout(root *yaml.Node) layout {
	l := layout{step: -1, dash: -1}
	var visit func(n *yaml.Node)
	visit = func(n *yaml.Node) {
		for i, child := range n.Content {
			if n.Kind == yaml.MappingNode && i%2 == 1 && isBlockCollection(child) {
				if child.Kind == yaml.MappingNode && l.step < 0 {
					l.step = child.Content[0].Column - n.Content[i-1].Column
				} else if child.Kind == yaml.SequenceNode && l.dash < 0 {
					l.dash = f.column(f.content(child)) + 1 - n.Content[i-1].Column
				}
			}
			visit(child)
		}
	}
	visit(root)
	if l.step < 1 {
		l.step = 2
	}
	if l.dash < 0 {
		l.dash = l.step
	}
	return l
}

// block returns the lines of a value at column 0.
func (l layout) block(value any) []string {
	var lines []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range orderedKeys(value) {
			lines = append(lines, l.member(key, value[key], "")...)
		}
	case []any:
		for _, item := range value {
			lines = append(lines, l.item(item, "")...)
		}
	}
	if len(lines) == 0 {
		return []string{inline(value, false)}
	}
	return lines
}

func (l layout) member(key string, value any, comment string) []string {
	var above []string
	if list, ok := value.([]any); !ok || len(list) == 0 {
		above, comment = commentLines(comment), ""
	}
	head, body := l.underKey(value, comment)
	return slices.Concat(above, []string{strings.TrimSuffix(inline(key, false)+": "+head, " ")}, body)
}

// underKey returns what follows a key on its line, and the lines below. A list's comment goes above its first item.
func (l layout) underKey(value any, comment string) (head string, body []string) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) > 0 {
			return "", indent(append(commentLines(comment), l.block(value)...), l.step)
		}
	case []any:
		if len(value) > 0 {
			return "", indent(append(commentLines(comment), l.block(value)...), l.dash)
		}
	case string:
		if head, body, ok := literal(value); ok && strings.Contains(value, "\n") {
			return head, indent(body, l.step)
		}
	}
	return inline(value, false), nil
}

func (l layout) item(value any, comment string) []string {
	lines := l.block(value)
	return slices.Concat(commentLines(comment), []string{"- " + lines[0]}, indent(lines[1:], 2))
}

// literal returns a string as the header and lines of a block scalar, if it can be one without indicators that look beyond it.
func literal(s string) (head string, body []string, ok bool) {
	text, final := strings.CutSuffix(s, "\n")
	first := strings.TrimLeft(text, "\n")
	last := text[strings.LastIndexByte(text, '\n')+1:]
	odd := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) })
	if odd || strings.Trim(last, blanks) == "" || first[0] == ' ' || first[0] == '\t' {
		return "", nil, false
	}
	if head = "|-"; final {
		head = "|"
	}
	return head, strings.Split(text, "\n"), true
}

// inline returns a value on one line.
func inline(value any, inFlow bool) string {
	var parts []string
	switch value := value.(type) {
	case string:
		if isPlain(value, inFlow) {
			return value
		}
		return doubleQuoted(value)
	case map[string]any:
		for _, key := range orderedKeys(value) {
			parts = append(parts, inline(key, true)+": "+inline(value[key], true))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, inline(item, true))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return asJSON(value, "", "")
}

func isPlain(s string, inFlow bool) bool {
	return plainText.MatchString(s) && !ambiguous.MatchString(s) && !strings.Contains(s, ": ") &&
		!strings.HasSuffix(s, ":") && !strings.HasSuffix(s, " ") && (!inFlow || !strings.ContainsAny(s, ",:?[]{}"))
}

// doubleQuoted uses only the escapes that YAML and JSON share.
func doubleQuoted(s string) string {
	var b strings.Builder
	for _, r := range asJSON(s, "", "") {
		if r <= 0xffff && !unicode.IsPrint(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func asJSON(value any, prefix, step string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, step)
	_ = encoder.Encode(value) // A value that JSON cannot hold leaves nothing, which the check after each splice rejects.
	return strings.TrimSuffix(b.String(), "\n")
}

func orderedKeys(m map[string]any) []string {
	rank := func(key string) uint { return uint(slices.Index(leadingKeys, key)) }
	return slices.SortedFunc(maps.Keys(m), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
}

func commentLines(comment string) []string {
	var lines []string
	for line := range strings.Lines(comment) {
		words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
		if len(words) > 0 {
			lines = append(lines, commentPrefix+strings.Join(words, " "))
		}
	}
	return lines
}

func indent(lines []string, by int) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		if line != "" {
			out[i] = strings.Repeat(" ", by) + line
		}
	}
	return out
}
