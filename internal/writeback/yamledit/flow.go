package yamledit

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// flowValue writes a value for the place of an entry: as indented JSON in a JSON file that is indented.
func (c collection) flowValue(value any, like entry) string {
	switch s, isString := value.(string); {
	case !c.json:
		return inline(value, true)
	case isString:
		return doubleQuoted(s)
	case !c.startsLine(like.start):
		return asJSON(value, "", "")
	}
	own := c.indentOf(like.start)
	step := strings.TrimPrefix(own, c.indentOf(c.content(c.node)))
	return strings.ReplaceAll(asJSON(value, own, step), "\n", c.newline)
}

func (c collection) replaceFlow(e entry, value any) []string {
	text, ok := requoted(e.value, value)
	if !ok {
		text = c.flowValue(value, e)
	}
	if isOmitted(e.value) {
		return []string{c.splice(cut{e.end, e.end, " " + text}), c.splice(cut{e.end, e.end, ": " + text})}
	}
	return []string{c.splice(cut{c.content(e.value), e.end, text}), c.splice(cut{c.start(e.value), e.end, text})}
}

func (c collection) insertFlow(s step) []string {
	last := c.entries[len(c.entries)-1]
	text, gap := c.flowValue(s.value, last), " "
	if c.node.Kind == yaml.MappingNode {
		text = c.flowValue(s.last(), last) + ": " + text
	}
	if c.startsLine(last.start) {
		gap = c.newline + c.indentOf(last.start)
	}
	if c.node.Kind == yaml.SequenceNode && s.index() < len(c.entries) {
		at := c.entries[s.index()].start
		return []string{c.splice(cut{at, at, text + "," + gap})}
	}
	attempts := []string{c.splice(cut{last.end, last.end, "," + gap + text})}
	// A comment behind the last entry stays behind it.
	if rest := c.skip(last.end, blanks+","); c.at(rest) == '#' && gap != " " {
		end, comma := c.lineEnd(rest), ","
		if strings.Contains(c.text[last.end:rest], ",") {
			comma, text = "", text+","
		}
		return append([]string{c.splice(cut{last.end, last.end, comma}, cut{end, end, gap + text})}, attempts...)
	}
	return attempts
}

func (c collection) removeFlow(i int) []string {
	e := c.entries[i]
	var cuts []cut
	from, to := e.start, e.end
	if comma := c.token(e.end); c.at(comma) == ',' {
		to = c.skip(comma+1, blanks)
	} else if i > 0 {
		comma = c.token(c.entries[i-1].end)
		if c.skip(comma+1, whitespace) >= e.start {
			return []string{c.splice(cut{comma, e.end, ""})}
		}
		cuts = append(cuts, cut{comma, comma + 1, ""})
	}
	if rest := c.skip(to, blanks); c.startsLine(from) && (rest == c.lineEnd(to) || c.at(rest) == '#') {
		from, to = c.lineStart(from), c.nextLine(to)
	}
	return []string{c.splice(append(cuts, cut{from, to, ""})...)}
}
