package yamledit

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Sharing says what a change does to a value that an anchor and its aliases share.
type Sharing int

const (
	// Refuse gives ErrShared.
	Refuse Sharing = iota
	// AtAnchor changes the value under its anchor, and so wherever it is used. It follows an alias only if that is the anchor's only one.
	AtAnchor
	// Apart gives the path a value of its own, and leaves every other as it is.
	Apart
)

// aliases returns the aliases of a node in the order of the text, each with the map or list that holds it.
func (f *file) aliases(n *yaml.Node) (found [][2]*yaml.Node) {
	var visit func(parent *yaml.Node)
	visit = func(parent *yaml.Node) {
		for _, child := range parent.Content {
			if visit(child); child.Alias == n {
				found = append(found, [2]*yaml.Node{child, parent})
			}
		}
	}
	for _, root := range f.roots {
		if n.Anchor != "" {
			visit(root)
		}
	}
	return found
}

func (f *file) aliased(n *yaml.Node) bool { return f.aliases(n) != nil }

// atAnchor makes a step where its value is written. Only that value is checked, as others are meant to follow.
func (f *file) atAnchor(document int, s step, comment string, want []any) (*file, error) {
	parent, last := f.roots[document], s.last()
	for n, segment := range s.path {
		i := position(parent, segment)
		if i < 0 && n < len(s.path)-1 {
			return nil, ErrShared
		}
		if i < 0 || n == len(s.path)-1 && s.verb != replace {
			break
		}
		child := f.entries(parent)[i].value
		if child.Kind == yaml.AliasNode && len(f.aliases(child.Alias)) > 1 {
			return nil, ErrShared
		}
		switch {
		case n < len(s.path)-1 && child.Kind == yaml.AliasNode:
			parent = child.Alias
		case n < len(s.path)-1:
			parent = child
		case child.Kind == yaml.AliasNode:
			if parent, last = holder(f.roots[document], child.Alias); parent == nil {
				return nil, ErrShared
			}
		}
	}
	at := slices.Concat([]string{strconv.Itoa(document)}, s.path[:len(s.path)-1])
	if s.verb == replace {
		at = append(at, s.last())
	}
	wanted, _ := Get(want, at...)
	for _, text := range f.splices(document, parent, step{s.verb, []string{last}, s.value}, comment) {
		if next, err := parse([]byte(text)); err == nil {
			if got, _ := Get(next.values, at...); Equal(got, wanted) {
				return next, f.checkComments(document, s, next)
			}
		}
	}
	return nil, ErrShared
}

// holder returns the map or list that holds a node, and the segment that names it there.
func holder(root, n *yaml.Node) (*yaml.Node, string) {
	for i, child := range root.Content {
		switch {
		case child == n && root.Kind == yaml.SequenceNode:
			return root, strconv.Itoa(i)
		case child == n && i%2 == 1:
			return root, root.Content[i-1].Value
		}
		if parent, segment := holder(child, n); parent != nil {
			return parent, segment
		}
	}
	return nil, ""
}

// apart returns the file with the same values, of which one less on a step's path is shared.
func (f *file) apart(document int, s step) (*file, error) {
	for _, text := range f.partings(document, s) {
		if next, err := parse([]byte(text)); err == nil && Equal(next.values, f.values) {
			return next, nil
		}
	}
	return nil, ErrShared
}

func (f *file) partings(document int, s step) []string {
	root, path := f.roots[document], s.path
	if s.verb == insert {
		path = path[:len(path)-1]
	}
	parent, value := root, f.values[document]
	for n, segment := range path {
		value, _ = Get(value, segment)
		c, i := collection{file: f, layout: f.layout(root), node: parent, entries: f.entries(parent)}, position(parent, segment)
		if i < 0 { // It comes with <<, which merges only the top level.
			if s.verb == remove && n == len(path)-1 {
				return nil
			}
			return c.insert(step{insert, []string{segment}, value})
		}
		switch e := c.entries[i]; {
		case e.value.Kind == yaml.AliasNode && e.value.Alias.Kind == yaml.MappingNode && !isFlow(parent) && s.verb != remove && n < len(s.path)-1:
			if e.key == nil {
				return []string{f.splice(cut{f.start(e.value), f.start(e.value), "<<: "})}
			}
			return []string{c.put(e, "", indent([]string{"<<: *" + e.value.Value}, c.step), false)}
		case e.value.Kind == yaml.AliasNode:
			return c.replace(e, value)
		case f.aliased(e.value):
			return f.anchorMoved(root, e.value, value)
		default:
			parent = e.value
		}
	}
	return nil
}

// anchorMoved returns the text in which a node's first alias has become its anchor, with a copy of its value.
func (f *file) anchorMoved(root, n *yaml.Node, value any) (texts []string) {
	alias, parent := f.aliases(n)[0][0], f.aliases(n)[0][1]
	anchor := "&" + n.Anchor
	from := f.start(n) + strings.Index(f.text[f.start(n):], anchor)
	dropped := cut{from, f.skip(from+len(anchor), blanks), ""}
	if f.lineEnd(from) == dropped.to {
		dropped.from = len(strings.TrimRight(f.text[:from], blanks))
	}
	start := f.start(alias)
	end := start + len(anchor)
	c := collection{file: f, layout: f.layout(root), node: parent, entries: f.entries(parent)}
	if i := slices.IndexFunc(c.entries, func(e entry) bool { return e.value == alias }); i >= 0 && !isFlow(parent) {
		head, body := c.underKey(value, "")
		texts = append(texts, f.splice(dropped, cut{start, end, strings.TrimSpace(anchor + " " + head)}, cut{f.lineEnd(end), f.lineEnd(end), c.below(body, f.column(c.entries[i].start))}))
	}
	return append(texts, f.splice(dropped, cut{start, end, anchor + " " + inline(value, true)}))
}
