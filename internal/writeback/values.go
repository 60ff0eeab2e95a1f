package writeback

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// Nothing in a chart says which key feeds which field. This file ranks keys by their names and values,
// and rendering then decides.

var (
	valuesReference = regexp.MustCompile(`\.Values((?:\.\w+)+)`)
	separators      = strings.NewReplacer("-", "", "_", "")
	fieldName       = regexp.MustCompile(`^[ -]*(\w+):`)
)

// guess is an assignment of values that may set the field.
type guess struct {
	changes []yamledit.Change
	score   int
}

type guesser struct {
	values  map[string]any
	context string // the target's name and the field's path, in lower case
	// near holds, for each key that the target's template mentions, the fields on the lines around it.
	near    map[string][]string
	guesses []guess
}

// guessValues returns assignments that may bring a field to its goal, likeliest first.
func guessValues(release *render.Release, target v1.ObjectRef, template string, g goal, current any, changes []yamledit.Change) (assignments [][]yamledit.Change) {
	s := &guesser{values: release.Values, context: squash(target.Kind + " " + target.Name + " " + g.String())}
	s.near = fieldsNearKeys(release.Chart, nil, template)
	whole := yamledit.Change{Path: g.path, Value: g.value, Remove: g.value == nil}
	for _, key := range valueKeys(release) {
		s.byName(key, whole, current)
		if len(changes) == 1 && len(changes[0].Path) > len(g.path) {
			old, _ := yamledit.Get(current, changes[0].Path[len(g.path):]...)
			s.byName(key, changes[0], old)
			s.byValue(key, old, changes[0].Value)
		}
		s.byValue(key, current, g.value)
		s.byItems(key, g, current)
		s.byWorkload(key, whole)
		if g.path[len(g.path)-1] == "image" {
			s.byImage(key, render.Text(current), render.Text(g.value))
		}
	}
	if len(changes) == 1 {
		s.byEntry(release, target, template, current, changes[0])
	}
	slices.SortStableFunc(s.guesses, func(a, b guess) int { return cmp.Compare(b.score, a.score) })
	seen := map[string]bool{}
	for _, guess := range s.guesses {
		if id := fmt.Sprint(guess.changes); !seen[id] && len(assignments) < maxProbes {
			assignments, seen[id] = append(assignments, guess.changes), true
		}
	}
	return assignments
}

// valueKeys returns the paths of the effective values, and those that only templates mention.
func valueKeys(release *render.Release) (keys [][]string) {
	var fromValues func(prefix []string, value any)
	fromValues = func(prefix []string, value any) {
		for _, key := range slices.Sorted(maps.Keys(render.Map(value))) {
			if path := append(slices.Clip(prefix), key); key != "global" || len(prefix) == 0 {
				keys = append(keys, path)
				fromValues(path, render.Map(value)[key])
			}
		}
	}
	fromValues(nil, release.Values)
	for _, dependency := range release.Chart.Dependencies() {
		if dependency.Metadata.Type == "library" { // Its templates run with the parent's values, so its own only show what those may hold.
			fromValues(nil, release.Values[dependency.Name()])
		}
	}
	var fromTemplates func(prefix []string, chart *chartv2.Chart)
	fromTemplates = func(prefix []string, chart *chartv2.Chart) {
		for _, template := range chart.Templates {
			for _, match := range valuesReference.FindAllSubmatch(template.Data, -1) {
				path := slices.Concat(prefix, strings.Split(string(match[1][1:]), "."))
				if _, known := yamledit.Get(release.Values, path...); !known {
					keys = append(keys, path)
				}
			}
		}
		for _, dependency := range chart.Dependencies() {
			fromTemplates(append(slices.Clip(prefix), dependency.Name()), dependency)
		}
	}
	fromTemplates(nil, release.Chart)
	return keys
}

// fieldsNearKeys reads the template that Helm knows by a name, and the helpers beside it.
func fieldsNearKeys(chart *chartv2.Chart, prefix []string, name string) map[string][]string {
	near := map[string][]string{}
	for _, dependency := range chart.Dependencies() {
		maps.Copy(near, fieldsNearKeys(dependency, append(slices.Clip(prefix), dependency.Name()), name))
	}
	for _, template := range chart.Templates {
		helper := strings.HasPrefix(path.Base(template.Name), "_") && strings.HasPrefix(name, chart.ChartFullPath()+"/templates/")
		if chart.ChartFullPath()+"/"+template.Name != name && !helper {
			continue
		}
		var above string
		lines := strings.Split(string(template.Data), "\n")
		for i, line := range lines {
			above = cmp.Or(fieldOn(line), above)
			for _, match := range valuesReference.FindAllStringSubmatch(line, -1) {
				key := strings.TrimPrefix(strings.Join(prefix, ".")+match[1], ".")
				near[key] = append(near[key], above, fieldOn(lines[min(i+1, len(lines)-1)]))
			}
		}
	}
	return near
}

func fieldOn(line string) string {
	if match := fieldName.FindStringSubmatch(line); match != nil {
		return match[1]
	}
	return ""
}

func squash(s string) string { return strings.ToLower(separators.Replace(s)) }

