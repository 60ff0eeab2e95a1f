package writeback

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/trace"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

var (
	documentStart = regexp.MustCompile(`(?m)^---`)
	// otherBreak is a line break to YAML and not to a trace.
	otherBreak = regexp.MustCompile(`\r[^\n]|[\x{85}\x{2028}\x{2029}]`)
)

// splitDocuments cuts rendered text into documents. Each starts with the line that its marker was on.
func splitDocuments(text string) []string { return documentStart.Split(text, -1) }

// outline is the target among the lines that its template renders.
type outline struct {
	lines     []trace.Line
	documents []string
	// text and object are the target's document, and root is nil unless the target is all of that.
	text   string
	object map[string]any
	root   level
}

// level is a value of the target, and its lines from its key or dash on.
type level struct {
	node     *yaml.Node
	from, to int
	// line and column are where the text begins that node was parsed from.
	line, column int
}

func newOutline(lines []trace.Line, find func(documents []string) (int, map[string]any)) outline {
	var all []string
	for _, line := range lines {
		all = append(all, line.Text)
	}
	o := outline{lines: lines, documents: splitDocuments(strings.Join(all, "\n"))}
	i, object := find(o.documents)
	if object == nil {
		return o
	}
	o.text, o.object = o.documents[i], object
	from := strings.Count(strings.Join(o.documents[:i], ""), "\n")
	var document yaml.Node
	if !otherBreak.MatchString(o.text) && yaml.Unmarshal([]byte(o.text), &document) == nil && len(document.Content) == 1 {
		if kind := memberIndex(document.Content[0], "kind"); kind >= 0 && document.Content[0].Content[kind+1].Value == object["kind"] {
			o.root = level{node: document.Content[0], from: from, to: from + strings.Count(o.text, "\n"), line: from}
		}
	}
	return o
}

// findTarget returns the target, and the number of its document. Of the names that fit, the longest counts.
func (p *planner) findTarget(documents []string) (number int, target map[string]any) {
	for i, document := range documents {
		if !render.MayDeclare([]byte(document), p.target.Kind, render.Text(p.object.Written, "metadata", "name")) {
			continue
		}
		objects, _ := render.Parse([]byte(strings.TrimSpace(document) + "\n"))
		for _, object := range objects {
			name := render.Text(object, "metadata", "name")
			if object["kind"] == p.target.Kind && p.mayName(name) && len(name) > len(render.Text(target, "metadata", "name")) {
				number, target = i, object
			}
		}
	}
	return number, target
}

// levels returns the target, and each value on the way to a path that it has. It goes into a string of values.
func (o outline) levels(path []string) (levels []level) {
	for at, i := o.root, 0; at.node != nil; i++ {
		var inner yaml.Node
		if i < len(path) && holdsValues(path[:i]) && at.node.Style&yaml.LiteralStyle != 0 && yaml.Unmarshal([]byte(at.node.Value), &inner) == nil && len(inner.Content) == 1 {
			at.line, at.node = at.from+1, inner.Content[0]
			at.column = indentOf(o.lines[at.line+at.node.Line-1].Text) - (at.node.Column - 1)
		}
		if levels = append(levels, at); i == len(path) {
			break
		}
		at = at.child(path[i])
	}
	return levels
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// starts returns the lines on which a level's members or items start.
func (l level) starts() (lines []int) {
	for i, node := range l.node.Content {
		if l.node.Kind == yaml.SequenceNode || i%2 == 0 {
			lines = append(lines, l.line+node.Line-1)
		}
	}
	return lines
}

func (l level) child(segment string) level {
	i, n := -1, -1
	if l.node.Kind == yaml.SequenceNode {
		i = itemIndex(l.node, segment)
		n = i
	} else if key := memberIndex(l.node, segment); key >= 0 {
		i, n = key/2, key+1
	}
	if i < 0 {
		return level{}
	}
	starts := l.starts()
	if l.node, l.from = l.node.Content[n], starts[i]; i+1 < len(starts) {
		l.to = max(l.from, starts[i+1]-1)
	}
	return l
}

// memberIndex returns the place of a key among a map's nodes, or -1. Of two equal keys, the last counts.
func memberIndex(node *yaml.Node, key string) int {
	for i := len(node.Content) - 2; i >= 0 && node.Kind == yaml.MappingNode; i -= 2 {
		if node.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func itemIndex(list *yaml.Node, segment string) int {
	if i, err := strconv.Atoi(segment); err == nil && i < len(list.Content) {
		return i
	}
	key, value, keyed := yamledit.Selector(segment)
	return slices.IndexFunc(list.Content, func(item *yaml.Node) bool {
		i := memberIndex(item, key)
		return keyed && i >= 0 && item.Content[i+1].Value == value
	})
}

// touches reports whether a key is read for a level's lines, or by a condition just above them.
func (l level) touches(read trace.Read) bool { return read.From <= l.to && read.To >= l.from-1 }

func (l level) isFlow() bool { return l.node.Style&yaml.FlowStyle != 0 }
