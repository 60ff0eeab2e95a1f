package writeback

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/trace"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// search is what is known of how a chart renders one field. A trace of the target's template tells which keys are
// read, set or not, and for which lines. No other key can change the field.
type search struct {
	release  *render.Release
	template string
	trace    *trace.Trace
	outline
	find func(documents []string) (int, map[string]any)

	goal    goal
	current any
	// now and want are the target before and after the changes, and path is what those have in common. All three go into a string of values.
	now, want any
	changes   []yamledit.Change
	path      []string
	around    []level // of path
	context   string  // the target's name and the field's path, in lower case

	values map[string]any // with the keys of files
	keys   []key

	guesses []guess
	// assignments may bring the field to its goal, likeliest first. fileGuesses do so in the chart's files.
	assignments, fileGuesses [][]yamledit.Change
	prober
}

// key is one that the template reads for the target.
type key struct {
	path  []string
	value any
	reads []trace.Read
	// distance counts the levels from the field up to the nearest one that it is read for.
	distance int
}

func (k key) name() string {
	if len(k.path) == 0 {
		return ""
	}
	return k.path[len(k.path)-1]
}

func (k key) inFile() bool { return len(k.path) > 1 && k.path[0] == trace.Files }

func (p *planner) search(release *render.Release, g goal, changes []yamledit.Change) *search {
	s := &search{release: release, template: release.TemplateOf(p.target.Kind, p.mayName), find: p.findTarget, goal: g, current: g.in(p.object.Value)}
	if release.Unread != "" { // A key may feed templates that a render without those values leaves out.
		s.trace = &trace.Trace{}
		return s
	}
	s.trace = release.Trace(s.template)
	s.outline = newOutline(s.trace.Lines, s.find)
	if s.now, s.changes = opened(p.object.Value, g.asListChange(p.object.Value, changes)); len(s.changes) == 0 {
		return s
	}
	s.want, _ = applyAll(s.now, s.changes)
	s.path = commonPath(s.changes)
	s.around, s.context = s.levels(s.path), squash(p.target.Kind+" "+p.target.Name+" "+strings.Join(s.path, " "))
	s.values = map[string]any{trace.Files: s.trace.Files}
	maps.Copy(s.values, release.Values)
	s.collectKeys()
	s.guess()
	return s
}

// commonPath returns the deepest value that holds all changes. That of a new item is its list.
func commonPath(changes []yamledit.Change) []string {
	path := changes[0].Path
	for _, c := range changes {
		n := 0
		for n < min(len(path), len(c.Path)) && path[n] == c.Path[n] && path[n] != yamledit.End {
			n++
		}
		path = path[:n]
	}
	return slices.Clip(path)
}

func (s *search) collectKeys() {
	numbers := map[string]int{}
	for _, read := range s.trace.Reads {
		distance := len(s.around)
		for i, l := range s.around {
			if l.touches(read) {
				distance = len(s.around) - 1 - i
			}
		}
		if distance == len(s.around) && distance > 0 {
			continue
		}
		name := strings.Join(read.Key, "\x00")
		if _, known := numbers[name]; !known {
			numbers[name], s.keys = len(s.keys), append(s.keys, key{path: read.Key, value: goal{path: read.Key}.in(s.values), distance: distance})
		}
		k := &s.keys[numbers[name]]
		k.reads, k.distance = append(k.reads, read), min(k.distance, distance)
	}
}

// whole restates an assignment for a file of values. Helm replaces a list as a whole, so a change inside one assigns the list.
func (s *search) whole(changes []yamledit.Change) (restated []yamledit.Change) {
	changed, _ := applyAll(s.values, changes)
	for _, c := range changes {
		for n := range c.Path {
			if list, isList := (goal{path: c.Path[:n]}).in(changed).([]any); isList {
				c = yamledit.Change{Path: c.Path[:n], Value: list}
				break
			}
		}
		if !slices.ContainsFunc(restated, func(other yamledit.Change) bool { return slices.Equal(other.Path, c.Path) }) {
			restated = append(restated, c)
		}
	}
	return restated
}

// aroundAnchors returns an edit of values that may be shared by an anchor: first under the anchor, and then apart from it.
func (p *planner) aroundAnchors(s *search, c candidate) []candidate {
	with := func(sharing yamledit.Sharing) candidate {
		variant := c
		variant.changes = slices.Clone(c.changes)
		for i := range variant.changes {
			variant.changes[i].Shared = sharing
		}
		return variant
	}
	content, _ := p.tree.Read(c.file)
	if !bytes.Contains(content, []byte("&")) && c.embedding == nil {
		return []candidate{c}
	}
	atAnchor, apart := with(yamledit.AtAnchor), with(yamledit.Apart)
	if p.depth > 0 { // Its other aliases are those of other applications.
		return []candidate{apart}
	}
	anchored := once(func(context.Context) bool {
		if _, _, err := c.apply(p.tree, p.owner); !errors.Is(err, yamledit.ErrShared) {
			return false
		}
		_, _, err := atAnchor.apply(p.tree, p.owner)
		return err == nil
	})
	atAnchor.group, atAnchor.promising = 0, func(ctx context.Context) bool { return c.promising(ctx) && anchored(ctx) }
	if slices.Contains(s.path, "image") { // Images that share a tag are released together.
		apart.promising = func(ctx context.Context) bool { return c.promising(ctx) && !anchored(ctx) }
	}
	return []candidate{atAnchor, apart}
}
