package yamledit

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The parser says where a node starts and nothing else. This file finds the other offsets.

const (
	blanks     = " \t"
	whitespace = " \t\r\n"
)

// entry is a member of a map or an item of a list.
type entry struct {
	start int // of the key, the dash or a flow item
	mark  int // just past the colon or the dash
	end   int
	key   *yaml.Node
	value *yaml.Node
}

func (f *file) at(i int) byte {
	if i < 0 || i >= len(f.text) {
		return 0
	}
	return f.text[i]
}

func (f *file) start(n *yaml.Node) int {
	if n.Line < 1 || n.Line > len(f.lines) {
		return len(f.text)
	}
	i := f.lines[n.Line-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(f.text[i:])
		i += size
	}
	return i
}

func (f *file) skip(i int, set string) int {
	for i < len(f.text) && strings.IndexByte(set, f.text[i]) >= 0 {
		i++
	}
	return i
}

// token returns the next offset that is neither white space nor comment.
func (f *file) token(i int) int {
	for i = f.skip(i, whitespace); f.at(i) == '#'; {
		i = f.skip(f.lineEnd(i), whitespace)
	}
	return i
}

// afterProperties returns the offset just past a node's anchor and tag, or its start if it has neither.
func (f *file) afterProperties(n *yaml.Node) int {
	i := f.start(n)
	for _, present := range []bool{n.Anchor != "", n.Style&yaml.TaggedStyle != 0} {
		if !present {
			continue
		}
		for i = f.token(i); i < len(f.text) && strings.IndexByte(whitespace+",]}", f.text[i]) < 0; {
			i++
		}
	}
	return i
}

func (f *file) content(n *yaml.Node) int { return f.token(f.afterProperties(n)) }

func (f *file) lineStart(i int) int { return strings.LastIndexByte(f.text[:i], '\n') + 1 }

// lineEnd returns the offset of the line break at or after i.
func (f *file) lineEnd(i int) int {
	if n := strings.IndexAny(f.text[i:], "\r\n"); n >= 0 {
		return i + n
	}
	return len(f.text)
}

func (f *file) nextLine(i int) int {
	if n := strings.IndexByte(f.text[i:], '\n'); n >= 0 {
		return i + n + 1
	}
	return len(f.text)
}

func (f *file) column(i int) int { return utf8.RuneCountInString(f.text[f.lineStart(i):i]) }

func (f *file) startsLine(i int) bool { return f.skip(f.lineStart(i), blanks) == i }

func (f *file) indentOf(i int) string { return f.text[f.lineStart(i):f.skip(f.lineStart(i), blanks)] }

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isBlockScalar(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func isBlockCollection(n *yaml.Node) bool { return len(n.Content) > 0 && !isFlow(n) }

// isOmitted reports a null that is written as nothing at all.
func isOmitted(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
}

func (f *file) entries(n *yaml.Node) []entry {
	var out []entry
	if n.Kind == yaml.MappingNode {
		for i := 0; i < len(n.Content); i += 2 {
			e := entry{start: f.start(n.Content[i]), key: n.Content[i], value: n.Content[i+1]}
			if e.mark = f.end(e.key); f.at(f.token(e.mark)) == ':' {
				e.mark = f.token(e.mark) + 1
			}
			out = append(out, f.finish(e))
		}
		return out
	}
	next := f.afterProperties(n)
	for _, item := range n.Content {
		e := entry{start: f.start(item), mark: f.start(item), value: item}
		if !isFlow(n) {
			e.start = f.token(next)
			e.mark = min(e.start+1, len(f.text))
		}
		e = f.finish(e)
		out, next = append(out, e), e.end
	}
	return out
}

func (f *file) finish(e entry) entry {
	e.end = e.mark
	if !isOmitted(e.value) || e.value.Anchor != "" || e.value.Style != 0 {
		e.end = max(e.mark, f.end(e.value))
	}
	return e
}

// end returns the offset just past a node's last character.
func (f *file) end(n *yaml.Node) int {
	switch {
	case n.Kind == yaml.AliasNode:
		return min(f.start(n)+1+len(n.Value), len(f.text))
	case isOmitted(n):
		return f.afterProperties(n)
	case n.Kind == yaml.ScalarNode:
		return f.scalarEnd(n)
	}
	last := min(f.content(n)+1, len(f.text))
	if entries := f.entries(n); len(entries) > 0 {
		last = entries[len(entries)-1].end
	}
	if !isFlow(n) {
		return last
	}
	if last = f.token(last); f.at(last) == ',' {
		last = f.token(last + 1)
	}
	return min(last+1, len(f.text))
}

func (f *file) scalarEnd(n *yaml.Node) int {
	i := f.content(n)
	switch {
	case isBlockScalar(n):
		return f.lineEnd(f.spell(f.lineEnd(i), n.Value))
	case n.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) == 0:
		return f.spell(i, n.Value)
	}
	quote := f.at(i)
	for i++; i < len(f.text); i++ {
		switch c := f.text[i]; {
		case quote == '"' && c == '\\', quote == '\'' && c == quote && f.at(i+1) == quote:
			i++
		case c == quote:
			return i + 1
		}
	}
	return len(f.text)
}

// spell walks over an unquoted value. Having no escapes, it differs from its text only in white space.
func (f *file) spell(i int, value string) int {
	for j := range len(value) {
		if strings.IndexByte(whitespace, value[j]) < 0 {
			i = min(f.skip(i, whitespace)+1, len(f.text))
		}
	}
	return i
}
