package writeback

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A trace does not say what a template makes of a key. This file ranks the ways in which the keys that are read may
// feed the field, by their places, values and names, and rendering then decides.

var separators = strings.NewReplacer("-", "", "_", "")

// guess is an assignment that may set the field.
type guess struct {
	key     key
	changes []yamledit.Change
	score   int
}

func (s *search) guess() {
	current, wanted := goal{path: s.path}.in(s.now), goal{path: s.path}.in(s.want)
	for _, k := range s.keys {
		if k.inFile() && s.hasVariants(k.path[1]) {
			continue
		}
		for depth := 1; depth <= len(s.path); depth++ {
			if score := s.evidence(k, depth); score > 0 {
				s.byCopy(k, depth, score)
			}
			s.byText(k, depth)
		}
		// Where a chart builds its objects as data, keys are read far from their lines.
		if len(k.path) > 0 && (k.distance == 0 || len(render.Text(k.value)) > 2) {
			s.byValue(k, k.path, k.value, current, wanted)
		}
		if len(k.path) > 0 && len(s.path) > 0 && s.path[len(s.path)-1] == "image" {
			s.byImage(k, render.Text(current), render.Text(wanted))
		}
	}
	slices.SortStableFunc(s.guesses, func(a, b guess) int { return cmp.Compare(b.score, a.score) })
	seen := map[string]bool{}
	s.guesses = slices.DeleteFunc(s.guesses, func(g guess) bool {
		id := fmt.Sprint(g.changes)
		again := seen[id]
		seen[id] = true
		return again
	})
	// A file that holds just this value is where releases write it. A key that overrode it would cut the target off from them.
	inFile := slices.ContainsFunc(s.keys, func(k key) bool { return k.inFile() && k.distance == 0 && k.value != nil && k.value == scalar(current) })
	s.guesses = s.guesses[:min(len(s.guesses), maxProbes)]
	for _, g := range s.guesses {
		if g.key.inFile() {
			s.fileGuesses = append(s.fileGuesses, g.changes)
		} else if !inFile {
			s.assignments = append(s.assignments, s.whole(g.changes))
		}
	}
}

// scalar returns a value unless it is a map or a list.
func scalar(value any) any {
	if render.Map(value) != nil || render.List(value) != nil {
		return nil
	}
	return value
}

func isEmpty(value any) bool {
	return len(render.Map(value))+len(render.List(value)) == 0 && (scalar(value) == nil || value == "")
}

func squash(s string) string { return strings.ToLower(separators.Replace(s)) }

// add records a guess. The nearer to the field that its key is read, and the more that it is the target's own, the likelier it is.
func (s *search) add(k key, score int, changes ...yamledit.Change) {
	if _, err := applyAll(s.values, changes); err != nil || len(changes) == 0 || slices.ContainsFunc(changes, s.misfits) {
		return
	}
	score -= 3 * min(k.distance, 3)
	for i, segment := range k.path {
		if (goal{path: k.path[:i]}).in(s.values) == nil { // Of the maps that were merged, it is not in the one that has the target.
			score -= 2
		}
		if strings.Contains(s.context, squash(segment)) || strings.HasPrefix(segment, "pod") && slices.Contains(s.path, "template") {
			score++
		}
	}
	at := slices.Index(k.path, "global")
	if at >= 0 { // It is meant for several workloads.
		score -= 2
	}
	s.guesses = append(s.guesses, guess{k, changes, score})
	if changes[0].Remove { // A default goes only if it is set to null.
		s.guesses = append(s.guesses, guess{k, []yamledit.Change{{Path: changes[0].Path}}, score})
	}
	if at > 0 && !k.inFile() { // A subchart's own globals count only where its parent has none.
		moved := slices.Clone(changes)
		for i := range moved {
			moved[i].Path = moved[i].Path[at:]
		}
		s.guesses = append(s.guesses, guess{k, moved, score})
	}
}

// misfits reports whether a change puts a scalar in place of a map or list, appends to a map, or changes an item that the values lack.
func (s *search) misfits(c yamledit.Change) bool {
	for i, segment := range c.Path {
		_, _, keyed := yamledit.Selector(segment)
		if keyed && i < len(c.Path)-1 && (goal{path: c.Path[:i+1]}).in(s.values) == nil || segment == yamledit.End && render.Map(s.values, c.Path[:i]...) != nil {
			return true
		}
	}
	old := goal{path: c.Path}.in(s.values)
	return len(c.Path) == 0 || scalar(c.Value) != nil && old != nil && scalar(old) == nil
}

