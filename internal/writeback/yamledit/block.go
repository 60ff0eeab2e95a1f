package yamledit

import (
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// collection is the map or list that a step changes. Its methods return the text after each
// splice that may do the job, best first.
type collection struct {
	*file
	layout
	node    *yaml.Node
	entries []entry
	comment string
}

// below joins lines so that they can follow the end of a line.
func (c collection) below(lines []string, column int) string {
	var b strings.Builder
	for _, line := range indent(lines, column) {
		b.WriteString(c.newline + line)
	}
	return b.String()
}

func (c collection) insert(s step) []string {
	if isFlow(c.node) {
		return c.insertFlow(s)
	}
	if c.node.Kind == yaml.MappingNode {
		// A block scalar at the very end would swallow the new line break, so going before it is the second choice.
		lines, last := c.member(s.last(), s.value, c.comment), c.entries[len(c.entries)-1]
		return []string{c.after(last, lines), c.before(last, lines)}
	}
	lines, i := c.item(s.value, c.comment), s.index()
	var attempts []string
	if i > 0 {
		attempts = append(attempts, c.after(c.entries[i-1], lines))
	}
	if i < len(c.entries) {
		return append(attempts, c.before(c.entries[i], lines))
	}
	end := c.lineEnd(c.skip(c.entries[i-1].end, whitespace))
	return append(attempts, c.splice(cut{c.lineStart(end), c.lineStart(end), c.above(lines, c.column(c.entries[0].start))}))
}

func (c collection) above(lines []string, column int) string {
	return strings.Join(indent(lines, column), c.newline) + c.newline
}

// after adds lines below an entry, and below the comments that are indented under it.
func (c collection) after(e entry, lines []string) string {
	column, at := c.column(e.start), c.lineEnd(e.end)
	for {
		next := c.skip(c.nextLine(at), blanks)
		if c.at(next) != '#' || c.column(next) <= column {
			return c.splice(cut{at, at, c.below(lines, column)})
		}
		at = c.lineEnd(next)
	}
}

func (c collection) before(e entry, lines []string) string {
	column := c.column(e.start)
	if c.startsLine(e.start) {
		at := c.ownStart(e)
		return c.splice(cut{at, at, c.above(lines, column)})
	}
	return c.splice(cut{e.start, e.start, strings.TrimLeft(c.above(lines, column), " ") + strings.Repeat(" ", column)})
}

// ownStart returns the start of an entry's first line, counting the comments that Apply wrote above it.
func (c collection) ownStart(e entry) int {
	at := c.lineStart(e.start)
	for at > 0 && strings.HasPrefix(c.text[c.lineStart(at-1):], c.indentOf(e.start)+commentPrefix) {
		at = c.lineStart(at - 1)
	}
	return at
}

func (c collection) remove(i int) []string {
	if isFlow(c.node) {
		return c.removeFlow(i)
	}
	e := c.entries[i]
	next := c.nextLine(e.end)
	if !c.startsLine(e.start) {
		return []string{c.splice(cut{e.start, c.skip(next, whitespace), ""})}
	}
	from := c.ownStart(e)
	attempts := []string{c.splice(cut{from, next, ""}), c.splice(cut{from, c.lineStart(c.token(next)), ""})}
	if c.at(next-1) != '\n' { // The file ends without a line break, and goes on doing so.
		return append([]string{strings.TrimSuffix(attempts[0], c.newline)}, attempts...)
	}
	return attempts
}

func (c collection) replace(e entry, value any) []string {
	if isFlow(c.node) {
		return c.replaceFlow(e, value)
	}
	var attempts []string
	if s, ok := value.(string); ok && isBlockScalar(e.value) {
		attempts = c.refill(e, s)
	}
	head, body := c.underKey(value, c.comment)
	if quoted, ok := requoted(e.value, value); ok {
		head, body = quoted, nil
	}
	if lines := c.item(value, ""); e.key == nil && head == "" {
		head, body = lines[0][len("- "):], lines[1:]
	}
	return append(attempts, c.put(e, head, body, true), c.put(e, head, body, false), c.put(e, inline(value, false), nil, false))
}

// put writes an entry's value as a head on the entry's line and a body below. A comment on that line stays.
func (c collection) put(e entry, head string, body []string, keepProperties bool) string {
	old, from, to := e.value, e.mark, e.end
	if keepProperties && (old.Anchor != "" || old.Style&yaml.TaggedStyle != 0) {
		from = c.afterProperties(old)
	}
	gap := " "
	switch {
	case isOmitted(old):
	case isBlockScalar(old):
		to = c.skip(c.content(old), "|>+-0123456789")
	case c.content(old) > c.lineEnd(from):
		if to = from; old.Kind == yaml.ScalarNode && len(body) == 0 && head != "" {
			return c.splice(cut{c.content(old), e.end, head})
		}
	case keepProperties && from <= c.content(old):
		gap = c.text[from:c.content(old)]
	}
	if head == "" {
		gap = ""
	}
	return c.splice(cut{from, to, gap + head}, cut{c.lineEnd(to), c.lineEnd(e.end), c.below(body, c.column(e.start))})
}

// refill writes a string into an existing block scalar. Lines that stay the same keep their bytes.
func (c collection) refill(e entry, s string) []string {
	head, body, ok := literal(s)
	start := c.content(e.value)
	headEnd, lineEnd := c.skip(start, "|>+-0123456789"), c.lineEnd(start)
	if !ok || e.end == lineEnd {
		return nil
	}
	column := c.column(c.skip(lineEnd, whitespace))
	old := strings.Split(strings.ReplaceAll(c.text[c.nextLine(start):e.end], "\r\n", "\n"), "\n")
	lines := indent(body, column)
	for i := 0; i < min(len(lines), len(old)); i++ {
		if lines[i] == "" && len(old[i]) <= column && strings.TrimLeft(old[i], " ") == "" {
			lines[i] = old[i]
		}
	}
	fill := cut{lineEnd, e.end, c.below(lines, 0)}
	return []string{
		c.splice(fill),
		c.splice(cut{start + 1, headEnd, head[1:]}, fill),
		c.splice(cut{start, headEnd, head}, fill),
	}
}

// requoted writes a string in the quotes of the value that it replaces.
func requoted(old *yaml.Node, value any) (string, bool) {
	s, ok := value.(string)
	switch {
	case !ok || old.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0:
		return "", false
	case old.Style&yaml.SingleQuotedStyle != 0 && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(s, "'", "''") + "'", true
	}
	return doubleQuoted(s), true
}