// add records a guess. Parents of the key that the target or the field mention make it likelier, and others less so.
func (s *guesser) add(key []string, score int, changes ...yamledit.Change) {
	for _, parent := range key[:len(key)-1] {
		if strings.Contains(s.context, squash(parent)) {
			score += 2
		} else {
			score--
		}
	}
	if key[0] == "global" { // It is meant for several workloads.
		score -= 4
	}
	if s.near[strings.Join(key, ".")] != nil {
		score += 4
	}
	for i, c := range changes {
		if _, err := c.On(s.values); err != nil {
			return
		}
		// Helm replaces a list as a whole, so a change inside one assigns the list.
		for n, segment := range c.Path {
			_, _, keyed := yamledit.Selector(segment)
			if parent, _ := yamledit.Get(s.values, c.Path[:n]...); render.List(parent) == nil && !keyed && segment != yamledit.End {
				continue
			}
			changed, _ := c.On(s.values)
			list := render.List(changed, c.Path[:n]...)
			if list == nil {
				return
			}
			changes[i] = yamledit.Change{Path: c.Path[:n], Value: list}
			break
		}
	}
	s.guesses = append(s.guesses, guess{changes, score})
	if changes[0].Remove { // A default goes only if it is set to null.
		s.guesses = append(s.guesses, guess{[]yamledit.Change{{Path: changes[0].Path}}, score})
	}
}

// kinship scores how much a key's name suggests a field's name, as podAnnotations does annotations.
func kinship(key, field string) int {
	key, field = squash(key), squash(field)
	switch stem := strings.TrimSuffix(field, "s"); {
	case key == field:
		return 4
	case len(stem) >= 3 && strings.Contains(key, stem), len(key) >= 4 && strings.HasSuffix(field, key):
		return 3
	}
	return 0
}

// affinity is kinship, or else a little for a key that the template mentions beside the field.
func (s *guesser) affinity(key []string, field string) int {
	score := kinship(key[len(key)-1], field)
	if score == 0 && slices.Contains(s.near[strings.Join(key, ".")], field) {
		return 2
	}
	return score
}

// byName guesses that a key is copied into the field or into one of its parents.
func (s *guesser) byName(key []string, c yamledit.Change, current any) {
	for i, segment := range c.Path {
		if slices.Contains([]string{"spec", "template", "metadata", "value"}, segment) {
			continue
		}
		score, path := s.affinity(key, segment), s.follow(key, c.Path[i+1:])
		// Library charts read keys that appear nowhere, from a map that is named after the workload.
		if named := render.Map(s.values, key...) != nil && strings.Contains(s.context, squash(key[len(key)-1])); score == 0 && named {
			score, path = -2, s.follow(key, c.Path[i:])
		}
		if _, _, keyed := yamledit.Selector(segment); score == 0 || keyed {
			continue
		}
		value, _ := yamledit.Get(s.values, path...)
		switch {
		case value != nil && (alike(c.Path, value, current, false) || fmt.Sprint(value) == fmt.Sprint(current)):
			score += 5
		case value == nil && current == nil:
			score += 2
		case value != nil && value != "" && current != nil, c.Remove:
			continue
		}
		s.asMap(key, score, path, c.Value)
		s.add(key, score, yamledit.Change{Path: path, Value: c.Value, Remove: c.Remove})
	}
}

// byWorkload guesses that a map with containers describes the target, as in library charts: the workload's
// fields are its members, and the pod's are members of its pod. Its own name is often just "main".
func (s *guesser) byWorkload(key []string, c yamledit.Change) {
	if render.Map(render.Map(s.values, key...), "containers") == nil || len(c.Path) < 2 || c.Path[0] != "spec" {
		return
	}
	rest := c.Path[1:]
	if len(rest) > 2 && rest[0] == "template" {
		if rest = rest[2:]; rest[0] != "containers" && rest[0] != "initContainers" {
			rest = slices.Concat([]string{"pod"}, rest)
		}
	}
	score := 4
	if strings.Contains(s.context, squash(key[len(key)-1])) {
		score += 2
	}
	s.add(key, score, yamledit.Change{Path: s.follow(key, rest), Value: c.Value, Remove: c.Remove})
}

// asMap guesses that a chart makes a list of names and values, such as env, from a map.
func (s *guesser) asMap(key []string, score int, path []string, value any) {
	if path[len(path)-1] == yamledit.End {
		path = path[:len(path)-1]
	} else if items := render.List(value); len(items) == 1 {
		value = items[0]
	} else {
		return
	}
	if name := render.Text(value, "name"); name != "" && len(render.Map(value)) == 2 && render.Map(value)["value"] != nil && render.List(s.values, path...) == nil {
		s.add(key, score, yamledit.Change{Path: append(slices.Clip(path), name), Value: render.Map(value)["value"]})
	}
}

// follow continues from a key with the rest of a field's path. Charts often keep a list of named items as a map.
func (s *guesser) follow(key, rest []string) []string {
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

// byValue guesses that a key's value appears in the field, perhaps with text around it.
func (s *guesser) byValue(key []string, current, wanted any) {
	value, _ := yamledit.Get(s.values, key...)
	for _, replacement := range replacements(value, current, wanted) {
		s.add(key, min(len(fmt.Sprint(value)), 5), yamledit.Change{Path: key, Value: replacement})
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
