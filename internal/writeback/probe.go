package writeback

import (
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

const (
	// maxProbes bounds the assignments of values that are tried on the target's template.
	maxProbes = 24
	// maxExact and maxInexact bound those that go on to a whole render: the ones that change nothing else in that template, and the rest.
	maxExact   = 4
	maxInexact = 3
)

// outcome is what an edit does to the target's template.
type outcome int

const (
	missed    outcome = iota
	lossy             // It sets the field by replacing a default block, and drops the rest of that.
	reordered         // It goes on to a render, so that the refusal can name the order.
	reached
	exact
)

// prober remembers what assignments did.
type prober struct {
	verdicts map[int]bool
	passed   [exact + 1]int
}

// moves reports whether an assignment, known by its number, is worth a whole render.
func (s *search) moves(ctx context.Context, number int) bool {
	if s.verdicts == nil {
		s.verdicts = map[int]bool{}
	}
	if verdict, known := s.verdicts[number]; known {
		return verdict
	}
	var verdict bool
	switch c := s.assignments[number][0]; {
	case c.Remove: // Defaults are settled before a template runs, so a probe misses what a removal does.
		verdict = number < 2*maxInexact
	case number == 0: // The likeliest is usually right, and if the chart refuses it, its render tells why.
		verdict = (goal{path: c.Path}).in(s.values) != nil || s.probe(ctx, s.assignments[0], nil) != lossy
	case s.passed[exact] < maxExact:
		result := s.probe(ctx, s.assignments[number], nil)
		s.passed[result]++
		verdict = result == exact || result >= reordered && s.passed[result] <= maxInexact
	}
	s.verdicts[number] = verdict
	return verdict
}

// supply is what the keys that a chart has can do for the field.
type supply int

const (
	noKey     supply = iota
	sharedKey        // It changes more than the field.
	ownKey
	forbidden // The chart refuses the value with fail or required, and a new key must not get around that.
)

func (s *search) supply(ctx context.Context) (best supply) {
	if s.fileGuesses != nil {
		best = sharedKey
	}
	for number, assignment := range s.assignments {
		if !s.moves(ctx, number) {
			continue
		}
		result := s.probe(ctx, assignment, nil)
		if result < reached && number > 0 {
			continue
		}
		values, _ := applyAll(s.release.Values, assignment)
		switch more, err := s.release.ChangesBeside(ctx, s.template, render.Map(values)); {
		case err != nil && strings.Contains(err.Error(), "execution error at"):
			return forbidden
		case result == exact && !more:
			return ownKey
		case result >= reached:
			best = sharedKey
		}
	}
	return best
}

// probe renders the target's template alone, after an assignment and with other text for some templates.
func (s *search) probe(ctx context.Context, assignment []yamledit.Change, edited map[string]string) outcome {
	values, _ := applyAll(s.release.Values, assignment)
	text, err := s.release.Probe(ctx, s.template, render.Map(values), edited)
	documents := splitDocuments(text)
	changed := slices.DeleteFunc(slices.Clone(documents), func(document string) bool { return slices.Contains(s.documents, document) })
	number, object := s.find(changed)
	switch {
	case err != nil, object == nil:
		return missed
	case !(goal{s.goal.path, s.current}).holds(s.object): // Something after the template changes the field.
		if yamledit.Equal(s.goal.in(object), s.goal.in(s.object)) {
			return missed
		}
		return reached
	case s.goal.reordered(s.goal.in(object)):
		return reordered
	case !s.goal.holds(object):
		return missed
	}
	return s.besides(documents, changed[number], object)
}

// besides tells what else has changed in the documents of a template, of which one holds a target that has reached the goal.
func (s *search) besides(documents []string, own string, object map[string]any) outcome {
	want, _ := yamledit.Change{Path: s.goal.path, Value: s.goal.value, Remove: s.goal.value == nil}.On(s.object)
	others := refine(nil, want, object)
	if slices.ContainsFunc(others, s.dropsNeighbour) {
		return lossy
	}
	if len(documents) != len(s.documents) || others != nil {
		return reached
	}
	for i, document := range documents {
		if document != own && document != s.documents[i] && !sameValues(document, s.documents[i]) {
			return reached
		}
	}
	return exact
}

// dropsNeighbour reports whether a change removes a member of a block that holds the field.
func (s *search) dropsNeighbour(c yamledit.Change) bool {
	block := c.Path[:max(len(c.Path)-1, 0)]
	if !c.Remove || len(block) == 0 || len(block) >= len(s.path) || isFrame(block) {
		return false
	}
	return block[len(block)-1] == s.path[len(block)-1]
}

// once returns a question that is answered when it is first asked.
func once[T any](answer func(context.Context) T) func(context.Context) T {
	var known *T
	return func(ctx context.Context) T {
		if known == nil {
			known = new(answer(ctx))
		}
		return *known
	}
}
