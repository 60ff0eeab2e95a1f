package writeback

import (
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A chart of Applications writes each one's values, often as a string, from an entry of its own values or from its files.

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

// opened restates changes of a string of values as changes inside it, and returns the object with that string parsed.
func opened(object any, changes []yamledit.Change) (any, []yamledit.Change) {
	parsed := func(text any) map[string]any {
		values, _ := yamledit.Documents([]byte(render.Text(text)))
		return render.Map(values, "0")
	}
	var restated []yamledit.Change
	for _, c := range changes {
		for len(render.Map(c.Value)) == 1 && (goal{path: c.Path}).in(object) == nil { // A key may stand for any of the new parents.
			for name, member := range render.Map(c.Value) {
				c.Path, c.Value = append(slices.Clip(c.Path), name), member
			}
		}
		from, to := parsed(goal{path: c.Path}.in(object)), parsed(c.Value)
		if !holdsValues(c.Path) || len(to) == 0 {
			restated = append(restated, c)
			continue
		}
		inner := refine(c.Path, from, to)
		for i := range inner {
			inner[i].Comment = c.Comment
		}
		if from != nil {
			object, _ = yamledit.Change{Path: c.Path, Value: from}.On(object)
		}
		object, inner = opened(object, inner)
		restated = append(restated, inner...)
	}
	return object, restated
}

// fileCandidates edits the files that the target's template reads keys from.
func (p *planner) fileCandidates(s *search) (candidates []candidate) {
	chart, _ := s.release.Template(s.template)
	for _, guess := range s.fileGuesses[:min(len(s.fileGuesses), maxInexact)] {
		i := slices.IndexFunc(chart.Files, func(file *common.File) bool { return file.Name == guess[0].Path[1] })
		if i < 0 {
			continue
		}
		changes := slices.Clone(guess)
		for n := range changes {
			changes[n].Path, changes[n].Shared = changes[n].Path[2:], yamledit.Apart
		}
		for _, document := range firstDocument(documents(p.tree, p.chartFile(chart, chart.Files[i]))) {
			candidates = append(candidates, document.edit(changes...))
		}
	}
	return candidates
}

// hasVariants reports whether a chart's file is for all stages, as web.yaml is beside web-prod.yaml.
func (s *search) hasVariants(name string) bool {
	chart, _ := s.release.Template(s.template)
	stem := strings.TrimSuffix(name, path.Ext(name))
	return stem != name && slices.ContainsFunc(chart.Files, func(other *common.File) bool {
		rest, found := strings.CutPrefix(other.Name, stem)
		return found && other.Name != name && (s.trace.Files[other.Name] == nil || s.readsFile(other.Name)) && rest != ""
	})
}

func (s *search) readsFile(name string) bool {
	return slices.ContainsFunc(s.keys, func(k key) bool { return k.inFile() && k.path[1] == name })
}
