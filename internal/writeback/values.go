package writeback

import (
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
		}
		if k.distance == 0 && len(k.path) > 0 {
			s.byValue(k, k.path, k.value, current, wanted)
		}
		if k.distance <= 1 && len(s.path) > 0 && s.path[len(s.path)-1] == "image" {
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
	if _, err := applyAll(s.values, changes); err != nil || len(changes) == 0 || len(changes[0].Path) == 0 {
		return
	}
	score -= 3 * min(k.distance, 3)
	for _, segment := range k.path {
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

// evidence scores how much suggests that a key stands for the value at some depth of the field's path.
func (s *search) evidence(k key, depth int) (score int) {
	rendered, wanted := goal{path: s.path[:depth]}.in(s.now), goal{path: s.path[:depth]}.in(s.want)
	switch {
	case isEmpty(k.value):
		if scalar(wanted) != nil && scalar(k.value) == nil && k.value != nil {
			return 0
		}
	case shows(s.path[:depth], k.value, rendered):
		score = 5
	case scalar(k.value) != nil, scalar(wanted) != nil, render.List(k.value) != nil && render.List(wanted) == nil:
		return 0
	}
	field := s.path[depth-1]
	if _, name, keyed := yamledit.Selector(s.path[max(depth-2, 0)]); keyed && field == "value" {
		field = name
	}
	named, placed := kinship(k.name(), field), 0
	if k.name() == "pod" && depth > 1 && s.path[depth-2] == "template" { // It holds the members of both the pod's metadata and its spec.
		named = 3
	}
	for _, read := range k.reads {
		if read.Guards == s.path[depth-1] && depth <= len(s.around) && s.around[depth-1].touches(read) {
			placed = 3
		} else if read.Guards == "" && depth < len(s.around) {
			if l := s.around[depth]; read.From == l.from || depth == len(s.around)-1 && read.From > l.from && read.From <= l.to {
				placed = max(placed, 2)
			}
		}
	}
	return score + named + placed
}

// shows reports whether a rendered value holds most of a key's.
func shows(path []string, value, rendered any) bool {
	if scalar(value) != nil {
		return alike(path, value, rendered, false) || fmt.Sprint(value) == fmt.Sprint(rendered)
	}
	shown := 0
	for _, item := range render.List(value) {
		if itemNamed(rendered, render.Text(item, "name")) != nil || slices.ContainsFunc(render.List(rendered), func(other any) bool { return alike(path, item, other, false) }) {
			shown++
		}
	}
	for name, member := range render.Map(value) {
		if other := render.Map(rendered)[name]; itemNamed(rendered, name) != nil || other != nil && (isEmpty(member) || shows(append(slices.Clip(path), name), member, other)) {
			shown++
		}
	}
	return 2*shown >= len(render.Map(value))+len(render.List(value)) && shown > 0
}

// kinship scores how much a key's name suggests a field's name, as podAnnotations does annotations.
func kinship(key, field string) int {
	key, field = squash(key), squash(field)
	switch stem := strings.TrimSuffix(field, "s"); {
	case field == "spec", field == "template", field == "metadata", field == "value":
	case key == field:
		return 4
	case len(stem) >= 3 && strings.Contains(key, stem), len(key) >= 4 && strings.HasSuffix(field, key):
		return 3
	}
	return 0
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
		if isEmpty(goal{path: at}.in(s.values)) {
			if !isEmpty(block.in(s.now)) && scalar(block.in(s.want)) == nil && block.in(s.want) != nil {
				s.add(k, score-1, yamledit.Change{Path: at, Value: block.in(s.want)})
			}
			break
		}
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
