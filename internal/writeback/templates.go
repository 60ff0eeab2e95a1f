package writeback

import (
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A chart that lives beside its owner often spells a field out. The change is made in what the template
// renders, and then carried back to the lines that spell it out.

// rewording is an edit of one template.
type rewording struct {
	source
	splices []splice
}

// templateCandidates edits the templates of a chart in the checkout, where no action has a say in the field.
func (p *planner) templateCandidates(s *search) (candidates []candidate) {
	var ways []rewording
	for i, c := range s.changes {
		next := p.rewordings(s, c)
		if i == 0 {
			ways = next
			continue
		}
		if len(ways) == 0 || len(next) == 0 || next[0].name != ways[0].name {
			return nil
		}
		ways = []rewording{{ways[0].source, slices.Concat(ways[0].splices, next[0].splices)}}
	}
	for _, way := range ways {
		text := way.edited(way.splices...)
		file := p.fileOf(way.source, text)
		c := wholeFile(file.Path, file.Before, string(file.After))
		c.promising = func(ctx context.Context) bool { return s.probe(ctx, nil, map[string]string{way.name: text}) >= reached }
		candidates = append(candidates, c)
	}
	return candidates
}

// addition is a change that adds to a map or list of the target.
type addition struct {
	levels []level // down to that map or list
	// at leads to the new member, or ends in yamledit.End. value is what that holds.
	at    []string
	value any
}

// additionOf returns the first part of a change that the rendered target lacks.
func (s *search) additionOf(c yamledit.Change) (a addition, ok bool) {
	levels := s.levels(c.Path)
	n := len(levels)
	if n == 0 || c.Remove {
		return a, false
	}
	if n > len(c.Path) { // Only a key with nothing below it can be added to.
		if node := levels[n-1].node; node.Tag != "!!null" || scalar(c.Value) != nil {
			return a, false
		}
		if items, isList := c.Value.([]any); isList && len(items) == 1 {
			return addition{levels, append(slices.Clip(c.Path), yamledit.End), items[0]}, true
		}
		return a, false
	}
	value, err := yamledit.Change{Path: c.Path[n:], Value: c.Value}.On(nil)
	a = addition{levels, slices.Clone(c.Path[:n]), value}
	if _, _, keyed := yamledit.Selector(a.name()); keyed {
		a.at[n-1] = yamledit.End
	}
	if holdsValues(a.at) && scalar(value) == nil {
		a.value = string(yamledit.Marshal(value))
	}
	return a, err == nil
}

func (a addition) name() string { return a.at[len(a.at)-1] }

// gapsFor returns the places for an addition. A scalar of the spec goes to its top, and anything else to the end.
func (p *planner) gapsFor(s *search, a addition) []gap {
	return p.gaps(s, a.levels, a.name() == yamledit.End, len(a.at) == 2 && a.at[0] == "spec" && scalar(a.value) != nil)
}

func (p *planner) rewordings(s *search, c yamledit.Change) (ways []rewording) {
	if a, adds := s.additionOf(c); adds {
		text, err := yamledit.Apply(nil, 0, yamledit.Change{Path: []string{a.name()}, Value: a.value, Comment: c.Comment})
		if err != nil {
			return nil
		}
		for _, gap := range p.gapsFor(s, a) {
			ways = append(ways, rewording{gap.source, []splice{gap.filled(strings.Split(strings.TrimRight(asText(string(text)), "\n"), "\n"))}})
		}
	}
	if way, ok := p.carriedBack(s, c); ok && ways == nil {
		ways = append(ways, way)
	}
	return ways
}

// asText keeps a template from taking text for an action.
func asText(text string) string { return strings.ReplaceAll(text, "{{", `{{ "{{" }}`) }

// carriedBack makes a change in the target's rendered text, and the same in the template if that has those lines as they are.
func (p *planner) carriedBack(s *search, c yamledit.Change) (way rewording, ok bool) {
	edited, err := s.editedText(c)
	if err != nil || s.root.node == nil {
		return way, false
	}
	old, lines := strings.Split(s.text, "\n"), strings.Split(edited, "\n")
	head, tail := commonEnds(old, lines)
	if head+tail == len(old) && head > 0 { // New lines go with the one above.
		head--
	}
	old, lines = old[head:len(old)-tail], lines[head:len(lines)-tail]
	if len(old) == 0 {
		return way, false
	}
	place := s.lines[s.root.from+head].Place
	if way.source, ok = p.sourceOf(s, place); !ok {
		return way, false
	}
	start, shift := place.Offset-way.column(place.Offset), way.column(place.Offset)-indentOf(old[0])
	from, to := shifted(old, shift), shifted(lines, shift)
	if strings.Contains(way.text, "\r\n") {
		from = strings.ReplaceAll(from, "\n", "\r\n")
	}
	switch end := lineEnd(way.text, start); {
	case strings.HasPrefix(way.text[start:], from) && len(lines) == 0:
		way.splices = []splice{{len(strings.TrimRight(way.text[:start], "\r\n")), start + len(from), ""}}
	case strings.HasPrefix(way.text[start:], from):
		way.splices = []splice{{start, start + len(from), asText(to)}}
	case len(old) == 1 && len(lines) == 1: // The line may have actions before or after what changes.
		before, after := commonEnds([]byte(from), []byte(to))
		text := asText(to[before : len(to)-after])
		if strings.HasPrefix(way.text[start:end], from[:len(from)-after]) {
			way.splices = []splice{{start + before, start + len(from) - after, text}}
		} else if rest := from[before:]; rest != "" && strings.HasSuffix(way.masked()[start:end], rest) || rest == "" && way.masked()[end-1] != 0 {
			way.splices = []splice{{end - len(rest), end - after, text}}
		}
	}
	return way, way.splices != nil
}

// editedText returns the target's rendered text after a change, which may be inside a string of values.
func (s *search) editedText(c yamledit.Change) (string, error) {
	for n := range c.Path {
		if inner, isText := (goal{path: c.Path[:n]}).in(s.object).(string); isText && holdsValues(c.Path[:n]) {
			outer := c.Path[:n]
			c.Path = c.Path[n:]
			text, err := yamledit.Apply([]byte(inner), 0, c)
			if err != nil {
				return "", err
			}
			c = yamledit.Change{Path: outer, Value: string(text)}
			break
		}
	}
	text, err := yamledit.Apply([]byte(s.text), 0, c)
	return string(text), err
}

// commonEnds returns how many elements two slices share at their start, and then at their end.
func commonEnds[T comparable](a, b []T) (head, tail int) {
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// shifted joins lines, moved to the right by some columns or to the left.
func shifted(lines []string, columns int) string {
	moved := make([]string, len(lines))
	for i, line := range lines {
		if line = strings.TrimSuffix(line, "\r"); line != "" {
			moved[i] = strings.Repeat(" ", max(indentOf(line)+columns, 0)) + strings.TrimLeft(line, " ")
		}
	}
	return strings.Join(moved, "\n")
}