// byCopy guesses that a key is copied to some depth of the field's path.
func (s *search) byCopy(k key, depth, score int) {
	moved := slices.Clone(s.changes)
	for i, c := range moved {
		moved[i].Path, moved[i].Comment = s.follow(k.path, c.Path[depth:]), ""
		if _, present := yamledit.Get(s.values, moved[i].Path...); c.Remove && !present {
			moved = nil
			break
		}
	}
	s.add(k, score, moved...)
	if depth == len(s.path) {
		s.byItems(k, score)
	}
	// A block that the key lacks comes from a default, which it may replace rather than add to.
	for n := depth; n <= len(s.path); n++ {
		at, block := s.follow(k.path, s.path[depth:n]), goal{path: s.path[:n]}
		if !isEmpty(goal{path: at}.in(s.values)) {
			continue
		}
		if wanted := block.in(s.want); !isFrame(block.path) && !isEmpty(block.in(s.now)) && scalar(wanted) == nil && wanted != nil {
			s.add(k, score-1, yamledit.Change{Path: at, Value: wanted})
		}
		return
	}
}

// isFrame reports whether a path leads to so much of an object that a copy of it would stop following the chart.
func isFrame(path []string) bool {
	frames := []string{"spec", "template", "metadata", "containers", "initContainers", "values", "valuesObject", "helm", "source"}
	_, _, keyed := yamledit.Selector(path[len(path)-1])
	return keyed || slices.Contains(frames, path[len(path)-1])
}

// byText guesses that a key is a string of YAML that is copied to some depth of the field's path.
func (s *search) byText(k key, depth int) {
	text := []byte(render.Text(k.value))
	if k.distance > 1 || !bytes.Contains(text, []byte("\n")) {
		return
	}
	parsed, _ := yamledit.Documents(text)
	if len(parsed) != 1 || scalar(parsed[0]) != nil || !shows(s.path[:depth], parsed[0], goal{path: s.path[:depth]}.in(s.now)) {
		return
	}
	moved := slices.Clone(s.changes)
	for i := range moved {
		moved[i].Path, moved[i].Comment = moved[i].Path[depth:], ""
	}
	if edited, err := yamledit.Apply(text, 0, moved...); err == nil {
		s.add(k, 8, yamledit.Change{Path: k.path, Value: string(edited)})
	}
}

// follow continues from a key with the rest of a field's path. Charts often keep a list of named items as a map.
func (s *search) follow(key, rest []string) []string {
	path := slices.Clone(key)
	for i, segment := range rest {
		if _, name, keyed := yamledit.Selector(segment); keyed && render.Map(s.values, path...) != nil {
			if path = append(path, name); i == len(rest)-2 && rest[i+1] == "value" && render.Map(s.values, path...) == nil {
				return path
			}
			continue
		}
		path = append(path, segment)
	}
	return path
}

// byValue guesses that a key's value, or that of a member, appears in the field, perhaps with text around it.
func (s *search) byValue(k key, at []string, value, current, wanted any) {
	for _, replacement := range replacements(value, current, wanted) {
		s.add(k, 2+min(len(fmt.Sprint(value)), 5)-2*(len(at)-len(k.path)), yamledit.Change{Path: at, Value: replacement})
	}
	if len(at) > len(k.path) {
		return
	}
	for i, item := range render.List(value) {
		s.byValue(k, append(slices.Clip(at), index(i)), item, current, wanted)
	}
	for _, name := range slices.Sorted(maps.Keys(render.Map(value))) {
		s.byValue(k, append(slices.Clip(at), name), render.Map(value)[name], current, wanted)
	}
}

func typedLike(old any, text string) any {
	if _, wasText := old.(string); !wasText {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if text == "true" || text == "false" {
			return text == "true"
		}
	}
	return text
}

func below(key []string, changes ...yamledit.Change) []yamledit.Change {
	moved := slices.Clone(changes)
	for i := range moved {
		moved[i].Path = slices.Concat(key, moved[i].Path)
	}
	return moved
}
