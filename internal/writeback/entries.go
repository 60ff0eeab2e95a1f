package writeback

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A chart of Applications, or of services, ranges over entries of its values and makes one object of each.
// Its template reads their members without .Values, so those keys are guessed apart from the others.

// memberReference matches .a.b and $entry.a.b.
var memberReference = regexp.MustCompile(`[\s({](?:\$\w+)?((?:\.[a-z]\w*)+)`)

// byEntry guesses that the target's own entry holds the field, or one of its parents, under a member that the template reads.
func (s *guesser) byEntry(release *render.Release, target v1.ObjectRef, template string, current any, c yamledit.Change) {
	members := map[string]bool{"": true}
	for _, file := range release.Chart.Templates {
		if release.Chart.ChartFullPath()+"/"+file.Name == template {
			for _, match := range memberReference.FindAllSubmatch(file.Data, -1) {
				members[string(match[1])] = true
			}
		}
	}
	for _, entry := range entriesNaming(target.Name, nil, s.values) {
		for _, member := range slices.Sorted(maps.Keys(members)) {
			key := slices.Concat(entry, strings.Split(member, ".")[1:])
			for i, segment := range c.Path {
				score := kinship(key[len(key)-1], segment)
				if score == 0 && target.Kind != "Application" { // Only there are members commonly copied under any name.
					continue
				}
				at := s.follow(key, c.Path[i+1:])
				if _, begun := yamledit.Get(s.values, at[:min(len(key)+1, len(at))]...); begun { // The member holds such fields already.
					score += 2
				}
				s.add(entry, score, yamledit.Change{Path: at, Value: c.Value, Remove: c.Remove})
				if inner := embeddedChanges(c, current); inner != nil && i == len(c.Path)-1 {
					s.add(entry, score+1, below(key, inner...)...)
				}
			}
		}
	}
}

// entriesNaming returns the paths of the maps whose key, or whose name in a list, is part of a name.
func entriesNaming(name string, at []string, value any) (entries [][]string) {
	for i, item := range render.List(value) {
		if own := render.Text(item, "name"); own != "" && strings.Contains(name, own) {
			entries = append(entries, append(slices.Clip(at), index(i)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(render.Map(value))) {
		path, member := append(slices.Clip(at), key), render.Map(value)[key]
		if render.Map(member) != nil && strings.Contains(squash(name), squash(key)) {
			entries = append(entries, path)
		}
		entries = append(entries, entriesNaming(name, path, member)...)
	}
	slices.SortStableFunc(entries, func(a, b []string) int { return len(a) - len(b) })
	return entries
}

func below(key []string, changes ...yamledit.Change) []yamledit.Change {
	moved := slices.Clone(changes)
	for i := range moved {
		moved[i].Path = slices.Concat(key, moved[i].Path)
	}
	return moved
}

// holdsValues reports whether a path leads to an Application's values as a string.
func holdsValues(path []string) bool {
	return len(path) > 2 && path[0] == "spec" && slices.Equal(path[len(path)-2:], []string{"helm", "values"})
}

// sameValues reports whether two strings hold the same YAML. A chart that writes them spells it in its own way.
func sameValues(a, b any) bool {
	x, errA := yamledit.Documents([]byte(render.Text(a)))
	y, errB := yamledit.Documents([]byte(render.Text(b)))
	return errA == nil && errB == nil && render.Map(x, "0") != nil && yamledit.Equal(x, y)
}

// embeddedChanges returns what a change of a string of values does inside it, or nil for any other change.
func embeddedChanges(c yamledit.Change, current any) []yamledit.Change {
	if !holdsValues(c.Path) {
		return nil
	}
	from, _ := yamledit.Documents([]byte(render.Text(current)))
	to, _ := yamledit.Documents([]byte(render.Text(c.Value)))
	if len(render.Map(from, "0")) == 0 || len(render.Map(to, "0")) == 0 {
		return nil
	}
	return refine(nil, from[0], to[0])
}
